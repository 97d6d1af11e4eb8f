"""The slow, obvious way: one node at a time, in Python's integers, with no state."""

import math
from collections import Counter

from berth import api
from berth.conventions import placement
from berth.machinery import selectors

CORDON = api.Taint(key="node.kubernetes.io/unschedulable", effect="NoSchedule")
PRESUMED = {"cpu": 100, "memory": 200 * 2**20}


def used(specs, unset=None):
    total = Counter(pods=len(specs))
    for spec in specs:
        total.update(placement.requests(spec, unset))
    return total


def reasons(spec, node, residents):
    """Why the pod can't join these others on the node, by the filters up to that of resources."""
    if node.spec.unschedulable and not placement.tolerates(spec.tolerations, CORDON):
        return {"node(s) were unschedulable"}
    for taint in node.spec.taints:
        if taint.effect != "PreferNoSchedule" and not placement.tolerates(spec.tolerations, taint):
            return {"node(s) had untolerated taint(s)"}
    if not placement.matches_node(spec, node.metadata.name, node.metadata.labels):
        return {"node(s) didn't match Pod's node affinity/selector"}
    if not placement.can_run(placement.runtimes(node), spec):
        return {"node(s) had no runtime for the pod"}
    held = [port for other in residents for port in placement.host_ports(other)]
    if any(wanted.clashes(port) for wanted in placement.host_ports(spec) for port in held):
        return {"node(s) didn't have free ports for the requested pod ports"}
    has, needed = placement.amounts(node.status.allocatable), used([spec, *residents])
    return {
        "Too many pods" if name == "pods" else f"Insufficient {name}"
        for name, amount in used([spec]).items()
        if amount and needed[name] > has.get(name, 0)
    }


def total(spec, node, residents):
    """The sum of the two scores for resources."""
    has = placement.amounts(node.status.allocatable)
    offered = [name for name in ("cpu", "memory") if has.get(name)]

    presumed = used([spec, *residents], PRESUMED)
    left = [max(has[name] - presumed[name], 0) * 100 // has[name] for name in offered]
    least_allocated = sum(left) // len(left) if left else 0

    own, needed = used([spec]), used([spec, *residents])
    if not own["cpu"] and not own["memory"]:
        return least_allocated
    shares = [min(needed[name] / has[name], 1) for name in offered]
    deviation = abs(shares[0] - shares[1]) / 2 if len(shares) == 2 else 0
    return least_allocated + int((1 - deviation) * 100)


def preemption(framework, preemptor, budgets):
    """Kubernetes' algorithm as it is told: every node in turn, asking the filters at each step.

    Returns the node and the victims' names, or None and how many nodes each reason rules out.
    """
    nodes, shape, uid = framework.nodes, preemptor.shape, preemptor.pod.metadata.uid
    rejections = list(framework.rejections(shape, uid))
    candidates, reasons = [], Counter()
    for row in nodes.by_name().tolist():
        info = nodes.infos[row]
        lower = [each.pod for each in info.pods.values() if each.pod.spec.priority < shape.spec.priority]
        lower.sort(key=importance)

        def objections(gone, row=row):
            with nodes.trial(row, without=[each.metadata.uid for each in gone]):
                return [each.reason for each in framework.run_filters(shape, uid, row)]

        own = [each for each in rejections if each.rows[row]]
        if framework.plan(shape).refusal or not all(
            each.plugin.evicting_may_help(each.need, each.reason, nodes, row) for each in own
        ):
            reasons["Preemption is not helpful for scheduling"] += 1
        elif not lower:
            reasons["No preemption victims found for incoming pod"] += 1
        elif found := objections(lower):
            reasons.update(found)
        else:
            guarded, victims = over_budget(lower, budgets), lower
            for spared in guarded + [each for each in lower if each not in guarded]:
                rest = [each for each in victims if each is not spared]
                victims = victims if objections(rest) else rest
            cost = (
                sum(each in guarded for each in victims),
                victims[0].spec.priority,
                sum(each.spec.priority + 2**31 for each in victims),
                len(victims),
                -importance(victims[0])[1],
            )
            candidates.append((cost, info.name, [each.metadata.name for each in victims]))
    return min(candidates)[1:] if candidates else (None, reasons)


def importance(pod):
    start = pod.status.start_time.seconds if pod.status.HasField("start_time") else math.inf
    return -pod.spec.priority, start, pod.metadata.namespace, pod.metadata.name


def over_budget(pods, budgets):
    left, found = [budget.status.disruptions_allowed for budget in budgets], []
    for pod in pods:
        meta, broken = pod.metadata, False
        for index, budget in enumerate(budgets):
            selector = selectors.from_message(budget.spec.selector)
            covers = selector and meta.labels and selectors.matches(selector, meta.labels)
            counted = meta.name in budget.status.disrupted_pods
            if covers and budget.metadata.namespace == meta.namespace and not counted:
                left[index] -= 1
                broken |= left[index] < 0
        if broken:
            found.append(pod)
    return found
