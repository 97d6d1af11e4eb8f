"""A cluster under load and under watch, and the steps that drills are written in."""

from __future__ import annotations

import asyncio
import contextlib
import itertools
import random
import signal
import time
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from typing import NamedTuple, TypeVar

import psutil

from berth import AsyncClient, api
from berth.machinery.kinds import ELECTIONS_NAMESPACE, Object
from berth_deploy.drills import accounts, convergence
from berth_deploy.drills.history import Broken, Promise, Write
from berth_deploy.drills.load import Load
from berth_deploy.drills.recorder import Deed, Recorder
from berth_deploy.drills.relay import Damage
from berth_deploy.drills.report import Report, Round
from berth_deploy.drills.rig import Rig
from berth_deploy.drills.watcher import Watcher

T = TypeVar("T")
# Many times what anything should take, so that only a real standstill fails a drill on a busy machine.
_PATIENCE_SECONDS = 60
_SETTLE_POLL_SECONDS = 0.1
_SIGNALS = {signal.SIGKILL: "kill -9", signal.SIGTERM: "SIGTERM to", signal.SIGSTOP: "freeze"}


class Moment(NamedTuple):
    at: float
    # The load's latest write before it.
    serial: int
    terms: dict[str, int]
    # How many deeds each role had done.
    deeds: dict[str, int]


