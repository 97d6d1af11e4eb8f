"""This node's share of Services: it carries their connections, and tells pods where to find them."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable, Mapping

from berth import AsyncClient, api
from berth.client.connection import cluster_id
from berth.client.watching import Change
from berth.component.informer import Informer
from berth.conventions import services
from berth.machinery import objects
from berth_agent.network import bridges, routes, variables
from berth_agent.network.free_ports import FreePorts
from berth_agent.network.listeners import Listeners
from berth_agent.network.port_allocator import PortAllocator
from berth_agent.network.table import Table
from berth_agent.runtime import CannotStart

# How often we look whether the agent that listens in our place is still there.
_STANDBY_SECONDS = 0.1
# How often we look for bridges on which only the machine's other agents have containers.
_BRIDGE_SECONDS = 1

log = logging.getLogger(__name__)


class Proxy:
    def __init__(
        self, client: AsyncClient, node: str, ip: str, node_port_address: str, changed: Callable[[str], None]
    ) -> None:
        """`changed` is called with the UID of a pod whose `variables` may be known by now."""
        self._client, self._changed = client, changed
        self._node = routes.LocalNode(cluster_id(client.connection), node, ip, node_port_address)
        self._table = Table(self._node)
        self._listeners: Listeners | None = None
        # The node's unfinished pods, and our address on the networks of those that have their own.
        self._pods: dict[str, api.Pod] = {}
        self._bridges: dict[str, str] = {}
        self._others_bridges: set[str] = set()
        # The UIDs of the pods that wait for their variables.
        self._waiting: set[str] = set()
        self._free_ports = FreePorts(
            client, PortAllocator(f"{self._node.cluster}/{node}"), self._pods, self._wake_pods
        )
        # Events to send.
        self._blocked: list[tuple[api.Service, str]] = []
        self._is_stale = False
        self._due = asyncio.Event()

    async def run(self, informer: Informer) -> None:
        """Run until cancelled. `informer` is the one whose changes go to `observe`."""
        await informer.wait_for_version()
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._free_ports.run())
            listeners = self._listeners = Listeners(self._node.cluster, tasks)
            if self._node.is_local_cluster:
                tasks.create_task(self._follow_others_bridges(listeners))
            try:
                while True:
                    await informer.wait_for_version()
                    self._due.clear()
                    self._listen(listeners)
                    while self._blocked:
                        tasks.create_task(self._warn(*self._blocked.pop()))
                    with contextlib.suppress(TimeoutError):
                        async with asyncio.timeout(_STANDBY_SECONDS if listeners.is_waiting else None):
                            await self._due.wait()
            finally:
                listeners.serve({})

    def variables(self, pod: api.Pod, pod_ip: str) -> Mapping[str, str]:
        """Those for Services and free ports. Raises CannotStart until they are known."""
        uid, has_ports = pod.metadata.uid, self._free_ports.are_assigned(pod)
        if not (self._listeners and has_ports):
            self._waiting.add(uid)
            raise CannotStart("" if has_ports else self._free_ports.error, "ContainerCreating")
        found = variables.of_free_ports(pod.status.free_ports)
        if self._note_bridge(uid, pod_ip):
            # Listen on the new bridge before the container starts, since it may connect at once.
            self._listen(self._listeners)
            self._due.set()
        if not pod.spec.enable_service_links:
            return found
        if pod_ip != self._node.ip and uid not in self._bridges:
            log.warning("pod %s gets no Services: we have no address on its network", pod.metadata.name)
            return found
        return self._links(pod, self._listeners) | found

    def _links(self, pod: api.Pod, listeners: Listeners) -> dict[str, str]:
        links: dict[str, str] = {}
        bridge = self._bridges.get(pod.metadata.uid)
        for service in self._table.in_namespace(pod.metadata.namespace):
            ports = [
                (port, routes.pod_address(service, address, bridge, self._node))
                for port, address in services.addresses(service)
            ]
            # Leave a Service out if another program or cluster has one of its addresses.
            if ports and not any(listeners.is_foreign(address) for _, address in ports):
                links |= variables.of_service(service.metadata.name, ports)
        return links

    def observe(self, change: Change) -> None:
        if isinstance(change.object, api.Pod):
            self._see_pod(change.object, gone=change.type == "DELETED")
        elif isinstance(change.object, api.Service | api.EndpointSlice):
            self._table.apply(change)
            self._is_stale = True
        self._due.set()

    def _see_pod(self, pod: api.Pod, *, gone: bool) -> None:
        uid = pod.metadata.uid
        if gone or objects.is_finished(pod):
            self._pods.pop(uid, None)
            self._is_stale |= bool(self._bridges.pop(uid, None))
        else:
            self._pods[uid] = pod
            # For a pod that an earlier agent started.
            self._note_bridge(uid, pod.status.pod_ip)
        if services.free_port_names(pod):
            self._free_ports.notify()

    def _note_bridge(self, uid: str, pod_ip: str) -> bool:
        """Record our address on the pod's network. Returns whether it was not known yet."""
        if uid in self._bridges or pod_ip in ("", self._node.ip):
            return False
        if bridge := bridges.bridge_to(pod_ip, bridges.interfaces()):
            self._bridges[uid], self._is_stale = bridge, True
        return bool(bridge)

    async def _follow_others_bridges(self, listeners: Listeners) -> None:
        """Follow other agents' bridges too, to take over their containers' Services if they die."""
        while True:
            found = {
                ip
                for ip in (str(each.ip) for each in bridges.interfaces())
                if ip in self._others_bridges or listeners.is_claimed(routes.bridge_group(ip))
            }
            if found != self._others_bridges:
                self._others_bridges, self._is_stale = found, True
                self._due.set()
            await asyncio.sleep(_BRIDGE_SECONDS)

    def _listen(self, listeners: Listeners) -> None:
        if self._is_stale:
            self._is_stale = False
            listeners.serve(self._table.routes(frozenset((*self._bridges.values(), *self._others_bridges))))
        self._blocked += [(route.service, why) for route, why in listeners.bind_pending()]

    def _wake_pods(self) -> None:
        while self._waiting:
            self._changed(self._waiting.pop())

    async def _warn(self, service: api.Service, why: str) -> None:
        message = f"{self._node.name} {why}. It keeps trying"
        log.warning("Service %s/%s: %s", service.metadata.namespace, service.metadata.name, message)
        event = objects.event(service, "berth-proxy", "Warning", "FailedToListen", message, time.time())
        event.source.host = self._node.name
        await self._client.create_many([event])
