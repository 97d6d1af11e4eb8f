"""The controller manager's reconcilers, on a `Store`."""

from collections.abc import Callable, Sequence

from berth.client.watching import Change
from berth.errors import BerthError
from berth.machinery import objects
from berth.machinery.kinds import Object
from berth_controller.manager import Manager, Task
from berth_controller.plan import VERBS, Reconciler
from berth_controller.state import State
from berth_sim.store import Store, Watch


class Controllers:
    """Only changes make work: what the store has at first is taken to be at rest, until `fail_over`.

    Work runs whole and in the order that it fell due, so that no clock decides an outcome.
    """

    def __init__(
        self,
        store: Store,
        reconcilers: Sequence[Reconciler],
        manages: Callable[[Object], bool] = lambda _: True,
    ) -> None:
        self.state = State(store)
        self.manager = Manager(reconcilers, self.state)
        # By name, why some objects could not be created, and why others could not be changed.
        self.not_created: dict[str, BerthError] = {}
        self.not_changed: dict[str, BerthError] = {}
        self._store, self._reconcilers, self._manages = store, reconcilers, manages
        self._watch = Watch(store)

    def run(self) -> bool:
        """Reconcile until nothing is due. Returns whether anything was."""
        had_work = False
        while task := self.next_task():
            had_work = True
            self.carry_out(task)
        return had_work

    def observe(self, count: int | None = None) -> None:
        """Deliver `count` pending watch events to the controllers, or all of them."""
        changes = [*self._watch.take(count)]
        for change in changes:
            self.state.apply(change)
        self.manager.enqueue(*changes)

    def next_task(self) -> Task | None:
        self.observe()
        self.manager.queue.fire_timers(self._store.now)
        while key := self.manager.queue.pop(self._store.now):
            subject = self.state.by_uid.get(key[1])
            if subject and self._manages(subject):
                return self.manager.reconcile(key, self._store.now)
        return None

    def carry_out(self, task: Task) -> None:
        for verb in VERBS:
            for item in getattr(task.plan, verb):
                try:
                    getattr(self._store, verb)(item)
                except BerthError as error:
                    task.failed(verb, item, error)
                    if task.refused_create is error:
                        self.not_created[objects.name_of(item)] = error
                    elif task.refused_change is error:
                        self.not_changed[objects.name_of(task.subject)] = error
        if task.lost_race and not task.refused_change:
            # A live controller pauses for a moment after a lost race, and here no time passes by itself.
            task.lost_race = False
            self.manager.queue.add(task.key)
        self.manager.conclude(task, self._store.now)

    def fail_over(self) -> None:
        """A new leader takes over, and looks at everything."""
        self.observe()
        self.manager = Manager(self._reconcilers, self.state)
        self.manager.enqueue(*(Change("ADDED", obj) for obj in self.state.by_uid.values()))
