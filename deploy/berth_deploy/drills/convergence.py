"""Whether a cluster has converged to its desired state. No I/O."""

from collections.abc import Collection, Iterator

from berth import api
from berth.conventions.identities import ELECTIONS
from berth.conventions.node_health import LEASES_NAMESPACE
from berth.machinery import objects
from berth_deploy.drills.state import ClusterState


def unsettled(state: ClusterState, nodes: Collection[str]) -> Iterator[str]:
    """What has not converged yet, given the nodes that should be live."""
    for election in ELECTIONS:
        if election not in state.leaders:
            yield f"no {election} leads"
    for node in nodes:
        has_lease = (LEASES_NAMESPACE, node) in state.objects[api.Lease]
        if not has_lease or ("", node) not in state.objects[api.Node]:
            yield f"node {node} is not live"
    yield from _workloads(state)
    for pod in state.objects[api.Pod].values():
        name = pod.metadata.name
        if objects.is_deleting(pod):
            yield f"pod {name} is still terminating"
        elif pod.spec.node_name:
            if pod.status.phase != "Running":
                yield f"pod {name} is {pod.status.phase} on {pod.spec.node_name}"
        elif room := next((node for _, node in state.objects[api.Node] if state.fits(pod, node)), None):
            yield f"pod {name} is pending, though it fits on {room}"


def _workloads(state: ClusterState) -> Iterator[str]:
    sets = state.objects[api.ReplicaSet].values()
    for each in sets:
        if (active := state.active[each.metadata.uid]) != each.spec.replicas:
            yield f"ReplicaSet {each.metadata.name} has {active} pods, not {each.spec.replicas}"
    for deployment in state.objects[api.Deployment].values():
        uid, wanted = deployment.metadata.uid, deployment.spec.replicas
        owned = (each for each in sets if any(owner.uid == uid for owner in each.metadata.owner_references))
        if (asked := sum(each.spec.replicas for each in owned)) != wanted:
            yield f"Deployment {deployment.metadata.name} asks for {asked} pods, not {wanted}"
        elif deployment.status.ready_replicas != wanted:
            yield f"Deployment {deployment.metadata.name} shows {deployment.status.ready_replicas} ready pods"
