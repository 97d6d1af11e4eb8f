"""Inter-pod affinity and topology spread the slow, obvious way: a node and a pod at a time, with no state."""

import math
from dataclasses import dataclass

from berth import api
from berth.conventions import placement
from berth.machinery import selectors

HOST, ZONE = "kubernetes.io/hostname", "topology.kubernetes.io/zone"
REQUIRED = "required_during_scheduling_ignored_during_execution"
PREFERRED = "preferred_during_scheduling_ignored_during_execution"

ALONE = "node(s) didn't match pod affinity rules"
AVOIDING = "node(s) didn't match pod anti-affinity rules"
UNWELCOME = "node(s) didn't satisfy existing pods anti-affinity rules"
SKEWED = "node(s) didn't match pod topology spread constraints"
UNLABELLED = f"{SKEWED} (missing required label)"


def selects(holder, field, labels):
    return holder.HasField(field) and selectors.matches(
        selectors.from_message(getattr(holder, field)), labels
    )


def has(node, key):
    return key in node.metadata.labels


def value(node, key):
    return node.metadata.labels.get(key, "")


def together(node, other, key):
    return has(node, key) and has(other, key) and value(node, key) == value(other, key)


def attractions(pod):
    return getattr(pod.spec.affinity.pod_affinity, REQUIRED)


def repulsions(pod):
    return getattr(pod.spec.affinity.pod_anti_affinity, REQUIRED)


def preferences(pod):
    sides = (pod.spec.affinity.pod_affinity, 1), (pod.spec.affinity.pod_anti_affinity, -1)
    return [
        (each.pod_affinity_term, sign * each.weight)
        for side, sign in sides
        for each in getattr(side, PREFERRED)
    ]


def includes(constraint, pod, node):
    selected = selectors.matches(selectors.from_labels(pod.spec.node_selector), node.metadata.labels)
    tolerated = all(placement.tolerates(pod.spec.tolerations, taint) for taint in node.spec.taints)
    return (selected or constraint.node_affinity_policy == "Ignore") and (
        tolerated or constraint.node_taints_policy != "Honor"
    )


