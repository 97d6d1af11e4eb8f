"""The userspace proxy, which serves each Service's loopback address, and the free ports of process pods."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Callable, Iterable, Mapping

import psutil

from berth import AsyncClient, api
from berth.client.watching import Change
from berth.component.informer import Informer
from berth.conventions import services
from berth.machinery import objects
from berth_agent.network import bridges, routes, variables
from berth_agent.network.catalog import Catalog, Name
from berth_agent.network.free_ports import FreePorts
from berth_agent.network.listeners import Listeners
from berth_agent.network.port_allocator import PortAllocator
from berth_agent.network.table import Table
from berth_agent.runtime import CannotStart

# How often we look whether the agent that listens in our place is still there.
_STANDBY_SECONDS = 0.1
# How often we look for other agents' bridges, and at the addresses on which pods listen.
_LOOK_SECONDS = 1

log = logging.getLogger(__name__)


class Proxy:
    def __init__(
        self, client: AsyncClient, node: routes.LocalNode, catalog: Catalog, changed: Callable[[str], None]
    ) -> None:
        """`changed` is called with the UID of a pod whose `variables` may be known by now."""
        self._client, self._changed = client, changed
        self._node = node
        self._catalog, self._table = catalog, Table(node, catalog)
        self._listeners: Listeners | None = None
        # The node's unfinished pods, and our address on the networks of those that have their own.
        self._pods: dict[str, api.Pod] = {}
        self._bridges: dict[str, str] = {}
        self._others_bridges: set[str] = set()
        self._shared_ports = frozenset[int]()
        # The UIDs of the pods that wait for their variables.
        self._waiting: set[str] = set()
        self._free_ports = FreePorts(
            client, PortAllocator(f"{node.cluster}/{node.name}"), self._pods, self._wake_pods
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
            tasks.create_task(self._follow_listening_pods())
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
                listeners.close()

    def variables(self, pod: api.Pod, pod_ip: str, *, with_services: bool) -> Mapping[str, str]:
        """The variables for Services and free ports. Raises CannotStart until they are known."""
        uid, has_ports = pod.metadata.uid, self._free_ports.are_assigned(pod)
        if not (self._listeners and has_ports):
            self._waiting.add(uid)
            raise CannotStart("" if has_ports else self._free_ports.error, "ContainerCreating")
        found = variables.of_free_ports(pod.status.free_ports)
        if self._note_bridge(uid, pod_ip):
            # Listen on the new bridge before the container starts, since it may connect at once.
            self._listen(self._listeners)
            self._due.set()
        if not with_services:
            return found
        if pod_ip != self._node.ip and uid not in self._bridges:
            log.warning("pod %s gets no Services: we have no address on its network", pod.metadata.name)
            return found
        return self._links(pod, self._listeners) | found

    def _links(self, pod: api.Pod, listeners: Listeners) -> dict[str, str]:
        links: dict[str, str] = {}
        bridge = self._bridges.get(pod.metadata.uid)
        for service in self._catalog.linked_to(pod):
            ports = [
                (port, routes.pod_address(service, address, bridge, self._node))
                for port, address in services.addresses(service)
            ]
            # Leave a Service out if another program or cluster has one of its addresses.
            if ports and not any(listeners.is_foreign(address) for _, address in ports):
                links |= variables.of_service(service.metadata.name, ports)
        return links

    def refresh(self, names: Iterable[Name]) -> None:
        """Take the Services that have changed in the catalog."""
        self._table.stale.update(names)
        self._is_stale = True
        self._due.set()

    def observe(self, change: Change) -> None:
        """Take a change of one of the node's pods."""
        self._see_pod(change.object, gone=change.type == "DELETED")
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
            await asyncio.sleep(_LOOK_SECONDS)

    async def _follow_listening_pods(self) -> None:
        """Track the ports that pods bind on the node's IP only, since Service IPs can then use them too."""
        while True:
            sockets = (
                await asyncio.to_thread(psutil.net_connections, "tcp4") if self._table.is_contested else ()
            )
            listening = (each.laddr for each in sockets if each.status == psutil.CONN_LISTEN)
            if (
                ports := frozenset(at.port for at in listening if at and at.ip == self._node.ip)
            ) != self._shared_ports:
                self._shared_ports = ports
                self.refresh(())
            await asyncio.sleep(_LOOK_SECONDS)

    def _listen(self, listeners: Listeners) -> None:
        if self._is_stale:
            self._is_stale = False
            every_bridge = frozenset((*self._bridges.values(), *self._others_bridges))
            listeners.update(self._table.changes(every_bridge, self._shared_ports))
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
