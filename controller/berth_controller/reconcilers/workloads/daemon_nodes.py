"""Which nodes a DaemonSet's pod belongs on, and how a pod is tied to one."""

from typing import NamedTuple

from berth import api
from berth.conventions import node_health, placement
from berth.machinery import objects
from berth_controller import ownership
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
    # Those that should have the pod.
    wanted: set[str]
    # Those that a NoSchedule taint closes to a new pod, and that may keep the one they have.
    closed: set[str]


def pod_spec(daemons: api.DaemonSet) -> api.PodSpec:
    """The template's, with the tolerations that every daemon gets. They replace any with a time limit."""
    spec: api.PodSpec = objects.copy(daemons.spec.template.spec)
    added = _TOLERATED + (_TOLERATED_ON_HOST_NETWORK if spec.host_network else ())
    for each in [each for each in spec.tolerations if (each.key, each.effect) in added]:
        spec.tolerations.remove(each)
    for key, effect in added:
        spec.tolerations.add(key=key, operator="Exists", effect=effect)
    return spec


def eligible_nodes(spec: api.PodSpec, state: State) -> Nodes:
    nodes = Nodes(set(), set())
    # Most daemons run everywhere, and most nodes have no taints: both are worth a shortcut.
    choosy = bool(spec.node_selector) or spec.affinity.HasField("node_affinity")
    only, tolerations = spec.node_name, spec.tolerations[:]
    for node in state.everywhere(api.Node):
        name = node.metadata.name
        if only and name != only:
            continue
        if choosy and not placement.matches_node(spec, name, node.metadata.labels):
            continue
        effects = {each.effect for each in node.spec.taints[:] if not placement.tolerates(tolerations, each)}
        if "NoExecute" not in effects and placement.can_run(placement.runtimes(node), spec):
            (nodes.closed if "NoSchedule" in effects else nodes.wanted).add(name)
    return nodes


def matters(before: api.Node, after: api.Node) -> bool:
    """Whether a change to a node could alter `eligible_nodes`."""
    return (
        before.metadata.labels != after.metadata.labels
        or before.spec.taints != after.spec.taints
        or before.status.runtime_handlers != after.status.runtime_handlers
    )


def new_pod(daemons: api.DaemonSet, spec: api.PodSpec, digest: str, node: str) -> api.Pod:
    """A pod that the scheduler can put on this node alone. Its own node affinity was met in choosing that."""
    pod = ownership.new_pod(daemons, api.PodTemplateSpec(metadata=daemons.spec.template.metadata, spec=spec))
    pod.metadata.labels[history.HASH_LABEL] = digest
    terms = _required(pod).node_selector_terms
    del terms[:]
    terms.add().match_fields.add(key=_NAME_FIELD, operator="In", values=[node])
    return pod


def node_of(pod: api.Pod) -> str:
    """Where the pod is or is bound for, or "" if that isn't settled."""
    if pod.spec.node_name:
        return pod.spec.node_name
    for term in _required(pod).node_selector_terms:
        for field in term.match_fields:
            if (field.key, field.operator, len(field.values)) == (_NAME_FIELD, "In", 1):
                return field.values[0]
    return ""


def _required(pod: api.Pod) -> api.NodeSelector:
    return pod.spec.affinity.node_affinity.required_during_scheduling_ignored_during_execution
