"""Backs off the creates of an object whose last ones were refused, by a quota for example. No I/O.

Only its creates wait. It is still reconciled, so its status stays true and it can be scaled down.
"""

from dataclasses import dataclass

from berth import api
from berth.client.watching import Change
from berth.machinery import objects
from berth.machinery.kinds import Object
from berth_controller.work_queue import Key, WorkQueue, backoff_seconds

# When quota may have been freed, a namespace's refused objects retry: each at most once a second, and at most
# 50 a second together.
_WAKE_SECONDS, _WAKES_A_SECOND = 1, 50
# A refusal that lasts is reported again after this long.
_EVENT_SECONDS = 60


@dataclass
class _Refusal:
    namespace: str
    generation: int
    reason: str = ""
    attempts: int = 0
    tried_at: float = 0
    retry_at: float = 0
    reported_at: float | None = None


class Refusals:
    def __init__(self, queue: WorkQueue) -> None:
        self._queue = queue
        self._refusals: dict[Key, _Refusal] = {}
        # By namespace, the refusals for which no quota has been freed since their last attempt.
        self._waiting: dict[str, dict[Key, _Refusal]] = {}

    def are_likely(self, key: Key, subject: Object) -> bool:
        return key in self._refusals or _namespace_of(subject) in self._waiting

    def may_create(self, key: Key, subject: Object, now: float) -> bool:
        """Whether the object's creates may be sent now. If not, the key is requeued for when they may.

        An edit of the object may have fixed the cause, so it resets the backoff.
        """
        if (refusal := self._refusals.get(key)) is None:
            return True
        if refusal.generation != subject.metadata.generation:
            self.forget(key)
        elif now < refusal.retry_at:
            self._queue.add_at(key, refusal.retry_at)
            return False
        else:
            # Record the attempt before the write, or quota freed during the write would be missed.
            self._attempt(key, subject, now)
        return True

    def reason(self, key: Key) -> str:
        return self._refusals[key].reason if key in self._refusals else ""

    def refused(self, key: Key, subject: Object, reason: str, now: float) -> bool:
        """Returns whether it is time for an Event."""
        refusal = self._refusals.get(key) or self._attempt(key, subject, now)
        refusal.reason = reason
        self._queue.add_at(key, refusal.retry_at)
        if refusal.reported_at is not None and now < refusal.reported_at + _EVENT_SECONDS:
            return False
        refusal.reported_at = now
        return True

    def forget(self, key: Key) -> None:
        refusal = self._refusals.pop(key, None)
        if refusal and (waiting := self._waiting.get(refusal.namespace)):
            waiting.pop(key, None)
            if not waiting:
                del self._waiting[refusal.namespace]

    def observe(self, change: Change) -> None:
        if not self._waiting:
            return
        namespace = _namespace_of(change.object)
        if namespace in self._waiting and _may_make_room(change):
            waiting = self._waiting.pop(namespace)
            pause = max(_WAKE_SECONDS, len(waiting) / _WAKES_A_SECOND)
            for key, refusal in waiting.items():
                refusal.retry_at = min(refusal.retry_at, refusal.tried_at + pause)
                self._queue.add_at(key, refusal.retry_at)

    def _attempt(self, key: Key, subject: Object, now: float) -> _Refusal:
        refusal = self._refusals.setdefault(
            key, _Refusal(_namespace_of(subject), subject.metadata.generation)
        )
        refusal.tried_at, refusal.retry_at = now, now + backoff_seconds(refusal.attempts)
        refusal.attempts += 1
        self._waiting.setdefault(refusal.namespace, {})[key] = refusal
        return refusal


def _namespace_of(obj: Object) -> str:
    return str(obj.metadata.name if isinstance(obj, api.Namespace) else obj.metadata.namespace)


def _may_make_room(change: Change) -> bool:
    obj = change.object
    if change.type == "DELETED":
        return not isinstance(obj, api.Event)
    if isinstance(obj, api.Pod):
        return objects.is_finished(obj)
    return isinstance(obj, api.ResourceQuota | api.LimitRange | api.Namespace)
