"""The sync loop: watches the agent's nodes and their pods, admits pods, and syncs each one's worker."""

import asyncio
import contextlib
import itertools
import logging
import time
from collections import defaultdict
from collections.abc import AsyncGenerator, Iterable, Mapping
from pathlib import Path

from berth import api
from berth.client.clients import AsyncClient
from berth.client.watching import Change
from berth.component import tunnel
from berth.component.informer import Informer
from berth.errors import NotFound
from berth.machinery import objects
from berth.telemetry import health
from berth_agent import metrics
from berth_agent.network.manager import Network
from berth_agent.node import pressure, usage
from berth_agent.node.eviction_manager import EvictionManager
from berth_agent.pod import logs_and_exec
from berth_agent.pod.admit import Allocations, PodRequests, Rejection, admit, runtime_for, under_pressure
from berth_agent.pod.hooks import Hooks
from berth_agent.pod.probes.prober import Prober
from berth_agent.pod.reporter import Reporter
from berth_agent.pod.work_queue import WorkQueue
from berth_agent.pod.worker import Dependencies, Paused, Worker
from berth_agent.runtime import Runtime
from berth_agent.runtimes.cri.image_gc import ImageCollector
from berth_agent.volumes.manager import VolumeManager

# Pods are synced for this long between turns of the event loop, so that leases and status still go out.
_SLICE_PODS, _SLICE_SECONDS = 500, 0.05

log = logging.getLogger(__name__)


