"""The agent's state folder, which one agent at a time may use."""

import contextlib
import fcntl
import json
import logging
import urllib.parse
from collections.abc import Iterator
from pathlib import Path

import tenacity

from berth.errors import Conflict, Invalid
from berth.util import files
from berth_agent.host import folders

# 2: a process container's command and Secrets' files are in memory. Folders of format 1 open as they are, and
# lose their copies of those as their containers end.
FORMAT = 2
# An agent that was just killed may need a moment to release its lock.
_LOCK_WAIT = 1

log = logging.getLogger(__name__)


@contextlib.contextmanager
def claim(folder: Path, node: str | None) -> Iterator[Path]:
    """Lock a node's state folder (with None, whichever node's it is), and yield the folder of its pods."""
    folder = folder.absolute()
    with contextlib.ExitStack() as stack:
        try:
            folder.mkdir(parents=True, exist_ok=True)
            lock = stack.enter_context((folder / "lock").open("a"))
            tenacity.Retrying(
                stop=tenacity.stop_after_delay(_LOCK_WAIT), wait=tenacity.wait_fixed(0.05), reraise=True
            )(fcntl.flock, lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            _check(folder, node)
        except BlockingIOError:
            raise Conflict(f"another agent is using {folder}: stop it first") from None
        except OSError as error:
            raise Invalid(f"cannot use {folder} as the state folder: {error.strerror}") from error
        yield folder / "pods"


def _check(folder: Path, node: str | None) -> None:
    marker, pods = folder / "agent.json", folder / "pods"
    owner = _owner(marker) if marker.exists() else None
    if owner is None and pods.exists():
        raise Invalid(f"{pods} is not an agent's: choose another state folder")
    # Under another name, the agent would take these pods for deleted, and end them.
    if node not in (None, owner) and subfolders(pods):
        raise Invalid(f'{folder} holds the pods of node "{owner}", not of "{node}"')
    if node:
        current = json.dumps({"format": FORMAT, "node": node})
        if owner is None or marker.read_text() != current:
            files.write(marker, current)
        pods.mkdir(exist_ok=True)
        # A pod that runs as another user has to get through to its own folder.
        pods.chmod(0o711)


def _owner(marker: Path) -> str:
    try:
        saved = json.loads(marker.read_bytes())
        if saved["format"] > FORMAT:
            raise Invalid(f"{marker.parent} was written by a newer Berth: upgrade this one")
        return str(saved["node"])
    except (ValueError, KeyError, TypeError) as error:
        raise Invalid(f"{marker} is damaged ({error})") from error


def file_name(name: str) -> str:
    """One harmless path component for any name."""
    return urllib.parse.quote(name, safe="").replace(".", "%2E") or "%"


def subfolders(folder: Path) -> dict[str, Path]:
    """A folder's folders, by the names that `file_name` was given."""
    return {urllib.parse.unquote(path.name): path for path in folder.glob("*") if path.is_dir()}


def discard(folder: Path) -> None:
    """Delete a folder, even one that a pod made unreadable. It follows no link, and stops at a mount."""
    try:
        if folder.is_symlink():
            folder.unlink()
        else:
            folders.delete(folders.Place(folder.parent, (folder.name,)))
    except FileNotFoundError:
        pass
    except (OSError, folders.Refused) as error:
        log.warning("cannot remove %s: %s", folder, error)


def discard_files(folder: Path, pattern: str) -> None:
    with contextlib.suppress(OSError):
        for path in folder.glob(pattern):
            path.unlink(missing_ok=True)
