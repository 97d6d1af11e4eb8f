"""Spaces out the refusals of a user who keeps calling regardless.

gRPC queues all users' new calls in one line, which a client that answers each refusal with a new call would
fill. A call that waits for its refusal is out of that line.
"""

from __future__ import annotations

import asyncio
import time
from collections import defaultdict

from berth_apiserver.load import turns

QUICK = 500
_QUICK_REGAINED_A_SECOND = 25
# In steps, so that calls are taken in faster than refused.
_WAIT_SECONDS, _WAIT_STEPS = 0.032, 8
# A waiting call holds a little memory.
_MOST_WAITING = 5000


class _Line:
    def __init__(self) -> None:
        self.quick, self.since = float(QUICK), time.monotonic()
        self.waiting = 0
        self.first = asyncio.Lock()


class Refusals:
    def __init__(self) -> None:
        self._lines: defaultdict[str, _Line] = defaultdict(_Line)

    async def wait_for_turn(self, user: str) -> None:
        line, now = self._lines[user], time.monotonic()
        if not line.waiting:
            line.quick = min(QUICK, line.quick + (now - line.since) * _QUICK_REGAINED_A_SECOND)
        line.since = now
        if line.quick >= 1:
            line.quick -= 1
        elif line.waiting < _MOST_WAITING:
            line.waiting += 1
            try:
                async with line.first:
                    await turns.wait_in_steps(_WAIT_SECONDS, _WAIT_STEPS)
            finally:
                line.waiting -= 1