class Agent:
    def __init__(
        self,
        client: AsyncClient,
        nodes: Iterable[api.Node],
        ip: str,
        queue: WorkQueue,
        runtimes: Mapping[str, Runtime],
        volumes: VolumeManager | None = None,
        network: Network | None = None,
        check_pressure_in: Path | None = None,
        images: ImageCollector | None = None,
    ) -> None:
        """Only a real node has `volumes` and a `network`.

        With `check_pressure_in`, the node is checked for pressure, including on the disk of that folder.
        """
        self._nodes = {node.metadata.name: node for node in nodes}
        self._ip, self._queue, self._runtimes = ip, queue, runtimes
        self._volumes, self._network, self._images = volumes, network, images
        self._allocations: defaultdict[str, Allocations] = defaultdict(Allocations)
        self._workers: dict[str, Worker] = {}
        # Pods that await Admit, each with its node as it was when the pod arrived, and that time.
        self._arrivals: dict[str, tuple[api.Node | None, float]] = {}
        self._starts = metrics.StartupTracker()
        self._reporter = Reporter(client)
        self._evictions = volumes and EvictionManager(self._workers, runtimes.values(), volumes, images)
        self._monitor = None
        if check_pressure_in and self._evictions:
            self._monitor = pressure.Monitor(
                client,
                next(iter(self._nodes.values())),
                lambda: [check_pressure_in, *([images.folder] if images and images.folder else [])],
                self._evictions,
            )
        selections = [
            api.Selection(kind=kind, field_selector=f"{field}={name}")
            for kind, field in (("Node", "metadata.name"), ("Pod", "spec.nodeName"))
            for name in self._nodes
        ]
        if network:
            # On one stream with the pods, so a pod sees every Service and policy that was created before it.
            selections += (api.Selection(kind=kind) for kind in network.kinds)
        self._informer = Informer(client, selections, self._observe)

    async def run(self) -> None:
        metrics.observe_nodes(self._nodes, self._allocations)
        if self._volumes:
            metrics.observe_machine()
        # Runtimes first: the informer's handler already asks them about pods.
        for runtime in self._runtimes.values():
            await runtime.ready()
        health.set_readiness_check(self._health_error)
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._informer.run())
            tasks.create_task(self._reporter.run())
            if self._monitor:
                tasks.create_task(self._monitor.run())
            if self._network:
                tasks.create_task(self._network.run(self._informer))
            shared = tasks, self._reporter, self._ip, self._queue.add
            prober, hooks = Prober(*shared), Hooks(*shared)
            self._deps = Dependencies(self._reporter, prober, hooks, self._ip, self._queue.add)
            await self._informer.wait_for_version()
            self._recover()
            for runtime in self._runtimes.values():
                tasks.create_task(runtime.limit_memory())
            if self._evictions:
                tasks.create_task(self._evictions.run())
            if self._images:
                tasks.create_task(self._images.run(self._unfinished_pods))
            while await self._queue.filled.wait():
                # Wait out a relist: a partial list may lack a pod's node, or the pods that already run there.
                await self._informer.wait_for_version()
                until = time.monotonic() + _SLICE_SECONDS
                for uid in [*itertools.islice(self._queue.due, _SLICE_PODS)]:
                    self._sync(uid, until)
                    if time.monotonic() >= until:
                        break
                await asyncio.sleep(0)

    async def answer(self, call: api.TunnelCall) -> AsyncGenerator[tunnel.Part, None]:
        await self._informer.wait_for_version()
        if call.HasField("usage"):
            yield (await self._usage(call.usage)).SerializeToString()
            return
        worker = self._workers.get(call.pod_uid)
        if worker is None:
            raise NotFound(f'pod "{call.logs.pod or call.exec.pod}" has not reached its node yet')
        answer: AsyncGenerator[tunnel.Part, None] = (
            logs_and_exec.logs(worker.pod, worker.runtime, call.logs)
            if call.HasField("logs")
            else logs_and_exec.exec_(worker.pod, worker.runtime, call.exec, tunnel.inputs())
        )
        async with contextlib.aclosing(answer):
            async for part in answer:
                yield part

    def _health_error(self) -> str:
        errors = (self._informer.unready_reason(), *(runtime.error for runtime in self._runtimes.values()))
        return "; ".join(filter(None, errors))

    async def _usage(self, request: api.UsageRequest) -> api.UsageReport:
        if all(runtime.simulated for runtime in self._runtimes.values()):
            return api.UsageReport(nodes=[api.NodeUsage(name=name, simulated=True) for name in request.nodes])
        runtimes = self._runtimes.values() if request.containers else ()
        return api.UsageReport(nodes=[await usage.measure(request.nodes[0], runtimes)])

    def _unfinished_pods(self) -> list[api.Pod]:
        return [worker.pod for worker in self._workers.values() if not worker.ended]

    def _observe(self, changes: list[Change]) -> None:
        for change in changes:
            obj, gone = change.object, change.type == "DELETED"
            if isinstance(obj, api.Pod):
                self._observe_pod(obj, gone)
            elif isinstance(obj, api.Node):
                self._observe_node(obj, gone)
            if self._network:
                self._network.observe(change)

    def _observe_node(self, node: api.Node, gone: bool) -> None:
        self._nodes[node.metadata.name] = node
        if self._volumes:
            self._volumes.update_node(node)
        if self._monitor:
            self._monitor.update(node)
        if gone:
            log.warning("node %s was deleted: restart its agent to register it again", node.metadata.name)

    def _observe_pod(self, pod: api.Pod, gone: bool) -> None:
        if worker := self._workers.get(pod.metadata.uid):
            if worker.update(pod, gone=gone):
                self._queue.add(pod.metadata.uid)
        elif not gone:
            self._receive(pod)

    def _receive(self, pod: api.Pod) -> None:
        uid, spec = pod.metadata.uid, pod.spec
        runtime = self._runtimes.get(runtime_for(spec, self._runtimes))
        allocations = self._allocations[spec.node_name]
        self._workers[uid] = Worker(pod, runtime, allocations, self._volumes, self._deps)
        self._queue.add(uid)
        if objects.is_finished(pod):
            return
        # Track it at once, or after an agent restart the first rules would omit a running pod's
        # NetworkPolicies.
        self._track(self._workers[uid])
        if runtime and (pod.status.HasField("start_time") or runtime.runs(pod)):
            # An earlier agent admitted it, so it does not go through Admit again.
            allocations.add(uid, PodRequests.of(spec))
        else:
            node = self._nodes[spec.node_name] if self._informer.version else None
            self._arrivals[uid] = node, time.monotonic()

    def _recover(self) -> None:
        """After a restart: sync pods oldest first, and stop those that were deleted meanwhile."""
        created = {uid: each.pod.metadata.creation_timestamp.seconds for uid, each in self._workers.items()}
        self._queue.due = dict.fromkeys(sorted(created, key=created.__getitem__)) | self._queue.due
        for runtime in self._runtimes.values():
            for pod in runtime.known_pods():
                if pod.metadata.uid not in self._workers:
                    worker = Worker(pod, runtime, Allocations(), self._volumes, self._deps)
                    self._workers[pod.metadata.uid] = worker
                    worker.update(pod, gone=True)
                    self._queue.add(pod.metadata.uid)
        if self._volumes:
            self._volumes.keep_only(set(self._workers))

    def _sync(self, uid: str, until: float) -> None:
        worker = self._workers.get(uid)
        if worker is None:
            self._queue.done(uid, None)
            return
        if uid in self._arrivals:
            self._admit(worker, *self._arrivals.pop(uid))
        if (refusal := self._track(worker)) and worker.evictable:
            worker.evict(refusal)
        try:
            again_at = worker.sync(until)
        except Paused:
            self._queue.pause(uid)
            return
        if worker.ended:
            self._track(worker)
        if uid in self._starts.pending:
            self._starts.record_sync(uid, worker)
        if worker.done:
            del self._workers[uid]
        self._queue.done(uid, again_at)

    def _track(self, worker: Worker) -> str:
        """Tell the network of a pod. Returns why the pod may not run there, or ""."""
        if not self._network or (worker.runtime and worker.runtime.simulated):
            return ""
        if worker.ended or not worker.runtime:
            self._network.forget(worker.pod.metadata.uid)
            return ""
        self._network.track(worker.pod, worker.runtime.address(worker.pod) or "")
        return "" if objects.is_finished(worker.pod) else self._network.refusal(worker.pod)

    def _admit(self, worker: Worker, node_then: api.Node | None, arrived: float) -> None:
        pod, spec = worker.pod, worker.pod.spec
        if worker.gone or objects.is_finished(pod) or (worker.runtime and objects.is_deleting(pod)):
            return
        requests, allocations = PodRequests.of(spec), self._allocations[spec.node_name]
        rejection = admit(spec, requests, self._nodes[spec.node_name], allocations, self._runtimes)
        if rejection and node_then:
            # A change to the node that came after the pod does not count against it.
            rejection = admit(spec, requests, node_then, allocations, self._runtimes) and rejection
        if not rejection and (refusal := self._track(worker)):
            rejection = Rejection("UnsupportedSetting", refusal)
        if self._monitor:
            rejection = under_pressure(pod, self._monitor.pressures) or rejection
        uid = pod.metadata.uid
        self._starts.record_admission(uid, pod, arrived, rejection)
        if rejection:
            worker.reject(rejection)
        else:
            allocations.add(uid, requests)
