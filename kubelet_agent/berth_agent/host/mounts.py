"""The node's own mounts."""

import os
import re
import subprocess
from pathlib import Path

from berth_agent.host.folders import Refused

_SECONDS = 60


def run(*command: str) -> None:
    """Run `mount` or `umount`. Raises Refused with the command's error output."""
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=_SECONDS)
    except subprocess.TimeoutExpired as error:
        raise Refused(f"{command[0]} did not finish in {_SECONDS} s") from error
    if done.returncode:
        raise Refused(f"{command[0]} failed: {' '.join(done.stderr.decode(errors='replace').split())}")


def detach(point: Path) -> None:
    """Unmount without waiting for a server that may be gone."""
    run("umount", "--lazy", "--no-canonicalize", "--", str(point))


def under(folder: Path) -> list[Path]:
    """The mount points in a folder, latest first. None of them is touched, so none can hang this."""
    try:
        lines = Path("/proc/self/mountinfo").read_bytes().splitlines()
    except FileNotFoundError:
        return []
    top = os.fsencode(folder.resolve()) + b"/"
    points = (
        re.sub(rb"\\([0-7]{3})", lambda m: bytes([int(m[1], 8)]), line.split(b" ")[4]) for line in lines
    )
    return [Path(os.fsdecode(point)) for point in points if point.startswith(top)][::-1]
