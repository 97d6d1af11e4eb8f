"""gRPC for asyncio loses a task's cancellation if the call ends in that same instant."""

import asyncio
import contextlib
from collections.abc import Iterator


@contextlib.contextmanager
def kept() -> Iterator[None]:
    """Wait for gRPC in this block. Else a task that retries for ever could outlive its cancellation."""
    task = asyncio.current_task()
    assert task
    before = task.cancelling()
    try:
        yield
    except Exception:
        if task.cancelling() <= before:
            raise
    if task.cancelling() > before:
        raise asyncio.CancelledError
