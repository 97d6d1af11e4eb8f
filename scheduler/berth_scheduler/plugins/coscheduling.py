"""Make a gang of the pods that name a PodGroup."""

from collections.abc import Mapping

from berth import api
from berth.conventions import gangs
from berth_scheduler.framework import Grouping, NodeTable, Unplaceable


class Coscheduling(Grouping):
    name = "Coscheduling"
    label = gangs.LABEL

    def gang_name(self, labels: Mapping[str, str], annotations: Mapping[str, str], spec: api.PodSpec) -> str:
        return gangs.gang_name(labels, annotations, spec)

    def minimum(self, name: str, namespace: str, nodes: NodeTable) -> int:
        name = gangs.pod_group_name(name)
        group = nodes.objects.get(api.PodGroup, name, namespace)
        if group is None:
            raise Unplaceable(f'podgroup "{name}" not found')
        return min(group.spec.min_member, gangs.MAX_MEMBERS)
