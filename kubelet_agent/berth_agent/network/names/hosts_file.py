"""A hosts file that changes while pods read it."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path

# Lines are padded to a multiple of this, so that the room of one that is gone suits another.
_STEP = 32


class HostsFile:
    """A mount shows one inode, so the file can't be replaced. And a reader must never miss a line that stays.

    So no line moves: its first byte turns it into a comment, or makes it count. Methods raise OSError.
    """

    def __init__(self, path: Path, lines: Collection[str]) -> None:
        """Make the file have just these lines."""
        self.path = path
        path.touch()
        path.chmod(0o644)
        self._offsets: dict[str, int] = {}
        # By their length, the lines that are comments.
        self._free = defaultdict[int, list[int]](list)
        self._end = 0
        # A last line with no end was cut short, and is written over.
        for raw in path.read_bytes().split(b"\n")[:-1]:
            if raw.startswith(b"#"):
                self._free[len(raw) + 1].append(self._end)
            else:
                self._offsets[raw.decode(errors="replace").rstrip()] = self._end
            self._end += len(raw) + 1
        os.truncate(path, self._end)
        self.change(self._offsets.keys() - set(lines), lines)

    def change(self, old: Iterable[str], new: Iterable[str]) -> None:
        with self.path.open("r+b", buffering=0) as file:
            appended = bytearray()
            for line in (each for each in new if each not in self._offsets):
                data = _padded(line)
                if free := self._free[len(data)]:
                    at = self._offsets[line] = free.pop()
                    os.pwrite(file.fileno(), data[1:], at + 1)
                    os.pwrite(file.fileno(), data[:1], at)
                else:
                    self._offsets[line] = self._end + len(appended)
                    appended += data
            if os.pwrite(file.fileno(), appended, self._end) < len(appended):
                raise OSError("its disk is full")
            self._end += len(appended)
            for line in (each for each in old if each in self._offsets):
                os.pwrite(file.fileno(), b"#", at := self._offsets.pop(line))
                self._free[len(_padded(line))].append(at)


def _padded(line: str) -> bytes:
    data = line.encode()
    return data.ljust((len(data) // _STEP + 1) * _STEP - 1) + b"\n"
