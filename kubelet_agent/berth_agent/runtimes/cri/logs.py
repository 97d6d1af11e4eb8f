"""The log files that the runtime writes: a time, a stream and a tag before each piece of a line."""

import contextlib
import os
import re
from collections.abc import Iterator
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO

from berth_agent.output import Piece
from berth_agent.runtimes import termination
from berth_agent.runtimes.cri.client import CriClient
from berth_agent.runtimes.cri.v1 import cri_pb2 as pb

ROTATE_BYTES = 5 << 20
_CHUNK_BYTES = 256 << 10
_END_BYTES = 32 << 10
# The tag is F for the last piece of a line, and P for any other.
_ENTRY = re.compile(rb"^([^\s.]{19})(?:\.(\d{1,9}))?(\S+) std(?:out|err) ([FP])\S* (.*)\n", re.MULTILINE)


def decode(entries: bytes) -> list[Piece]:
    """What the container wrote, from whole entries."""
    return [
        (_nanoseconds(second + zone) + int(fraction.ljust(9, b"0")), text + b"\n" if tag == b"F" else text)
        for second, fraction, zone, tag, text in _ENTRY.findall(entries)
    ]


@lru_cache(maxsize=16)
def _nanoseconds(second: bytes) -> int:
    with contextlib.suppress(ValueError):
        return int(datetime.fromisoformat(second.decode()).timestamp()) * 10**9
    return 1


def ending(path: Path) -> bytes:
    return b"".join(data for _, data in decode(termination.last_bytes(path, _END_BYTES)))


def _older(path: Path) -> Path:
    return path.with_name(f"{path.name}.1")


async def rotate(cri: CriClient, id: str, path: Path) -> None:
    """Rotate a log that is large, or finish a rotation that was cut off before the runtime reopened it."""
    with contextlib.suppress(FileNotFoundError):
        if path.stat().st_size < ROTATE_BYTES:
            return
        path.replace(_older(path))
    await cri.send(pb.ReopenContainerLogRequest(container_id=id))


class Reader(contextlib.ExitStack):
    def __init__(self, path: Path) -> None:
        super().__init__()
        self._path = path
        # Oldest first. The last stays open, so that it is known again under its next name.
        self._files: list[BinaryIO] = []
        self._unfinished = b""
        self.callback(lambda: [file.close() for file in self._files])

    def read(self) -> Iterator[list[Piece]]:
        """What was written since the last call, less what has been rotated away."""
        self._open_new()
        while self._files:
            while chunk := self._files[0].read(_CHUNK_BYTES):
                entries, newline, self._unfinished = (self._unfinished + chunk).rpartition(b"\n")
                yield decode(entries + newline)
            if len(self._files) == 1:
                return
            self._files.pop(0).close()
            self._unfinished = b""

    def _open_new(self) -> None:
        at = len(self._files)
        for path in (self._path, _older(self._path)):
            with contextlib.suppress(FileNotFoundError):
                file = path.open("rb")
                if any(os.path.sameopenfile(file.fileno(), each.fileno()) for each in self._files):
                    file.close()
                    return
                # A file is complete only once its successor has been written to.
                if os.fstat(file.fileno()).st_size:
                    self._files.insert(at, file)
                else:
                    file.close()
