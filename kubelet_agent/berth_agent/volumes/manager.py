"""Gets ready what a container needs besides its image: its variables, its command line and its volumes."""

from __future__ import annotations

import asyncio
import contextlib
import posixpath
from collections.abc import Callable, Coroutine, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from berth import AsyncClient, api
from berth_agent.host.folders import Refused
from berth_agent.host.state import discard, file_name, subfolders
from berth_agent.runtime import CannotStart
from berth_agent.volumes import disk, environment, memory, plans
from berth_agent.volumes.environment import Expander
from berth_agent.volumes.pod_volumes import PodVolumes, Site
from berth_agent.volumes.sources import Lacking, LookUp, Sources, Unknown

# Of their own, and many, since a server that hangs holds one for each pod that waits for it.
_THREADS = 64

# Variables from the node, given a pod, its IP, and what to call once that is worth asking again.
# Raises CannotStart until they are known.
NodeVariables: TypeAlias = Callable[[api.Pod, str, Callable[[], None]], Mapping[str, str]]


class Mount(NamedTuple):
    # On the node. It exists, and any subPath has been resolved without leaving its volume.
    source: Path
    target: str
    read_only: bool
    propagation: str = ""
    # Whether it is of an emptyDir or a claim.
    is_pods_data: bool = False


class Setup(NamedTuple):
    """With every `$(VAR)` expanded."""

    command: list[str]
    args: list[str]
    env: dict[str, str]
    mounts: list[Mount]


