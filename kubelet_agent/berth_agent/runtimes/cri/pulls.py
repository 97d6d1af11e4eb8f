"""Gets a container's image onto the node, as its pull policy says."""

import asyncio
from collections.abc import Callable, Sequence

from berth import api
from berth.errors import Unavailable
from berth_agent.pod import lifecycle
from berth_agent.runtime import CannotStart
from berth_agent.runtimes.cri import registries
from berth_agent.runtimes.cri.client import CriClient, CriError
from berth_agent.runtimes.cri.pull_records import PullRecords
from berth_agent.runtimes.cri.v1 import cri_pb2 as pb

# How long a failure shows as ErrImagePull before it shows as ImagePullBackOff.
_ERROR_SECONDS = 2
_LOOK_AGAIN_SECONDS = 1


class Pull:
    """For one start of one container. It tries until it has the image, or is cancelled."""

    def __init__(
        self,
        cri: CriClient,
        tasks: asyncio.TaskGroup,
        container: api.Container,
        secrets: Sequence[api.Secret],
        changed: Callable[[], None],
    ) -> None:
        self.name = container.image
        # Read at each try, so that a secret that has been mended counts.
        self.secrets = secrets
        self._cri, self._policy, self._changed = cri, container.image_pull_policy, changed
        self._records = PullRecords(cri)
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
            except CriError as error:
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
        logins: list[tuple[pb.AuthConfig | None, list[str]]] = [
            (login, registries.credentials(self.name, login, self.secrets))
            for login in registries.logins(self.name, self.secrets)
            if login.ListFields()
        ]
        if self._policy != "Always":
            # A private image counts as absent for a pod without a login with which it was pulled.
            image, shown = await self._cri.image(self.name), [each for _, some in logins for each in some]
            if image and await self._records.allows(image, shown):
                return image
            if self._policy == "Never":
                return None
        errors = []
        for login, credentials in logins or [(None, [])]:
            try:
                return await self._records.pull(self.name, login, credentials)
            except CriError as error:
                errors.append(str(error))
        raise CriError("; ".join(dict.fromkeys(errors)))
