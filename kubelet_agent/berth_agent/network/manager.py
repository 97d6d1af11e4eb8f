"""The node's network as a whole: it follows the cluster, and holds pods back until all is set for them."""

import asyncio
import contextlib
import time
from collections.abc import Callable, Mapping
from ipaddress import IPv4Address
from pathlib import Path

from berth import AsyncClient, api
from berth.client.watching import Change
from berth.component.informer import Informer
from berth.conventions import placement, services
from berth.conventions.network_policies import EGRESS, INGRESS
from berth.conventions.services import Address
from berth_agent.network import variables
from berth_agent.network.catalog import Catalog, Name
from berth_agent.network.kernel import dataplane
from berth_agent.network.kernel.dataplane import Dataplane
from berth_agent.network.names import cluster_dns, records, resolvers
from berth_agent.network.names.cluster_dns import ClusterDns
from berth_agent.network.names.process_files import ProcessFiles
from berth_agent.network.names.zone import Record
from berth_agent.network.policies import Policies
from berth_agent.network.proxy import Proxy
from berth_agent.network.routes import LocalNode
from berth_agent.runtime import CannotStart

# Services are worked out for this long between turns of the event loop.
_SLICE_SECONDS = 0.02


async def remove(folder: Path) -> None:
    """Take all that the network of the node with this state folder has off the machine."""
    await cluster_dns.remove(folder)
    await dataplane.remove(folder)


