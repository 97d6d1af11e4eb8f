"""A container's termination message, which its status reports."""

import contextlib
import os
from collections.abc import Callable
from pathlib import Path

from berth import api
from berth_agent import output
from berth_agent.runtime import Exit

# As in Kubernetes: for one container, for a pod's together, and for what is taken from a log.
_MOST_BYTES, _POD_BYTES, _LOG_BYTES, _LOG_LINES = 4096, 12 << 10, 2048, 80


def make_file(path: Path) -> None:
    """The file to mount at `terminationMessagePath`. Any user of the container may write to it."""
    path.write_bytes(b"")
    path.chmod(0o666)


def last_bytes(path: Path, count: int) -> bytes:
    with contextlib.suppress(OSError), open(os.open(path, os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
        file.seek(max(file.seek(0, os.SEEK_END) - count, 0))
        return file.read(count)
    return b""


def with_message(
    exit: Exit | None, spec: api.PodSpec, name: str, file: Path, end_of_log: Callable[[], bytes]
) -> Exit | None:
    if exit is None:
        return None
    containers = (*spec.init_containers, *spec.containers)
    said = last_bytes(file, _MOST_BYTES)
    policy = next((each.termination_message_policy for each in containers if each.name == name), "")
    if exit.code and not said and policy == "FallbackToLogsOnError":
        said = output.tail(end_of_log(), _LOG_LINES)[-_LOG_BYTES:]
    text = said[: _POD_BYTES // max(len(containers), 1)].decode(errors="replace")
    return exit._replace(message=": ".join(filter(None, (exit.message, text))))
