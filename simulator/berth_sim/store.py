"""Stands in for etcd and the API server. Each write is decided by the API server's own step."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Collection, Iterator, Sequence

from berth import api
from berth.client.watching import Change
from berth.machinery import kinds, objects
from berth.machinery.kinds import Object
from berth_apiserver.rules import pod_security
from berth_apiserver.store.cache import POD, Cache, Entry
from berth_apiserver.store.layout import Name
from berth_apiserver.writes import admission, builtin, quota
from berth_apiserver.writes.bind import Bind
from berth_apiserver.writes.delete import Delete
from berth_apiserver.writes.evict import Evict
from berth_apiserver.writes.save import Create, Update, UpdateStatus
from berth_apiserver.writes.step import CREATED, DELETED, Decision, Defaults, Step, View


class _Create(Create):
    """A generated name ends in a number, which reads and sorts better than random letters."""

    def __init__(self, obj: Object, seed: str, numbers: Iterator[int]) -> None:
        super().__init__(obj, seed)
        self._numbers = numbers

    def locate(self, view: View) -> Name:
        if (prefix := self.generate_name[:57]) and not self.name[1]:
            names = ((self.name[0], f"{prefix}{number:05}") for number in self._numbers)
            self.name = next(name for name in names if name not in view.cache.objects[self.kind])
        return self.name


class Store:
    """Writes raise the API's errors, and nobody's rights are checked. Objects are shared: copy to change."""

    def __init__(self, now: float, seed: int = 0) -> None:
        # The virtual clock, as `time.time()`. Only its owner moves it.
        self.now = now
        self._seed, self._serial, self._numbers = seed, 0, itertools.count(1)
        self._cache = Cache(0, 0)
        self._objects: dict[type[Object], dict[Name, Object]] = {kind.message: {} for kind in kinds.KINDS}
        self._watchers: list[Callable[[Change], object]] = []
        for obj in builtin.objects():
            if isinstance(obj, api.Namespace | api.PriorityClass):
                self.create(obj)

    def get(self, kind: type[Object], namespace: str, name: str) -> Object | None:
        return self._objects[kind].get((namespace, name))

    def list(self, kind: type[Object], namespace: str = "") -> Sequence[Object]:
        return [obj for (where, _), obj in self._objects[kind].items() if where == namespace]

    def everywhere(self, kind: type[Object]) -> Collection[Object]:
        """Oldest first."""
        return self._objects[kind].values()

    def __iter__(self) -> Iterator[Object]:
        return itertools.chain.from_iterable(held.values() for held in self._objects.values())

    def watch(self, watcher: Callable[[Change], object]) -> None:
        """Register a callback. It runs inside each later write, so it should only record the change."""
        self._watchers.append(watcher)

    def fork(self) -> Store:
        """A new store with the same objects, and no watchers."""
        other = Store(self.now, self._seed)
        for obj in self:
            other._set(obj, obj)
        other._serial = self._serial
        return other

    def create(self, obj: Object) -> Object:
        return self.run(_Create(obj, self.request_id(), self._numbers))

    def update(self, obj: Object) -> Object:
        return self.run(Update(obj, self.request_id()))

    def update_status(self, obj: Object) -> Object:
        return self.run(UpdateStatus(obj, ""))

    def bind(self, binding: api.PodBinding) -> Object:
        return self.run(Bind(binding))

    def delete(self, deletion: api.Deletion) -> Object:
        return self.run(Delete(deletion))

    def evict(self, deletion: api.Deletion) -> Object:
        return self.run(Evict(deletion))

    def request_id(self) -> str:
        """A unique, reproducible id, from which a write step derives UIDs and addresses."""
        self._serial += 1
        return f"{self._seed}/{self._serial}"

    def run(self, step: Step) -> Object:
        view = self._view()
        decision = step.decide(view.get(step.kind, step.locate(view)), view)
        if decision.writes:
            for other in decision.also:
                self.put(other)
            (self.remove if decision.outcome == DELETED else self.put)(decision.obj)
        return decision.obj

    def fill_from_limit_ranges(self, pod: api.Pod) -> None:
        quota.fill(POD, pod, self._view())

    def fill(self, pod: api.Pod) -> None:
        """Apply the defaults of the pod's LimitRanges and RuntimeClass. Raises Forbidden."""
        admission.fill(POD, pod, self._view())

    def check_limits(self, pod: api.Pod) -> None:
        """Raises Forbidden if Pod Security, a LimitRange or a quota would refuse this valid, new pod."""
        if namespace := self.get(api.Namespace, "", pod.metadata.namespace):
            pod_security.admit(pod, namespace)
        quota.admit(POD, Decision(CREATED, pod), None, pod.ByteSize(), self._view())

    def quota_room(self, pod: api.Pod) -> tuple[int, str] | None:
        """How many more of the pod the tightest quota lets in, and its name and resource."""
        if not (ledger := self._view().policy(pod.metadata.namespace).ledger):
            return None
        used, hard = ledger.used(self.now), ledger.quotas.hard
        amounts = ledger.quotas.demand(POD, pod.SerializeToString()).amounts
        rooms = ((max(hard[at] - used[at], 0) // each, ", ".join(at)) for at, each in amounts.items())
        return min(rooms, default=None)

    def _view(self) -> View:
        return View(self._cache, Defaults(), self.now)

    def put(self, obj: Object) -> None:
        """Store an object without any checks, as a restore would. The caller must not change it later."""
        self._serial += 1
        obj.metadata.resource_version = str(self._serial)
        old = self._set(obj, obj)
        self._notify(Change("MODIFIED" if old else "ADDED", obj, old))

    def put_status(self, update: Object) -> None:
        """`update_status` with no checks, which a dump's object might not pass."""
        changed = objects.copy(self.get(type(update), update.metadata.namespace, update.metadata.name))
        changed.status.CopyFrom(update.status)
        self.put(changed)

    def remove(self, obj: Object) -> None:
        """Drop an object at once, whatever its finalizers and grace period."""
        self._notify(Change("DELETED", obj, self._set(obj, None)))

    def _set(self, named: Object, new: Object | None) -> Object | None:
        kind, name = kinds.of(named), (named.metadata.namespace, named.metadata.name)
        held = self._objects[kind.message]
        old = held.get(name)
        if new is None:
            del held[name]
        else:
            held[name] = new
        self._cache.set(kind, name, new and Entry(kind, name, new.SerializeToString(), 0, "", 0, 0, b""))
        return old

    def _notify(self, change: Change) -> None:
        for watcher in self._watchers:
            watcher(change)


class Watch:
    """The changes of some kinds that one component has yet to see."""

    def __init__(self, store: Store, wanted: tuple[type[Object], ...] = (object,)) -> None:
        self._unseen: list[Change] = []
        self._wanted = wanted
        store.watch(self._note)

    def _note(self, change: Change) -> None:
        if isinstance(change.object, self._wanted):
            self._unseen.append(change)

    def take(self, count: int | None = None) -> Collection[Change]:
        """The next few, or all. Several changes to one object come as one, as after a relist."""
        merged: dict[str, Change] = {}
        for change in self._unseen[:count]:
            uid = change.object.metadata.uid
            if (first := merged.get(uid)) and change.type != "DELETED":
                change = Change(first.type, change.object, first.previous)
            merged[uid] = change
        del self._unseen[:count]
        return merged.values()
