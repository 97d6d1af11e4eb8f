"""Filling an empty folder from a backup. The objects wait there, as a seed, for the first API server."""

from __future__ import annotations

import contextlib
import shutil
import time
import uuid
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePath

from google.protobuf.message import DecodeError

from berth import api, files, volumes
from berth.errors import BerthError, Invalid
from berth_agent.storage.provisioner import OPEN_TO_ALL
from berth_apiserver.store import archive, layout
from berth_apiserver.store.archive import Archive
from berth_apiserver.store.encryption import Keys
from berth_deploy import ports
from berth_deploy.backup import kept_files
from berth_deploy.home import Home, Say


@dataclass
class Outcome:
    objects: int
    taken: str
    # Whether it is a cluster of `berth up`.
    is_local: bool
    # The local volumes' new, empty folders, and the volumes whose data is still where it was.
    emptied: list[Path] = field(default_factory=list)
    shared: list[str] = field(default_factory=list)


def restore(source: Path, home: Home, say: Say) -> Outcome:
    """If it fails, the folder is left empty."""
    try:
        _require_empty(home)
        with archive.reading(source) as backup:
            contents = _checked_files(backup, home)
            home.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            with home.locked(say):
                _require_empty(home)
                try:
                    return _unpack(backup, home, contents)
                except BaseException:
                    _clear(home)
                    raise
    except OSError as error:
        raise BerthError(f"cannot use {error.filename or home.path}: {error.strerror}") from error


def rehomed(volume: api.PersistentVolume, original: PurePath) -> PurePath | None:
    """Where below a local cluster's `volumes` folder this volume's data lay, if it did."""
    path = PurePath(volumes.host_path(volume))
    if ".." in path.parts or "\0" in str(path):
        return None
    # A provisioned volume is known by its name too, since a folder can be moved or be reached by a link.
    if path.match("volumes/node-*/pvc-*") and path.name == volume.metadata.name:
        return PurePath(*path.parts[-2:])
    return path.relative_to(original) if original in path.parents else None


def _require_empty(home: Home) -> None:
    if home.path.exists() and any(each.name != "lost+found" for each in home.path.iterdir()):
        raise Invalid(
            f"{home.path} is not empty: set BERTH_HOME to a new folder, "
            "or stop the cluster in this one and move the folder aside"
        )


def _checked_files(backup: Archive, home: Home) -> dict[Path, bytes]:
    """The files to write. No name in the backup is ever used as a path."""
    known = kept_files(home)
    needed = {name for name, path in known.items() if path.parent == home.pki}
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


def _unpack(backup: Archive, home: Home, contents: dict[Path, bytes]) -> Outcome:
    original = Home(Path(str(backup.about.get("home"))))
    outcome = Outcome(backup.objects, str(backup.about.get("taken")), home.settings_file in contents)
    is_copy = outcome.is_local and original.path != home.path
    if is_copy:
        # Agents tell their cluster's containers and ports from others' by this file. TLS skips the line.
        contents[home.pki / "ca.crt"] += f"Restored as copy {uuid.uuid4()}\n".encode()
    with contextlib.suppress(PermissionError):
        home.path.chmod(0o700)
    for folder in (home.pki, home.etcd):
        folder.mkdir(mode=0o700)
    settings = contents.pop(home.settings_file, None)
    for path, content in contents.items():
        files.write(path, content)

    # The seed comes after the keys, and the settings last: without them `berth up` refuses the folder.
    about = {"revision": backup.revision, "seed": str(uuid.uuid4())}
    with archive.writing(home.seed, about, {}) as add:
        for key, value in backup.stored():
            is_volume = outcome.is_local and key.startswith(b"/berth/objects/persistentvolumes/")
            add(key, _move_volume(backup, value, original, home, outcome) if is_volume else value)
    if settings:
        _settle(home, settings, beside=is_copy and _is_there(original))
    return outcome


def _move_volume(backup: Archive, stored: bytes, original: Home, home: Home, outcome: Outcome) -> bytes:
    """A local volume gets a folder of this cluster's own, so that no pod of it writes to the original's."""
    try:
        volume = api.PersistentVolume.FromString(layout.split_value(stored).message)
    except DecodeError:
        raise backup.damaged("one of its volumes cannot be read") from None
    if volumes.SIMULATED in volume.metadata.annotations:
        return stored
    if (below := rehomed(volume, original.volumes)) is None:
        outcome.shared.append(volume.metadata.name)
        return stored
    folder, source = home.volumes / below, volume.spec.persistent_volume_source
    (source.local if source.HasField("local") else source.host_path).path = str(folder)
    # Any other hostPath may be a file, and is made when a pod needs it.
    if source.HasField("local"):
        home.volumes.mkdir(mode=0o700, exist_ok=True)
        folder.mkdir(parents=True, exist_ok=True)
        folder.chmod(OPEN_TO_ALL)
    outcome.emptied.append(folder)
    return layout.value(0, volume.SerializeToString())


def _is_there(home: Home) -> bool:
    with contextlib.suppress(OSError):
        return home.settings_file.exists()
    return True


def _settle(home: Home, saved: bytes, beside: bool) -> None:
    """The ports stay, for the sake of old clients. Beside the original, each would take the other's calls."""
    files.write(home.settings_file, saved)
    settings = home.load()
    assert settings
    home.save(replace(settings, ports=ports.choose(settings.shape, {})) if beside else settings)


def _clear(home: Home) -> None:
    for path in (home.settings_file, home.seed, home.scheduler_file):
        path.unlink(missing_ok=True)
    for folder in (home.pki, home.etcd, home.volumes, home.nodes, home.logs, home.run):
        shutil.rmtree(folder, ignore_errors=True)
