"""The storage reconcilers in the simulator. A test can hold back their watch and their writes."""

import contextlib

from berth import AlreadyExists
from berth.machinery import kinds
from berth_controller.reconcilers import storage
from tests.controller.harness import Harness, writes_of


class Storage(Harness):
    def __init__(self, *existing):
        super().__init__(storage.ALL)
        # Writes that were decided and have not arrived.
        self.sent = []
        self.add(*existing)

    def all(self, kind):
        return super().all(kinds.find(kind).message)

    def get(self, kind, name):
        return next((obj for obj in self.all(kind) if obj.metadata.name == name), None)

    def said(self):
        return [(event.reason, event.message) for event in self.all("events")]

    def add(self, *objs):
        for obj in objs:
            with contextlib.suppress(AlreadyExists):
                self.store.create(obj)

    def delete(self, kind, name, force=False):
        if obj := self.get(kind, name):
            super().delete(obj, force)

    def decide_any(self, position):
        if due := [*self.controllers.manager.queue.due()]:
            key = due[position % len(due)]
            task = self.decide(key)
            self.sent += [(key, *write) for write in writes_of(task)]
            if task:
                self.controllers.manager.conclude(task, self.now)

    def deliver(self, position=0):
        if self.sent:
            key, verb, item = self.sent.pop(position % len(self.sent))
            if not self.send(verb, item):
                self.controllers.manager.queue.add(key)

    def fail_over(self):
        """The plans in progress are cut short."""
        self.sent = []
        self.controllers.fail_over()

    def settle(self, after=0):
        while self.sent:
            self.deliver()
        return super().settle(after)
