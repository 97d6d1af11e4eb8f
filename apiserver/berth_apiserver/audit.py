"""The audit log: a line of JSON for each call that writes, runs a command or is refused.

It names objects and never shows them, nor any message that could quote one.
"""

from __future__ import annotations

import json
import logging
import logging.handlers
import sys
import time
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from berth import api, files
from berth.errors import BerthError, Forbidden, Invalid, Overloaded, Unauthenticated
from berth_apiserver.access.actions import Action
from berth_apiserver.access.users import User

FORMAT = 1
MAX_BYTES, OLD_FILES = 50 << 20, 4
_OUTCOMES = {number: name.lower() for name, number in api.WriteResult.Outcome.items()}
_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode

log = logging.getLogger(__name__)


def item(action: Action, outcome: str) -> dict[str, str]:
    verb, _, resource, namespace, name, _ = action
    return {
        "verb": verb,
        "resource": resource,
        "namespace": namespace[:253],
        "name": name[:253],
        "outcome": outcome,
    }


def outcome(result: api.WriteResult) -> str:
    """A write that was under way when its call ended may yet commit."""
    return _OUTCOMES[result.outcome] if result.outcome else result.failure.reason or "unknown"


class _File(logging.handlers.RotatingFileHandler):
    _complained = 0.0

    def _open(self) -> Any:
        return open(self.baseFilename, "a", encoding="ascii", opener=files.private)

    def handleError(self, record: logging.LogRecord) -> None:
        # A full disk must not stop the cluster, nor be filled further with complaints.
        if time.monotonic() >= self._complained:
            self._complained = time.monotonic() + 60
            log.error("cannot write the audit log %s: %s", self.baseFilename, sys.exception())


class Audit:
    def __init__(self, path: Path | None) -> None:
        try:
            self._file = _File(path, maxBytes=MAX_BYTES, backupCount=OLD_FILES) if path else None
        except OSError as error:
            raise Invalid(f"--audit-log: cannot write {path}: {error.strerror}") from error
        # For refusals that can come by the thousand: when the next may be written, and how many were not.
        self._spared: dict[tuple[str, type], tuple[float, int]] = {}

    def record(
        self,
        user: User,
        source: str,
        call: str,
        items: Iterable[dict[str, str]],
        error: BerthError | None,
        dry_run: bool,
    ) -> None:
        if not self._file:
            return
        line: dict[str, Any] = {
            "format": FORMAT,
            "time": datetime.now(UTC).isoformat(timespec="milliseconds"),
            "user": user.name,
            "groups": user.groups,
            "credential": user.credential,
            "source": source,
            "call": call,
            "dryRun": dry_run,
            "items": [*items],
        }
        if error:
            line["error"] = type(error).__name__
        if isinstance(error, Forbidden | Unauthenticated | Overloaded):
            line["message"] = str(error)
        if isinstance(error, Unauthenticated | Overloaded):
            line["count"] = self._count(user.name, type(error))
        if line.get("count", 1):
            self._file.emit(logging.makeLogRecord({"msg": _encode(line)}))

    def _count(self, user: str, reason: type) -> int:
        """How many such refusals a line now stands for. 0 within a second of the last line."""
        now = time.monotonic()
        due, spared = self._spared.get((user, reason), (0, 0))
        self._spared[user, reason] = (now + 1, 0) if now >= due else (due, spared + 1)
        return spared + 1 if now >= due else 0
