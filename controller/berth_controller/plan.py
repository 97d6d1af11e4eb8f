"""The Reconciler interface, and the Plan of writes that a reconcile returns."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, TypeAlias

from berth import api
from berth.client.watching import Change
from berth.machinery import kinds
from berth.machinery.kinds import Object
from berth_controller.state import State

# The most objects that one plan writes, so that a large workload does not starve the others.
BURST = 500
# A plan takes no more creates once they reach this size, so only the last one can exceed it.
BURST_BYTES = 4 << 20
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
    # When to requeue the object even if nothing changes, as `time.time()`.
    again_at: float | None = None

    def look_again(self, when: float) -> None:
        self.again_at = min(when, self.again_at or when)


class Lookup(NamedTuple):
    """A search for the objects to reconcile. It runs once, however many changes of a batch ask for it."""

    find: Callable[..., Iterable[Object]]
    # Passed to `find` after the state. They must be hashable.
    arguments: tuple[object, ...]

    def uids(self, state: State) -> Iterator[str]:
        return (each.metadata.uid for each in self.find(state, *self.arguments))


# The UID of an object to reconcile, or a search for many.
Affected: TypeAlias = str | Lookup


class Reconciler(NamedTuple):
    """Its functions are pure, so that they can be paused or given up at any point."""

    name: str
    # What to reconcile after a change. The state may be later than the change.
    affected: Callable[[Change, State], Iterable[Affected]]
    # Decides from what is there now, given the object, the state and the time.
    reconcile: Callable[[Object, State, float], Plan]
    # Called as (object, plan, message, now) for a plan with creates, if the last ones were refused. It adds
    # the reason to the plan, as a status condition for example.
    show_refusal: Callable[[Object, Plan, str, float], None] | None = None
    # Whether one reconcile serves all namespaces. It then gets its own lane (see `turns`), so that the
    # namespace of its object cannot delay it.
    is_cluster_wide: bool = False
    # Whether it only reports, and so may be delayed to batch changes. See `WorkQueue.add_paced`.
    is_paced: bool = False
    # If given, it reconciles only these kinds, and so costs nothing in a cluster that has none of them.
    subjects: tuple[type[Object], ...] = ()


def burst(new: Iterable[Object]) -> list[Object]:
    """The first of these objects, as many as one plan may create."""
    taken, size = [], 0
    for obj in new:
        taken.append(obj)
        size += obj.ByteSize()
        if len(taken) == BURST or size >= BURST_BYTES:
            break
    return taken


def deletion(
    obj: Object, *, if_unchanged: bool = False, grace_period_seconds: int | None = None
) -> api.Deletion:
    meta = obj.metadata
    return api.Deletion(
        kind=kinds.of(obj).resource,
        namespace=meta.namespace,
        name=meta.name,
        uid=meta.uid,
        version=int(meta.resource_version) if if_unchanged else 0,
        grace_period_seconds=grace_period_seconds,
    )
