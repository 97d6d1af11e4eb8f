"""Which releases of etcd Berth can trust with a cluster."""

import re
from typing import NamedTuple


class Version(NamedTuple):
    major: int
    minor: int
    patch: int = 0


OLDEST = Version(3, 4)


def parse(text: str) -> Version | None:
    found = re.match(r"(\d{1,9})\.(\d{1,9})(?:\.(\d{1,9}))?", text)
    return Version(*map(int, found.groups("0"))) if found else None


def fault(version: Version) -> str | None:
    """Why an etcd of this version won't do, if it won't. The words follow its name."""
    major, minor, patch = version
    if version < OLDEST:
        return f"is etcd {major}.{minor}: Berth needs {OLDEST.major}.{OLDEST.minor} or later"
    if Version(3, 5, 0) <= version <= Version(3, 5, 2):
        return (
            f"is etcd {major}.{minor}.{patch}: 3.5.0 to 3.5.2 can lose committed writes when a member "
            "crashes, so Berth needs a later 3.5"
        )
    return None
