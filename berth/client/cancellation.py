"""gRPC for asyncio loses a task's cancellation if the call ends in that same instant."""

import asyncio
import contextlib
from collections.abc import Iterator


@contextlib.contextmanager
def kept() -> Iterator[None]:
    """Re-raise a cancellation that gRPC swallowed in this block, or a retry loop could run for ever."""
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
