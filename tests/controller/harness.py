"""Shorthands for the simulator's store and controllers. A test plays the scheduler and the agents."""

import contextlib

from berth import BerthError
from berth.machinery import objects
from berth_controller.plan import VERBS, deletion
from berth_sim.agents import Agents
from berth_sim.controllers import Controllers
from berth_sim.store import Store


class Harness:
    """A reconciler runs only when its `affected` or its timer says so, so a lost wake-up fails a test."""

    def __init__(self, reconcilers):
        self.store = Store(now=1000)
        self.controllers, self.agents = Controllers(self.store, reconcilers), Agents(self.store)
        # Called after every write.
        self.check = lambda: None
        self.store.watch(lambda _: self.check())

    @property
    def now(self):
        return self.store.now

    @now.setter
    def now(self, time):
        self.store.now = time

    @property
    def due(self):
        self.controllers.observe()
        return [*self.controllers.manager.queue.due()]

    def all(self, kind):
        return [*self.store.everywhere(kind)]

    def one(self, kind):
        (only,) = self.all(kind)
        return only

    def edit(self, obj, change):
        change(changed := objects.copy(obj))
        self.store.update(changed)

    def force(self, obj, change):
        """`edit`, with no checks, and of the status too."""
        change(changed := objects.copy(obj))
        self.store.put(changed)

    def delete(self, obj, force=False):
        self.store.delete(deletion(obj, grace_period_seconds=0 if force else None))

    def decide(self, key):
        """Run one of the reconciles that are due, and write nothing yet."""
        manager = self.controllers.manager
        manager.queue.remove(key)
        return manager.reconcile(key, self.now)

    def send(self, verb, item):
        """Make one of a plan's writes. Returns whether it took."""
        with contextlib.suppress(BerthError):
            return bool(getattr(self.store, verb)(item))
        return False

    def settle(self, after=0):
        self.now += after
        for _ in range(20_000):
            if not (task := self.controllers.next_task()):
                return self
            self.controllers.carry_out(task)
            assert not task.refusal
        raise AssertionError("the controllers never come to rest")


def writes_of(task):
    return [(verb, item) for verb in VERBS for item in getattr(task.plan, verb)] if task else []
