"""Keep a pod out of the queue while it has scheduling gates."""

from berth import api
from berth_scheduler.framework import PreEnqueue


class SchedulingGates(PreEnqueue):
    name = "SchedulingGates"

    def hold(self, pod: api.Pod) -> str | None:
        gates = pod.spec.scheduling_gates
        return f"waiting for scheduling gates: [{' '.join(gate.name for gate in gates)}]" if gates else None
