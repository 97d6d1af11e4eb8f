"""Puts an agent together: for one real node, or for many simulated ones."""

import asyncio
import contextlib
import logging
from collections.abc import Callable, Coroutine
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

from berth import api
from berth.client.clients import AsyncClient
from berth.client.connection import Connection, cluster_id
from berth.component import renewal, tunnel
from berth.conventions import node_health, placement, pod_network, volumes
from berth.errors import Invalid
from berth.util.addresses import own_address
from berth_agent.agent import Agent
from berth_agent.host import state
from berth_agent.network import manager
from berth_agent.network.kernel import dataplane
from berth_agent.network.routes import LocalNode
from berth_agent.node import cri_status, leases, network_status, nodes
from berth_agent.options import NODE_ADDRESS, Options
from berth_agent.pod.work_queue import WorkQueue
from berth_agent.runtime import CRI_RUNTIME, SIMULATED_RUNTIME, Runtime
from berth_agent.runtimes.cri import owner
from berth_agent.runtimes.cri.client import CriClient
from berth_agent.runtimes.cri.handlers import Handlers
from berth_agent.runtimes.cri.image_gc import ImageCollector
from berth_agent.runtimes.cri.pull_records import PullRecords
from berth_agent.runtimes.cri.runtime import CriRuntime
from berth_agent.runtimes.process.run import ProcessRun
from berth_agent.runtimes.process.runtime import ProcessRuntime
from berth_agent.runtimes.simulated import SimulatedRuntime
from berth_agent.volumes.manager import VolumeManager
from berth_agent.volumes.provisioning import service

Job: TypeAlias = Callable[[], Coroutine[Any, Any, None]]

log = logging.getLogger("berth_agent")


async def serve_simulated(options: Options) -> None:
    connection = Connection.load(options.connection)
    ip = own_address(connection.servers[0])
    async with AsyncClient(connection, retry_for=None) as client:
        described = nodes.simulated(options.simulated_nodes, ip, options.capacity, options.labels)
        queue = WorkQueue()
        agent = Agent(client, described, ip, queue, {SIMULATED_RUNTIME: SimulatedRuntime(queue.add)})
        await _serve(options, client, described, None, agent, partial(renewal.keep_renewed, connection))


async def serve_machine(options: Options, state_dir: Path) -> None:
    connection = Connection.load(options.connection)
    ip = own_address(connection.servers[0])
    async with contextlib.AsyncExitStack() as stack:
        pods = stack.enter_context(state.claim(state_dir, options.name))
        owner.check(pods.parent, options.cri, options.name)
        client = await stack.enter_async_context(AsyncClient(connection, retry_for=None))
        node = _describe(options, ip, pods)
        queue, runtimes, images = WorkQueue(), dict[str, Runtime](), None
        cri = await stack.enter_async_context(CriClient(options.cri)) if options.cri else None
        tasks = await stack.enter_async_context(asyncio.TaskGroup())
        here, kernel = await _choose_dataplane(options, connection, ip, cri, pods.parent)
        node.metadata.annotations[pod_network.ROLE] = kernel.role if kernel else ""
        network = manager.Network(client, here, pods.parent, kernel, queue.add)
        volume_manager = VolumeManager(
            client, tasks, node, pods.parent, options.storage_roots, network.variables, queue.add
        )
        _forget_secrets(pods, volume_manager)
        jobs: list[Job] = [partial(renewal.keep_renewed, connection, volume_manager.update_cluster)]
        if options.simulate:
            runtimes[SIMULATED_RUNTIME] = SimulatedRuntime(queue.add)
        if cri:
            await cri_status.describe(cri, node)
            ours, systemd = (
                owner.claim(pods.parent, cri.socket, options.name, connection),
                await cri.uses_systemd(),
            )
            handlers = Handlers(client, tasks, queue.add)
            runtimes[CRI_RUNTIME] = CriRuntime(
                cri,
                tasks,
                ours,
                node,
                pods.parent,
                volume_manager,
                queue.add,
                systemd=systemd,
                handlers=handlers,
                network=network,
            )
            jobs.append(partial(cri_status.report, cri, client, node))
            network_status.set_condition(node, network.error or await cri.network_error())
            jobs.append(partial(network_status.report, cri, client, options.name, lambda: network.error))
            images = ImageCollector(cri, PullRecords(cri), *options.image_gc_thresholds)
        hidden = [(connection.key or connection.ca).parent, *options.hidden]
        runtimes[placement.PROCESS_RUNTIME] = ProcessRuntime(
            pods, ip, volume_manager, hidden, options.allow_root, queue.add, network.process_files.mounts
        )
        checked = pods if options.pressure_checks else None
        agent = Agent(client, [node], ip, queue, runtimes, volume_manager, network, checked, images)
        await _serve(options, client, [node], state_dir, agent, *jobs)


