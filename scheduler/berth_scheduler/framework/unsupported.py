"""Keeps a pod off all nodes if Berth can't tell where it may go. No profile can turn this off."""

from collections.abc import Callable, Iterator

from berth import api
from berth.conventions import gangs, unsupported
from berth_scheduler.framework.columns import Mask, Rows
from berth_scheduler.framework.nodes import NodeTable
from berth_scheduler.framework.plugin import ClusterEvent, Filter, Reads, Unplaceable
from berth_scheduler.framework.pods import Shape

# Volcano makes a group of this size for the pod's controller.
_VOLCANO_MINIMUM = "scheduling.volcano.sh/group-min-member"


class Unsupported(Filter[None]):
    """`find` names what can't be modelled. A host that knows of more puts another first in its profiles."""

    name = "Unsupported"
    reads = Reads.NODE
    wakes_on = ClusterEvent.GROUPS | ClusterEvent.STORAGE

    def __init__(self, find: Callable[[Shape, NodeTable], Iterator[str]], sees_requests: bool = True) -> None:
        self._find, self.sees_requests = find, sees_requests

    def prepare(self, pod: Shape, nodes: NodeTable) -> None:
        if found := next(self._find(pod, nodes), ""):
            raise Unplaceable(f"Berth cannot model {found}")

    def filter(self, need: None, nodes: NodeTable, rows: Rows) -> dict[str, Mask]:
        return {}


def _in_pod_or_group(pod: Shape, nodes: NodeTable) -> Iterator[str]:
    yield from unsupported.in_pod(pod.annotations, pod.spec)
    if not (gang := gangs.gang_name(pod.labels, pod.annotations, pod.spec)):
        if pod.annotations.get(_VOLCANO_MINIMUM, "1") != "1" or pod.spec.HasField("scheduling_group"):
            yield "a gang that names no PodGroup"
    elif group := nodes.objects.get(api.PodGroup, gangs.pod_group_name(gang), pod.namespace):
        if lost := group.metadata.annotations.get(unsupported.ANNOTATION):
            yield f"{lost[:300]} of its PodGroup"
        if group.spec.min_member > gangs.MAX_MEMBERS:
            yield f"a gang of more than {gangs.MAX_MEMBERS} pods"


ALWAYS = Unsupported(_in_pod_or_group, sees_requests=False)
