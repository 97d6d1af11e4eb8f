"""Puts an agent together: for one real node, or for many simulated ones."""

from __future__ import annotations

import asyncio
import contextlib
import logging
from collections.abc import Callable, Coroutine
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

from berth import api
from berth.client.clients import AsyncClient
from berth.client.connection import Connection
from berth.component import renewal, tunnel
from berth.conventions import node_health, placement, volumes
from berth_agent import shutdown
from berth_agent.agent import Agent
from berth_agent.flags import Flags
from berth_agent.host import state
from berth_agent.network.proxy import Proxy
from berth_agent.node import leases, nodes
from berth_agent.runtime import CRI_RUNTIME, SIMULATED_RUNTIME, MakeRuntime
from berth_agent.runtimes.cri import node_status, owner
from berth_agent.runtimes.cri.client import Cri
from berth_agent.runtimes.cri.image_gc import ImageCollector, Thresholds
from berth_agent.runtimes.cri.pull_records import PullRecords
from berth_agent.runtimes.cri.runtime import CriRuntime
from berth_agent.runtimes.process import runtime
from berth_agent.runtimes.simulated import SimulatedRuntime
from berth_agent.volumes.manager import Supplies
from berth_agent.volumes.provisioning import service

Job: TypeAlias = Callable[[], Coroutine[Any, Any, None]]

log = logging.getLogger("berth_agent")


async def serve_fleet(flags: Flags, count: int) -> None:
    connection = Connection.load(flags.connection)
    ip = nodes.own_address(connection.servers[0])
    async with AsyncClient(connection, retry_for=None) as client:
        fleet = nodes.simulated(count, ip, flags.capacity, flags.labels)
        await _serve(flags, client, fleet, Agent(client, fleet, ip, {SIMULATED_RUNTIME: SimulatedRuntime}))


async def serve_machine(flags: Flags, state_dir: Path) -> None:
    connection = Connection.load(flags.connection)
    ip = nodes.own_address(connection.servers[0])
    async with contextlib.AsyncExitStack() as stack:
        pods = stack.enter_context(state.claim(state_dir, flags.name))
        owner.check(pods.parent, flags.cri, flags.name)
        client = await stack.enter_async_context(AsyncClient(connection, retry_for=None))
        node = _describe(flags, ip, pods)
        proxy = Proxy(client, flags.name, ip, flags.node_port_address)
        supplies = Supplies(client, node, pods.parent, flags.storage_roots, proxy.variables)
        shutdown.forget_secrets(pods, supplies)
        jobs: list[Job] = [proxy.run, supplies.run, partial(renewal.keep_fresh, connection)]
        hidden = [(connection.key or connection.ca).parent, *flags.hidden]
        runtimes: dict[str, MakeRuntime] = {}
        images = None
        if flags.simulate:
            runtimes[SIMULATED_RUNTIME] = SimulatedRuntime
        if flags.cri:
            cri = await stack.enter_async_context(Cri(flags.cri))
            await node_status.describe(cri, node)
            ours = owner.claim(pods.parent, flags.cri, flags.name, connection)
            tasks = await stack.enter_async_context(asyncio.TaskGroup())
            runtimes[CRI_RUNTIME] = partial(
                CriRuntime, cri, tasks, ours, node, pods.parent, supplies, systemd=await cri.uses_systemd()
            )
            jobs.append(partial(node_status.report, cri, client, node))
            images = ImageCollector(cri, PullRecords(cri), Thresholds(*flags.image_gc_thresholds))
        runtimes[placement.PROCESS_RUNTIME] = partial(
            runtime.ProcessRuntime, pods, ip, supplies, hidden, flags.allow_root
        )
        agent = Agent(client, [node], ip, runtimes, supplies, pods if flags.pressure_checks else None, images)
        await _serve(flags, client, [node], agent, *jobs)


def _describe(flags: Flags, ip: str, pods: Path) -> api.Node:
    others = [CRI_RUNTIME] if flags.cri else [SIMULATED_RUNTIME] if flags.simulate else []
    capacity = nodes.machine_capacity(pods) | flags.capacity
    node = nodes.describe(flags.name, ip, capacity, flags.labels, [placement.PROCESS_RUNTIME, *others])
    node.metadata.annotations[volumes.STORAGE_ROOTS] = "\n".join(map(str, flags.storage_roots))
    return node


async def _serve(
    flags: Flags, client: AsyncClient, described: list[api.Node], agent: Agent, *jobs: Job
) -> None:
    names, connection = [node.metadata.name for node in described], client.connection
    for node in described:
        node.metadata.annotations[node_health.TIMEOUT_ANNOTATION] = str(flags.node_timeout)
        for key, value, effect in flags.taints:
            node.spec.taints.add(key=key, value=value, effect=effect)
    await nodes.register(client, described)
    log.info("registered %s", names[0] if len(names) == 1 else f"{names[0]} to {names[-1]}")
    async with asyncio.TaskGroup() as tasks:
        for job in (agent.run, *jobs):
            tasks.create_task(job())
        tasks.create_task(tunnel.serve(connection, api.AttachRequest(nodes=names), agent.answer))
        tasks.create_task(leases.hold(connection, names, flags.node_timeout))
        simulated = bool(flags.simulated_nodes)
        tasks.create_task(service.serve(client, names, flags.storage_roots, simulated=simulated))
