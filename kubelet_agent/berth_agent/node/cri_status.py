"""What a node's status says of its container runtime: its version, its images, and whether it answers."""

import asyncio
import contextlib
import time
from collections.abc import Iterable

from berth import AsyncClient, Conflict, NotFound, api
from berth.errors import Unavailable
from berth.machinery import objects
from berth_agent.node import nodes
from berth_agent.runtimes.cri import registries
from berth_agent.runtimes.cri.client import CriClient, CriError
from berth_agent.runtimes.cri.v1 import cri_pb2 as pb

_CHECK_SECONDS = 2
# As in the kubelet: how many images and names a node lists, and how long a runtime may be down.
_MOST_IMAGES, _MOST_NAMES = 50, 5
_DOWN_SECONDS = 30
_DOWN = "KubeletNotReady"


def images(listed: Iterable[pb.Image]) -> list[api.ContainerImage]:
    """The largest images. Schedulers compare names as text, so short names are listed too."""
    found = []
    for image in sorted(listed, key=lambda image: (-image.size, image.id)):
        if names := [*sorted(image.repo_tags), *sorted(image.repo_digests)][:_MOST_NAMES]:
            spellings = dict.fromkeys((*names, *map(registries.familiar, names)))
            found.append(api.ContainerImage(names=spellings, size_bytes=image.size))
    return found[:_MOST_IMAGES]


async def describe(cri: CriClient, node: api.Node) -> None:
    """Add to a node that is about to be registered."""
    version = await cri.version()
    node.status.node_info.container_runtime_version = f"{version.runtime_name}://{version.runtime_version}"
    node.status.images.extend(images(await cri.images(_DOWN_SECONDS)))


def updated(node: api.Node, present: Iterable[api.ContainerImage], outage: str, now: float) -> api.Node:
    changed: api.Node = objects.copy(node)
    del changed.status.images[:]
    changed.status.images.extend(present)
    ready = objects.condition(node, "Ready")
    if outage:
        objects.set_condition(changed, "Ready", "False", now, _DOWN, outage)
    elif ready and ready.reason == _DOWN:
        nodes.set_ready(changed)
    return changed


async def report(cri: CriClient, client: AsyncClient, described: api.Node) -> None:
    """Run until cancelled. Calls the cluster only on a change, and during an outage."""
    present, heard = [*described.status.images], time.monotonic()
    reported = present, ""
    while True:
        await asyncio.sleep(_CHECK_SECONDS)
        try:
            present, heard, outage = images(await cri.images(_DOWN_SECONDS)), time.monotonic(), ""
        except (Unavailable, CriError) as error:
            outage = str(error) if time.monotonic() - heard >= _DOWN_SECONDS else ""
        if outage or reported != (present, outage):
            with contextlib.suppress(Conflict, NotFound):
                node = await client.get("node", described.metadata.name)
                if (changed := updated(node, present, outage, time.time())) != node:
                    await client.update_status(changed)
                reported = present, outage
