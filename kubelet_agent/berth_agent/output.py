"""A container's output, as `logs` asks to see it. Each runtime reads its own files into pieces."""

import asyncio
import contextlib
import itertools
import time
from collections.abc import AsyncGenerator, Callable, Iterable
from functools import lru_cache
from typing import TypeAlias

from berth import api

# When something was written, in nanoseconds since 1970, and what. It need not be whole lines.
Piece: TypeAlias = tuple[int, bytes]
_FOLLOW_PAUSE = 0.1


def tail(data: bytes, lines: int) -> bytes:
    """The last lines. As in kubectl, a negative count means all."""
    if lines <= 0:
        return data if lines else b""
    position = len(data) - data.endswith(b"\n")
    for _ in range(lines):
        position = data.rfind(b"\n", 0, position)
        if position < 0:
            break
    return data[position + 1 :]


def _last_lines(pieces: list[Piece], lines: int) -> list[Piece]:
    room, kept = len(tail(b"".join(data for _, data in pieces), lines)), []
    for at, data in reversed(pieces):
        if room <= 0:
            break
        kept.append((at, data[-room:]))
        room -= len(data)
    return kept[::-1]


@lru_cache(maxsize=16)
def _second(seconds: int) -> bytes:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(seconds)).encode()


class _View:
    def __init__(self, request: api.LogsRequest) -> None:
        self._since, self._timestamps = request.since, request.timestamps
        self._is_in_line = False
        # The time of the last piece that was read, whether or not it was shown.
        self.time = max(request.since, 1)

    def wanted(self, pieces: list[Piece]) -> list[Piece]:
        # Once one piece is late enough all the next are, even if the clock has been set back.
        if pieces := [*itertools.dropwhile(lambda piece: piece[0] <= self._since, pieces)]:
            self._since, self.time = 0, pieces[-1][0]
        return pieces

    def chunk(self, pieces: list[Piece]) -> api.Chunk:
        parts = itertools.starmap(self._stamped, pieces) if self._timestamps else (data for _, data in pieces)
        return api.Chunk(data=b"".join(parts), time=self.time)

    def _stamped(self, at: int, data: bytes) -> bytes:
        if not data:
            return b""
        stamp = b"%b.%09dZ " % (_second(at // 10**9), at % 10**9)
        first, self._is_in_line = b"" if self._is_in_line else stamp, not data.endswith(b"\n")
        return first + data[:-1].replace(b"\n", b"\n" + stamp) + data[-1:]


async def stream(
    read: Callable[[], Iterable[list[Piece]]],
    request: api.LogsRequest,
    is_running: Callable[[], bool],
    ended: asyncio.Event | None = None,
) -> AsyncGenerator[api.Chunk, None]:
    """`read` gives what was written since its last call, a little at a time.

    `ended` has it read the last output at once, before the files can be deleted with their pod.
    """
    view, kept = _View(request), list[Piece]()
    lines = request.tail_lines if request.HasField("tail_lines") else -1
    following = request.follow and is_running()
    for pieces in map(view.wanted, read()):
        if lines >= 0:
            kept = _last_lines(kept + pieces, lines)
        elif pieces:
            yield view.chunk(pieces)
        await asyncio.sleep(0)
    yield view.chunk(kept)
    while following:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_FOLLOW_PAUSE):
                await (ended or asyncio.Event()).wait()
        following = is_running()
        for pieces in filter(None, map(view.wanted, read())):
            yield view.chunk(pieces)
            await asyncio.sleep(0)
