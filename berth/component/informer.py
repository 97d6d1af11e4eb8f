"""A service's live copy of part of the cluster."""

import asyncio
import itertools
import time
from collections.abc import Callable, Iterable, Iterator

from berth import api
from berth.client.clients import AsyncClient
from berth.client.watching import Change, Reflector

# How long changes are handled between turns of the event loop, so that no relist costs a leader its lease.
_SLICE_SECONDS = 0.02
# The clock is checked after each group of this many changes.
_AT_ONCE = 20


class Informer:
    """Follows several kinds on one stream, and reports their changes in commit order.

    After a gap it lists again and reports the difference, so the handler needs no other path.
    Objects are shared with the handler: copy one before changing it.
    """

    def __init__(
        self,
        client: AsyncClient,
        selections: Iterable[api.Selection],
        handle: Callable[[list[Change]], None],
        compact: bool = False,
    ) -> None:
        self._client = client
        self._reflector = Reflector(selections, compact=compact)
        self._handle = handle
        self._advanced = asyncio.Event()
        self._settled = asyncio.Event()

    @property
    def version(self) -> int:
        """Every change up to this version has been handled. 0 until the first listing is."""
        return self._reflector.version

    def unready_reason(self) -> str:
        """Why the copy may be out of date, or "" if it is following the cluster."""
        if not self._reflector.is_connected:
            return "no API server answers"
        return "still reading the cluster" if self._reflector.is_listing or not self.version else ""

    async def wait_for_version(self, version: int = 1) -> None:
        """Wait until every change up to `version` is handled (by default, the first listing), and no batch
        is half handled. Until its next `await`, the caller then sees a consistent state of the cluster.
        """
        while self.version < version or not self._settled.is_set():
            await (self._advanced if self._settled.is_set() else self._settled).wait()

    async def run(self) -> None:
        """Follow the cluster until cancelled, or until the client gives up on it."""
        async for changes in self._client._follow(self._reflector, timeout=None):
            self._settled.clear()
            await report_in_slices(changes, self._handle)
            self._settled.set()
            self._advanced.set()
            self._advanced = asyncio.Event()


async def report_in_slices(changes: Iterator[Change], handle: Callable[[list[Change]], None]) -> None:
    pause_at = time.monotonic() + _SLICE_SECONDS
    while some := list(itertools.islice(changes, _AT_ONCE)):
        handle(some)
        if len(some) == _AT_ONCE and time.monotonic() > pause_at:
            await asyncio.sleep(0)
            pause_at = time.monotonic() + _SLICE_SECONDS
