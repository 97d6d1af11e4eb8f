"""Helpers that the node reconcilers share."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from berth import api
from berth.client.watching import Change
from berth.conventions import node_health
from berth.machinery import objects, selectors
from berth_controller.state import State

READY_TAINTS = (node_health.NOT_READY, node_health.UNREACHABLE)


def readiness(node: api.Node) -> str:
    """`True`, `False` or `Unknown`; empty if the node has never said."""
    ready = objects.condition(node, "Ready")
    return str(ready.status) if ready else ""


def ready_taint(node: api.Node) -> str:
    """The key of the taint that the node's Ready condition calls for; empty for none."""
    return {"": "", "True": "", "False": node_health.NOT_READY}.get(readiness(node), node_health.UNREACHABLE)


def is_live(name: str, state: State) -> bool:
    return state.named(api.Lease, node_health.LEASES_NAMESPACE, name) is not None


def timeout(node: api.Node) -> int:
    """The node's lease timeout in seconds. 0 if no agent has registered it, so that it needs no lease."""
    seconds = selectors.integer(node.metadata.annotations.get(node_health.TIMEOUT_ANNOTATION))
    return seconds if seconds and seconds in node_health.TIMEOUTS else 0


def evicts_for_health(taint: api.Taint) -> bool:
    return taint.effect == "NoExecute" and taint.key in READY_TAINTS


def with_taints(node: api.Node, taints: list[api.Taint]) -> api.Node:
    changed: api.Node = objects.copy(node)
    changed.spec.ClearField("taints")
    changed.spec.taints.extend(taints)
    return changed


def pods_concerned(
    node_matches: Callable[[api.Node | None], bool],
) -> Callable[[Change, State], Iterator[str]]:
    """An `affected` function for the pods on nodes that `node_matches`. A missing node is passed as None."""

    def affected(change: Change, state: State) -> Iterator[str]:
        obj = change.object
        if isinstance(obj, api.Pod):
            if obj.spec.node_name and node_matches(state.named(api.Node, "", obj.spec.node_name)):
                yield obj.metadata.uid
        elif isinstance(obj, api.Node) and node_matches(None if change.type == "DELETED" else obj):
            yield from (pod.metadata.uid for pod in state.on_node(obj.metadata.name))

    return affected


def disrupted(pod: api.Pod, reason: str, message: str, now: float) -> api.Pod:
    """A status update that sets DisruptionTarget, so the pod's owner knows that it did not fail itself."""
    update = api.Pod(metadata=pod.metadata, status=pod.status)
    objects.set_condition(update, "DisruptionTarget", "True", now, reason, message)
    return update
