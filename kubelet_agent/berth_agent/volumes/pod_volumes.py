"""Sets up one pod's volumes, and keeps its ConfigMap, Secret and downward API files up to date."""

import asyncio
import contextlib
import logging
import os
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeVar

from berth import api
from berth.conventions import accounts, placement
from berth_agent.host import state
from berth_agent.host.folders import printable
from berth_agent.volumes import disk, plans
from berth_agent.volumes.object_cache import NotReady, ObjectCache, SetupError
from berth_agent.volumes.plans import EmptyDir, Files, Plan
from berth_agent.volumes.tokens import Tokens

T = TypeVar("T")
# A failed mount is retried with backoff: no event tells when a path appears or a server returns.
_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 10
# A subPath is resolved again for each start. The result is kept this long, as one start asks twice.
_SUBPATH_SECONDS = 2

log = logging.getLogger(__name__)


@dataclass
class VolumeHost:
    """What all the pods of a node share."""

    node: api.Node
    roots: Sequence[Path]
    threads: Executor
    objects: ObjectCache
    tokens: Tokens
    # The cluster's CA. Without it, pods get no volume for the API.
    ca: bytes
    # Called with the UID of a pod whose volumes are ready, or have failed.
    changed: Callable[[str], None]


class _Ready(NamedTuple):
    plan: Plan
    path: Path


class _SubPath(NamedTuple):
    container: str
    mount: int
    volume: str
    path: str


