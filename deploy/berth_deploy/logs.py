"""Keeping log files bounded, and quoting their ends.

A process appends straight to its file, so it never depends on a reader being alive.
"""

import contextlib
import os
from pathlib import Path

from berth.telemetry.logs import readable
from berth.util import files

MAX_BYTES = 5 << 20
_TAIL_BYTES = 32 << 10


def rotate(log: Path) -> None:
    """Move a full log's text to `NAME.log.1`. What is written in the instant of the move may be lost."""
    with contextlib.suppress(FileNotFoundError):
        if log.stat().st_size > MAX_BYTES:
            text = _end(log, MAX_BYTES)
            # First, so that a full disk gets room back.
            os.truncate(log, 0)
            files.write(log.with_name(f"{log.name}.1"), text, durable=False)


def tail(log: Path, lines: int = 15) -> str:
    """The last lines, indented, as text for a person."""
    try:
        stored = _end(log, _TAIL_BYTES).decode(errors="replace").expandtabs().splitlines()[-lines:]
    except FileNotFoundError:
        stored = []
    last = "\n".join(map(readable, stored)).splitlines()[-lines:]
    return "\n".join(f"  {line}" for line in last or ["(empty)"])


def _end(log: Path, size: int) -> bytes:
    with log.open("rb") as file:
        file.seek(max(0, file.seek(0, os.SEEK_END) - size))
        return file.read()
