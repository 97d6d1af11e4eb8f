"""Writes a folder of files that change all at once.

The layout is Kubernetes', since programs watch for it: each top name is a link into `..data`, which is a
link to the folder of the current version. One rename changes them all.
"""

import contextlib
import os
import stat
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path

from berth_agent.host import state
from berth_agent.volumes.plans import File, add_folders

_DATA, _NEXT = "..data", "..data_tmp"


def write(folder: Path, files: Mapping[str, File], group: int | None) -> None:
    """Safe to repeat, wherever it was cut short. Files that are already right are left alone."""
    if group is not None:
        files = {path: File(data, mode | 0o440) for path, (data, mode) in files.items()}
    if not _holds(folder / _DATA, files):
        version = Path(tempfile.mkdtemp(prefix=time.strftime("..%Y_%m_%d_%H_%M_%S."), dir=folder))
        try:
            _fill(version, files, -1 if group is None else group)
        except Exception:
            # Or each further try would leave another.
            state.discard(version)
            raise
        (folder / _NEXT).unlink(missing_ok=True)
        (folder / _NEXT).symlink_to(version.name)
        (folder / _NEXT).replace(folder / _DATA)

    tops, current = {path.partition("/")[0] for path in files}, os.readlink(folder / _DATA)
    for name in tops:
        with contextlib.suppress(FileExistsError):
            (folder / name).symlink_to(f"{_DATA}/{name}")
    for entry in [*folder.iterdir()]:
        if entry.is_symlink():
            if entry.name not in tops and entry.name != _DATA:
                entry.unlink()
        # Any other folder is where a container has mounted something else.
        elif entry.name.startswith("..") and entry.name != current:
            state.discard(entry)


def _holds(version: Path, files: Mapping[str, File]) -> bool:
    try:
        found = {
            os.path.relpath(path := Path(parent, name), version): File(
                path.read_bytes(), stat.S_IMODE(path.stat().st_mode)
            )
            for parent, _, names in os.walk(version)
            for name in names
        }
    except OSError:
        return False
    return version.is_dir() and found == files


def _fill(version: Path, files: Mapping[str, File], group: int) -> None:
    modes, folders = {version: 0o755}, set[str]()
    for name, (data, mode) in files.items():
        path = version / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(data)
        modes[path] = mode
        add_folders(folders, name)
    modes |= {version / name: 0o755 for name in folders}
    for path, mode in modes.items():
        os.chown(path, -1, group)
        path.chmod(mode)
