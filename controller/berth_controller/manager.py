"""Which reconciler runs on which object, and what follows from the outcome. No I/O."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from berth import api
from berth.client.watching import Change
from berth.errors import AlreadyExists, BerthError, Conflict, NotFound
from berth.machinery import objects
from berth.machinery.kinds import Object
from berth_controller.plan import Lookup, Plan, Reconciler
from berth_controller.refusals import Refusals
from berth_controller.state import State
from berth_controller.work_queue import Key, WorkQueue

# The most Events for one reconcile.
_EVENTS = 10


@dataclass
class Task:
    """One run of one reconciler. Whoever makes the plan's writes reports those that fail."""

    key: Key
    subject: Object
    plan: Plan
    # Whether its creates are left out, because the last ones were refused.
    is_held: bool = False
    # Whether a write conflicted with a change that the cache does not show yet.
    lost_race: bool = False
    refused_create: BerthError | None = None
    refused_change: BerthError | None = None

    @property
    def refusal(self) -> BerthError | None:
        return self.refused_create or self.refused_change

    def failed(self, verb: str, item: Object, error: BerthError) -> None:
        if isinstance(error, Conflict | NotFound | AlreadyExists):
            self.lost_race = True
        elif verb != "create":
            self.refused_change = self.refused_change or error
        # A refused Event must not back off the other creates: nothing depends on it, and it may even be in
        # another namespace.
        elif not isinstance(item, api.Event):
            self.refused_create = self.refused_create or error


class Routing(NamedTuple):
    """What some changes affect."""

    keys: dict[Key, None]
    # Each reconciler that raised, with the changed object.
    faults: list[tuple[str, Object, Exception]]


@dataclass
class Manager:
    """The work queue and retry state of one leader's term. The caller keeps `state` up to date."""

    reconcilers: Sequence[Reconciler]
    state: State
    queue: WorkQueue = field(default_factory=WorkQueue)

    def __post_init__(self) -> None:
        self.by_name = {reconciler.name: reconciler for reconciler in self.reconcilers}
        self.refusals = Refusals(self.queue)

    def route(self, changes: Iterable[Change], state: State) -> Routing:
        """Map changes to the keys to reconcile, without side effects. `state` may be newer than they are."""
        routing, looked_up = Routing({}, []), set[tuple[str, Lookup]]()
        needed = [
            (name, each)
            for name, each in self.by_name.items()
            if not each.subjects or any(map(state.everywhere, each.subjects))
        ]
        for change in changes:
            for name, reconciler in needed:
                try:
                    for found in reconciler.affected(change, state):
                        if isinstance(found, str):
                            routing.keys[name, found] = None
                        elif (name, found) not in looked_up:
                            looked_up.add((name, found))
                            routing.keys.update(((name, uid), None) for uid in found.uids(state))
                except Exception as fault:
                    routing.faults.append((name, change.object, fault))
        return routing

    def enqueue(self, *changes: Change) -> None:
        """Queue what the changes affect, without time slicing. Raises what a reconciler raises."""
        routing = self.route(changes, self.state)
        for change in changes:
            self.refusals.observe(change)
        for key in routing.keys:
            self.queue.add(key)
        for _, _, fault in routing.faults:
            raise fault

    def subject(self, key: Key) -> Object | None:
        """None if the object is gone."""
        if (subject := self.state.by_uid.get(key[1])) is None:
            self.queue.succeeded(key)
            self.refusals.forget(key)
        return subject

    def reconcile(self, key: Key, now: float) -> Task | None:
        """Reconcile one key without time slicing. Returns None if the object is gone."""
        if (subject := self.subject(key)) is None:
            return None
        return self.task(key, subject, self.by_name[key[0]].reconcile(subject, self.state, now), now)

    def task(self, key: Key, subject: Object, plan: Plan, now: float) -> Task:
        if plan.create and self._is_closed(subject.metadata.namespace):
            plan.create, plan.notes = [], []
        is_held = bool(plan.create) and not self.refusals.may_create(key, subject, now)
        if plan.create and (show := self.by_name[key[0]].show_refusal) and (why := self.refusals.reason(key)):
            show(subject, plan, why, now)
        if is_held:
            plan.create, plan.notes = [], []
        return Task(key, subject, plan, is_held)

    def _is_closed(self, namespace: str) -> bool:
        """A namespace that is being deleted takes nothing new."""
        found = self.state.named(api.Namespace, "", namespace)
        return found is not None and objects.is_deleting(found)

    def conclude(self, task: Task, now: float) -> list[api.Event]:
        """Once the task's writes are made: decide when it runs again, and return the Events to record."""
        key, plan, found = task.key, task.plan, list[tuple[str, str, str]]()
        if plan.again_at:
            self.queue.add_at(key, plan.again_at)
        if task.refused_create:
            if self.refusals.refused(key, task.subject, str(task.refused_create), now):
                found.append(("Warning", "FailedCreate", str(task.refused_create)))
        elif not task.is_held:
            self.refusals.forget(key)
        if task.refused_change:
            found.append(("Warning", "FailedSync", str(task.refused_change)))
        if task.lost_race or task.refused_change:
            self.queue.failed(key, now)
        else:
            self.queue.succeeded(key)
        if not task.lost_race and not task.refusal:
            found += [("Normal", *note) for note in plan.notes]
            found += [("Warning", *note) for note in plan.warnings]
        return [objects.event(task.subject, key[0], *each, now) for each in found[:_EVENTS]]
