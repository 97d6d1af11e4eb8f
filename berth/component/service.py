"""What every Berth process does around its real work: logging, monitoring, signals and a clean exit."""

from __future__ import annotations

import asyncio
import contextlib
import gc
import logging
import signal
import sys
from collections.abc import Callable, Coroutine
from typing import Any

from berth.component import watchdog
from berth.errors import BerthError
from berth.telemetry import logs, monitoring


def run(
    main: Callable[[], Coroutine[Any, Any, None]], role: str = "", name: str = "", monitor: str | None = None
) -> None:
    """Run `main` until it ends, or SIGTERM or SIGINT cancels it. Exits with 1 on an error.

    A process with a `role` is monitored, and serves its metrics and health at `monitor`.
    """
    logs.start()
    # Caches hold many long-lived objects and few cycles, so frequent collections only stall the loop.
    gc.freeze()
    gc.set_threshold(50_000, 20, 100)

    async def monitored() -> None:
        async with monitoring.running(role, name, monitor) if role else contextlib.nullcontext():
            await main()

    async def until_signalled() -> None:
        feeding = asyncio.ensure_future(watchdog.feed())
        task = asyncio.ensure_future(monitored())
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, task.cancel)
        await asyncio.wait([task])
        feeding.cancel()
        if not task.cancelled():
            task.result()

    try:
        asyncio.run(until_signalled())
    except* BerthError as group:
        error: BaseException = group
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        logging.error("%s", error)
    except* Exception as group:
        logging.critical("stopping after an unexpected error", exc_info=group)
    else:
        return
    # Early releases of Python 3.11 wrap what an `except*` raises in a group, which prints a traceback.
    sys.exit(1)