class Network:
    def __init__(
        self,
        client: AsyncClient,
        here: LocalNode,
        folder: Path,
        kernel: Dataplane | None,
        changed: Callable[[str], None],
    ) -> None:
        """`changed` is called with the UID of a pod that may be able to start by now, or has to end."""
        self._here, self._kernel, self._changed = here, kernel, changed
        self._catalog, self._policies = Catalog(), Policies()
        self._proxy = Proxy(client, here, self._catalog, changed)
        self._dns = ClusterDns(folder, here.link_ip) if kernel else None
        self.process_files = ProcessFiles(folder, here.link_ip if kernel else None)
        self.kinds = (
            "Service",
            "EndpointSlice",
            "NetworkPolicy",
            *("NodeNetwork", "AddressGroup") * bool(kernel),
        )
        # The pods that run or are about to, each with its own address or "".
        self._pods: dict[str, tuple[api.Pod, str]] = {}
        self._stale: set[Name] = set()
        self._are_pods_stale = True
        # Sequence numbers of changes: the latest seen, the latest tried, and the latest applied.
        self._seen, self._tried, self._applied = 1, 0, 0
        # By a pod's UID, the change that it has to wait for.
        self._awaited: dict[str, int] = {}
        self._waiting: set[str] = set()
        self._due = asyncio.Event()

    @property
    def error(self) -> str:
        """Why a pod with a network of its own should not start here, or ""."""
        return (self._kernel.error or self._dns.error) if self._kernel and self._dns else ""

    def observe(self, change: Change) -> None:
        obj = change.object
        if isinstance(obj, api.Pod):
            self._proxy.observe(change)
            return
        if isinstance(obj, api.Service | api.EndpointSlice):
            self._stale |= (names := self._catalog.apply(change))
            self._proxy.refresh(names)
        elif isinstance(obj, api.NetworkPolicy | api.AddressGroup):
            self._policies.apply(change)
            self._are_pods_stale = True
            for uid, (pod, _) in self._pods.items() if isinstance(obj, api.NetworkPolicy) else ():
                if pod.metadata.namespace == obj.metadata.namespace:
                    self._changed(uid)
        elif isinstance(obj, api.NodeNetwork) and self._kernel:
            before = self._kernel.service_range
            self._kernel.observe(change)
            if self._kernel.service_range != before:
                self._stale.update(self._catalog)
        else:
            return
        self._notify()

    def track(self, pod: api.Pod, ip: str) -> None:
        """Take a pod that runs or is about to, with its own address if it has one by now."""
        uid = pod.metadata.uid
        before, old_ip = self._pods.get(uid, (pod, ""))
        self._pods[uid] = pod, ip
        if ip != old_ip or (ip and pod.metadata.labels != before.metadata.labels):
            self._are_pods_stale = True
            self._notify()
            self._awaited[uid] = self._seen

    def forget(self, uid: str) -> None:
        """Once nothing of the pod runs."""
        self._awaited.pop(uid, None)
        if self._pods.pop(uid, None):
            self._are_pods_stale = True
            self._due.set()

    def refusal(self, pod: api.Pod) -> str:
        """Why a pod that a policy guards may not run here, or ""."""
        guards = [policy for each in (INGRESS, EGRESS) for policy in self._policies.guarding(pod, each)]
        if not guards:
            return ""
        kernel, (_, ip) = self._kernel, self._pods.get(pod.metadata.uid, (pod, ""))
        if not placement.has_own_network(pod.spec):
            why = "it shares its node's network"
        elif not kernel:
            why = "this node's agent does not use nftables"
        elif kernel.operators_cni or (ip and kernel.own_pods and IPv4Address(ip) not in kernel.own_pods):
            why = "it is not on Berth's own pod network"
        else:
            return ""
        return f'NetworkPolicy "{guards[0].metadata.name}" selects the pod, and cannot be enforced: {why}'

    def resolver(self, pod: api.Pod) -> resolvers.Resolver:
        """For a new sandbox. Raises CannotStart until there is a network for it."""
        self._wait(pod)
        of_node = resolvers.of_node(host_network=pod.spec.host_network)
        return resolvers.of_pod(pod, of_node, self._here.link_ip if self._kernel else None)

    def variables(self, pod: api.Pod, pod_ip: str) -> Mapping[str, str]:
        """The variables for Services and free ports. Raises CannotStart until rules and DNS are in place."""
        is_own = placement.has_own_network(pod.spec) and pod_ip != self._here.ip
        self.track(pod, pod_ip if is_own else "")
        if why := self.refusal(pod):
            raise CannotStart(why)
        self._wait(pod)
        kernel = self._kernel
        # The nodes of `berth up` share the rules, so only the proxy can keep a process pod to its own node.
        if not (kernel and kernel.service_range) or (self._here.is_local_cluster and not is_own):
            return self._proxy.variables(pod, pod_ip, with_services=True)
        found: dict[str, str] = {}
        for service in self._catalog.linked_to(pod):
            if (ip := kernel.routed_ip(service)) and service.spec.ports:
                ports = [(port, Address(ip, port.port)) for port in service.spec.ports]
                found |= variables.of_service(service.metadata.name, ports)
        return {**found, **self._proxy.variables(pod, pod_ip, with_services=False)}

    def _wait(self, pod: api.Pod) -> None:
        """Raise CannotStart until the rules are up to date for this pod.

        A pod on the node's network is safe without them, so it waits for one attempt, even one that fails.
        """
        is_own = placement.has_own_network(pod.spec)
        awaited = self._awaited.setdefault(pod.metadata.uid, self._seen)
        if (self._applied if is_own else self._tried) < awaited:
            self._waiting.add(pod.metadata.uid)
            if is_own and self._tried >= awaited:
                raise CannotStart(f"the pod network is not ready: {self.error}", "FailedCreatePodSandBox")
            raise CannotStart("", "ContainerCreating")

    def _notify(self) -> None:
        self._seen += 1
        self._due.set()

    async def run(self, informer: Informer) -> None:
        """Run until cancelled. `informer` is the one whose changes go to `observe`."""
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._proxy.run(informer))
            while True:
                await informer.wait_for_version()
                self._due.clear()
                await self._sync()
                while self._waiting:
                    self._changed(self._waiting.pop())
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(dataplane.CHECK_SECONDS):
                        await self._due.wait()

    async def _sync(self) -> None:
        seen, stale, self._stale = self._seen, self._stale, set()
        pause_at = time.monotonic() + _SLICE_SECONDS
        for name in stale:
            self._put(name)
            if time.monotonic() > pause_at:
                await asyncio.sleep(0)
                pause_at = time.monotonic() + _SLICE_SECONDS
        pods = [*self._pods.values()]
        self.process_files.sync(
            pod for pod, _ in pods if pod.spec.runtime_class_name == placement.PROCESS_RUNTIME
        )
        if self._kernel and self._dns:
            addressed = {ip: pod for pod, ip in pods if ip and ":" not in ip}
            if self._are_pods_stale:
                self._are_pods_stale = False
                self._kernel.put_pods(addressed.items(), self._policies)
            await self._kernel.sync()
            await self._dns.sync({self._here.ip, self._here.link_ip, *addressed})
        self._tried, self._applied = seen, self._applied if self.error else seen

    def _put(self, name: Name) -> None:
        service, slices = self._catalog.get(name)
        found = set[Record]()
        if service:
            routed = self._kernel and self._kernel.routed_ip(service)
            found = records.of_service(
                service, slices, routed or services.loopback_ip(service.spec.cluster_ip)
            )
        if self._kernel and self._dns:
            self._kernel.put_service(name, service, slices)
            self._dns.put(name, found)
        else:
            self.process_files.put(name, found)
