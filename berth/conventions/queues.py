"""What the scheduler, the API server and the controller agree on about which queue work is in."""

from collections.abc import Callable, Iterable, Mapping

from berth import api
from berth.conventions import gpus

# On a pod or a workload: the name of its LocalQueue.
LABEL = "kueue.x-k8s.io/queue-name"
# The LocalQueue that takes its namespace's work that has no label.
DEFAULT = "default"
# Keeps a ClusterQueue that has pods on nodes, and a ResourceFlavor that a ClusterQueue names.
IN_USE = "kueue.x-k8s.io/resource-in-use"


def name(labels: Mapping[str, str]) -> str:
    """The LocalQueue of a pod that is in one."""
    return labels.get(LABEL) or DEFAULT


def is_run_by_kueue(queue: api.LocalQueue) -> bool:
    """Whether Kueue manages this queue on a Kubernetes cluster, where only Kueue writes its status."""
    return bool(queue.status.conditions)


def flavor_names(queue: api.ClusterQueue) -> list[str]:
    return [flavor.name for group in queue.spec.resource_groups for flavor in group.flavors]


def tolerations(
    pod: api.Pod, queue: api.ClusterQueue | None, flavor: Callable[[str], api.ResourceFlavor | None]
) -> list[api.Toleration]:
    """The tolerations of all flavors of what the pod requests, since it has no flavor until it is bound."""
    wanted: list[api.Toleration] = []
    for group in queue.spec.resource_groups if queue else ():
        flavors = filter(None, (flavor(each.name) for each in group.flavors))
        given = [each for found in flavors for each in found.spec.tolerations]
        if given and not _requested(pod).isdisjoint(group.covered_resources):
            wanted += given
    return wanted


def _requested(pod: api.Pod) -> set[str]:
    """A new pod is not validated yet, and its limits have yet to become requests."""
    spec = pod.spec
    holders = (spec.resources, *(each.resources for each in (*spec.init_containers, *spec.containers)))
    lists = (spec.overhead, *(side for each in holders for side in (each.requests, each.limits)))
    names = {"pods", *(name for amounts in lists for name in amounts if amounts[name].string != "0")}
    return names | {gpus.RESOURCE} if gpus.FRACTION in pod.metadata.annotations else names


def lacking(had: Iterable[api.Toleration], wanted: Iterable[api.Toleration]) -> list[api.Toleration]:
    """The wanted tolerations that are missing, without duplicates. tolerationSeconds is not compared."""
    by_identity = {_identity(each): each for each in wanted}
    for each in had if by_identity else ():
        by_identity.pop(_identity(each), None)
    return [*by_identity.values()]


def _identity(toleration: api.Toleration) -> tuple[str, ...]:
    return toleration.key, toleration.operator or "Equal", toleration.value, toleration.effect
