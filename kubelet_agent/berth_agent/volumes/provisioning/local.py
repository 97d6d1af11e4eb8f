"""Volumes that are folders of one node."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from berth import api
from berth.conventions import volumes
from berth.conventions.volumes import Volume
from berth_agent.host import folders
from berth_agent.host.folders import Place, Refused


def first_root(roots: Sequence[Path]) -> Path:
    if not roots:
        raise Refused("the node's agent was started without --storage-root")
    return roots[0]


class LocalFolders:
    def __init__(self, roots: Sequence[Path]) -> None:
        self._roots = roots

    def describe(self, volume: Volume, storage_class: api.StorageClass, node: str) -> None:
        if storage_class.parameters:
            raise Refused(f"{volumes.LOCAL_PROVISIONER} takes no parameters")
        volume.spec.persistent_volume_source.local.path = str(first_root(self._roots) / volume.metadata.name)
        term = volume.spec.node_affinity.required.node_selector_terms.add()
        term.match_expressions.add(key=volumes.HOSTNAME, operator="In", values=[node])

    @contextlib.contextmanager
    def reach(self, volume: Volume) -> Iterator[Place]:
        place = folders.locate(volumes.host_path(volume), self._roots)
        if not place.root.is_dir():
            raise Refused(f"the storage root {place.root} is not a folder")
        yield place
