"""The invariants that drills check, their violations, and the writes that make up etcd's history."""

from enum import StrEnum
from typing import NamedTuple

from berth.machinery.kinds import Kind, Object
from berth_apiserver.store import layout
from berth_apiserver.store.layout import KeyValue


class Invariant(StrEnum):
    WHOLE_HISTORY = "the recorded history is whole"
    NO_LOST_WRITE = "no acknowledged write is lost"
    NO_DOUBLED_WRITE = "no write is made twice"
    BOUND_ONCE = "no pod is bound twice"
    NO_OVERBOOKING = "no node is overbooked"
    FENCED = "no deposed leader writes"
    ANTI_AFFINITY = "required anti-affinity holds"
    GANGS = "no gang is left partly bound"
    QUOTA = "no queue exceeds a limit"
    RECLAIMS = "a queue gets back what it lent, and takes no more"
    NO_SURPLUS = "no ReplicaSet creates more pods than it lacks"
    WATCHES = "watchers see every change once and in order"
    GOES_ON = "scheduling goes on"
    FAILS_FAST = "without quorum, calls fail fast"
    KEEPS_RUNNING = "running pods keep running"
    NO_EVICTION = "an outage evicts nothing"
    HEALS = "a lost node's pods run elsewhere"
    AVAILABLE = "a rollout keeps its pods available"
    STEADY = "leaders and nodes stay when nothing fails"
    SHARED = "no user holds up another"
    CONVERGES = "everything converges after healing"


class Violation(NamedTuple):
    promise: Invariant
    detail: str


class DrillFailed(Exception):
    """A violation after which the drill can't go on."""

    def __init__(self, promise: Invariant, detail: str) -> None:
        self.violation = Violation(promise, detail)


class Write(NamedTuple):
    """One change to an object, as etcd reports it."""

    kind: Kind
    name: layout.Name
    # None for a delete.
    obj: Object
    # The term that its writer claimed, or 0.
    term: int = 0


def decode(kv: KeyValue, deleted: bool) -> Write | None:
    """None for a key that is not an object's, and for a Secret, which is encrypted."""
    place = layout.split_key(kv.key)
    if place is None or layout.is_secret(kv.key):
        return None
    if deleted:
        return Write(*place, None)
    value = layout.split_value(kv.value)
    return Write(*place, place[0].message.FromString(value.message), value.term)
