"""Which of a runtime's images Berth pulled, with which logins, and when each was last used.

Images are the runtime's and not a node's, so all agents that share a runtime share these records, and they
outlast any cluster. An image with no record is someone else's: every pod may use it, and it is never removed.
"""

from __future__ import annotations

import asyncio
import contextlib
import dataclasses
import fcntl
import hashlib
import json
import os
import time
import urllib.parse
import uuid
from collections.abc import Callable, Collection, Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar

from berth.util import files
from berth_agent.host import state
from berth_agent.runtimes.cri import registries
from berth_agent.runtimes.cri.client import CriClient, CriError
from berth_agent.runtimes.cri.v1 import cri_pb2 as pb

T = TypeVar("T")
# Some runtimes wait for ever on a registry that has stalled.
PULL_SECONDS = 1800
# Stands in for a credential when the registry asked for none.
ANYONE = "anyone"
# Some registries' passwords change every few hours.
_MOST_CREDENTIALS = 200


@dataclasses.dataclass
class PullRecord:
    # The tags and digests that Berth's pulls gave the image. None if it may not have been Berth's pull.
    names: list[str] | None = None
    # A pod with one of these may use the image without a new pull: see `registries.credentials`.
    credentials: list[str] = dataclasses.field(default_factory=list)

    def allows(self, credentials: Iterable[str]) -> bool:
        return not {ANYONE, *credentials}.isdisjoint(self.credentials)

    def owns(self, image: pb.Image) -> bool:
        """Whether only Berth uses it. An image that someone has tagged with another name is theirs too."""
        return self.names is not None and names_of(image) <= {*self.names}


@dataclasses.dataclass
class Intent:
    """Written before a pull with a login, so that no other pod can use the image before it has a record."""

    name: str = ""
    # The ids of the images that were someone else's before.
    foreign: list[str] = dataclasses.field(default_factory=list)

    def may_have_pulled(self, image: pb.Image) -> bool:
        sources = map(registries.repository, image.repo_digests)
        return image.id not in self.foreign and registries.repository(self.name) in sources


def names_of(image: pb.Image) -> set[str]:
    return {*image.repo_tags, *image.repo_digests}


def folder_for(socket: str) -> Path:
    top = Path.home() / ".local/state" if os.geteuid() else Path("/var/lib")
    return top / "berth-images" / hashlib.sha256(os.fsencode(os.path.realpath(socket))).hexdigest()[:16]


