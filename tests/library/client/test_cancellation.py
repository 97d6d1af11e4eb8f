import asyncio
import contextlib

import pytest

from berth import Unavailable
from berth.client import cancellation


@pytest.mark.parametrize("fails", [True, False])
async def test_a_cancellation_that_a_call_swallows_still_ends_the_task(fails):
    waiting = asyncio.Event()

    async def call():
        with cancellation.kept():
            waiting.set()
            with contextlib.suppress(asyncio.CancelledError):
                await asyncio.Event().wait()
            if fails:
                raise Unavailable("the connection broke just then")

    task = asyncio.create_task(call())
    await waiting.wait()
    task.cancel()
    await asyncio.wait([task])
    assert task.cancelled()


async def test_an_error_passes_if_nothing_was_cancelled():
    with pytest.raises(Unavailable), cancellation.kept():
        raise Unavailable("no answer")
