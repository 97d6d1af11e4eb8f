"""Keeps the kernel in line with the cluster's Services, nodes and policies."""

import json
import logging
import os
import time
from collections.abc import Collection, Hashable, Iterable, Sequence
from ipaddress import IPv4Address, IPv4Network, collapse_addresses
from pathlib import Path

from berth import api
from berth.client.watching import Change
from berth.conventions import pod_network, services
from berth.conventions.services import Address
from berth.errors import Invalid
from berth.util import files
from berth_agent.network.catalog import Name
from berth_agent.network.kernel import base_rules, cni, mesh, policy_rules, programs, service_rules, udp_flows
from berth_agent.network.kernel.programs import Failed
from berth_agent.network.kernel.ruleset import Item
from berth_agent.network.kernel.table import Table, dropping_chains
from berth_agent.network.policies import Policies
from berth_agent.network.routes import LocalNode

# Lists what to remove from the machine. It stays in the state folder until all of that is gone.
_RECORD = "network.json"
_FORWARDING = Path("/proc/sys/net/ipv4/ip_forward")
# How often we look whether another program has removed our table, and our routes.
CHECK_SECONDS, _ROUTE_SECONDS = 2, 10

log = logging.getLogger(__name__)


async def unsupported_reason() -> str:
    """Why this agent can't set up the kernel, or ""."""
    if os.geteuid():
        return "the agent is not root"
    try:
        await programs.run("nft", "list", "chains")
        await programs.run("ip", "link")
    except Failed as error:
        return str(error)
    return ""


async def remove(state: Path) -> None:
    """Take all that a node's agents have set up off the machine."""
    try:
        saved = json.loads((record := state / _RECORD).read_bytes())
        table, routes, has_device, file = (
            Table(saved["table"]),
            saved["metric"],
            saved["device"],
            saved["cni"],
        )
    except FileNotFoundError:
        return
    except (ValueError, KeyError, TypeError) as error:
        raise Invalid(f"{record} is damaged ({error})") from error
    await table.delete()
    await mesh.Mesh(routes).remove(has_device)
    if file:
        Path(file).unlink(missing_ok=True)
    record.unlink()