class Stage:
    def __init__(self, rig: Rig, client: AsyncClient, report: Report, seed: int) -> None:
        self.rig, self.report, self.note = rig, report, report.note
        # Apart from the load's, whose use depends on timing. So a seed always gives the same faults.
        self.chance = random.Random(seed)
        self.recorder = Recorder(rig.etcd_connection, self._on_lease)
        self.load = Load(client, random.Random(seed), self.recorder.reach)
        self.world = self.recorder.world
        self.api_servers = rig.shape.names("apiserver")
        pinned = zip(self.api_servers, rig.connection.to_each_server(), strict=True)
        self.watchers = {name: Watcher(f"the watcher on {name}", to) for name, to in pinned}
        self.watchers["any"] = Watcher("the watcher on any server", rig.connection)
        # How many node leases have run out.
        self.lapses = 0
        # When an open-ended drill is to stop.
        self.closing_time = 0.0
        self.round = Round()
        self._struck: Moment | None = None
        self._pid_file = rig.home.path / "real-pod.pids"

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Start the cluster and its load."""
        async with asyncio.TaskGroup() as tasks:
            jobs = [tasks.create_task(self.recorder.run())]
            await self.rig.boot()
            jobs += [tasks.create_task(watcher.run()) for watcher in self.watchers.values()]
            await self._converge()
            nodes = [*self.rig.shape.agents]
            await self.load.prepare(nodes[self.rig.shape.nodes :], self._pid_file)
            await self.until(self._pid_file.exists, Promise.CONVERGES, "the real pod has not started", 0.05)
            jobs.append(tasks.create_task(self.load.run()))
            self.note(f"the cluster is ready, with {len(nodes):,} nodes under load")
            yield
            for job in jobs:
                job.cancel()

    @contextlib.asynccontextmanager
    async def new_round(self) -> AsyncIterator[None]:
        """Break things in this block. Afterwards they are healed, and the cluster must come to rest."""
        await self.next_bind(self.now())
        # So that rounds meet heartbeats and timers in different phases.
        await asyncio.sleep(self.chance.uniform(0.5, 1))
        self.round, self._struck = Round(), None
        self.report.rounds.append(self.round)
        yield
        await self.heal()
        await self.next_bind(self.now())
        struck = self._fault()
        times = [struck.at, *(deed.at for deed in self._since(struck, "scheduler"))]
        self.round.longest_gap = max(later - earlier for earlier, later in itertools.pairwise(times))
        if self.round.pause is None:
            self.round.pause = self.round.longest_gap
        await self._settle()

    def now(self) -> Moment:
        terms = {role: self.world.term(role) for role in self.recorder.deeds}
        deeds = {role: len(done) for role, done in self.recorder.deeds.items()}
        return Moment(time.monotonic(), self.load.serial, terms, deeds)

    def strike(self, what: str) -> None:
        """Note a fault that has just been injected. A round's times count from its first."""
        self._struck = self._struck or self.now()
        self.note(what)

    def send(self, number: signal.Signals, *names: str) -> None:
        for name in names:
            self.rig.send(number, name)
        self.strike(f"{_SIGNALS[number]} {', '.join(names)}")

    def break_links(self, damage: Damage, sources: Sequence[str], targets: Sequence[str]) -> None:
        for source in sources:
            self.rig.break_link(source, targets, damage)
        verb = "cut" if damage == "cut" else "black-hole"
        self.strike(f"{verb} the links from {', '.join(sources)} to {', '.join(targets)}")

    async def heal(self) -> None:
        if self.rig.is_harmed:
            self.note("heal")
            await self.rig.heal()

    async def leader(self, role: str) -> str:
        if role != "etcd":
            leader = await self.until(
                lambda: self.world.leaders.get(role), Promise.GOES_ON, f"no {role} leads"
            )
            return leader.identity
        async with self._patience(Promise.GOES_ON, lambda: "etcd has no leader"):
            while not (member := await self.rig.etcd_leader()):
                await asyncio.sleep(_SETTLE_POLL_SECONDS)
        return member

    async def get_busy(self, role: str) -> None:
        """Give the leader a large job, and return as soon as it has begun on it."""
        before, deeds = self.now(), self.recorder.deeds[role]
        await (self.load.burst() if role == "scheduler" else self.load.surge())
        # More at once than the steady load ever asks for.
        await self.until(lambda: len(deeds) - before.deeds[role] > 40, Promise.GOES_ON, f"the {role} is idle")
        self.note(f"the {role} is {len(deeds) - before.deeds[role]} pods into a large job")

    async def resumes(self, deposed: str | None = None) -> None:
        """Wait for the next leader of a deposed role to act, or else for scheduling to go on."""
        struck = self._fault()
        if deposed:
            deed = await self._deed(struck, deposed, lambda deed: deed.term > struck.terms[deposed])
            self.round.takeover = deed.at - struck.at
            self.note(f"the next {deposed} first wrote {self.round.takeover:.3f} s after the fault")
            if deposed == "scheduler":
                self.round.pause = self.round.takeover
        else:
            self.round.pause = (await self.next_bind(struck)).at - struck.at
            self.note(f"a new pod was bound {self.round.pause:.3f} s after the fault")

    async def next_bind(self, moment: Moment) -> Deed:
        """The first bind of a pod that was sent after the moment, and so was not on its way already."""
        return await self._deed(moment, "scheduler", lambda deed: deed.serial > moment.serial)

    async def until(
        self, check: Callable[[], T | None], promise: Promise, complaint: str, poll: float | None = None
    ) -> T:
        """Ask after each of etcd's revisions, or else every `poll` seconds, until the answer is true."""
        async with self._patience(promise, lambda: complaint):
            while not (answer := check()):
                await (asyncio.sleep(poll) if poll else self.recorder.advanced.wait())
        return answer

    def conclude(self) -> None:
        """Hold the clients' accounts against the history."""
        checker, report = self.recorder.checker, self.report
        report.violations += checker.violations
        # After a standstill, a client may be ahead of the recorder.
        known = [each for each in self.load.receipts if (each.revision or 0) <= self.world.revision]
        report.violations += accounts.check_receipts(known, checker.effects)
        stretches = [stretch for watcher in self.watchers.values() for stretch in watcher.stretches]
        if all(max(each.start, each.reached) <= self.world.revision for each in stretches):
            for watcher in self.watchers.values():
                report.violations += accounts.check_watcher(
                    watcher.name, watcher.stretches, checker.pod_changes
                )
        report.checked = {
            "revisions": self.world.revision,
            "binds": checker.binds,
            "acknowledgedWrites": len(known),
            "watchEvents": sum(len(stretch.changes) for stretch in stretches),
            "relists": sum(len(watcher.stretches[1:]) for watcher in self.watchers.values()),
        }

    async def _settle(self) -> None:
        async with self._patience(Promise.CONVERGES, lambda: "a write has had no answer"):
            pause = contextlib.AsyncExitStack()
            await pause.enter_async_context(self.load.paused())
        async with pause:
            await self._converge()
            await self.load.clear()
            await self._converge()
            await self.recorder.check_contents()
        self._check_real_pod()
        self.note("all has converged")

    async def _converge(self) -> None:
        async with self._patience(Promise.CONVERGES, lambda: next(self._unsettled(), "a little more time")):
            while next(self._unsettled(), None):
                await asyncio.sleep(_SETTLE_POLL_SECONDS)

    def _unsettled(self) -> Iterator[str]:
        world = self.world
        if crashes := self.rig.crashes():
            raise Broken(Promise.CONVERGES, crashes[0])
        if max((each.revision or 0 for each in self.load.receipts), default=0) > world.revision:
            yield "etcd's history ends before an acknowledged write"
        yield from convergence.unsettled(world, self.rig.shape.agents)
        uids = (pod.metadata.uid for pod in world.objects[api.Pod].values())
        pods = {uid: world.changed_at[uid] for uid in uids}
        for watcher in self.watchers.values():
            if not watcher.stretches or watcher.pods != pods:
                yield f"{watcher.name} does not show the pods that etcd has"

    def _check_real_pod(self) -> None:
        first, *later = map(int, self._pid_file.read_text().split())
        if later or not psutil.pid_exists(first):
            raise Broken(Promise.KEEPS_RUNNING, f"the real pod's process {first} was stopped or doubled")

    def _fault(self) -> Moment:
        assert self._struck, "nothing has been broken in this round"
        return self._struck

    def _since(self, moment: Moment, role: str) -> list[Deed]:
        return self.recorder.deeds[role][moment.deeds[role] :]

    async def _deed(self, after: Moment, role: str, counts: Callable[[Deed], bool]) -> Deed:
        complaint = "no pod was bound" if role == "scheduler" else "no pod was created"
        return await self.until(
            lambda: next(filter(counts, self._since(after, role)), None), Promise.GOES_ON, complaint
        )

    @contextlib.asynccontextmanager
    async def _patience(self, promise: Promise, complaint: Callable[[], str]) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS):
                yield
        except TimeoutError:
            raise Broken(promise, f"after {_PATIENCE_SECONDS} s, {complaint()}") from None

    def _on_lease(self, write: Write, old: Object) -> None:
        namespace, name = write.name
        if namespace != ELECTIONS_NAMESPACE:
            self.lapses += not write.obj
        elif not write.obj:
            self.note(f"the term of {old.spec.holder_identity} has ended")
        elif not old and self.report.rounds:
            self.note(f"{write.obj.spec.holder_identity} leads as {name}")
