"""Gets a container's image onto the node, as its pull policy says."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Sequence

from berth import api
from berth.errors import Unavailable
from berth_agent import lifecycle
from berth_agent.cri import registries
from berth_agent.cri.client import Cri, Failed
from berth_agent.cri.v1 import cri_pb2 as pb
from berth_agent.runtime import CannotStart

# Some runtimes wait for ever on a registry that has stalled.
_PULL_SECONDS = 1800
# How long a failure shows as ErrImagePull before it shows as ImagePullBackOff.
_ERROR_SECONDS = 2
_LOOK_AGAIN_SECONDS = 1


class Pull:
    """For one start of one container. It tries until it has the image, or is cancelled."""

    def __init__(
        self,
        cri: Cri,
        tasks: asyncio.TaskGroup,
        container: api.Container,
        secrets: Sequence[api.Secret],
        changed: Callable[[], None],
    ) -> None:
        self.name = container.image
        # Read at each try, so that a secret that has been mended counts.
        self.secrets = secrets
        self._cri, self._policy, self._changed = cri, container.image_pull_policy, changed
        self._spec = pb.ImageSpec(image=self.name)
        self._image: pb.Image | None = None
        self._waiting = "", "ContainerCreating"
        self.cancel = tasks.create_task(self._run()).cancel

    def image(self) -> pb.Image:
        """Raises CannotStart until it is there."""
        if self._image is None:
            raise CannotStart(*self._waiting)
        return self._image

    async def _run(self) -> None:
        if not registries.repository(self.name):
            self._wait(f'"{self.name}" is not the name of an image', "InvalidImageName")
            return
        pause = lifecycle.FIRST_BACKOFF
        while True:
            try:
                self._image = await self._fetch()
                if self._image:
                    self._changed()
                    return
                message = f'Container image "{self.name}" is not present with pull policy of Never'
                self._wait(message, "ErrImageNeverPull")
                await asyncio.sleep(_LOOK_AGAIN_SECONDS)
            except Unavailable as error:
                self._wait(str(error), "ContainerCreating")
                await asyncio.sleep(_LOOK_AGAIN_SECONDS)
            except Failed as error:
                self._wait(str(error), "ErrImagePull")
                await asyncio.sleep(_ERROR_SECONDS)
                self._wait(f'Back-off {pause}s pulling image "{self.name}": {error}', "ImagePullBackOff")
                await asyncio.sleep(pause - _ERROR_SECONDS)
                pause = min(2 * pause, lifecycle.LONGEST_BACKOFF)

    def _wait(self, message: str, reason: str) -> None:
        if self._waiting != (message, reason):
            self._waiting = message, reason
            self._changed()

    async def _fetch(self) -> pb.Image | None:
        if self._policy != "Always" and ((image := await self._find(self._spec)) or self._policy == "Never"):
            return image
        errors = []
        for login in registries.logins(self.name, self.secrets) or [pb.AuthConfig()]:
            request = pb.PullImageRequest(image=self._spec, auth=login if login.ListFields() else None)
            try:
                pulled = await self._cri.ask(request, pb.PullImageResponse, _PULL_SECONDS)
            except Failed as error:
                errors.append(str(error))
            else:
                if image := await self._find(pb.ImageSpec(image=pulled.image_ref)):
                    return image
                errors.append("the image was removed as soon as it had been pulled")
        raise Failed("; ".join(dict.fromkeys(errors)))

    async def _find(self, spec: pb.ImageSpec) -> pb.Image | None:
        reply = await self._cri.ask(pb.ImageStatusRequest(image=spec), pb.ImageStatusResponse)
        return reply.image if reply.HasField("image") else None
