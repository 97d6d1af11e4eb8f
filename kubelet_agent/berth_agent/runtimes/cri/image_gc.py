"""Image garbage collection: removes images that Berth pulled and nobody uses, when their disk fills up."""

import asyncio
import contextlib
import json
import logging
import time
from collections.abc import Callable, Collection, Iterable
from pathlib import Path

from berth import api
from berth.errors import Unavailable
from berth_agent.host import disk_usage
from berth_agent.pod import lifecycle
from berth_agent.runtimes.cri.client import CriClient, CriError
from berth_agent.runtimes.cri.pull_records import PullRecords, names_of
from berth_agent.runtimes.cri.v1 import cri_pb2 as pb

_CHECK_SECONDS = 10
# How long an image must have been idle. Under disk pressure it is just long enough for every agent on the
# runtime to have marked the images that its pods are waiting to use.
_IDLE_SECONDS, _IDLE_SECONDS_UNDER_PRESSURE = 120, 3 * _CHECK_SECONDS

log = logging.getLogger(__name__)


def removable(
    owned: Iterable[tuple[pb.Image, float]], in_use: Collection[str], idle_since: float
) -> list[pb.Image]:
    """Least recently used first. `in_use` has ids and names."""
    return [
        image
        for image, last_used in sorted(owned, key=lambda each: each[1])
        if last_used <= idle_since and not image.pinned and {image.id, *names_of(image)}.isdisjoint(in_use)
    ]


class ImageCollector:
    def __init__(self, cri: CriClient, records: PullRecords, high: int, low: int) -> None:
        """In percent of the disk: removal starts at `high`, unless that is 100, and stops at `low`."""
        self._cri, self._records, self._high, self._low = cri, records, high, low
        # Where the runtime keeps images and writable layers, once it has said so and if the agent can see it.
        self.folder: Path | None = None

    async def run(self, pods: Callable[[], Iterable[api.Pod]]) -> None:
        """Run until cancelled. `pods` gives those that may yet start a container."""
        # Agents that start together all mark their images before any of them removes one.
        first, last_error = True, ""
        while True:
            try:
                await self._mark(pods())
                if not first:
                    await self._collect()
                first, last_error = False, ""
            except (Unavailable, CriError, OSError) as error:
                if last_error != (last_error := str(error)):
                    log.warning("cannot look for unused images: %s", error)
            await asyncio.sleep(_CHECK_SECONDS)

    async def reclaim(self, device: int, is_short: Callable[[], bool]) -> None:
        """Remove images for as long as this device is short of space, if they are on it."""
        with contextlib.suppress(Unavailable, CriError, OSError):
            if self.folder and self._high < 100 and disk_usage.disk(self.folder).device == device:
                await self.remove_while(is_short, _IDLE_SECONDS_UNDER_PRESSURE)

    async def remove_while(self, is_short: Callable[[], bool], idle_seconds: float) -> None:
        refused: set[str] = set()
        # All is read again for each image, since a removal takes a while and pods start meanwhile.
        while is_short() and removable(await self._records.owned(), refused, time.time() - idle_seconds):
            in_use = refused | await self.in_use()
            if not (images := removable(await self._records.owned(), in_use, time.time() - idle_seconds)):
                return
            image = images[0]
            shown = min(image.repo_tags or image.repo_digests, default=image.id)
            refused.add(image.id)
            try:
                await self._cri.send(pb.RemoveImageRequest(image=pb.ImageSpec(image=image.id)))
                log.info("removed the unused image %s, of %d bytes", shown, image.size)
            except CriError as error:
                log.warning("cannot remove the unused image %s: %s", shown, error)

    async def in_use(self) -> set[str]:
        """Ids and names of the images of anyone's sandboxes and containers, running or not."""
        return await self._of_sandboxes() | await self._of_containers()

    async def _mark(self, pods: Iterable[api.Pod]) -> None:
        """Mark images as used. Pods count too: a container that waits to restart is not in the runtime."""
        names = {container.image for pod in pods for container in lifecycle.containers(pod.spec)}
        if not self.folder:
            reply = await self._cri.call(pb.ImageFsInfoRequest(), pb.ImageFsInfoResponse)
            folders = (Path(each.fs_id.mountpoint) for each in reply.image_filesystems)
            self.folder = next((each for each in folders if each.is_absolute() and each.exists()), None)
        if owned := await self._records.owned():
            used = await self._of_containers()
            for name in names:
                with contextlib.suppress(CriError):
                    used |= {image.id} if (image := await self._cri.image(name)) else set()
            await self._records.touch([each.id for each, _ in owned if used & {each.id, *names_of(each)}])

    async def _collect(self) -> None:
        high, low, folder = self._high, self._low, self.folder
        if folder and high < 100 and disk_usage.disk(folder).percent_used >= high:
            await self.remove_while(lambda: disk_usage.disk(folder).percent_used > low, _IDLE_SECONDS)

    async def _of_containers(self) -> set[str]:
        listed = (await self._cri.call(pb.ListContainersRequest(), pb.ListContainersResponse)).containers
        return {name for each in listed for name in (each.image.image, each.image_ref, each.image_id)}

    async def _of_sandboxes(self) -> set[str]:
        """Older runtimes don't pin the pause image, and name it only in a sandbox's verbose status."""
        names = set()
        for each in (await self._cri.call(pb.ListPodSandboxRequest(), pb.ListPodSandboxResponse)).items:
            request = pb.PodSandboxStatusRequest(pod_sandbox_id=each.id, verbose=True)
            with contextlib.suppress(CriError, ValueError, KeyError, TypeError):
                info = (await self._cri.call(request, pb.PodSandboxStatusResponse)).info
                names.add(str(json.loads(info["info"])["image"]))
        return {image.id for name in names if name and (image := await self._cri.image(name))}
