"""Try the pods of highest priority first."""

from berth import api
from berth_scheduler.framework import QueueSort


class PrioritySort(QueueSort):
    name = "PrioritySort"

    def rank(self, pod: api.Pod) -> tuple[float, ...]:
        return (-pod.spec.priority,)
