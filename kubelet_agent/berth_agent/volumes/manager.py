"""The volume manager. It also resolves a container's variables and command, which its mounts can refer to."""

import asyncio
import contextlib
import posixpath
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import NamedTuple, TypeAlias

from berth import AsyncClient, api
from berth.conventions import accounts
from berth_agent.host.folders import Refused
from berth_agent.host.state import discard, file_name, subfolders
from berth_agent.runtime import CannotStart
from berth_agent.volumes import disk, environment, memory, plans
from berth_agent.volumes.environment import Expander
from berth_agent.volumes.object_cache import NotReady, ObjectCache, SetupError
from berth_agent.volumes.pod_volumes import PodVolumes, VolumeHost
from berth_agent.volumes.tokens import Tokens

# Volumes have their own, large thread pool: an NFS server that hangs blocks a thread for each pod.
_THREADS = 64

# The variables for Services and free ports, given a pod and its IP. Raises CannotStart until they are known.
NodeVariables: TypeAlias = Callable[[api.Pod, str], Mapping[str, str]]


class Mount(NamedTuple):
    # On the node. It exists, and any subPath has been resolved without leaving its volume.
    source: Path
    target: str
    read_only: bool
    propagation: str = ""
    # Whether the volume is an emptyDir or a claim.
    is_pod_data: bool = False


class RunOptions(NamedTuple):
    """With every `$(VAR)` expanded."""

    command: list[str]
    args: list[str]
    env: dict[str, str]
    mounts: list[Mount]


class VolumeManager:
    """For the real runtimes. No method waits: one that can't answer yet raises CannotStart with the cause,
    and calls `changed` with the pod's UID when it is worth asking again.
    """

    def __init__(
        self,
        client: AsyncClient | None,
        tasks: asyncio.TaskGroup,
        node: api.Node,
        state: Path,
        roots: Sequence[Path],
        variables: NodeVariables,
        changed: Callable[[str], None],
    ) -> None:
        """`state` is the node's state folder, and `roots` are its storage roots."""
        self.folder = state / disk.FOLDER
        self._memory = memory.find(state)
        # Folders that are hidden from process pods, except through their own mounts.
        self.private = [self.folder, *roots]
        ca = b""
        with contextlib.suppress(Refused, OSError):
            # Made now, since only what exists can be hidden.
            self.private.append(memory.make_top(self._memory))
            # A token is kept in memory or not at all.
            ca = client.connection.ca.read_bytes() if client else b""
        self._tasks, self._variables = tasks, variables
        self._objects = ObjectCache(client, tasks, self._notify)
        threads, tokens = ThreadPoolExecutor(_THREADS, "volumes"), Tokens(client, tasks, self._notify)
        self._host = VolumeHost(node, roots, threads, self._objects, tokens, ca, changed)
        self._volumes: dict[str, PodVolumes] = {}

    def update_node(self, node: api.Node) -> None:
        """A volume's nodeAffinity is matched against the node's current labels."""
        before, self._host.node = self._host.node, node
        if node.metadata.labels != before.metadata.labels:
            for volumes in self._volumes.values():
                volumes.notify()

    def update_cluster(self, cluster: api.ClusterInfo) -> None:
        """After a rotation, pods get the new CA and new tokens."""
        self._host.tokens.signing_key = cluster.token_key
        if self._host.ca and cluster.ca not in (b"", self._host.ca):
            self._host.ca = cluster.ca
            for volumes in self._volumes.values():
                volumes.notify()

    def record(self, pod: api.Pod) -> None:
        """Take a pod's newest version. A copy on the disk lets it be stopped properly without the cluster."""
        if (volumes := self._volumes_of(pod)).recorded != pod.metadata.resource_version:
            # The downward API's files follow its labels and annotations.
            volumes.notify()
            with contextlib.suppress(OSError):
                self.dirs(pod.metadata.uid).write_pod(pod)
                volumes.recorded = pod.metadata.resource_version

    def dirs(self, uid: str) -> disk.PodDirs:
        return disk.PodDirs(self.folder / file_name(uid), self._memory)

    def prepare(self, pod: api.Pod, container: api.Container) -> None:
        """The first step of `setup`: wait for the pod's volumes. Once they are ready, they stay so."""
        environment.prefetch(container, partial(self._objects.get, pod))
        with _as_waiting("FailedMount"):
            self._volumes_of(pod).require_all()

    def setup(self, pod: api.Pod, container: api.Container, pod_ip: str) -> RunOptions:
        self.prepare(pod, container)
        look_up, volumes = partial(self._objects.get, pod), self._volumes_of(pod)
        from_node = self._variables(pod, pod_ip)
        with _as_waiting("CreateContainerConfigError"):
            env = environment.resolve(pod, container, self._host.node, pod_ip, from_node, look_up)
        expander = Expander(env)
        command, args = ([*map(expander.expand, words)] for words in (container.command, container.args))
        with _as_waiting("FailedMount"):
            return RunOptions(command, args, env, _mounts(container, volumes, expander))

    def pull_secrets(self, pod: api.Pod) -> list[api.Secret]:
        """Those of the pod's `imagePullSecrets` that exist."""
        with _as_waiting("CreateContainerConfigError"):
            found = [self._objects.get(pod, "Secret", each.name) for each in pod.spec.image_pull_secrets]
        return [secret for secret in found if secret is not None]

    def empty_dirs(self, pod: api.Pod) -> list[tuple[str, Path]]:
        """Each place where one of the pod's emptyDirs may lie, with the volume's name."""
        dirs = self.dirs(pod.metadata.uid)
        volumes = (each for each in plans.used(pod.spec) if each.volume_source.HasField("empty_dir"))
        return [(each.name, place) for each in volumes for place in dirs.places(each.name)]

    def release(self, uid: str) -> None:
        """Discard a pod's volumes, once nothing of it runs."""
        self._objects.forget(uid)
        self._host.tokens.forget(uid)
        if volumes := self._volumes.pop(uid, None):
            volumes.close()
        elif self.dirs(uid).on_disk.exists():
            self._host.threads.submit(self.dirs(uid).clear)

    def keep_only(self, uids: set[str]) -> None:
        """Delete the volumes that an earlier agent left for pods that are not among these."""
        for uid in self._left() - uids:
            self._host.threads.submit(self.dirs(uid).clear)

    def shut_down(self) -> None:
        """Unmount every pod's volumes, and free their memory. Nothing of the pods may be running."""
        for uid in self._left():
            self.dirs(uid).shut_down()
        if self._memory and memory.is_ours(self._memory):
            discard(self._memory)

    def _left(self) -> set[str]:
        in_memory = subfolders(self._memory) if self._memory and memory.is_ours(self._memory) else {}
        return {*subfolders(self.folder), *in_memory}

    def _volumes_of(self, pod: api.Pod) -> PodVolumes:
        uid = pod.metadata.uid
        if (volumes := self._volumes.get(uid)) is None:
            volumes = self._volumes[uid] = PodVolumes(pod, self.dirs(uid), self._host)
            self._tasks.create_task(volumes.run())
        volumes.pod = pod
        return volumes

    def _notify(self, uid: str) -> None:
        if volumes := self._volumes.get(uid):
            volumes.notify()
        self._host.changed(uid)


