"""Backups on a timer, and thinning out the old ones."""

import contextlib
import logging
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from berth_deploy import backup, keyring
from berth_deploy.home import Home

log = logging.getLogger(__name__)

_LATEST_KEPT = 24
_TIME = "%Y%m%dT%H%M%SZ"


def expired(times: Collection[datetime], now: datetime, days: int) -> set[datetime]:
    """The backups to delete. The latest few are kept, and so is the first of each recent day."""
    newest_first = sorted(times, reverse=True)
    firsts = {each.date(): each for each in newest_first if (now - each).days < days}
    return {*newest_first[_LATEST_KEPT:]} - {*firsts.values()}


@dataclass
class Backups:
    home: Home
    folder: Path
    seconds: int
    days: int
    recipients: Sequence[Any]
    # When the latest was taken, in seconds from 1970. 0 if there is none.
    latest: float = 0

    def take_if_due(self, machine: str) -> None:
        """The files bear the machine's name, so that several can share a folder."""
        now = datetime.now(UTC)
        found = self._found(machine)
        # Ignore backups dated in the future, or a clock that was once ahead would suspend all backups.
        self.latest = max((each.timestamp() for each in found.values() if each <= now), default=0)
        if not self.seconds or not (now.timestamp() >= self.latest + self.seconds or self._has_new_keys()):
            return
        self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        for draft in self.folder.glob(f".{machine[:49]}_*"):
            draft.unlink()
        target = self.folder / f"{machine}_{now:{_TIME}}.backup{'.age' if self.recipients else ''}"
        count = backup.take(self.home, target, self.recipients)
        log.info("saved %d objects in %s", count, target)
        self.latest = now.replace(microsecond=0).timestamp()
        old = expired([*found.values(), now], now, self.days)
        for path in [path for path, taken in found.items() if taken in old]:
            path.unlink()

    def _has_new_keys(self) -> bool:
        """Whether the keys changed since the last backup.

        That calls for a new one: nodes trust only the latest CA, and would reject a restored older one.
        """
        changed = max((self.home.pki / name).stat().st_mtime for name in keyring.REQUIRED)
        is_later = self.latest < changed < (datetime.now(UTC) - timedelta(seconds=1)).timestamp()
        return is_later and not keyring.is_rotating(keyring.read(self.home))

    def _found(self, machine: str) -> dict[Path, datetime]:
        found = {}
        for path in self.folder.glob(f"{machine}_*"):
            with contextlib.suppress(ValueError):
                taken = datetime.strptime(path.name.removesuffix(".age"), f"{machine}_{_TIME}.backup")
                found[path] = taken.replace(tzinfo=UTC)
        return found