class Dataplane:
    def __init__(self, here: LocalNode, node_port_ip: str, folders: cni.Folders | None) -> None:
        """`node_port_ip` is as in `Layout`. A node that runs containers has `folders`."""
        self._here, self._node_port_ip, self._folders = here, node_port_ip, folders
        self.operators_cni = folders and folders.operators_file()
        self.role = "" if self.operators_cni else pod_network.CONTAINERS if folders else pod_network.HOST
        self._name, self._metric = f"berth-{here.digest.hex()}", 1000 + int.from_bytes(here.digest)
        self._table, self._mesh = Table(self._name), mesh.Mesh(self._metric)
        self._nodes: dict[str, api.NodeNetwork] = {}
        self.service_range: IPv4Network | None = None
        # The addresses of this machine's containers, once they are on Berth's network.
        self.own_pods: IPv4Network | None = None
        # Why no container should start, or "".
        self.error = "the agent has not set up the network yet"
        self._setup_error = self._route_error = ""
        self._policy_owners: Collection[Hashable] = ()
        # Each Service's UDP frontends, and those whose flows are to be checked, with their backends.
        self._udp: dict[Name, dict[Address, Sequence[Address]]] = {}
        self._changed_udp: dict[Address, Sequence[Address]] = {}
        self._interfaces: list[mesh.Interface] = []
        self._check_at = self._connect_at = 0.0

    async def start(self, state: Path) -> None:
        """Raises Failed or OSError."""
        file = str(self._folders.our_file) if self._folders else ""
        record = {"table": self._name, "metric": self._metric, "device": not self._here.is_local_cluster}
        files.write(state / _RECORD, json.dumps(record | {"cni": file}))
        await self._mesh.claim(self._here.link_ip)
        if self.operators_cni:
            log.info("containers get their network from %s, and not from Berth", self.operators_cni)
        if self._folders or self._node_port_ip:
            if _FORWARDING.read_text().strip() != "1":
                _FORWARDING.write_text("1")
            for name in await dropping_chains():
                log.warning(
                    "the firewall's chain %s drops forwarded packets by default: it must accept those from "
                    "and to the pods' range, and those with `ct status dnat`",
                    name,
                )

    def observe(self, change: Change) -> None:
        """Take a change of a NodeNetwork."""
        network = self._nodes[change.object.metadata.name] = change.object
        if change.type == "DELETED":
            del self._nodes[network.metadata.name]
        else:
            self.service_range = IPv4Network(network.service_cidr, False)
        self._connect_at = 0

    def routed_ip(self, service: api.Service) -> str | None:
        return services.ip_within(self.service_range, service.spec.cluster_ip) if self.service_range else None

    def put_service(self, name: Name, service: api.Service | None, slices: list[api.EndpointSlice]) -> None:
        served, items = list[service_rules.Frontend](), dict[Item, str]()
        if service and (ip := self.routed_ip(service)):
            served = [*service_rules.frontends(service, slices, ip, self._here, bool(self._node_port_ip))]
            items = service_rules.items(service, ip, served)
        self._table.rules.put(name, items)
        udp, before = (
            {each.address: each.all_backends for each in served if each.protocol == "udp"},
            self._udp.pop(name, {}),
        )
        if udp != before:
            self._changed_udp = dict.fromkeys(before, ()) | self._changed_udp | udp
        if udp:
            self._udp[name] = udp

    def put_pods(self, pods: Iterable[tuple[str, api.Pod]], policies: Policies) -> None:
        """Set the NetworkPolicy rules, given every pod that has its own network, each with its IP."""
        parts = policy_rules.parts(pods, policies, self._here.link_ip)
        # Remove old owners first, so that a chain that an old and a new one share gets the new rules.
        for owner in (each for each in self._policy_owners if each not in parts):
            self._table.rules.put(owner, {})
        for owner in (each for each in parts if each not in self._policy_owners):
            self._table.rules.put(owner, parts[owner]())
        self._policy_owners = set(parts)

    async def sync(self) -> None:
        """Write pending changes to the kernel. A failure is left in `error`."""
        now, before = time.monotonic(), self.error
        try:
            if now >= self._connect_at:
                self._connect_at = now + _ROUTE_SECONDS
                await self._connect()
            if now >= self._check_at:
                self._check_at = now + CHECK_SECONDS
                await self._table.check()
            await self._table.write()
            self.error, is_written = self._setup_error, True
        except (Failed, OSError) as error:
            self.error, is_written, self._connect_at = str(error), False, 0
        if self.error and self.error != before:
            log.warning("the pod network is not ready: %s", self.error)
        if is_written and self._changed_udp:
            await self._clear_flows()

    async def _clear_flows(self) -> None:
        changed, self._changed_udp = self._changed_udp, {}
        own = {str(each.address.ip) for each in self._interfaces if not each.address.is_loopback}
        try:
            await udp_flows.clear(changed, own)
        except Failed as error:
            log.error("cannot clear stale UDP flows: %s", error)

    async def _connect(self) -> None:
        here, self._interfaces = self._here, await mesh.interfaces()
        me, wanted = self._nodes.get(here.name), mesh.Wanted(here.link_ip, here.ip, self.service_range)
        layout, self._setup_error = base_rules.Layout(here.link_ip, self._node_port_ip), ""
        members = [each for each in self._nodes.values() if each.role and each.address != here.ip]
        has_containers = self.role == pod_network.CONTAINERS
        if has_containers or (self.role and any(each.role == pod_network.CONTAINERS for each in members)):
            if not me:
                self._setup_error = "the node has no podCIDR yet: see its Events"
            else:
                layout, wanted = self._joined(me, members, layout, wanted)
        self.own_pods = layout.own_pods
        nodes = {Item("element", base_rules.NODES, address): "" for address in wanted.peers.values()}
        self._table.rules.put("base", base_rules.items(layout) | nodes)
        if self._folders and layout.own_pods:
            cni.write(
                self._folders.our_file,
                layout.own_pods,
                mesh.pod_mtu(self._interfaces, here.ip, layout.has_vxlan),
            )
            if missing := self._folders.missing_plugins():
                self._setup_error = (
                    f"the CNI plugins {', '.join(missing)} are not in {self._folders.plugins[0]}"
                )
        try:
            await self._mesh.apply(wanted, self._interfaces)
            self._route_error = ""
        except mesh.NoDevice as error:
            self._setup_error = str(error)
        except Failed as error:
            # One peer that cannot be reached must not take every other node out of service.
            if str(error) != self._route_error:
                log.error("cannot route to all other nodes: %s", error)
            self._route_error = str(error)

    def _joined(
        self,
        me: api.NodeNetwork,
        members: list[api.NodeNetwork],
        layout: base_rules.Layout,
        wanted: mesh.Wanted,
    ) -> tuple[base_rules.Layout, mesh.Wanted]:
        whole, own = IPv4Network(me.cluster_cidr, False), IPv4Network(me.pod_cidr, False)
        for each in self._interfaces:
            is_ours = each.address.network.prefixlen == 32 and each.name.startswith(("veth", mesh.DEVICE))
            if not is_ours and (each.address.network.overlaps(whole) or each.address.network.overlaps(own)):
                self._setup_error = f"the pods' range {whole} overlaps {each.address}, on {each.name}"
                return layout, wanted
        if self._here.is_local_cluster:
            # Its nodes share one runtime, and so one configuration.
            return layout._replace(own_pods=whole, all_pods=[whole]), wanted
        peers = {IPv4Network(each.pod_cidr, False): str(IPv4Address(each.address)) for each in members}
        has_vxlan = me.routing == "vxlan"
        layout = layout._replace(
            own_pods=own if self._folders else None,
            all_pods=[*collapse_addresses([whole, own, *peers])],
            has_vxlan=has_vxlan,
        )
        return layout, wanted._replace(own=own, peers=peers, has_vxlan=has_vxlan)
