"""The agent's command line: one real node, many simulated ones, or the end of a node's pods."""

from __future__ import annotations

import argparse
import asyncio
import logging
import os
from collections.abc import Callable, Coroutine
from functools import partial
from pathlib import Path
from typing import Any, TypeAlias

from berth import api, node_health, placement, quantity, service, tunnel, volumes
from berth.client import AsyncClient
from berth.connection import Connection
from berth.errors import Invalid
from berth_agent import leases, nodes, process, state, storage
from berth_agent.agent import Agent
from berth_agent.proxy import Proxy
from berth_agent.runtime import SIMULATED_RUNTIME, MakeRuntime
from berth_agent.simulated import SimulatedRuntime
from berth_agent.supplies import Supplies

MAX_SIMULATED_NODES = 100_000
_STOP_GRACE = 2
Job: TypeAlias = Callable[[], Coroutine[Any, Any, None]]

log = logging.getLogger("berth_agent")


def _pairs(text: str) -> dict[str, str]:
    pairs = [item.strip().partition("=") for item in text.split(",") if item.strip()]
    if not all(key and sign for key, sign, _ in pairs):
        raise argparse.ArgumentTypeError(f'"{text}" is not of the form key=value,key=value')
    return {key: value for key, _, value in pairs}


def _capacity(text: str) -> dict[str, str]:
    try:
        capacity = {name: quantity.canonical(amount) for name, amount in _pairs(text).items()}
    except Invalid as error:
        raise argparse.ArgumentTypeError(str(error)) from error
    if any(quantity.parse(amount) < 0 for amount in capacity.values()):
        raise argparse.ArgumentTypeError("an amount cannot be negative")
    return capacity


def _root(text: str) -> Path:
    root = Path(os.path.abspath(text))
    if not text or not text.isprintable() or root.resolve() == Path("/"):
        raise argparse.ArgumentTypeError(f"{text!r} cannot hold volumes: name a folder that is kept for them")
    return root


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="berth_agent", description="Runs the pods of a Berth node.")
    mode = parser.add_mutually_exclusive_group(required=True)
    mode.add_argument("--name", help="run this machine as the node of this name")
    mode.add_argument("--simulated-nodes", type=int, metavar="N", help="run N simulated nodes")
    mode.add_argument("--stop-pods", action="store_true", help="stop a node's pods until its next agent")
    parser.add_argument("--connection", type=Path, metavar="FILE", help="default: the cluster in BERTH_HOME")
    parser.add_argument("--state-dir", type=Path, metavar="DIR", help="where a node keeps its pods' files")
    parser.add_argument("--simulate", action="store_true", help="act out pods that are not process pods")
    parser.add_argument("--capacity", type=_capacity, default={}, metavar="cpu=4,memory=8Gi,...")
    parser.add_argument("--labels", type=_pairs, default={}, metavar="KEY=VALUE,...")
    parser.add_argument(
        "--storage-root",
        type=_root,
        action="append",
        default=[],
        metavar="DIR",
        help="volumes are made in the first, and deleted only under these; repeatable",
    )
    parser.add_argument(
        "--node-timeout",
        type=int,
        default=node_health.DEFAULT_TIMEOUT_SECONDS,
        metavar="SECONDS",
        help="the silence after which a node counts as unreachable",
    )
    parser.add_argument("--pressure-checks", action=argparse.BooleanOptionalAction, default=True)
    parser.add_argument("--allow-root", action="store_true", help="let process pods run as root")
    parser.add_argument(
        "--hide",
        type=Path,
        action="append",
        default=[],
        metavar="PATH",
        help="from process pods, besides the agent's keys",
    )
    parser.add_argument(
        "--node-port-address", default="127.0.0.1", metavar="IP", help="where Services' node ports listen"
    )
    arguments = parser.parse_args()
    if arguments.node_timeout not in (allowed := node_health.TIMEOUTS):
        parser.error(f"--node-timeout must be from {allowed[0]} to {allowed[-1]}")
    if arguments.simulated_nodes is None:
        if not arguments.state_dir:
            parser.error("--name and --stop-pods need --state-dir")
        if arguments.name == "":
            parser.error("--name cannot be empty")
    elif not 1 <= arguments.simulated_nodes <= MAX_SIMULATED_NODES:
        parser.error(f"--simulated-nodes must be from 1 to {MAX_SIMULATED_NODES}")
    return arguments


async def _serve(
    arguments: argparse.Namespace, client: AsyncClient, described: list[api.Node], agent: Agent, *jobs: Job
) -> None:
    names, connection = [node.metadata.name for node in described], client.connection
    for node in described:
        node.metadata.annotations[node_health.TIMEOUT_ANNOTATION] = str(arguments.node_timeout)
    await nodes.register(client, described)
    log.info("registered %s", names[0] if len(names) == 1 else f"{names[0]} to {names[-1]}")
    async with asyncio.TaskGroup() as tasks:
        for job in (agent.run, *jobs):
            tasks.create_task(job())
        tasks.create_task(tunnel.serve(connection, api.AttachRequest(nodes=names), agent.answer))
        tasks.create_task(leases.hold(connection, names, arguments.node_timeout))
        simulated = bool(arguments.simulated_nodes)
        tasks.create_task(storage.serve(client, names, arguments.storage_root, simulated=simulated))


async def _serve_machine(arguments: argparse.Namespace, client: AsyncClient, ip: str, pods: Path) -> None:
    declared = [placement.PROCESS_RUNTIME, *([SIMULATED_RUNTIME] if arguments.simulate else [])]
    capacity = nodes.machine_capacity(pods) | arguments.capacity
    node = nodes.describe(arguments.name, ip, capacity, arguments.labels, declared)
    node.metadata.annotations[volumes.STORAGE_ROOTS] = "\n".join(map(str, arguments.storage_root))
    proxy = Proxy(client, arguments.name, ip, arguments.node_port_address)
    supplies = Supplies(client, node, pods.parent, arguments.storage_root, proxy.variables)
    hidden = [client.connection.key.parent, *arguments.hide]
    runtimes: dict[str, MakeRuntime] = {
        placement.PROCESS_RUNTIME: partial(
            process.ProcessRuntime, pods, ip, supplies, hidden, arguments.allow_root
        )
    }
    if arguments.simulate:
        runtimes[SIMULATED_RUNTIME] = SimulatedRuntime
    agent = Agent(client, [node], ip, runtimes, supplies, pods if arguments.pressure_checks else None)
    await _serve(arguments, client, [node], agent, proxy.run, supplies.run)


async def _main(arguments: argparse.Namespace) -> None:
    if arguments.stop_pods:
        if arguments.state_dir.exists():
            with state.claim(arguments.state_dir, None) as pods:
                log.info("stopped %d container(s)", await process.interrupt_all(pods, _STOP_GRACE))
        return

    connection = Connection.load(arguments.connection)
    ip = nodes.own_address(connection.servers[0])
    async with AsyncClient(connection, retry_for=None) as client:
        if arguments.simulated_nodes:
            fleet = nodes.simulated(arguments.simulated_nodes, ip, arguments.capacity, arguments.labels)
            await _serve(
                arguments, client, fleet, Agent(client, fleet, ip, {SIMULATED_RUNTIME: SimulatedRuntime})
            )
        else:
            with state.claim(arguments.state_dir, arguments.name) as pods:
                await _serve_machine(arguments, client, ip, pods)


if __name__ == "__main__":
    service.run(partial(_main, _arguments()))