class PullRecords:
    """A file in `pulled` for each image, whose time is that of its last use, and one in `pulling` for each
    Intent. Only a pull writes data, so images can be used and removed on a full disk. Methods raise CriError.
    """

    def __init__(self, cri: CriClient, folder: Path | None = None) -> None:
        self._cri, self._folder = cri, folder or folder_for(cri.socket)
        self._pulled, self._pulling = self._folder / "pulled", self._folder / "pulling"

    async def allows(self, image: pb.Image, credentials: Collection[str]) -> bool:
        """Whether a pod with these credentials may use the image without asking its registry."""

        def check() -> bool:
            if record := self._record(image.id):
                if allowed := record.allows(credentials):
                    self._touch([image.id])
                return allowed
            return not any(_read(path, Intent).may_have_pulled(image) for path in self._intents())

        return await self._locked(check)

    async def pull(self, name: str, login: pb.AuthConfig | None, credentials: Collection[str]) -> pb.Image:
        """Pull an image and record `credentials`, which identify the login. Also raises Unavailable."""
        # Read the records before the images, so an image being removed is never taken for someone else's.
        known = await self._locked(self._last_used)
        before = {image.id: names_of(image) for image in await self._cri.images()}
        intent, path = Intent(name, [*(before.keys() - known)]), self._pulling / f"{uuid.uuid4().hex}.json"
        if login:
            await self._locked(lambda: _write(path, intent), writing=True)
        request = pb.PullImageRequest(image=pb.ImageSpec(image=name), auth=login)
        try:
            pulled = await self._cri.call(request, pb.PullImageResponse, PULL_SECONDS)
        except CriError:
            listed = await self._cri.images()
            await self._locked(lambda: self._settle(path, listed))
            raise
        if not (image := await self._cri.image(pulled.image_ref)):
            raise CriError("the image was removed as soon as it had been pulled")

        def note() -> None:
            record = self._record(image.id)
            if record or image.id not in intent.foreign:
                new = dataclasses.replace(record or PullRecord())
                if new.names is not None or image.id not in before:
                    new.names = sorted({*(new.names or ()), *(names_of(image) - before.get(image.id, set()))})
                shown = dict.fromkeys((*new.credentials, *(credentials if login else [ANYONE])))
                new.credentials = [ANYONE] if ANYONE in shown else [*shown][-_MOST_CREDENTIALS:]
                if new != record:
                    _write(self._path(image.id), new)
                self._touch([image.id])
            path.unlink(missing_ok=True)

        await self._locked(note, writing=True)
        return image

    async def owned(self) -> list[tuple[pb.Image, float]]:
        """The images that are Berth's alone, each with the time of its last use. Drops outdated records."""
        began, listed = time.time(), await self._cri.images()

        def review() -> list[tuple[pb.Image, float]]:
            for path in self._intents():
                # Its pull was cut off, and the runtime has given up by now too.
                if path.stat().st_mtime < began - 2 * PULL_SECONDS:
                    self._settle(path, listed)
            used = self._last_used()
            for id in used.keys() - {image.id for image in listed}:
                if used[id] < began:
                    self._path(id).unlink()
            records = ((image, self._record(image.id)) for image in listed if image.id in used)
            return [(image, used[image.id]) for image, record in records if record and record.owns(image)]

        return await self._locked(review)

    async def touch(self, ids: Iterable[str]) -> None:
        """Note that these images are in use."""
        await self._locked(lambda: self._touch(ids))

    def _settle(self, path: Path, listed: Iterable[pb.Image]) -> None:
        """End a pull whose outcome is unknown. Images that it may have pulled stay private, and are kept."""
        if path.exists():
            for image in filter(_read(path, Intent).may_have_pulled, listed):
                if not self._record(image.id):
                    _write(self._path(image.id), PullRecord())
                    self._touch([image.id])
            path.unlink()

    def _path(self, id: str) -> Path:
        return self._pulled / state.file_name(id)

    def _record(self, id: str) -> PullRecord | None:
        return _read(path, PullRecord) if (path := self._path(id)).exists() else None

    def _intents(self) -> Iterator[Path]:
        return self._pulling.glob("*.json")

    def _last_used(self) -> dict[str, float]:
        paths = self._pulled.glob("[!.]*")
        return {urllib.parse.unquote(path.name): path.stat().st_mtime for path in paths}

    def _touch(self, ids: Iterable[str]) -> None:
        for id in ids:
            with contextlib.suppress(FileNotFoundError):
                # The file system's own clock lags behind this one.
                os.utime(self._path(id), (now := time.time(), now))

    async def _locked(self, work: Callable[[], T], *, writing: bool = False) -> T:
        def run() -> T:
            if writing:
                for folder in (self._folder, self._pulled, self._pulling):
                    folder.mkdir(0o700, parents=True, exist_ok=True)
            elif not self._folder.exists():
                return work()
            lock = os.open(self._folder, os.O_RDONLY)
            try:
                fcntl.flock(lock, fcntl.LOCK_EX)
                return work()
            finally:
                os.close(lock)

        try:
            return await asyncio.to_thread(run)
        except OSError as error:
            raise CriError(f"cannot keep the records of pulls in {self._folder}: {error.strerror}") from error


def _write(path: Path, record: PullRecord | Intent) -> None:
    files.write(path, json.dumps(vars(record)))


def _read(path: Path, kind: Callable[..., T]) -> T:
    """A damaged record allows nothing and owns nothing, and the next pull mends it."""
    with contextlib.suppress(ValueError, TypeError, RecursionError):
        saved: dict[str, Any] = json.loads(path.read_bytes())
        found, blank = kind(**saved), vars(kind())
        if all(_is_like(value, blank[key]) for key, value in saved.items()):
            return found
    return kind()


def _is_like(value: object, default: object) -> bool:
    if isinstance(default, str):
        return isinstance(value, str)
    return value is default or (isinstance(value, list) and all(isinstance(each, str) for each in value))
