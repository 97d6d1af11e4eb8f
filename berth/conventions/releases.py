"""Which releases of Berth may run together: those at most one minor version apart."""

import re

# The build reads it here.
VERSION = "0.2.0"
# The release assumed for a peer that reports no version, since this one did not report it.
_FIRST = "0.1.0"


def skew(ours: str, theirs: str, who: str) -> str:
    """Why release `ours` can't work with `who`, which runs `theirs`. Empty if it can."""
    theirs = theirs.removeprefix("v") or _FIRST
    (major, minor), (their_major, their_minor) = map(_numbers, (ours, theirs))
    if major == their_major and abs(minor - their_minor) <= 1:
        return ""
    return (
        f"{who} runs Berth {theirs[:40]}, and this is {ours}. Only releases that are at most one minor "
        "version apart work together: upgrade one release at a time"
    )


def _numbers(version: str) -> tuple[int, int]:
    found = re.match(r"(\d{1,9})\.(\d{1,9})", version)
    return (int(found[1]), int(found[2])) if found else (-1, -1)
