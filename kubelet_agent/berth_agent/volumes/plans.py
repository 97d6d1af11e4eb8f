"""What each of a pod's volumes is to be on the node, from the objects that it names. No I/O."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable
from typing import NamedTuple, TypeAlias

from berth import api
from berth.conventions import accounts, volumes
from berth.machinery import objects, quantity
from berth_agent.volumes import downward
from berth_agent.volumes.object_cache import LookUp, SetupError
from berth_agent.volumes.provisioning.nfs import Export
from berth_agent.volumes.tokens import NoAccount, TokenSource

# The volume that every pod gets for reaching the API. No volume of a spec can have this name.
API_ACCESS = api.Volume(name="API-access", volume_source={"projected": {}})
_DEFAULT_MODE = 0o644
_SECRET = ("secret", "service_account_token")
# For all the files that a pod gets from API objects. A short spec can repeat a large ConfigMap many times.
MAX_FILES_BYTES = 128 << 20
# What each file and folder counts besides its data.
_BLOCK_BYTES = 4096


class EmptyDir(NamedTuple):
    in_memory: bool
    # In bytes, or 0 for no limit.
    size: int


class File(NamedTuple):
    data: bytes
    mode: int


class Files(NamedTuple):
    by_path: dict[str, File]
    has_secrets: bool = False
    # What it counts towards `MAX_FILES_BYTES`.
    size: int = 0


class HostPath(NamedTuple):
    path: str
    # One of hostPath's types.
    type: str
    read_only: bool = False
    # Whether fsGroup applies.
    managed: bool = False


class NfsMount(NamedTuple):
    export: Export
    read_only: bool
    managed: bool = False


Plan: TypeAlias = EmptyDir | Files | HostPath | NfsMount


def used(spec: api.PodSpec) -> list[api.Volume]:
    """The volumes that some container mounts. The others are never set up."""
    names = {mount.name for each in (*spec.init_containers, *spec.containers) for mount in each.volume_mounts}
    return [volume for volume in spec.volumes if volume.name in names]


def is_files(volume: api.Volume) -> bool:
    return any(map(volume.volume_source.HasField, ("config_map", "secret", "downward_api", "projected")))


def is_pod_data(volume: api.Volume) -> bool:
    return not is_files(volume) and not any(map(volume.volume_source.HasField, ("host_path", "nfs")))


def decide(
    pod: api.Pod,
    volume: api.Volume,
    node: api.Node,
    look_up: LookUp,
    tokens: TokenSource,
    room: int = MAX_FILES_BYTES,
) -> Plan:
    """`room` is what the pod's other volumes leave for files. Raises NotReady, SetupError or Refused."""
    source = volume.volume_source
    if is_files(volume):
        return _files(pod, source, node, look_up, tokens, room)
    if source.HasField("host_path"):
        return HostPath(source.host_path.path, source.host_path.type)
    if source.HasField("nfs"):
        return NfsMount(Export.checked(source.nfs.server, source.nfs.path), source.nfs.read_only)
    if source.HasField("persistent_volume_claim") or source.HasField("ephemeral"):
        return _claimed(_bound_volume(pod, volume, node, look_up), source.persistent_volume_claim.read_only)
    if source.ListFields() and not source.HasField("empty_dir"):
        raise SetupError(f"volumes of the type {source.ListFields()[0][0].json_name} are not supported")
    if source.empty_dir.medium not in ("", "Memory"):
        raise SetupError(f'the medium "{source.empty_dir.medium}" is not supported')
    size = quantity.amount("memory", source.empty_dir.size_limit.string)
    return EmptyDir(bool(source.empty_dir.medium), size)


def api_access(pod: api.Pod, ca: bytes, tokens: TokenSource) -> Files:
    files = {"ca.crt": ca, "namespace": pod.metadata.namespace.encode()}
    # A pod whose account has been deleted can still restart.
    with contextlib.suppress(NoAccount):
        files["token"] = tokens("", accounts.USUAL_SECONDS)
    return Files({path: File(data, _DEFAULT_MODE) for path, data in files.items()}, has_secrets=True)


