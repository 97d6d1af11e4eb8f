"""Filling an empty folder from a backup. The objects wait there, as a seed, for the first API server.

A marker is in the folder for as long as that takes. No other command uses a folder that has one, and
a restore that finds one starts over. So a restore may be killed at any point.
"""

import collections
import contextlib
import math
import os
import shutil
import time
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePath

from google.protobuf.message import DecodeError

from berth import api
from berth.conventions import volumes
from berth.errors import BerthError, Invalid
from berth.util import files
from berth_agent.host.folders import OPEN_TO_ALL
from berth_apiserver.store import archive, layout
from berth_apiserver.store.archive import Archive
from berth_apiserver.store.encryption import Keys
from berth_deploy import age, keyring, ports
from berth_deploy.backup import kept_files
from berth_deploy.cluster_spec import ClusterSpec
from berth_deploy.home import Home, Progress

# etcd's overhead for each key in bytes, and how many times larger than its data etcd's file may grow.
_KEY_OVERHEAD, _ROOM = 100, 3


@dataclass
class Outcome:
    objects: int
    taken: str
    # Whether it is a cluster of `berth up`.
    is_local: bool
    # Whether the cluster that the backup was taken of is in another folder of this machine.
    is_beside_original: bool
    # The local volumes' folders that hold no data, and the volumes whose data is still where it was.
    emptied: list[Path] = field(default_factory=list)
    shared: list[str] = field(default_factory=list)


def restore(source: Path, home: Home, progress: Progress, identity: Path | None = None) -> Outcome:
    """If it fails, nothing of it is left. Repeating it changes nothing, until the cluster has started."""
    try:
        # On the disk where the keys are about to go anyway.
        scratch = next(each for each in (home.path, *home.path.parents) if each.exists())
        with archive.opened(source) as file, age.opened(file, source, identity, scratch) as plain:
            backup = Archive(source, plain)
            contents = _checked_files(backup, home)
            home.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            with home.locked(progress):
                return _restore(backup, home, contents, progress)
    except OSError as error:
        raise BerthError(f"cannot use {error.filename or home.path}: {error.strerror}") from error


def _restore(backup: Archive, home: Home, contents: dict[Path, bytes], progress: Progress) -> Outcome:
    original, is_local = _original(backup), home.settings_file in contents
    is_beside = is_local and _is_there(original, home)
    outcome = Outcome(backup.objects, str(backup.about.get("taken")), is_local, is_beside)
    if os.path.lexists(home.unfinished_restore):
        progress("An earlier restore into this folder did not finish: starting over")
        _clear(home)
    elif _has_seed_of(backup, home):
        progress("This backup is in the folder already")
        # Collect the warnings again: a restore that was killed at its very end never showed them.
        collections.deque(_records(backup, home, outcome), maxlen=0)
        return outcome
    else:
        _require_empty(home)
        # Not written through a temporary file, which a kill would leave in a folder with no marker.
        home.unfinished_restore.touch(mode=0o600)
        _sync(home.path)
    try:
        _unpack(backup, home, contents, outcome, progress)
    except BaseException:
        _clear(home, outcome.emptied)
        home.unfinished_restore.unlink()
        raise
    _sync(home.path)
    home.unfinished_restore.unlink()
    _sync(home.path)
    return outcome


def path_in_volumes(volume: api.PersistentVolume, original: PurePath) -> PurePath | None:
    """The volume's path relative to the original cluster's `volumes` folder, or None if it was outside."""
    path = PurePath(volumes.host_path(volume))
    if ".." in path.parts or "\0" in str(path):
        return None
    # A provisioned volume is known by its name too, since a folder can be moved or be reached by a link.
    if path.match("volumes/node-*/pvc-*") and path.name == volume.metadata.name:
        return PurePath(*path.parts[-2:])
    return path.relative_to(original) if original in path.parents else None


def _original(backup: Archive) -> Home:
    return Home(Path(str(backup.about.get("home"))))


def _has_seed_of(backup: Archive, home: Home) -> bool:
    with contextlib.suppress(OSError, Invalid), archive.reading(home.seed) as seed:
        return bool(seed.about.get("of") == backup.about)
    return False


def _require_empty(home: Home) -> None:
    """Volumes may be there, since a backup holds none of their data."""
    if any(each.name not in ("lost+found", home.volumes.name) for each in home.path.iterdir()):
        raise Invalid(
            f"{home.path} is not empty: set BERTH_HOME to a new folder, "
            "or stop the cluster in this one and move the folder aside"
        )


def _checked_files(backup: Archive, home: Home) -> dict[Path, bytes]:
    """The files to write. No name in the backup is ever used as a path."""
    known = kept_files(home)
    needed = {name for name, path in known.items() if path.name in keyring.REQUIRED}
    if not needed <= backup.files.keys() <= known.keys():
        raise backup.damaged("it does not hold the files that a backup has")
    contents = {known[name]: content for name, content in backup.files.items()}
    keys = Keys.parse(contents[home.encryption_keys], f"the key file in {backup.path}")
    if check := backup.records.get(layout.KEY_CHECK):
        keys.decode(layout.KEY_CHECK, check)
    keys.restored = True
    contents[home.encryption_keys] = keys.dumps().encode()
    layout.epoch_after(backup.revision, time.time())
    return contents


