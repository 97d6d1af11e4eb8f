"""Follows some nodes and their pods, admits the pods, and steps each one's worker when there is cause."""

from __future__ import annotations

import asyncio
import itertools
import logging
import time
from collections import defaultdict
from collections.abc import AsyncGenerator, Iterable, Mapping
from pathlib import Path

from berth import api, objects
from berth.client import AsyncClient
from berth.errors import Invalid, NotFound
from berth.informer import Informer
from berth.watching import Change
from berth_agent import pressure
from berth_agent.admit import Books, Needs, admit, runtime_for
from berth_agent.probes.prober import Prober
from berth_agent.reporter import Reporter
from berth_agent.runtime import MakeRuntime
from berth_agent.supplies import Supplies
from berth_agent.worker import Worker

# Pods stepped between turns of the event loop, so that leases are renewed and reports leave meanwhile.
_SLICE = 500

log = logging.getLogger(__name__)


class Agent:
    def __init__(
        self,
        client: AsyncClient,
        nodes: Iterable[api.Node],
        ip: str,
        runtimes: Mapping[str, MakeRuntime],
        supplies: Supplies | None = None,
        check_pressure_in: Path | None = None,
    ) -> None:
        """A real node has `supplies`, and may check for pressure on the disk of some folder."""
        self._client, self._check_pressure_in = client, check_pressure_in
        self._nodes = {node.metadata.name: node for node in nodes}
        self._ip, self._supplies = ip, supplies
        self._books: defaultdict[str, Books] = defaultdict(Books)
        self._workers: dict[str, Worker] = {}
        # Pods that await Admit, each with its node as it was when the pod arrived.
        self._arrivals: dict[str, api.Node | None] = {}
        self._due: dict[str, None] = {}
        self._work = asyncio.Event()
        self._timers: dict[str, asyncio.TimerHandle] = {}
        self._reporter = Reporter(client)
        self._runtimes = {name: make(self._wake) for name, make in runtimes.items()}
        selections = [
            api.Selection(kind=kind, field_selector=f"{field}={name}")
            for kind, field in (("Node", "metadata.name"), ("Pod", "spec.nodeName"))
            for name in self._nodes
        ]
        self._informer = Informer(client, selections, self._observe)

    async def run(self) -> None:
        # Every other use of a runtime follows from what the informer sees.
        for runtime in self._runtimes.values():
            await runtime.ready()
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._informer.run())
            tasks.create_task(self._reporter.run())
            if self._check_pressure_in:
                tasks.create_task(
                    pressure.report(self._client, next(iter(self._nodes)), self._check_pressure_in)
                )
            prober = Prober(tasks, self._reporter, self._ip, self._wake)
            await self._informer.reach()
            self._take_over()
            while await self._work.wait():
                # Never on half a listing, which may lack a pod's node or the pods that already run there.
                await self._informer.reach()
                for uid in [*itertools.islice(self._due, _SLICE)]:
                    self._step(uid, prober)
                    del self._due[uid]
                if not self._due:
                    self._work.clear()
                await asyncio.sleep(0)

    def answer(self, call: api.TunnelCall) -> AsyncGenerator[bytes, None]:
        return self.logs(call.pod_uid, call.logs)

    async def logs(self, uid: str, request: api.LogsRequest) -> AsyncGenerator[bytes, None]:
        """A container's output, or an error that says why there is none."""
        await self._informer.reach()
        worker, name = self._workers.get(uid), request.container
        if worker is None:
            raise NotFound(f'pod "{request.pod}" has not reached its node yet')
        pod = worker.pod
        if not worker.runtime or name not in worker.runtime.runs(pod):
            entries = (*pod.status.container_statuses, *pod.status.init_container_statuses)
            why = pod.status.reason or next((e.state.waiting.reason for e in entries if e.name == name), "")
            raise Invalid(f'container "{name}" in pod "{request.pod}" has not started: {why or "Pending"}')
        async for data in worker.runtime.logs(pod, request):
            yield data

    def _observe(self, changes: list[Change]) -> None:
        for type, obj, _ in changes:
            meta = obj.metadata
            if isinstance(obj, api.Node):
                self._nodes[meta.name] = obj
                if type == "DELETED":
                    log.warning("node %s was deleted: restart its agent to register it again", meta.name)
            elif worker := self._workers.get(meta.uid):
                if worker.see(obj, gone=type == "DELETED"):
                    self._wake(meta.uid)
            elif type != "DELETED":
                self._receive(obj)

    def _receive(self, pod: api.Pod) -> None:
        uid, spec = pod.metadata.uid, pod.spec
        runtime, books = self._runtimes.get(runtime_for(spec, self._runtimes)), self._books[spec.node_name]
        self._workers[uid] = Worker(pod, runtime, books, self._supplies)
        self._wake(uid)
        if objects.is_finished(pod):
            return
        if runtime and (pod.status.HasField("start_time") or runtime.runs(pod)):
            # An earlier agent admitted it, and that stands.
            books.book(uid, Needs.of(spec))
        else:
            self._arrivals[uid] = self._nodes[spec.node_name] if self._informer.version else None

    def _take_over(self) -> None:
        """Catch up on the time without an agent: pods that came take turns by age, pods that went stop."""
        created = {uid: each.pod.metadata.creation_timestamp.seconds for uid, each in self._workers.items()}
        self._due = dict.fromkeys(sorted(created, key=created.__getitem__))
        for runtime in self._runtimes.values():
            for pod in runtime.leftovers():
                if pod.metadata.uid not in self._workers:
                    self._workers[pod.metadata.uid] = worker = Worker(pod, runtime, Books(), self._supplies)
                    worker.see(pod, gone=True)
                    self._wake(pod.metadata.uid)
        if self._supplies:
            self._supplies.keep_only(set(self._workers))

    def _wake(self, uid: str) -> None:
        self._due[uid] = None
        self._work.set()

    def _step(self, uid: str, prober: Prober) -> None:
        worker = self._workers.get(uid)
        if worker is None:
            return
        if uid in self._arrivals:
            self._admit(worker, self._arrivals.pop(uid))
        if timer := self._timers.pop(uid, None):
            timer.cancel()
        if wake := worker.step(self._reporter, prober, self._ip):
            self._timers[uid] = asyncio.get_running_loop().call_later(wake - time.time(), self._wake, uid)
        if worker.done:
            del self._workers[uid]

    def _admit(self, worker: Worker, node_then: api.Node | None) -> None:
        pod, spec = worker.pod, worker.pod.spec
        if worker.gone or objects.is_finished(pod) or (worker.runtime and objects.is_deleting(pod)):
            return
        needs, books = Needs.of(spec), self._books[spec.node_name]
        refusal = admit(spec, needs, self._nodes[spec.node_name], books, self._runtimes)
        if refusal and node_then:
            # A change to the node that came after the pod does not count against it.
            refusal = admit(spec, needs, node_then, books, self._runtimes) and refusal
        if refusal:
            worker.refuse(refusal, self._reporter)
        else:
            books.book(pod.metadata.uid, needs)
