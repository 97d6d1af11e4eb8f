"""What a reconciler is, and what it answers."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from berth import api
from berth.client.watching import Change
from berth.machinery import kinds
from berth.machinery.kinds import Object
from berth_controller.state import State

# The most that one plan writes, so that a large job takes turns with the others.
BURST = 500
# A plan's lists, in the order in which they are written.
VERBS = ("update", "create", "delete", "update_status")


@dataclass
class Plan:
    """The next writes for one object. Updates carry their resourceVersion, so a stale one conflicts."""

    create: list[Object] = field(default_factory=list)
    update: list[Object] = field(default_factory=list)
    update_status: list[Object] = field(default_factory=list)
    delete: list[api.Deletion] = field(default_factory=list)
    # Events on the object, as (reason, message), to record once the writes have succeeded.
    notes: list[tuple[str, str]] = field(default_factory=list)
    # The same, for Warnings.
    warnings: list[tuple[str, str]] = field(default_factory=list)
    # When to look again though nothing changes, as `time.time()`.
    again_at: float | None = None

    def look_again(self, when: float) -> None:
        self.again_at = min(when, self.again_at or when)


class Reconciler(NamedTuple):
    name: str
    # The UIDs of the objects to reconcile after a change.
    affected: Callable[[Change, State], Iterable[str]]
    # Decides from what is there now, given the object, the state and the time.
    reconcile: Callable[[Object, State, float], Plan]


def deletion(
    obj: Object, *, if_unchanged: bool = False, grace_period_seconds: int | None = None
) -> api.Deletion:
    meta = obj.metadata
    return api.Deletion(
        kind=kinds.of(obj).plural,
        namespace=meta.namespace,
        name=meta.name,
        uid=meta.uid,
        version=int(meta.resource_version) if if_unchanged else 0,
        grace_period_seconds=grace_period_seconds,
    )