def _unpack(
    backup: Archive, home: Home, contents: dict[Path, bytes], outcome: Outcome, progress: Progress
) -> None:
    if outcome.is_local and _original(backup).path != home.path:
        # Agents identify their cluster by this file, so a copy's must differ. TLS ignores the added line.
        contents[home.pki / "ca.crt"] += f"Restored as copy {uuid.uuid4()}\n".encode()
    with contextlib.suppress(PermissionError):
        home.path.chmod(0o700)
    for folder in (home.pki, home.etcd):
        folder.mkdir(mode=0o700)
    for path, content in contents.items():
        files.write(path, content)

    about, size = {"revision": backup.revision, "seed": str(uuid.uuid4()), "of": backup.about}, 0
    with files.replacing(home.seed) as seed, archive.writing(seed, about, {}) as add:
        for key, value in _records(backup, home, outcome):
            add(key, value)
            size += _KEY_OVERHEAD + len(key) + len(value)
    if settings := home.read_settings():
        spec = _with_room(settings.spec, size, progress)
        # Keep the ports so that existing clients work, unless the original cluster may be using them.
        chosen = ports.choose(spec, {}) if outcome.is_beside_original else settings.ports
        home.save(replace(settings, spec=spec, ports=chosen))


def _with_room(spec: ClusterSpec, size: int, progress: Progress) -> ClusterSpec:
    """Raise the quota if need be: a backup of a full etcd would fill the new one before it was restored."""
    needed = min(_ROOM * size, archive.MAX_BYTES)
    if needed <= spec.etcd_quota_bytes:
        return spec
    quota = f"{math.ceil(needed / 2**20)}Mi"
    progress(f"Raising etcd's quota from {spec.etcd_quota} to {quota}, so that the objects are sure to fit")
    return replace(spec, etcd_quota=quota)


def _records(backup: Archive, home: Home, outcome: Outcome) -> Iterator[tuple[bytes, bytes]]:
    """etcd's keys and values, as the restored cluster is to have them."""
    for key, value in backup.stored():
        is_volume = outcome.is_local and key.startswith(b"/berth/objects/persistentvolumes/")
        yield key, _move_volume(backup, value, home, outcome) if is_volume else value


def _move_volume(backup: Archive, stored: bytes, home: Home, outcome: Outcome) -> bytes:
    """A local volume gets a folder of this cluster's own, so that no pod of it writes to the original's."""
    try:
        volume = api.PersistentVolume.FromString(layout.split_value(stored).message)
    except DecodeError:
        raise backup.damaged("one of its volumes cannot be read") from None
    if volumes.SIMULATED in volume.metadata.annotations:
        return stored
    if (below := path_in_volumes(volume, _original(backup).volumes)) is None:
        outcome.shared.append(volume.metadata.name)
        if not outcome.is_beside_original:
            return stored
        # Or deleting the copy's claim would delete the original's data.
        volume.spec.persistent_volume_reclaim_policy = "Retain"
        return layout.value(0, volume.SerializeToString())
    folder, source = home.volumes / below, volume.spec.persistent_volume_source
    (source.local if source.HasField("local") else source.host_path).path = str(folder)
    has_data = folder.is_file() or any(folder.glob("*"))
    if not has_data:
        outcome.emptied.append(folder)
    # Any other hostPath may be a file, and is made when a pod needs it.
    if source.HasField("local") and not has_data:
        home.volumes.mkdir(mode=0o700, exist_ok=True)
        folder.mkdir(parents=True, exist_ok=True)
        folder.chmod(OPEN_TO_ALL)
    return layout.value(0, volume.SerializeToString())


def _is_there(original: Home, home: Home) -> bool:
    with contextlib.suppress(OSError):
        return original.settings_file.exists() and not original.path.samefile(home.path)
    return True


def _clear(home: Home, emptied: Sequence[Path] = ()) -> None:
    """Undo a restore, but keep its marker. A restore writes no files in `volumes`, only empty folders."""
    for path in (home.settings_file, home.scheduler_file):
        for each in (path, *home.path.glob(f".{path.name}.*")):
            each.unlink(missing_ok=True)
    for folder in (home.pki, home.etcd):
        shutil.rmtree(folder, ignore_errors=True)
    parents = (each.parent for each in emptied)
    for folder in (*emptied, *parents, home.volumes, home.nodes, home.logs, home.run):
        with contextlib.suppress(OSError):
            folder.rmdir()


def _sync(folder: Path) -> None:
    """Flush the folder, so that the marker also protects against a power cut. Not all file systems can."""
    descriptor = os.open(folder, os.O_RDONLY)
    with contextlib.suppress(OSError):
        os.fsync(descriptor)
    os.close(descriptor)
