"""Reading the log segments that a shim writes."""

import contextlib
import itertools
import os
import struct
from collections.abc import Iterator
from pathlib import Path

from berth_agent.output import Piece
from berth_agent.runtimes.process.shim import LOG_PREFIX, TIME_RECORD, TIMES_PREFIX

_AT_ONCE = 2000
_RECORD_BYTES = struct.calcsize(TIME_RECORD)


def segments(folder: Path) -> list[Path]:
    """Oldest first."""
    with contextlib.suppress(FileNotFoundError):
        return sorted(folder.glob(f"{LOG_PREFIX}[0-9]*"), key=lambda path: int(path.suffix[1:]))
    return []


class LogReader:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._segment = self._offset = self._times_offset = self._time = 0

    def read(self) -> Iterator[list[Piece]]:
        """What was written since the last call, less what has been rotated away."""
        # A segment is complete once a later one exists, so listing before reading misses nothing.
        for path in segments(self._folder):
            if (segment := int(path.suffix[1:])) > self._segment:
                self._segment, self._offset, self._times_offset = segment, 0, 0
            if segment == self._segment:
                pieces = self._pieces(path)
                while some := [*itertools.islice(pieces, _AT_ONCE)]:
                    yield some

    def _pieces(self, path: Path) -> Iterator[Piece]:
        try:
            with path.open("rb") as file:
                start = file.seek(self._offset)
                data = file.read()
                changed = os.fstat(file.fileno()).st_mtime_ns
        except FileNotFoundError:
            return
        end = start + len(data)
        # A write's time is recorded before its data, so all that was just read has one.
        for offset, at in self._times() if data else ():
            if offset >= end:
                break
            if offset > self._offset:
                yield self._time or at, data[self._offset - start : offset - start]
                self._offset = offset
            self._time = at
            self._times_offset += _RECORD_BYTES
        if data:
            # Shims under format 1 of the state folder record no times, so fall back to the file's mtime.
            yield self._time or changed, data[self._offset - start :]
            self._offset = end

    def _times(self) -> Iterator[tuple[int, int]]:
        with (
            contextlib.suppress(FileNotFoundError),
            (self._folder / f"{TIMES_PREFIX}{self._segment}").open("rb") as file,
        ):
            file.seek(self._times_offset)
            records = file.read()
            return struct.iter_unpack(TIME_RECORD, records[: len(records) - len(records) % _RECORD_BYTES])
        return iter(())
