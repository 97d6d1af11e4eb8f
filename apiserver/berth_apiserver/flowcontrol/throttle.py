"""Delays the rejections of a user who keeps calling regardless, by a token bucket.

gRPC has one queue for all users' new calls, which a client that retries each rejection at once would fill.
A call that is waiting for its rejection has left that queue.
"""

import asyncio
import time
from collections import defaultdict

from berth_apiserver.flowcontrol import fairness

BURST = 500
_REFILL_PER_SECOND = 25
# In steps, so that gRPC accepts calls faster than they are rejected.
_WAIT_SECONDS, _WAIT_STEPS = 0.032, 8
# A waiting call holds a little memory.
_MAX_WAITING = 5000


class _Bucket:
    def __init__(self) -> None:
        self.tokens, self.since = float(BURST), time.monotonic()
        self.waiting = 0
        self.first = asyncio.Lock()


class RejectionThrottle:
    def __init__(self) -> None:
        self._buckets: defaultdict[str, _Bucket] = defaultdict(_Bucket)

    async def delay(self, user: str) -> None:
        bucket, now = self._buckets[user], time.monotonic()
        if not bucket.waiting:
            bucket.tokens = min(BURST, bucket.tokens + (now - bucket.since) * _REFILL_PER_SECOND)
        bucket.since = now
        if bucket.tokens >= 1:
            bucket.tokens -= 1
        elif bucket.waiting < _MAX_WAITING:
            bucket.waiting += 1
            try:
                async with bucket.first:
                    await fairness.wait_in_steps(_WAIT_SECONDS, _WAIT_STEPS)
            finally:
                bucket.waiting -= 1