class Supplies:
    """For the real runtimes. No method waits: one that can't answer yet raises CannotStart with the cause,
    and calls `changed` when it is worth asking again.
    """

    def __init__(
        self,
        client: AsyncClient | None,
        node: api.Node,
        state: Path,
        roots: Sequence[Path],
        variables: NodeVariables,
    ) -> None:
        """`state` is the node's state folder, and `roots` are its storage roots."""
        self.folder = state / disk.FOLDER
        self._memory = memory.find(state)
        # What a pod is to see only through its own mounts.
        self.private = [self.folder, *roots]
        with contextlib.suppress(Refused, OSError):
            # Made now, since only what exists can be hidden.
            self.private.append(memory.make_top(self._memory))
        self._site = Site(node, roots, ThreadPoolExecutor(_THREADS, "volumes"))
        self._variables = variables
        self._sources = Sources(client, self._spawn)
        self._volumes: dict[str, PodVolumes] = {}
        # Whom to tell of news, by pod UID and container.
        self._waiting: dict[str, dict[str, Callable[[], None]]] = {}
        self._failed: asyncio.Queue[asyncio.Task[None]] = asyncio.Queue()
        self._tasks: set[asyncio.Task[None]] = set()

    async def run(self) -> None:
        """Run until cancelled."""
        try:
            await (await self._failed.get())
        finally:
            for task in self._tasks:
                task.cancel()
            await asyncio.gather(*self._tasks, return_exceptions=True)

    def record(self, pod: api.Pod) -> None:
        """Keep the pod on the disk, so that it can be stopped properly without the cluster."""
        known = self._volumes.get(pod.metadata.uid)
        if not known or known.recorded != pod.metadata.resource_version:
            with contextlib.suppress(OSError):
                volumes = self._volumes_of(pod)
                self.home(pod.metadata.uid).write_pod(pod)
                volumes.recorded = pod.metadata.resource_version

    def home(self, uid: str) -> disk.Home:
        return disk.Home(self.folder / file_name(uid), self._memory)

    def prepare(self, pod: api.Pod, container: api.Container, changed: Callable[[], None]) -> None:
        """The part of `setup` that lasts: once the pod's volumes are ready, they stay so."""
        environment.ask_ahead(container, self._reader(pod))
        with self._waiting_for(pod, container.name, changed, "FailedMount"):
            if plans.used(pod.spec):
                self._volumes_of(pod).require_all()

    def setup(
        self, pod: api.Pod, container: api.Container, pod_ip: str, changed: Callable[[], None]
    ) -> Setup:
        self.prepare(pod, container, changed)
        look_up, volumes = self._reader(pod), self._volumes.get(pod.metadata.uid)
        from_node = self._variables(pod, pod_ip, changed)
        with self._waiting_for(pod, container.name, changed, "CreateContainerConfigError"):
            env = environment.resolve(pod, container, self._site.node, pod_ip, from_node, look_up)
        expander = Expander(env)
        command, args = ([*map(expander.expand, words)] for words in (container.command, container.args))
        with self._waiting_for(pod, container.name, changed, "FailedMount"):
            return Setup(command, args, env, _mounts(container, volumes, expander) if volumes else [])

    def pull_secrets(self, pod: api.Pod, changed: Callable[[], None]) -> list[api.Secret]:
        """Those of the pod's `imagePullSecrets` that exist."""
        look_up = self._reader(pod)
        with self._waiting_for(pod, "", changed, "CreateContainerConfigError"):
            found = [look_up("Secret", each.name) for each in pod.spec.image_pull_secrets]
        return [secret for secret in found if secret is not None]

    def empty_dirs(self, pod: api.Pod) -> list[tuple[str, Path]]:
        """Each place where one of the pod's emptyDirs may lie, with the volume's name."""
        home = self.home(pod.metadata.uid)
        volumes = (each for each in plans.used(pod.spec) if each.volume_source.HasField("empty_dir"))
        return [(each.name, place) for each in volumes for place in home.places(each.name)]

    def release(self, uid: str) -> None:
        """Discard a pod's volumes, once nothing of it runs."""
        self._sources.forget(uid)
        self._waiting.pop(uid, None)
        if volumes := self._volumes.pop(uid, None):
            volumes.close()
        elif self.home(uid).on_disk.exists():
            self._site.threads.submit(self.home(uid).clear)

    def keep_only(self, uids: set[str]) -> None:
        """Discard what an earlier agent left of any other pod. That of these goes with their `release`."""
        for uid in self._left():
            if uid not in uids:
                self._site.threads.submit(self.home(uid).clear)

    def shut_down(self) -> None:
        """Unmount every pod's volumes, and free their memory. Nothing of the pods may be running."""
        for uid in self._left():
            self.home(uid).shut_down()
        if self._memory and memory.is_ours(self._memory):
            discard(self._memory)

    def _left(self) -> set[str]:
        in_memory = subfolders(self._memory) if self._memory and memory.is_ours(self._memory) else {}
        return {*subfolders(self.folder), *in_memory}

    def _volumes_of(self, pod: api.Pod) -> PodVolumes:
        uid = pod.metadata.uid
        if (volumes := self._volumes.get(uid)) is None:
            volumes = self._volumes[uid] = PodVolumes(
                pod, self.home(uid), self._site, self._reader, lambda: self._tell(uid)
            )
            self._spawn(volumes.run)
        volumes.pod = pod
        return volumes

    def _reader(self, pod: api.Pod) -> LookUp:
        uid = pod.metadata.uid

        def changed() -> None:
            if volumes := self._volumes.get(uid):
                volumes.nudge()
            self._tell(uid)

        return self._sources.reader(pod, changed)

    def _tell(self, uid: str) -> None:
        for changed in self._waiting.pop(uid, {}).values():
            changed()

    @contextlib.contextmanager
    def _waiting_for(
        self, pod: api.Pod, who: str, changed: Callable[[], None], reason: str
    ) -> Iterator[None]:
        try:
            yield
        except (Unknown, Lacking) as error:
            self._waiting.setdefault(pod.metadata.uid, {})[who] = changed
            raise CannotStart(
                str(error), reason if isinstance(error, Lacking) else "ContainerCreating"
            ) from None

    def _spawn(self, job: Callable[[], Coroutine[Any, Any, None]]) -> Callable[[], object]:
        """Pods may ask before `run` has begun, so it can't be a TaskGroup that owns the tasks."""

        def finish(task: asyncio.Task[None]) -> None:
            self._tasks.remove(task)
            if not task.cancelled() and task.exception():
                self._failed.put_nowait(task)

        task = asyncio.create_task(job())
        self._tasks.add(task)
        task.add_done_callback(finish)
        return task.cancel


def _mounts(container: api.Container, volumes: PodVolumes, expander: Expander) -> list[Mount]:
    """Outer ones first."""
    sub_paths = {}
    for index, each in enumerate(container.volume_mounts):
        volumes.locate(each.name)
        if unset := expander.unset(each.sub_path_expr):
            raise CannotStart(f'the subPathExpr of volume "{each.name}" has no value for {", ".join(unset)}')
        if path := each.sub_path or expander.expand(each.sub_path_expr):
            sub_paths[index] = each.name, path
    places, mounts = volumes.descend(container.name, sub_paths), []
    data = {volume.name for volume in volumes.pod.spec.volumes if plans.is_pods_data(volume)}
    for index, each in enumerate(container.volume_mounts):
        whole, read_only = volumes.locate(each.name)
        if isinstance(source := places.get(index, whole), str):
            written = each.sub_path or each.sub_path_expr
            raise Lacking(f'cannot use the subPath "{written}" of volume "{each.name}": {source}')
        target = posixpath.normpath("/" + each.mount_path.lstrip("/"))
        is_data = each.name in data
        mounts.append(Mount(source, target, read_only or each.read_only, each.mount_propagation, is_data))
    return sorted(mounts, key=lambda mount: mount.target.count("/"))
