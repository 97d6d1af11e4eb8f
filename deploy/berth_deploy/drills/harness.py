"""The harness: keeps a cluster under load, records it, and offers the steps that drills are written in."""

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
from berth_deploy.drills import client_checks, convergence
from berth_deploy.drills.cluster import DrillCluster
from berth_deploy.drills.history import DrillFailed, Invariant, Write
from berth_deploy.drills.load import Load
from berth_deploy.drills.recorder import LeaderWrite, Recorder
from berth_deploy.drills.relay import LinkFault
from berth_deploy.drills.report import Report, Round
from berth_deploy.drills.watcher import Watcher

T = TypeVar("T")
# Many times what anything should take, so that only a real standstill fails a drill on a busy machine.
_TIMEOUT_SECONDS = 60
_SETTLE_POLL_SECONDS = 0.1
_SIGNALS = {signal.SIGKILL: "kill -9", signal.SIGTERM: "SIGTERM to", signal.SIGSTOP: "freeze"}


class Checkpoint(NamedTuple):
    at: float
    # The serial number of the load's latest write at that time.
    serial: int
    terms: dict[str, int]
    # How many `LeaderWrite`s each role had made.
    writes: dict[str, int]


class Harness:
    def __init__(self, cluster: DrillCluster, client: AsyncClient, report: Report, seed: int) -> None:
        self.cluster, self.spec, self.report, self.note = cluster, cluster.spec, report, report.note
        # Separate from the load's generator, whose use depends on timing, so a seed gives the same faults.
        self.rng = random.Random(seed)
        self.recorder = Recorder(cluster.etcd_connection, self._on_lease)
        self.load = Load(client, random.Random(seed), self.recorder.wait_for_revision)
        self.state = self.recorder.state
        self.api_servers = cluster.spec.names("apiserver")
        pinned = zip(self.api_servers, cluster.connection.to_each_server(), strict=True)
        self.watchers = {name: Watcher(f"the watcher on {name}", to) for name, to in pinned}
        self.watchers["any"] = Watcher("the watcher on any server", cluster.connection)
        # How many node leases have run out.
        self.expired_leases = 0
        # When an open-ended drill is to stop.
        self.deadline = 0.0
        self.round = Round()
        self._fault_start: Checkpoint | None = None
        self._pid_file = cluster.home.path / "real-pod.pids"

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Start the cluster and its load."""
        async with asyncio.TaskGroup() as tasks:
            jobs = [tasks.create_task(self.recorder.run())]
            await self.cluster.boot()
            jobs += [tasks.create_task(watcher.run()) for watcher in self.watchers.values()]
            await self._converge()
            nodes = [*self.spec.agents]
            await self.load.prepare(nodes[self.spec.nodes :], self._pid_file)
            await self.until(self._pid_file.exists, "the real pod has not started", Invariant.CONVERGES, 0.05)
            jobs.append(tasks.create_task(self.load.run()))
            self.note(f"the cluster is ready, with {len(nodes):,} nodes under load")
            yield
            for job in jobs:
                job.cancel()

    @contextlib.asynccontextmanager
    async def new_round(self) -> AsyncIterator[None]:
        """Break things in this block. Afterwards they are healed, and the cluster must converge."""
        await self.next_bind(self.now())
        # A random delay, so that faults hit at different points between heartbeats and timers.
        await asyncio.sleep(self.rng.uniform(0.5, 1))
        self.round, self._fault_start = Round(), None
        self.report.rounds.append(self.round)
        yield
        await self.heal()
        await self.next_bind(self.now())
        start = self._fault()
        times = [start.at, *(write.at for write in self._since(start, "scheduler"))]
        self.round.longest_gap = max(later - earlier for earlier, later in itertools.pairwise(times))
        if self.round.pause is None:
            self.round.pause = self.round.longest_gap
        await self._settle()

    def now(self) -> Checkpoint:
        terms = {role: self.state.term(role) for role in self.recorder.writes}
        writes = {role: len(done) for role, done in self.recorder.writes.items()}
        return Checkpoint(time.monotonic(), self.load.serial, terms, writes)

    def record_fault(self, what: str) -> None:
        """Note a fault that has just been injected. A round's times count from its first."""
        self._fault_start = self._fault_start or self.now()
        self.note(what)

    def send(self, number: signal.Signals, *names: str) -> None:
        for name in names:
            self.cluster.send(number, name)
        self.record_fault(f"{_SIGNALS[number]} {', '.join(names)}")

    def break_links(self, fault: LinkFault, sources: Sequence[str], targets: Sequence[str]) -> None:
        for source in sources:
            self.cluster.break_link(source, targets, fault)
        verb = "cut" if fault == "cut" else "black-hole"
        self.record_fault(f"{verb} the links from {', '.join(sources)} to {', '.join(targets)}")

    async def heal(self) -> None:
        if self.cluster.has_faults:
            self.note("heal")
            await self.cluster.heal()

    async def leader(self, role: str) -> str:
        if role != "etcd":
            leader = await self.until(lambda: self.state.leaders.get(role), f"no {role} leads")
            return leader.identity
        async with self._time_limit(Invariant.GOES_ON, lambda: "etcd has no leader"):
            while not (member := await self.cluster.etcd_leader()):
                await asyncio.sleep(_SETTLE_POLL_SECONDS)
        return member

    async def start_large_job(self, role: str) -> None:
        """Give the leader a large job, and return as soon as it has begun on it."""
        before, writes = self.now(), self.recorder.writes[role]
        await (self.load.burst() if role == "scheduler" else self.load.surge())
        # The steady load never causes this many writes at once, so the large job has begun.
        await self.until(lambda: len(writes) - before.writes[role] > 40, f"the {role} is idle")
        self.note(f"the {role} is {len(writes) - before.writes[role]} pods into a large job")

    async def resumes(self, deposed: str | None = None) -> None:
        """Wait for the next leader of a deposed role to act, or else for scheduling to go on."""
        start = self._fault()
        if deposed:
            write = await self._next_write(start, deposed, lambda write: write.term > start.terms[deposed])
            self.round.takeover = write.at - start.at
            self.note(f"the next {deposed} first wrote {self.round.takeover:.3f} s after the fault")
            if deposed == "scheduler":
                self.round.pause = self.round.takeover
        else:
            self.round.pause = (await self.next_bind(start)).at - start.at
            self.note(f"a new pod was bound {self.round.pause:.3f} s after the fault")

    async def next_bind(self, after: Checkpoint) -> LeaderWrite:
        """The first bind of a pod that was sent after the checkpoint, and so was not on its way already."""
        return await self._next_write(after, "scheduler", lambda write: write.serial > after.serial)

    async def until(
        self,
        check: Callable[[], T | None],
        failure: str,
        promise: Invariant = Invariant.GOES_ON,
        poll: float = 0,
    ) -> T:
        """Wait until `check` is truthy. It runs after each etcd revision, or every `poll` seconds."""
        async with self._time_limit(promise, lambda: failure):
            while not (answer := check()):
                await (asyncio.sleep(poll) if poll else self.recorder.advanced.wait())
        return answer

    def check_clients(self) -> None:
        """Check the results of the load's writes, and what the watchers saw, against the history."""
        checker, report = self.recorder.checker, self.report
        report.violations += checker.violations
        # After a standstill, a client may be ahead of the recorder.
        known = [each for each in self.load.results if (each.revision or 0) <= self.state.revision]
        report.violations += client_checks.check_results(known, checker.effects)
        segments = [segment for watcher in self.watchers.values() for segment in watcher.segments]
        if all(max(each.start, each.reached) <= self.state.revision for each in segments):
            for watcher in self.watchers.values():
                report.violations += client_checks.check_watcher(
                    watcher.name, watcher.segments, checker.pod_changes
                )
        report.checked = {
            "revisions": self.state.revision,
            "binds": checker.binds,
            "acknowledgedWrites": len(known),
            "watchEvents": sum(len(segment.changes) for segment in segments),
            "relists": sum(len(watcher.segments[1:]) for watcher in self.watchers.values()),
        }

    async def _settle(self) -> None:
        async with self._time_limit(Invariant.CONVERGES, lambda: "a write has had no answer"):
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
        async with self._time_limit(
            Invariant.CONVERGES, lambda: next(self._unsettled(), "a little more time")
        ):
            while next(self._unsettled(), None):
                await asyncio.sleep(_SETTLE_POLL_SECONDS)

    def _unsettled(self) -> Iterator[str]:
        state = self.state
        if crashes := self.cluster.crashes():
            raise DrillFailed(Invariant.CONVERGES, crashes[0])
        if max((each.revision or 0 for each in self.load.results), default=0) > state.revision:
            yield "etcd's history ends before an acknowledged write"
        yield from convergence.unsettled(state, self.spec.agents)
        uids = (pod.metadata.uid for pod in state.objects[api.Pod].values())
        pods = {uid: state.changed_at[uid] for uid in uids}
        for watcher in self.watchers.values():
            if not watcher.segments or watcher.pods != pods:
                yield f"{watcher.name} does not show the pods that etcd has"

    def _check_real_pod(self) -> None:
        first, *later = map(int, self._pid_file.read_text().split())
        if later or not psutil.pid_exists(first):
            raise DrillFailed(
                Invariant.KEEPS_RUNNING, f"the real pod's process {first} was stopped or doubled"
            )

    def _fault(self) -> Checkpoint:
        assert self._fault_start, "nothing has been broken in this round"
        return self._fault_start

    def _since(self, after: Checkpoint, role: str) -> list[LeaderWrite]:
        return self.recorder.writes[role][after.writes[role] :]

    async def _next_write(
        self, after: Checkpoint, role: str, wanted: Callable[[LeaderWrite], bool]
    ) -> LeaderWrite:
        failure = "no pod was bound" if role == "scheduler" else "no pod was created"
        return await self.until(lambda: next(filter(wanted, self._since(after, role)), None), failure)

    @contextlib.asynccontextmanager
    async def _time_limit(self, promise: Invariant, failure: Callable[[], str]) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(_TIMEOUT_SECONDS):
                yield
        except TimeoutError:
            raise DrillFailed(promise, f"after {_TIMEOUT_SECONDS} s, {failure()}") from None

    def _on_lease(self, write: Write, old: Object) -> None:
        namespace, name = write.name
        if namespace != ELECTIONS_NAMESPACE:
            self.expired_leases += not write.obj
        elif not write.obj:
            self.note(f"the term of {old.spec.holder_identity} has ended")
        elif not old and self.report.rounds:
            self.note(f"{write.obj.spec.holder_identity} leads as {name}")