async def _choose_dataplane(
    options: Options, connection: Connection, ip: str, cri: CriClient | None, folder: Path
) -> tuple[LocalNode, dataplane.Dataplane | None]:
    """A plain `berth up` leaves the machine's network alone, even as root."""
    address = options.node_port_address.replace(NODE_ADDRESS, ip)
    here, mode = LocalNode(cluster_id(connection.pems()[0]), options.name, ip, address), options.proxy_mode
    if mode == "nftables" or (mode == "auto" and (cri or not here.is_local_cluster)):
        if not (why := await dataplane.unsupported_reason()):
            # The rules carry neither loopback nor IPv6.
            is_routed = ":" not in address and not address.startswith("127.")
            here = here._replace(has_nftables=True, node_port_ip="127.0.0.1" if is_routed else address)
            kernel = dataplane.Dataplane(here, address * is_routed, await cri.cni_folders() if cri else None)
            await kernel.start(folder)
            return here, kernel
        if mode == "nftables":
            raise Invalid(f"--proxy-mode nftables: {why}")
        log.warning("this node has no pod network or cluster DNS, and only the userspace proxy: %s", why)
    await manager.remove(folder)
    return here, None


def _forget_secrets(pods: Path, volume_manager: VolumeManager) -> None:
    """Delete the Secret files that format 1 of the state folder kept on disk, for pods that do not run."""
    in_runtime = state.subfolders(pods.parent / "containers") if owner.load(pods.parent) else {}
    for uid in state.subfolders(volume_manager.folder).keys() - in_runtime.keys():
        if not any(map(ProcessRun.is_alive, (pods / state.file_name(uid)).glob("runs/*/*"))):
            volume_manager.dirs(uid).forget_files()


def _describe(options: Options, ip: str, pods: Path) -> api.Node:
    others = [CRI_RUNTIME] if options.cri else [SIMULATED_RUNTIME] if options.simulate else []
    capacity = nodes.machine_capacity(pods) | options.capacity
    node = nodes.describe(options.name, ip, capacity, options.labels, [placement.PROCESS_RUNTIME, *others])
    nodes.reserve(node, options.reserved)
    node.metadata.annotations[volumes.STORAGE_ROOTS] = "\n".join(map(str, options.storage_roots))
    return node


async def _serve(
    options: Options,
    client: AsyncClient,
    described: list[api.Node],
    state_dir: Path | None,
    agent: Agent,
    *jobs: Job,
) -> None:
    names, connection = [node.metadata.name for node in described], client.connection
    for node in described:
        node.metadata.annotations[node_health.TIMEOUT_ANNOTATION] = str(options.node_timeout)
        for key, value, effect in options.taints:
            node.spec.taints.add(key=key, value=value, effect=effect)
    await renewal.check_release(client)
    own_name = leases.agent_name(state_dir)
    await leases.await_free(client, names, options.node_timeout, own_name)
    await nodes.register(client, described)
    log.info("registered %s", names[0] if len(names) == 1 else f"{names[0]} to {names[-1]}")
    async with asyncio.TaskGroup() as tasks:
        for job in (agent.run, *jobs):
            tasks.create_task(job())
        tasks.create_task(tunnel.serve(connection, api.AttachRequest(nodes=names), agent.answer))
        tasks.create_task(leases.hold(connection, names, options.node_timeout, own_name))
        simulated = bool(options.simulated_nodes)
        tasks.create_task(service.serve(client, names, options.storage_roots, simulated=simulated))