@contextlib.contextmanager
def _as_waiting(reason: str) -> Iterator[None]:
    """Turn what holds a container up into its waiting state."""
    try:
        yield
    except NotReady:
        raise CannotStart("", "ContainerCreating") from None
    except SetupError as error:
        raise CannotStart(str(error), reason) from None


def _mounts(container: api.Container, volumes: PodVolumes, expander: Expander) -> list[Mount]:
    """Outer ones first."""
    sub_paths = {}
    for index, each in enumerate(container.volume_mounts):
        volumes.locate(each.name)
        if unset := expander.unset(each.sub_path_expr):
            raise CannotStart(f'the subPathExpr of volume "{each.name}" has no value for {", ".join(unset)}')
        if path := each.sub_path or expander.expand(each.sub_path_expr):
            sub_paths[index] = each.name, path
    places, mounts = volumes.resolve_sub_path(container.name, sub_paths), []
    data = {volume.name for volume in volumes.pod.spec.volumes if plans.is_pod_data(volume)}
    for index, each in enumerate(container.volume_mounts):
        whole, read_only = volumes.locate(each.name)
        if isinstance(source := places.get(index, whole), str):
            written = each.sub_path or each.sub_path_expr
            raise SetupError(f'cannot use the subPath "{written}" of volume "{each.name}": {source}')
        target = posixpath.normpath("/" + each.mount_path.lstrip("/"))
        is_data = each.name in data
        mounts.append(Mount(source, target, read_only or each.read_only, each.mount_propagation, is_data))
    if volumes.has_api_access and all(mount.target != accounts.FOLDER for mount in mounts):
        mounts.append(Mount(volumes.locate(plans.API_ACCESS.name)[0], accounts.FOLDER, read_only=True))
    return sorted(mounts, key=lambda mount: mount.target.count("/"))
