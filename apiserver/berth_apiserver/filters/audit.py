"""The audit log: a line of JSON for each call that writes, runs a command or is refused.

It names objects and never shows them, nor any message that could quote one.
"""

import json
import logging
import logging.handlers
import os
import re
import stat
import time
from functools import lru_cache
from pathlib import Path
from typing import Any

from berth import api
from berth.errors import BerthError, Forbidden, Invalid, Overloaded, Unauthenticated
from berth.machinery.codec import Json
from berth.util import files
from berth_apiserver.access.actions import Action
from berth_apiserver.access.users import User
from berth_apiserver.writes.step import Step

FORMAT = 1
MAX_BYTES, OLD_FILES = 50 << 20, 4
_UNCHECKED_BYTES = 64 << 10
_EFFECTS = ("created", "changed", "deleted", "started", "unknown")
# Calls that change nothing must not rotate real changes out of the files. So each user gets a burst of
# such lines and then one a second, and a line lists only a few such items.
_NOOP_BURST, _NOOP_ITEMS = 100, 10
_OUTCOMES = {number: name.lower() for name, number in api.WriteResult.Outcome.items()}
_FAILED = api.WriteResult.FAILED
_encode = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode

log = logging.getLogger(__name__)


def event(action: Action, outcome: str) -> dict[str, str]:
    return _item(action.verb, action.resource, action.namespace, action.name, outcome)


def _item(verb: str, resource: str, namespace: str, name: str, outcome: str) -> dict[str, str]:
    namespace, name = namespace[:253], name[:253]
    return {"verb": verb, "resource": resource, "namespace": namespace, "name": name, "outcome": outcome}


def write(step: Step, result: api.WriteResult) -> dict[str, str]:
    """The audit item for one write. Its outcome is "unknown" if the call ended while etcd still had it."""
    resource = f"{step.kind.resource}/{step.subresource}" if step.subresource else step.kind.resource
    if known := result.outcome:
        outcome = result.failure.reason if known == _FAILED else _OUTCOMES[known]
    else:
        outcome = "unknown" if step.is_sent else "abandoned"
    item = _item(step.tried or step.verbs[1], resource, *step.name, outcome)
    return item | {"podSecurity": step.audit} if step.audit else item


class _File(logging.handlers.RotatingFileHandler):
    _next_error_log_at = 0.0
    # What may be written before the file's size is next looked up.
    _room = 0

    def _open(self) -> Any:
        return open(self.baseFilename, "a", encoding="ascii", opener=files.private)

    def add(self, line: str) -> None:
        """Append a line. `emit` would stat the file and format twice, a tenth of a small call's time."""
        try:
            self.stream = self.stream or self._open()
            self._room -= len(line) + 1
            if self._room <= 0:
                found = os.fstat(self.stream.fileno())
                self._room = min(self.maxBytes - found.st_size - len(line), _UNCHECKED_BYTES)
                if self._room <= 0 and stat.S_ISREG(found.st_mode):
                    self.doRollover()
            self.stream.write(line + "\n")
            self.stream.flush()
        except OSError as error:
            # A full disk must not stop the cluster, nor be filled further with complaints.
            if time.monotonic() >= self._next_error_log_at:
                self._next_error_log_at = time.monotonic() + 60
                log.error("cannot write the audit log %s: %s", self.baseFilename, error)


class Audit:
    def __init__(self, path: Path | None) -> None:
        try:
            self._file = _File(path, maxBytes=MAX_BYTES, backupCount=OLD_FILES) if path else None
        except OSError as error:
            raise Invalid(f"--audit-log: cannot write {path}: {error.strerror}") from error
        # When each user's next line about a call that changed nothing is due, and how many were skipped.
        self._noop_buckets: dict[str, tuple[float, int]] = {}

    def record(
        self, user: User, impersonated: User, call: Json, items: list[Json], error: BerthError | None
    ) -> None:
        """`call` holds the line's `source`, `call` and `dryRun`."""
        if not self._file:
            return
        done: list[dict[str, str]] = []
        rest: list[dict[str, str]] = []
        for each in items:
            (rest if call["dryRun"] or each["outcome"] not in _EFFECTS else done).append(each)
        skipped = 0 if done else self._admit(user.name, time.monotonic())
        if skipped is None:
            return
        line: dict[str, Any] = {
            "format": FORMAT,
            "time": _timestamp(time.time()),
            "user": user.name,
            "groups": user.groups,
            "credential": user.credential,
            **call,
            "items": [*done, *map(_sanitized, rest[:_NOOP_ITEMS])],
        }
        if impersonated is not user:
            groups = [_printable(each[:253]) for each in impersonated.groups[:32]]
            line["as"] = {"user": _printable(impersonated.name[:253]), "groups": groups}
        if len(rest) > _NOOP_ITEMS:
            line["moreItems"] = len(rest) - _NOOP_ITEMS
        if skipped:
            line["skippedLines"] = skipped
        if error:
            line["error"] = type(error).__name__
        if isinstance(error, Forbidden | Unauthenticated | Overloaded):
            line["message"] = _printable(str(error))
        self._file.add(_encode(line))

    def _admit(self, user: str, now: float) -> int | None:
        """None if the rate limit drops this line. Otherwise how many it has dropped since the last."""
        due, skipped = self._noop_buckets.get(user, (now - _NOOP_BURST, 0))
        if due > now:
            self._noop_buckets[user] = due, skipped + 1
            return None
        self._noop_buckets[user] = max(due, now - _NOOP_BURST) + 1, 0
        return skipped


def _timestamp(now: float) -> str:
    return f"{_whole_second(int(now))}.{int(now % 1 * 1000):03}+00:00"


@lru_cache(1)
def _whole_second(now: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(now))


def _sanitized(item: dict[str, str]) -> dict[str, str]:
    """A failed item's names are not validated, and JSON's escape of one character can take 12 bytes."""
    return {key: _printable(text) for key, text in item.items()}


def _printable(text: str) -> str:
    return re.sub(r"[^ -~]", "?", text)
