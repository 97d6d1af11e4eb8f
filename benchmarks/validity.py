"""Checks placements after a run, with no code of either scheduler. It knows only the workloads' rules."""

from collections import Counter, defaultdict

from berth.machinery import quantity


def faults(nodes, pods):
    """What is wrong with the bound pods, in words."""
    by_name = {node.metadata.name: node for node in nodes}
    bound = [pod for pod in pods if pod.spec.node_name]
    if lost := [pod.metadata.name for pod in bound if pod.spec.node_name not in by_name]:
        return [f"{name} is on no node" for name in lost]
    return [*_overbooked(by_name, bound), *_against_rules(by_name, bound)]


def _overbooked(nodes, pods):
    used = defaultdict(Counter)
    for pod in pods:
        used[pod.spec.node_name]["pods"] += 1
        for container in pod.spec.containers:
            for resource, amount in container.resources.requests.items():
                used[pod.spec.node_name][resource] += quantity.parse(amount.string)
    for name, amounts in used.items():
        room = nodes[name].status.allocatable
        for resource, amount in amounts.items():
            if resource not in room or amount > quantity.parse(room[resource].string):
                yield f"{name} has too little {resource}"


def _against_rules(nodes, pods):
    """Each rule picks the pods of one app."""
    counts, rules = defaultdict(Counter), set()
    for pod in pods:
        app, affinity = pod.metadata.labels["app"], pod.spec.affinity
        for key, domain in nodes[pod.spec.node_name].metadata.labels.items():
            counts[app, key][domain] += 1
        for name, terms in (
            ("apart", affinity.pod_anti_affinity.required_during_scheduling_ignored_during_execution),
            ("together", affinity.pod_affinity.required_during_scheduling_ignored_during_execution),
            ("spread", pod.spec.topology_spread_constraints),
        ):
            for term in terms:
                assert dict(term.label_selector.match_labels) == {"app": app}, "the checker lacks this rule"
                rules.add((name, app, term.topology_key, getattr(term, "max_skew", 0)))
    for name, app, key, skew in sorted(rules):
        found = counts[app, key]
        if name == "spread":
            each = [found[domain] for domain in {node.metadata.labels[key] for node in nodes.values()}]
            holds = max(each) - min(each) <= skew
        else:
            holds = max(found.values()) == 1 if name == "apart" else len(found) == 1
        if not holds:
            yield f"the pods of {app} are not {name} by {key}"
