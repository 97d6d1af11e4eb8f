"""The storage reconcilers on a store in memory, with the API server's rules and a watch that lags."""

import itertools

from berth import kinds, objects
from berth.watching import Change
from berth_apiserver import rules
from berth_controller.reconcilers import storage
from berth_controller.state import State


class World:
    def __init__(self, *existing):
        self.now = 1000.0
        self.stored = {}
        self.unseen = []
        self.state = State()
        self.due = {}
        self.timers = {}
        # Writes that were decided and have not arrived.
        self.sent = []
        self._versions = itertools.count(1)
        self.add(*existing)

    def get(self, kind, name):
        return next((obj for obj in self.all(kind) if obj.metadata.name == name), None)

    def all(self, kind):
        return [obj for obj in self.stored.values() if type(obj) is kinds.find(kind).message]

    def said(self):
        return [(event.reason, event.message) for event in self.all("events")]

    def add(self, *objs):
        for obj in map(objects.copy, objs):
            if not self.get(kinds.of(obj).plural, obj.metadata.name):
                obj.metadata.uid = f"uid-{next(self._versions)}"
                obj.metadata.creation_timestamp.seconds = int(self.now)
                rules.prepare_create(obj, list)
                self._commit("ADDED", obj)

    def delete(self, kind, name):
        if (old := self.get(kind, name)) and not objects.is_deleting(old):
            obj = objects.copy(old)
            obj.metadata.deletion_timestamp.seconds = int(self.now)
            self._commit("MODIFIED", obj)

    def write(self, verb, item):
        if verb == "create":
            return self.add(item)
        uid, version = (
            (item.uid, str(item.version))
            if verb == "delete"
            else (item.metadata.uid, item.metadata.resource_version)
        )
        old = self.stored.get(uid)
        if old is None or old.metadata.resource_version != version:
            return False
        if verb == "delete":
            return self.delete(item.kind, item.name)
        obj = objects.copy(item if verb == "update" else old)
        if verb == "update":
            rules.prepare_update(obj, old, list)
        else:
            obj.status.CopyFrom(item.status)
            rules.prepare_status(obj, old)
        assert obj != old, f"a write that changes nothing: {obj}"
        return self._commit("MODIFIED", obj)

    def _commit(self, type, obj):
        meta = obj.metadata
        meta.resource_version = str(next(self._versions))
        previous, self.stored[meta.uid] = self.stored.get(meta.uid), obj
        if objects.is_deleting(obj) and not meta.finalizers:
            type = "DELETED"
            del self.stored[meta.uid]
        self.unseen.append(Change(type, obj, previous))

    def see(self, count=None, leading=True):
        for change in self.unseen[:count]:
            self.state.apply(change)
            if leading:
                self._schedule(change)
        del self.unseen[:count]

    def _schedule(self, change):
        for reconciler in storage.ALL:
            self.due |= {(reconciler, uid): None for uid in reconciler.affected(change, self.state)}

    def decide(self, position=0):
        if not self.due:
            return
        job = [*self.due][position % len(self.due)]
        del self.due[job]
        if subject := self.state.by_uid.get(job[1]):
            plan = job[0].reconcile(subject, self.state, self.now)
            verbs = ("update", "create", "delete", "update_status")
            self.sent += [(job, verb, item) for verb in verbs for item in getattr(plan, verb)]
            if plan.again_at:
                self.timers[job] = plan.again_at

    def deliver(self, position=0):
        if self.sent:
            job, verb, item = self.sent.pop(position % len(self.sent))
            if self.write(verb, item) is False:
                self.due[job] = None

    def fail_over(self):
        """The plans in progress are cut short, and a standby that heard of changes in silence takes over."""
        self.sent, self.due, self.timers = [], {}, {}
        self.see(leading=False)
        for obj in [*self.state.by_uid.values()]:
            self._schedule(Change("ADDED", obj))

    def settle(self, after=0):
        self.now += after
        for _ in range(100):
            while self.sent:
                self.deliver()
            self.see()
            self.due |= {
                job: self.timers.pop(job) for job, when in [*self.timers.items()] if when <= self.now
            }
            if not self.due:
                return self
            while self.due:
                self.decide()
        raise AssertionError("the reconcilers never come to rest")
