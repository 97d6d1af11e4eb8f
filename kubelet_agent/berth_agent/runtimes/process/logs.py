"""Reading the log segments that a shim writes."""

import contextlib
from pathlib import Path

from berth_agent.runtimes.process.shim import LOG_PREFIX


class LogReader:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._segment = 0
        self._offset = 0

    def read(self) -> bytes:
        """What was written since the last call, less what has been rotated away."""
        parts = []
        # A segment is complete once a later one exists, so listing before reading misses nothing.
        with contextlib.suppress(FileNotFoundError):
            for segment in sorted(int(path.suffix[1:]) for path in self._folder.glob(f"{LOG_PREFIX}*")):
                if segment < self._segment:
                    continue
                if segment > self._segment:
                    self._segment, self._offset = segment, 0
                path = self._folder / f"{LOG_PREFIX}{segment}"
                with contextlib.suppress(FileNotFoundError), path.open("rb") as file:
                    file.seek(self._offset)
                    parts.append(file.read())
                    self._offset = file.tell()
        return b"".join(parts)
