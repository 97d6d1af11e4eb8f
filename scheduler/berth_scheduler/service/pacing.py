"""Long work on an event loop that also carries heartbeats."""

import asyncio
import time

_SLICE_SECONDS = 0.02
# A call takes several turns of the loop, so `sleep(0)`, which gives it one, would let it crawl.
_PAUSE_SECONDS = 0.001


class Pacer:
    """Between pieces of work of any cost: `if pacer.is_due(): await pacer.pause()`."""

    def __init__(self) -> None:
        self._due = time.monotonic() + _SLICE_SECONDS

    def is_due(self) -> bool:
        return time.monotonic() >= self._due

    async def pause(self) -> None:
        await asyncio.sleep(_PAUSE_SECONDS)
        self._due = time.monotonic() + _SLICE_SECONDS