def _files(
    pod: api.Pod, source: api.VolumeSource, node: api.Node, look_up: LookUp, tokens: TokenSource, room: int
) -> Files:
    whole = source.ListFields()[0][1]
    default = whole.default_mode if whole.HasField("default_mode") else _DEFAULT_MODE
    files: dict[str, File] = {}
    folders: set[str] = set()
    size = 0

    def add(item: api.KeyToPath | api.DownwardAPIVolumeFile, data: bytes) -> None:
        nonlocal size
        parts = [part for part in item.path.split("/") if part not in ("", ".")]
        if item.path.startswith("/") or not parts or ".." in parts or parts[0].startswith(".."):
            raise SetupError(f'"{item.path}" cannot be the path of a file in it')
        if len(path := "/".join(parts)) > _BLOCK_BYTES:
            raise SetupError(f"a file's path may have at most {_BLOCK_BYTES} characters")
        size += len(data) + _BLOCK_BYTES * (1 + add_folders(folders, path))
        if size > room:
            raise SetupError(
                f"the files of the pod's volumes would take more than {MAX_FILES_BYTES >> 20} MiB"
            )
        files[path] = File(data, item.mode if item.HasField("mode") else default)

    def add_keys(kind: str, name: str, items: Iterable[api.KeyToPath], optional: bool) -> None:
        found = look_up(kind, name)
        if found is None and not optional:
            raise SetupError(f'{kind.lower()} "{name}" not found')
        maps = [] if found is None else [found.data]
        if isinstance(found, api.ConfigMap):
            maps.append(found.binary_data)
        for item in items or (api.KeyToPath(key=key, path=key) for each in maps for key in each):
            if holder := next((each for each in maps if item.key in each), None):
                value = holder[item.key]
                add(item, value.encode() if isinstance(value, str) else value)
            elif not optional:
                raise SetupError(f'{kind.lower()} "{name}" has no key "{item.key}"')

    def add_fields(items: Iterable[api.DownwardAPIVolumeFile]) -> None:
        for item in items:
            if item.HasField("resource_field_ref"):
                add(item, downward.resource(pod, item.resource_field_ref, node).encode())
            else:
                add(item, downward.field(pod, item.field_ref.field_path, node).encode())

    parts = source.projected.sources if source.HasField("projected") else [source]
    for part in parts:
        for member, each in part.ListFields():
            if member.name == "downward_api":
                add_fields(each.items)
            elif isinstance(each, api.SecretVolumeSource):
                add_keys("Secret", each.secret_name, each.items, each.optional)
            elif member.name in ("secret", "config_map"):
                kind = "Secret" if member.name == "secret" else "ConfigMap"
                add_keys(kind, each.local_object_reference.name, each.items, each.optional)
            elif isinstance(each, api.ServiceAccountTokenProjection):
                token = tokens(each.audience, each.expiration_seconds or accounts.USUAL_SECONDS)
                add(api.KeyToPath(path=each.path), token)
            else:
                raise SetupError(f"projecting a {member.json_name} is not supported")
    if both := folders & files.keys():
        raise SetupError(f'"{min(both)}" cannot be both a file and a folder')
    return Files(files, any(field.name in _SECRET for part in parts for field, _ in part.ListFields()), size)


def add_folders(folders: set[str], path: str) -> int:
    """Add those that a relative path lies in. Returns how many were new."""
    before = len(folders)
    while (path := path.rpartition("/")[0]) and path not in folders:
        folders.add(path)
    return len(folders) - before


def _bound_volume(pod: api.Pod, volume: api.Volume, node: api.Node, look_up: LookUp) -> api.PersistentVolume:
    source = volume.volume_source
    name = source.persistent_volume_claim.claim_name or f"{pod.metadata.name}-{volume.name}"
    if (claim := look_up("PersistentVolumeClaim", name)) is None:
        raise SetupError(f'persistentvolumeclaim "{name}" not found')
    owner = objects.controller_of(claim)
    if source.HasField("ephemeral") and not (owner and owner.uid == pod.metadata.uid):
        raise SetupError(f'the claim "{name}" was not made for this pod')
    # A claim that is being deleted may be used only by pods that already run.
    if objects.is_deleting(claim) and pod.status.phase != "Running":
        raise SetupError(f'the claim "{name}" is being deleted')
    if not volumes.is_bound(claim):
        raise SetupError(f'the claim "{name}" is not bound')
    bound: api.PersistentVolume | None = look_up("PersistentVolume", wanted := claim.spec.volume_name)
    if bound is None or bound.spec.claim_ref.uid != claim.metadata.uid:
        raise SetupError(f'the volume "{wanted}" is gone, or is not that of the claim "{name}"')
    if bound.spec.node_affinity.HasField("required") and not volumes.is_reachable(bound, node):
        raise SetupError(f'the nodeAffinity of the volume "{bound.metadata.name}" rules this node out')
    return bound


def _claimed(volume: api.PersistentVolume, read_only: bool) -> Plan:
    source, shown = volume.spec.persistent_volume_source, f'the volume "{volume.metadata.name}"'
    if volumes.SIMULATED in volume.metadata.annotations:
        raise SetupError(f"{shown} was made by a simulated node, and has no data")
    if volume.spec.volume_mode == "Block":
        raise SetupError(f"{shown} has the volumeMode Block, which is not supported")
    if source.HasField("local"):
        return HostPath(source.local.path, "Directory", read_only, managed=True)
    if source.HasField("host_path"):
        return HostPath(source.host_path.path, source.host_path.type, read_only)
    if source.HasField("nfs"):
        export = Export.checked(source.nfs.server, source.nfs.path, volume.spec.mount_options)
        return NfsMount(export, read_only or source.nfs.read_only)
    if source.csi.driver == volumes.NFS_PROVISIONER:
        return NfsMount(Export.of(volume, subfolder=True), read_only or source.csi.read_only, managed=True)
    type = source.csi.driver or source.ListFields()[0][0].json_name
    raise SetupError(f"{shown} is of the type {type}, which is not supported")
