"""Slows down an owner whose pods keep failing, and keeps few of them.

Without this, a template that every agent refuses would be tried hundreds of times a second.
"""

from collections.abc import Iterable

from berth import api
from berth.machinery import objects
from berth_controller.plan import BURST, Plan, deletion

# One failed pod from each of the latest attempts is kept, for debugging and to count the attempts.
_KEPT_ATTEMPTS = 7
LONGEST_SECONDS = 1 << (_KEPT_ATTEMPTS - 1)


def failed(pods: Iterable[api.Pod]) -> list[api.Pod]:
    """These pods are meant to run for ever, so any end is a failure."""
    return [pod for pod in pods if objects.is_finished(pod) and not objects.is_deleting(pod)]


def holds_back(plan: Plan, failures: list[api.Pod], now: float, since: int | None = None) -> bool:
    """Delete surplus failed pods. Returns whether new pods must wait, and if so requeues for then.

    An owner that can't keep a pod of each attempt gives the time `since` which its pods have been failing.
    """
    if not failures:
        return False
    by_name = sorted(failures, key=lambda pod: pod.metadata.name)
    by_second = {pod.metadata.creation_timestamp.seconds: pod.metadata.uid for pod in by_name}
    attempts = sorted(by_second)[-_KEPT_ATTEMPTS:]
    kept = {by_second[second] for second in attempts}
    plan.delete += [deletion(pod) for pod in failures if pod.metadata.uid not in kept][:BURST]

    # With `since`, wait as long as pods have been failing. That too doubles the wait on each attempt.
    wait = 1 << (len(attempts) - 1) if since is None else max(attempts[-1] - since, 0) + 1
    retry_at = attempts[-1] + min(wait, LONGEST_SECONDS)
    if now < retry_at:
        plan.look_again(retry_at)
    return now < retry_at
