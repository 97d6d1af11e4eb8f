"""What the controllers that make pods share: telling which are available, and adding and removing them."""

from collections.abc import Iterable
from itertools import islice

from berth import api
from berth.machinery import objects
from berth_controller.plan import BURST, Plan, burst, deletion


def is_active(pod: api.Pod) -> bool:
    return not objects.is_deleting(pod) and not objects.is_finished(pod)


def readiness(
    plan: Plan, active: Iterable[api.Pod], min_ready_seconds: int, now: float
) -> tuple[set[str], set[str]]:
    """The names of the ready pods, and of the available ones. Looks again when another will be available."""
    ready, available = set(), set()
    for pod in active:
        if (since := objects.ready_since(pod)) is not None:
            name = pod.metadata.name
            ready.add(name)
            # With nothing to wait for, it doesn't matter if the node's clock is ahead of ours.
            if min_ready_seconds and since + min_ready_seconds > now:
                plan.look_again(since + min_ready_seconds)
            else:
                available.add(name)
    return ready, available


def seniority(pod: api.Pod) -> tuple[int, str]:
    """Sorts the oldest first."""
    return pod.metadata.creation_timestamp.seconds, pod.metadata.name


def create(plan: Plan, pods: Iterable[api.Pod]) -> None:
    if some := burst(pods):
        plan.create += some
        plan.notes.append(("SuccessfulCreate", f"Created {_describe(some)}"))


def delete(plan: Plan, pods: Iterable[api.Pod]) -> None:
    if some := [*islice(pods, BURST)]:
        plan.delete += map(deletion, some)
        plan.notes.append(("SuccessfulDelete", f"Deleted {_describe(some)}"))


def _describe(pods: list[api.Pod]) -> str:
    if len(pods) > 1:
        return f"{len(pods)} pods"
    return f"pod {pods[0].metadata.name}" if pods[0].metadata.name else "1 pod"
