"""Which nodes a DaemonSet's pod belongs on, and how a pod is tied to one."""

from collections.abc import Iterator
from itertools import compress, product
from typing import NamedTuple

import numpy as np

from berth import api
from berth.conventions import node_health, placement
from berth.machinery import objects, selectors
from berth_controller import ownership
from berth_controller.label_index import LabelIndex
from berth_controller.reconcilers.workloads import history
from berth_controller.state import State

# A daemon often manages its node, so it tolerates the taints of an unhealthy one.
_TOLERATED = (
    (node_health.NOT_READY, "NoExecute"),
    (node_health.UNREACHABLE, "NoExecute"),
    ("node.kubernetes.io/disk-pressure", "NoSchedule"),
    ("node.kubernetes.io/memory-pressure", "NoSchedule"),
    ("node.kubernetes.io/pid-pressure", "NoSchedule"),
    ("node.kubernetes.io/unschedulable", "NoSchedule"),
)
_TOLERATED_ON_HOST_NETWORK = (("node.kubernetes.io/network-unavailable", "NoSchedule"),)
_NAME_FIELD = "metadata.name"


class Nodes(NamedTuple):
    # The nodes that should have the pod.
    wanted: set[str]
    # The nodes with an untolerated NoSchedule taint: they get no new pod, but keep one that they have.
    closed: set[str]


def pod_spec(daemonset: api.DaemonSet) -> api.PodSpec:
    """The template's spec with the tolerations that every daemon gets, which replace time-limited ones."""
    spec: api.PodSpec = objects.copy(daemonset.spec.template.spec)
    added = _TOLERATED + (_TOLERATED_ON_HOST_NETWORK if spec.host_network else ())
    kept = [each for each in daemonset.spec.template.spec.tolerations if (each.key, each.effect) not in added]
    del spec.tolerations[:]
    spec.tolerations.extend(kept)
    for key, effect in added:
        spec.tolerations.add(key=key, operator="Exists", effect=effect)
    return spec


def eligible_nodes(spec: api.PodSpec, state: State) -> Nodes:
    nodes = Nodes(set(), set())
    # A set, so that each taint costs a few lookups: every node may have different taints. None stands for any
    # value.
    tolerated = {
        (each.key, each.effect, None if each.operator == "Exists" else each.value)
        for each in spec.tolerations
    }
    for node in _selected(spec, [*state.everywhere(api.Node)]):
        name = node.metadata.name
        effects = {
            each.effect
            for each in node.spec.taints[:]
            if tolerated.isdisjoint(product((each.key, ""), (each.effect, ""), (each.value, None)))
        }
        if "NoExecute" not in effects and placement.can_run(placement.runtimes(node), spec):
            (nodes.closed if "NoSchedule" in effects else nodes.wanted).add(name)
    return nodes


def _selected(spec: api.PodSpec, nodes: list[api.Node]) -> list[api.Node]:
    """As `placement.matches_node` would choose, without asking every term of every node."""
    if spec.node_name:
        nodes = [node for node in nodes if node.metadata.name == spec.node_name]
    has_terms = spec.affinity.node_affinity.HasField("required_during_scheduling_ignored_during_execution")
    if not has_terms and not spec.node_selector:
        return nodes
    labels = LabelIndex([node.metadata.labels for node in nodes])
    fields = LabelIndex([{_NAME_FIELD: node.metadata.name} for node in nodes])
    passing = np.full(len(nodes), not has_terms)
    for term in _required(spec).node_selector_terms:
        if term.match_expressions or term.match_fields:
            by_labels = labels.matching(selectors.from_expressions(term.match_expressions))
            passing |= by_labels & fields.matching(selectors.from_expressions(term.match_fields))
    return [*compress(nodes, passing & labels.matching(selectors.from_labels(spec.node_selector)))]


def matters(before: api.Node, after: api.Node) -> bool:
    """Whether a change to a node could alter `eligible_nodes`."""
    return (
        before.metadata.labels != after.metadata.labels
        or before.spec.taints != after.spec.taints
        or before.status.runtime_handlers != after.status.runtime_handlers
    )


def new_pods(daemonset: api.DaemonSet, spec: api.PodSpec, digest: str, nodes: list[str]) -> Iterator[api.Pod]:
    """One pod for each node, pinned to it by node affinity.

    That replaces the template's required node affinity, which `eligible_nodes` has already applied.
    """
    model = ownership.new_pod(
        daemonset, api.PodTemplateSpec(metadata=daemonset.spec.template.metadata, spec=spec)
    )
    model.metadata.labels[history.HASH_LABEL] = digest
    del _required(model.spec).node_selector_terms[:]
    for node in nodes:
        pod = objects.copy(model)
        term = _required(pod.spec).node_selector_terms.add()
        term.match_fields.add(key=_NAME_FIELD, operator="In", values=[node])
        yield pod


def node_of(pod: api.Pod) -> str:
    """Where the pod is or is bound for, or "" if that isn't settled."""
    if pod.spec.node_name:
        return pod.spec.node_name
    for term in _required(pod.spec).node_selector_terms:
        for field in term.match_fields:
            if (field.key, field.operator, len(field.values)) == (_NAME_FIELD, "In", 1):
                return field.values[0]
    return ""


def _required(spec: api.PodSpec) -> api.NodeSelector:
    return spec.affinity.node_affinity.required_during_scheduling_ignored_during_execution
