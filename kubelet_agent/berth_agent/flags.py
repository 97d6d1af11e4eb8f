"""The agent's command line. Every `berth` command loads this, so it imports little until it runs."""

import ipaddress
import os
import re
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

import typer

from berth.component.flags import ConnectionFile, Monitor
from berth.conventions import node_health
from berth.errors import Invalid
from berth_agent import node_flags
from berth_agent.options import NODE_ADDRESS, Options

Now = Annotated[
    bool, typer.Option("--now", help="Give pods 2 s to stop, in place of their hooks and grace periods.")
]


def agent(
    name: Annotated[str | None, typer.Option(metavar="NODE", help="Run this machine as this node.")] = None,
    state_dir: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where the node keeps its pods' files.")
    ] = None,
    connection: ConnectionFile = None,
    monitor: Monitor = None,
    cri: Annotated[
        str | None, typer.Option(metavar="SOCKET", help="Run pods as containers, through this CRI socket.")
    ] = None,
    simulate: Annotated[
        bool, typer.Option("--simulate", help="Act out the pods that are not process pods.")
    ] = False,
    capacity: Annotated[
        str, typer.Option(metavar="LIST", help="In place of the machine's, or besides: cpu=4,memory=8Gi.")
    ] = "",
    reserved: Annotated[
        str, typer.Option(metavar="LIST", help="What is kept from pods, for the system: cpu=100m,memory=1Gi.")
    ] = "",
    labels: Annotated[str, typer.Option(metavar="LIST", help="For the node: key=value,key=value.")] = "",
    taints: Annotated[
        str,
        typer.Option(metavar="LIST", help="For the node, if it is new: key=value:NoSchedule,key:NoExecute."),
    ] = "",
    storage_root: Annotated[
        list[str] | None,
        typer.Option(metavar="DIR", help="Volumes are made in the first, and deleted only under these."),
    ] = None,
    node_timeout: Annotated[
        int, typer.Option(metavar="SECONDS", help="The silence after which a node counts as unreachable.")
    ] = node_health.DEFAULT_TIMEOUT_SECONDS,
    pressure_checks: Annotated[
        bool, typer.Option(help="Watch this machine for memory, disk and PID pressure.")
    ] = True,
    image_gc_high_threshold: Annotated[
        int,
        typer.Option(
            metavar="PERCENT", help="Remove unused images once their disk is this full. 100: never."
        ),
    ] = 85,
    image_gc_low_threshold: Annotated[
        int, typer.Option(metavar="PERCENT", help="Stop removing images once their disk is only this full.")
    ] = 80,
    allow_root: Annotated[bool, typer.Option("--allow-root", help="Let process pods run as root.")] = False,
    hide: Annotated[
        list[Path] | None,
        typer.Option(metavar="PATH", help="Hide this from process pods, besides the agent's keys."),
    ] = None,
    node_port_address: Annotated[
        str,
        typer.Option(
            metavar="IP", help="Where Services' node ports listen: an address, or `node` for its own."
        ),
    ] = "127.0.0.1",
    proxy_mode: Annotated[
        Literal["auto", "nftables", "userspace"],
        typer.Option(help="auto takes nftables as root, unless this is a local cluster with no --cri."),
    ] = "auto",
    simulated_nodes: Annotated[
        int | None, typer.Option(metavar="N", help="Run N simulated nodes instead of this machine.")
    ] = None,
    stop_pods: Annotated[
        bool, typer.Option("--stop-pods", help="Stop a node's pods until its next agent, and exit.")
    ] = False,
    now: Now = False,
) -> None:
    """Run a node's agent in the foreground.

    When it ends, the node's pods run on, and the next agent with the same --state-dir adopts them.
    """
    from berth.component import service
    from berth_agent import serving
    from berth_agent.runtimes.cri.client import socket_path
    from berth_agent.shutdown import Shutdown

    if (name is not None) + (simulated_nodes is not None) + stop_pods != 1:
        raise Invalid("give one of --name, --simulated-nodes and --stop-pods")
    if now and not stop_pods:
        raise Invalid("--now goes only with --stop-pods")
    if name == "":
        raise Invalid("--name cannot be empty")
    if cri is not None and (simulate or name is None):
        raise Invalid("--cri goes only with --name, and not with --simulate")
    _check_range("--node-timeout", node_timeout, node_health.TIMEOUTS)
    _check_range("--image-gc-high-threshold", image_gc_high_threshold, range(101))
    _check_range("--image-gc-low-threshold", image_gc_low_threshold, range(101))
    if image_gc_low_threshold > image_gc_high_threshold:
        raise Invalid(
            f"--image-gc-low-threshold ({image_gc_low_threshold}) is above --image-gc-high-threshold"
        )
    if simulated_nodes is not None:
        _check_range("--simulated-nodes", simulated_nodes, range(1, node_flags.MAX_SIMULATED_NODES + 1))
    flags = Options(
        name or "",
        simulated_nodes or 0,
        connection,
        None if cri is None else socket_path(cri),
        simulate,
        node_flags.capacity("--capacity", capacity),
        node_flags.capacity("--reserved", reserved),
        _pairs("--labels", labels),
        [_taint(item.strip()) for item in taints.split(",") if item.strip()],
        [*map(_root, storage_root or ())],
        node_timeout,
        pressure_checks,
        (image_gc_high_threshold, image_gc_low_threshold),
        allow_root,
        hide or [],
        _address(node_port_address),
        proxy_mode,
    )
    if simulated_nodes:
        service.run(partial(serving.serve_simulated, flags), "agent", "simulated-nodes", monitor)
    elif state_dir is None:
        raise Invalid("--name and --stop-pods need --state-dir")
    elif stop_pods:
        shutdown = Shutdown(_say, now=now)
        with shutdown.taking_ctrl_c():
            shutdown.stop_pods([state_dir])
    else:
        service.run(partial(serving.serve_machine, flags, state_dir), "agent", flags.name, monitor)


def _say(message: str) -> None:
    # A hook's output may hold anything.
    lines = ("".join(filter(str.isprintable, line)) for line in message.split("\n"))
    typer.echo("\n  ".join(lines), err=True)


def _check_range(flag: str, number: int, allowed: range) -> None:
    if number not in allowed:
        raise Invalid(f"{flag} must be from {allowed[0]} to {allowed[-1]}")


def _pairs(flag: str, text: str) -> dict[str, str]:
    pairs = [item.strip().partition("=") for item in text.split(",") if item.strip()]
    if not all(key and sign for key, sign, _ in pairs):
        raise Invalid(f'{flag}: "{text}" is not of the form key=value,key=value')
    return {key: value for key, _, value in pairs}


def _taint(text: str) -> tuple[str, str, str]:
    if not (parts := re.fullmatch(r"([^=:]+)(?:=([^=:]*))?:(NoSchedule|PreferNoSchedule|NoExecute)", text)):
        raise Invalid(
            f"--taints: {text[:80]!r} is not KEY=VALUE:EFFECT or KEY:EFFECT, "
            "with the effect NoSchedule, PreferNoSchedule or NoExecute"
        )
    return parts[1], parts[2] or "", parts[3]


def _root(text: str) -> Path:
    root = Path(os.path.abspath(text))
    if not text or not text.isprintable() or root.resolve() == Path("/"):
        raise Invalid(f"--storage-root: {text!r} cannot hold volumes: name a folder that is kept for them")
    return root


def _address(text: str) -> str:
    try:
        return text if text == NODE_ADDRESS else str(ipaddress.ip_address(text))
    except ValueError:
        raise Invalid(f"--node-port-address: {text!r} is not an IP address") from None