class PodVolumes:
    def __init__(self, pod: api.Pod, dirs: disk.PodDirs, host: VolumeHost) -> None:
        self.pod = pod
        # Neither volumes nor mounts can change.
        self.has_api_access = bool(host.ca) and accounts.mounts_token(pod.spec)
        self.used = plans.used(pod.spec) + [plans.API_ACCESS] * self.has_api_access
        self._files_room = plans.MAX_FILES_BYTES
        # The resourceVersion of the pod on the disk.
        self.recorded: str | None = None
        self._dirs, self._host, self._changed = dirs, host, partial(host.changed, pod.metadata.uid)
        self._ready: dict[str, _Ready] = {}
        self._errors: dict[str, str] = {}
        # None while it is being resolved; then its path or an error message, and when that was first read.
        self._sub_paths: dict[_SubPath, tuple[Path | str, float | None] | None] = {}
        # Until a container is about to start, only volumes made from API objects are synced.
        self._is_awaited = False
        self._closed = self._has_changed = False
        self._due = asyncio.Event()

    def notify(self) -> None:
        self._due.set()

    def close(self) -> None:
        self._closed = True
        self.notify()

    def require_all(self) -> None:
        """Raises NotReady or SetupError unless every volume is ready. One that was ready stays so."""
        if not self._is_awaited:
            self._is_awaited = True
            self.notify()
        waiting = [each.name for each in self.used if each.name not in self._ready]
        if errors := [self._errors[name] for name in waiting if name in self._errors]:
            raise SetupError("; ".join(errors))
        if waiting:
            raise NotReady

    def locate(self, name: str) -> tuple[Path, bool]:
        """A ready volume's path, and whether it is read-only whatever its mount says."""
        if name not in self._ready:
            raise SetupError(f'the pod has no volume "{name}"')
        plan, path = self._ready[name]
        return path, isinstance(plan, Files) or (not isinstance(plan, EmptyDir) and plan.read_only)

    def resolve_sub_path(self, container: str, wanted: dict[int, tuple[str, str]]) -> dict[int, Path | str]:
        """For each mount's volume and subPath, its place or why it has none. Raises NotReady."""
        now, keys = time.monotonic(), [_SubPath(container, index, *each) for index, each in wanted.items()]
        for key in keys:
            found = self._sub_paths.setdefault(key)
            if found and isinstance(found[0], Path) and found[1] and now > found[1] + _SUBPATH_SECONDS:
                self._sub_paths[key] = None
        known = {key: found for key in keys if (found := self._sub_paths[key])}
        if len(known) < len(keys):
            self.notify()
            raise NotReady
        self._sub_paths |= {key: (place, read or now) for key, (place, read) in known.items()}
        return {key.mount: place for key, (place, _) in known.items()}

    async def run(self) -> None:
        """Sync the volumes until closed, then delete them. One task does both, so the two never race."""
        pause = _FIRST_PAUSE
        while not self._closed:
            self._due.clear()
            failed, self._has_changed = [], False
            for volume in self.used:
                failed.append(await self._sync_volume(volume))
                await asyncio.sleep(0)
            failed += [await self._find(key) for key in [*self._sub_paths]]
            # Notify once for all volumes, since each sync of the pod goes through all of them.
            if self._has_changed:
                self._changed()
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(pause if any(failed) else None):
                    await self._due.wait()
            pause = min(2 * pause, _LONGEST_PAUSE) if any(failed) else _FIRST_PAUSE
        await self._in_thread(self._dirs.clear)

    async def _sync_volume(self, volume: api.Volume) -> bool:
        """Set up or update a volume. Returns whether to retry after a pause."""
        name, ready = volume.name, self._ready.get(volume.name)
        if self._closed or not (plans.is_files(volume) or (self._is_awaited and not ready)):
            return False
        try:
            held = ready.plan.size if ready and isinstance(ready.plan, Files) else 0
            plan = self._plan(volume, self._files_room + held)
            if not ready or plan != ready.plan:
                self._ready[name] = _Ready(plan, await self._provide(name, plan))
                self._files_room += held - (plan.size if isinstance(plan, Files) else 0)
        except NotReady:
            return False
        except Exception as error:
            # Whatever a manifest or a container comes up with, it must not end the agent.
            why = str(error)
            if isinstance(error, OSError) and error.filename:
                why = f"{error.filename}: {error.strerror}"
            message = printable(f'MountVolume.SetUp failed for volume "{name}": {why}')
            if message != self._errors.get(name):
                self._errors[name] = message
                if ready:
                    log.warning("pod %s keeps its old files: %s", self.pod.metadata.name, message)
                self._changed()
            return not isinstance(error, SetupError)
        self._errors.pop(name, None)
        self._has_changed |= not ready
        return False

    def _plan(self, volume: api.Volume, room: int) -> Plan:
        host, tokens = self._host, partial(self._host.tokens.get, self.pod)
        if volume is plans.API_ACCESS:
            return plans.api_access(self.pod, host.ca, tokens)
        return plans.decide(self.pod, volume, host.node, partial(host.objects.get, self.pod), tokens, room)

    async def _provide(self, name: str, plan: Plan) -> Path:
        context = self.pod.spec.security_context
        group = context.fs_group if context.HasField("fs_group") else None
        always = context.fs_group_change_policy != "OnRootMismatch"
        return await self._in_thread(
            lambda: disk.provide(plan, self._dirs.place(name, plan), self._host.roots, group, always)
        )

    async def _find(self, key: _SubPath) -> bool:
        before = self._sub_paths[key]
        if self._closed or (before and isinstance(before[0], Path)):
            return False
        (plan, volume), dirs = self._ready[key.volume], self._dirs.on_disk.resolve()
        name = state.file_name(f"{key.container}-{key.mount}")
        if isinstance(plan, Files):
            # Beside the volume, and so in memory if that is.
            find = partial(disk.copy_sub_path, volume, key.path, volume.parents[1] / disk.COPIES / name)
        else:
            # A process pod's shim checks what it has mounted. A container runtime takes any path on trust.
            pinned = self.pod.spec.runtime_class_name != placement.PROCESS_RUNTIME and os.geteuid() == 0
            pin = dirs / disk.SUBPATHS / name if pinned else None
            find = partial(disk.resolve_sub_path, volume, key.path, pin)
        place: Path | str
        try:
            place = await self._in_thread(find)
        except Exception as error:
            place = getattr(error, "strerror", None) or str(error)
        self._sub_paths[key] = place, None
        if not before or before[0] != place:
            self._has_changed = True
        return isinstance(place, str)

    async def _in_thread(self, work: Callable[[], T]) -> T:
        return await asyncio.get_running_loop().run_in_executor(self._host.threads, work)
