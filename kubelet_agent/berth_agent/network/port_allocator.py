"""Which pod has each free port, among all agents and clusters of this machine.

A reservation is a symbolic link that is named for the port, and whose text names its holder. Making one is
atomic, and it holds while neither the pod nor its agent runs.
"""

import contextlib
import errno
import os
import random
import socket
import time
from collections.abc import Iterator
from pathlib import Path

# Not TMPDIR, which may differ between agents.
FOLDER = Path("/tmp/berth-ports")
# Above those that Linux gives to outgoing connections, which could take one before its pod listens.
PORTS = range(61_000, 65_536)
# Agents renew theirs. One this old is from a cluster that is gone, or has long been down.
ABANDONED_SECONDS = 24 * 3600


class PortAllocator:
    """Every method may raise OSError."""

    def __init__(self, owner: str, folder: Path = FOLDER, ports: range = PORTS) -> None:
        self._prefix, self._folder, self._ports = f"{owner}/", folder, ports

    def reserve(self, holder: str) -> int:
        """A port that nobody has reserved or listens on."""
        with self._open() as folder:
            for port in random.sample(self._ports, len(self._ports)):
                if _is_unused(port) and self._take(folder, port, holder):
                    return port
        raise OSError(errno.EADDRINUSE, f"every port from {self._ports[0]} to {self._ports[-1]} is taken")

    def renew(self, port: int, holder: str) -> bool:
        """Refresh a reservation, or make it again after a reboot. False if another pod has the port."""
        with self._open() as folder:
            if _holder(folder, str(port)) != self._prefix + holder:
                return self._take(folder, port, holder)
            os.utime(str(port), dir_fd=folder, follow_symlinks=False)
            return True

    def release(self, port: int, holder: str) -> None:
        with self._open() as folder:
            if _holder(folder, str(port)) == self._prefix + holder:
                os.unlink(str(port), dir_fd=folder)

    def held(self) -> dict[str, int]:
        """The reservations of our owner, by holder."""
        if not self._folder.exists():
            return {}
        with self._open() as folder:
            links = {_holder(folder, name): int(name) for name in os.listdir(folder) if name.isdecimal()}
        return {
            text.removeprefix(self._prefix): port
            for text, port in links.items()
            if text.startswith(self._prefix)
        }

    def _take(self, folder: int, port: int, holder: str) -> bool:
        name = str(port)
        with contextlib.suppress(FileNotFoundError, PermissionError):
            age = time.time() - os.lstat(name, dir_fd=folder).st_mtime
            if age > ABANDONED_SECONDS and _holder(folder, name) and _is_unused(port):
                os.unlink(name, dir_fd=folder)
        try:
            os.symlink(self._prefix + holder, name, dir_fd=folder)
        except FileExistsError:
            return False
        return True

    @contextlib.contextmanager
    def _open(self) -> Iterator[int]:
        with contextlib.suppress(FileExistsError):
            self._folder.mkdir()
            # As /tmp itself: every user's agents add to it, and remove only their own.
            self._folder.chmod(0o1777)
        folder = os.open(self._folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        try:
            yield folder
        finally:
            os.close(folder)


def _holder(folder: int, name: str) -> str:
    try:
        return os.readlink(name, dir_fd=folder)
    except OSError:
        return ""


def _is_unused(port: int) -> bool:
    """On every address, since the pod may listen on any. The probe never listens, so it takes no traffic."""
    with socket.socket() as probe:
        try:
            probe.bind(("", port))
        except OSError:
            return False
    return True
