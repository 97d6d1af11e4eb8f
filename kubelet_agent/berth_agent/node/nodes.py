"""Describing nodes, and registering them."""

import asyncio
import os
import platform
import shutil
import time
from collections.abc import Iterable, Mapping
from functools import cache
from pathlib import Path

import psutil

from berth import api
from berth.client.clients import AsyncClient
from berth.conventions import pod_network, releases
from berth.errors import AlreadyExists, Conflict, NotFound, Unavailable
from berth.machinery import objects, quantity
from berth_agent import node_flags
from berth_agent.node import pressure
from berth_agent.runtime import SIMULATED_RUNTIME

SIMULATED_CAPACITY = {"cpu": "32", "memory": "128Gi", "ephemeral-storage": "1Ti", "pods": "110"}
ZONES = ("zone-a", "zone-b", "zone-c")
# Kubernetes uses Go's names.
_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64", "armv7l": "arm", "i686": "386"}
_RETRY_PAUSE = 0.05


def machine_capacity(state_folder: Path) -> dict[str, str]:
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return {
        "cpu": str(cpus),
        "memory": quantity.show("memory", psutil.virtual_memory().total),
        "ephemeral-storage": quantity.show("ephemeral-storage", shutil.disk_usage(state_folder).total),
        "pods": "110",
    }


def architecture() -> str:
    return _ARCHITECTURES.get(platform.machine(), platform.machine())


@cache
def _system() -> api.NodeSystemInfo:
    try:
        image = platform.freedesktop_os_release()["PRETTY_NAME"]
    except OSError:
        image = platform.system()
    return api.NodeSystemInfo(
        kernel_version=platform.release(),
        os_image=image,
        kubelet_version=f"v{releases.VERSION}",
        operating_system=platform.system().lower(),
        architecture=architecture(),
    )


def describe(
    name: str, ip: str, capacity: Mapping[str, str], labels: Mapping[str, str], runtimes: Iterable[str]
) -> api.Node:
    """A node as its agent would first register it."""
    system = _system()
    amounts = {resource: api.Quantity(string=amount) for resource, amount in capacity.items()}
    standard = {
        "kubernetes.io/hostname": name,
        "kubernetes.io/os": system.operating_system,
        "kubernetes.io/arch": system.architecture,
        # Older manifests select by these.
        "beta.kubernetes.io/os": system.operating_system,
        "beta.kubernetes.io/arch": system.architecture,
    }
    node = api.Node(
        metadata=api.ObjectMeta(name=name, labels={**standard, **labels}),
        status=api.NodeStatus(
            capacity=amounts,
            allocatable=amounts,
            addresses=[
                api.NodeAddress(type="InternalIP", address=ip),
                api.NodeAddress(type="Hostname", address=name),
            ],
            node_info=system,
            runtime_handlers=[api.NodeRuntimeHandler(name=runtime) for runtime in runtimes],
        ),
    )
    node.status.node_info.container_runtime_version = (
        f"{node.status.runtime_handlers[0].name}://{system.kubelet_version[1:]}"
    )
    set_ready(node)
    return node


def reserve(node: api.Node, reserved: Mapping[str, str]) -> None:
    """Take these amounts out of what is allocatable."""
    for resource in reserved.keys() & node.status.capacity.keys():
        whole, kept = (
            quantity.amount(resource, it)
            for it in (node.status.capacity[resource].string, reserved[resource])
        )
        node.status.allocatable[resource].string = quantity.show(resource, max(whole - kept, 0))


def simulated(count: int, ip: str, capacity: Mapping[str, str], labels: Mapping[str, str]) -> list[api.Node]:
    return [
        describe(
            node_flags.simulated_name(index + 1),
            ip,
            {**SIMULATED_CAPACITY, **capacity},
            {"topology.kubernetes.io/zone": ZONES[index % len(ZONES)], **labels},
            [SIMULATED_RUNTIME],
        )
        for index in range(count)
    ]


def refresh(stored: api.Node, described: api.Node) -> api.Node:
    """The stored node with what its agent knows. Labels, taints and conditions from others stay."""
    node: api.Node = objects.copy(stored)
    node.metadata.labels.update(described.metadata.labels)
    node.metadata.annotations.update(described.metadata.annotations)
    node.status.CopyFrom(described.status)
    del node.status.conditions[:]
    # A pressure that an earlier agent reported would stay for good if this one makes no checks.
    kept = (each for each in stored.status.conditions if not pressure.is_reported_shortage(each))
    has_containers = objects.condition(described, pod_network.READY)
    node.status.conditions.extend(each for each in kept if has_containers or each.type != pod_network.READY)
    set_ready(node)
    return node


def set_ready(node: api.Node) -> None:
    objects.set_condition(node, "Ready", "True", time.time(), "KubeletReady", "the agent is running")


async def register(client: AsyncClient, nodes: list[api.Node]) -> None:
    """Create the nodes or bring them up to date. Writes nothing where nothing has changed."""
    while nodes:
        only = f"metadata.name={nodes[0].metadata.name}" if len(nodes) == 1 else ""
        stored = {node.metadata.name: node for node in await client.list("Node", field_selector=only)}
        new, relabelled, changed = [], [], []
        for node in nodes:
            old = stored.get(node.metadata.name)
            if old is None:
                new.append(node)
            elif (fresh := refresh(old, node)).metadata != old.metadata:
                relabelled.append(fresh)
            elif fresh.status != old.status:
                changed.append(fresh)
        results = [
            *await client.create_many(new),
            *await client.update_many(relabelled),
            *await client.update_status_many(changed),
        ]
        # An update leaves the status for the next round.
        again = {node.metadata.name for node in relabelled}
        for node, result in zip([*new, *relabelled, *changed], results, strict=True):
            if isinstance(error := result.error, AlreadyExists | Conflict | NotFound | Unavailable):
                again.add(node.metadata.name)
            elif error:
                raise error
        if nodes := [node for node in nodes if node.metadata.name in again]:
            await asyncio.sleep(_RETRY_PAUSE)
