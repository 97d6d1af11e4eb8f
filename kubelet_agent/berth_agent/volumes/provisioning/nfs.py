"""Volumes that are subfolders of an NFS export. It is mounted, under a storage root, only while needed."""

from __future__ import annotations

import contextlib
import hashlib
import logging
import re
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from berth import api
from berth.conventions import volumes
from berth.conventions.volumes import Volume
from berth_agent.host import folders, mounts
from berth_agent.host.folders import Place, Refused
from berth_agent.volumes.provisioning.local import first_root
from berth_agent.volumes.provisioning.provisioner import folder_mode

log = logging.getLogger(__name__)

_PARAMETERS = ("server", "share", "path", "mountPermissions")
# `mount` acts on these itself, and would mount something other than the export.
_NOT_FOR_NFS = re.compile(r"(^|,)\s*(r?bind|move|remount|loop|helper|x-)", re.IGNORECASE)


class Export(NamedTuple):
    source: str
    options: str

    @classmethod
    def of(cls, volume: Volume, *, subfolder: bool = False) -> Export:
        """The share of a CSI volume, or its own `subfolder` of that. Raises Refused."""
        given = volume.spec.persistent_volume_source.csi.volume_attributes
        attributes = {name.lower(): value for name, value in given.items()}
        share = attributes.get("share", "")
        if subfolder and share and (name := attributes.get("subdir")):
            share = f"{share.rstrip('/')}/{name.lstrip('/')}"
        return cls.checked(attributes.get("server", ""), share, volume.spec.mount_options)

    @classmethod
    def checked(cls, server: str, share: str, mount_options: Sequence[str] = ()) -> Export:
        """Raises Refused."""
        options = ",".join(mount_options)
        if not re.fullmatch(r"[A-Za-z0-9:][A-Za-z0-9.:_-]*", server):
            raise Refused(f'the parameter server must be a host name or an address, not "{server}"')
        if not share.startswith("/") or ".." in PurePosixPath(share).parts or not share.isprintable():
            raise Refused(f'the parameter share (or path) must be an absolute path, not "{share}"')
        if _NOT_FOR_NFS.search(options) or not options.isprintable():
            raise Refused(f'the mountOptions "{options}" are not all options of NFS')
        return cls(f"[{server}]:{share}" if ":" in server else f"{server}:{share}", options)


def mount(export: Export, at: Path) -> None:
    """Safe to repeat, as after an agent was killed."""
    if not _is_mounted(at):
        folders.make(Place(at.parent, (at.name,)), 0o700)
        options = ["-o", export.options] if export.options else []
        mounts.run("mount", "-t", "nfs", *options, "--", export.source, str(at))


def _is_mounted(at: Path) -> bool:
    """Without touching it, since its server may be gone."""
    return at.parent.resolve() / at.name in mounts.under(at.parent)


@contextlib.contextmanager
def mounted(export: Export, at: Path) -> Iterator[Path]:
    try:
        mount(export, at)
        yield at
    finally:
        try:
            if _is_mounted(at):
                mounts.detach(at)
            at.rmdir()
        except (Refused, OSError) as error:
            log.warning("cannot clear away %s: %s", at, error)


class NfsFolders:
    def __init__(
        self, roots: Sequence[Path], mount: Callable[[Export, Path], AbstractContextManager[Path]] = mounted
    ) -> None:
        self._roots = roots
        self._mount = mount
        self._locks: dict[Export, threading.Lock] = {}

    def describe(self, volume: Volume, storage_class: api.StorageClass, node: str) -> None:
        given = volumes.nfs_parameters(storage_class)
        # Refuse unknown parameters: ignoring one such as onDelete could lose data.
        if unknown := sorted(given.keys() - set(_PARAMETERS)):
            raise Refused(f"it takes the parameters {', '.join(_PARAMETERS)}, and not {', '.join(unknown)}")
        if "path" in given:
            raise Refused("the parameters share and path mean the same: keep one of them")
        name, csi = volume.metadata.name, volume.spec.persistent_volume_source.csi
        csi.driver = volumes.NFS_PROVISIONER
        csi.volume_attributes.update(given, subdir=name)
        csi.volume_handle = f"{given.get('server')}#{given.get('share', '').strip('/')}#{name}##"
        Export.of(volume)
        folder_mode(volume)

    @contextlib.contextmanager
    def reach(self, volume: Volume) -> Iterator[Place]:
        name = volume.metadata.name
        subdir = volume.spec.persistent_volume_source.csi.volume_attributes.get("subdir")
        if subdir != name or not name.startswith("pvc-"):
            raise Refused("it is not a subfolder that Berth made")
        export = Export.of(volume)
        at = first_root(self._roots) / f".nfs-{hashlib.sha256(repr(export).encode()).hexdigest()[:16]}"
        with self._locks.setdefault(export, threading.Lock()), self._mount(export, at) as top:
            yield Place(top, (name,))