@dataclass
class Cluster:
    objects: list

    def all(self, kind):
        return [each for each in self.objects if isinstance(each, kind)]

    def placed(self):
        nodes = {node.metadata.name: node for node in self.all(api.Node)}
        return [(pod, nodes[pod.spec.node_name]) for pod in self.all(api.Pod) if pod.spec.node_name in nodes]

    def is_about(self, term, holder, pod):
        name = pod.metadata.namespace
        if term.namespaces or term.HasField("namespace_selector"):
            (labels,) = [
                each.metadata.labels for each in self.all(api.Namespace) if each.metadata.name == name
            ]
            within = name in term.namespaces or selects(term, "namespace_selector", labels)
        else:
            within = name == holder.metadata.namespace
        return within and selects(term, "label_selector", pod.metadata.labels)

    def affinity_reason(self, pod, node):
        placed, terms = self.placed(), attractions(pod)
        hosts = [host for other, host in placed if all(self.is_about(term, pod, other) for term in terms)]
        first = all(self.is_about(term, pod, pod) for term in terms) and not any(
            has(host, term.topology_key) for host in hosts for term in terms
        )
        for key in (term.topology_key for term in terms):
            if not (has(node, key) if first else any(together(node, host, key) for host in hosts)):
                return ALONE
        for other, host in placed:
            for term in repulsions(pod):
                if self.is_about(term, pod, other) and together(node, host, term.topology_key):
                    return AVOIDING
        for other, host in placed:
            for term in repulsions(other):
                if self.is_about(term, other, pod) and together(node, host, term.topology_key):
                    return UNWELCOME
        return None

    def affinity_scores(self, pod, nodes, hard_weight):
        raw = [0] * len(nodes)
        for other, host in self.placed():
            theirs = preferences(other) + [(term, hard_weight) for term in attractions(other)]
            applying = [
                (term, weight) for term, weight in preferences(pod) if self.is_about(term, pod, other)
            ]
            applying += [(term, weight) for term, weight in theirs if self.is_about(term, other, pod)]
            for at, node in enumerate(nodes):
                raw[at] += sum(weight for term, weight in applying if together(node, host, term.topology_key))
        return [int(100 * ((each - min(raw)) / (max(raw) - min(raw) or 1))) for each in raw]

    def constraints(self, pod, action, defaults):
        """Each with its selector. By default, pods are spread only by Services here."""
        labels, found = pod.metadata.labels, []
        for each in pod.spec.topology_spread_constraints:
            alike = selectors.from_labels(
                {key: labels[key] for key in each.match_label_keys if key in labels}
            )
            selector = selectors.from_message(each.label_selector) + alike
            found.append((each, selector if each.HasField("label_selector") else ()))
        services = [
            each for each in self.all(api.Service) if each.metadata.namespace == pod.metadata.namespace
        ]
        offered = [selectors.from_labels(each.spec.selector) for each in services]
        siblings = sum((each for each in offered if selectors.matches(each, labels)), ())
        if not found and siblings:
            system = (HOST, 3), (ZONE, 5)
            written = [
                api.TopologySpreadConstraint(
                    topology_key=key, max_skew=skew, when_unsatisfiable="ScheduleAnyway"
                )
                for key, skew in system
            ]
            found = [(each, siblings) for each in (written if defaults is None else defaults)]
        return [(each, selector) for each, selector in found if each.when_unsatisfiable == action]

    def count(self, pod, selector, node):
        return sum(
            other.spec.node_name == node.metadata.name
            and other.metadata.namespace == pod.metadata.namespace
            and not other.metadata.HasField("deletion_timestamp")
            and selectors.matches(selector, other.metadata.labels)
            for other in (self.all(api.Pod) if selector else ())
        )

    def by_domain(self, pod, constraint, selector, keys):
        counts = {}
        for node in self.all(api.Node):
            if all(has(node, key) for key in keys) and includes(constraint, pod, node):
                domain = value(node, constraint.topology_key)
                counts[domain] = counts.get(domain, 0) + self.count(pod, selector, node)
        return counts

    def spread_reason(self, pod, node, defaults):
        constraints = self.constraints(pod, "DoNotSchedule", defaults)
        for each, selector in constraints:
            if not has(node, each.topology_key):
                return UNLABELLED
            counts = self.by_domain(pod, each, selector, [other.topology_key for other, _ in constraints])
            fewest = min(counts.values()) if len(counts) >= (each.min_domains or 1) else 0
            itself = selectors.matches(selector, pod.metadata.labels)
            if counts.get(value(node, each.topology_key), 0) + itself - fewest > each.max_skew:
                return SKEWED
        return None

    def spread_scores(self, pod, nodes, defaults):
        constraints = self.constraints(pod, "ScheduleAnyway", defaults)
        strict = pod.spec.topology_spread_constraints or defaults is not None
        keys = [each.topology_key for each, _ in constraints if strict]
        scored = [node for node in nodes if constraints and all(has(node, key) for key in keys)]
        sums = {node.metadata.name: 0.0 for node in scored}
        for each, selector in constraints:
            key = each.topology_key
            counts = self.by_domain(pod, each, selector, keys)
            domains = len(scored) if key == HOST else len({value(node, key) for node in scored})
            for node in (node for node in scored if has(node, key)):
                count = self.count(pod, selector, node) if key == HOST else counts.get(value(node, key), 0)
                sums[node.metadata.name] += count * math.log(domains + 2) + (each.max_skew - 1)
        raw = {name: int(each + 0.5) for name, each in sums.items()}
        low, high = min(raw.values(), default=0), max(raw.values(), default=0)
        scores = {name: 100 * (high + low - each) // high if high else 100 for name, each in raw.items()}
        return [scores.get(node.metadata.name, 0) for node in nodes]
