"""The user and group that a root agent gives to each namespace's process pods."""

import contextlib
import functools
import hashlib
from collections.abc import Iterable
from pathlib import Path

from berth.util import files
from berth_agent.runtime import CannotStart

# Neither distributions nor systemd hand these out. The second is for a machine that is itself a container,
# and has only 65,536 ids.
_WIDE, _NARROW = range(0x7000_0000, 0x7FFE_0000), range(60706, 61184)


@functools.cache
def ids() -> range:
    with contextlib.suppress(FileNotFoundError), open("/proc/self/uid_map") as lines:
        mapped = [range(int(first), int(first) + int(count)) for first, _, count in map(str.split, lines)]
        if not any(_WIDE[0] in each and _WIDE[-1] in each for each in mapped):
            return _NARROW
    return _WIDE


def assign(folder: Path, namespace: str, among: range) -> int:
    """A uid from the name's hash, so nodes that share a file server agree. Raises OSError or CannotStart.

    `folder` has a file for each id in use, naming its namespace, so that two names with one hash get two ids.
    """
    folder.mkdir(mode=0o700, exist_ok=True)
    first = int.from_bytes(hashlib.sha256(namespace.encode()).digest()[:8])
    for step in range(len(among)):
        record = folder / str(among[(first + step) % len(among)])
        if not record.exists():
            files.write(record, namespace)
        if record.read_text() == namespace:
            return int(record.name)
    raise CannotStart(f"the node has no user id left for this namespace: remove unused ones from {folder}")


def check(asked: Iterable[int], own: int) -> None:
    """Raises CannotStart if a container is to have another namespace's user or group."""
    kept = ids()
    if taken := [id for id in asked if id in kept and id != own]:
        raise CannotStart(
            f"a process pod cannot have the user or group {taken[0]}: "
            f"those from {kept[0]} to {kept[-1]} are kept for namespaces, and this one's is {own}"
        )
