"""Sharing one remote call among concurrent callers."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from typing import Generic, TypeVar

from berth.errors import BerthError

T = TypeVar("T")
R = TypeVar("R")

# One remote call costs as much as serving several callers. With this many callers at once, wait a few
# short steps for more to arrive.
_BUSY_CALLERS = 3
_STEP_SECONDS, _MAX_STEPS = 0.002, 5


class Batcher(Generic[T, R]):
    """Has one call in flight. What arrives meanwhile goes together, in order, in the next.

    So an idle caller never waits, and a caller's call always starts after it asked.
    """

    def __init__(self, call: Callable[[list[T]], Awaitable[Sequence[R]]]) -> None:
        self._call = call
        self._waiting: list[tuple[Sequence[T], asyncio.Future[Sequence[R]]]] = []
        self._arrived = asyncio.Event()

    async def submit(self, items: Sequence[T]) -> Sequence[R]:
        """One result per item."""
        answer: asyncio.Future[Sequence[R]] = asyncio.get_running_loop().create_future()
        self._waiting.append((items, answer))
        self._arrived.set()
        return await answer

    async def _gather(self) -> None:
        for _ in range(_MAX_STEPS):
            self._arrived.clear()
            await asyncio.sleep(_STEP_SECONDS)
            if not self._arrived.is_set():
                return

    async def run(self) -> None:
        callers: list[tuple[Sequence[T], asyncio.Future[Sequence[R]]]] = []
        while await self._arrived.wait():
            if max(len(callers), len(self._waiting)) >= _BUSY_CALLERS:
                await self._gather()
            self._arrived.clear()
            callers, self._waiting = [caller for caller in self._waiting if not caller[1].done()], []
            try:
                results = await self._call([item for items, _ in callers for item in items])
            except BerthError as error:
                for _, answer in callers:
                    if not answer.done():
                        answer.set_exception(error)
                continue
            start = 0
            for items, answer in callers:
                if not answer.done():
                    answer.set_result(results[start : start + len(items)])
                start += len(items)
