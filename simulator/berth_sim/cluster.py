"""Puts the simulated cluster together, and lets time pass in it."""

from collections.abc import Callable, Sequence

from berth import api
from berth.machinery.kinds import Object
from berth_controller.plan import Reconciler
from berth_controller.reconcilers import deletion, jobs, storage, workloads
from berth_controller.reconcilers.queues import queued_pods
from berth_scheduler.core import Profile
from berth_sim.agents import Agents
from berth_sim.controllers import Controllers
from berth_sim.scheduler import SchedulerHost
from berth_sim.store import Store

# Simulated nodes hold no leases, so the reconcilers of node health would take them all for lost.
# Nothing here reads a queue's status.
RECONCILERS = (*workloads.ALL, *jobs.ALL, queued_pods.RECONCILER, *storage.ALL, *deletion.ALL)


class Cluster:
    """Write to the store, and call `settle` or `advance`. The same writes always have the same outcome."""

    def __init__(
        self,
        store: Store,
        profiles: Sequence[Profile],
        reconcilers: Sequence[Reconciler] = RECONCILERS,
        manages: Callable[[Object], bool] = lambda _: True,
    ) -> None:
        """Reconcilers run only on the objects that `manages` accepts."""
        self.store = store
        self.controllers = Controllers(store, reconcilers, manages)
        self.scheduler = SchedulerHost(store, profiles)
        self.agents = Agents(store)

    def settle(self, on_ended: Callable[[api.Pod], object] = id) -> None:
        """Run every component until idle, without moving the clock.

        Terminating pods end only when nothing else can happen. `on_ended` is called for each.
        """
        while True:
            while self.controllers.run() | self.scheduler.run() | self.agents.run():
                pass
            if not (ended := self.agents.end_terminating()):
                return
            for pod in ended:
                on_ended(pod)

    def advance(self, seconds: float) -> None:
        """Move the clock, and stop at each controller's timer on the way."""
        end = self.store.now + seconds
        self.settle()
        while self.store.now < end:
            self.store.now = min(self.controllers.manager.queue.next_timer() or end, end)
            self.settle()
