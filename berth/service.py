"""What every Berth process does around its real work: logging, signals and a clean exit."""

from __future__ import annotations

import asyncio
import gc
import logging
import signal
import sys
from collections.abc import Callable, Coroutine
from typing import Any

from berth.errors import BerthError


def run(
    main: Callable[[], Coroutine[Any, Any, None]], role: str = "", name: str = "", monitor: str | None = None
) -> None:
    """Run `main` until it ends, or SIGTERM or SIGINT cancels it. Exits with 1 on a BerthError."""
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(name)s: %(message)s")
    # Caches hold many long-lived objects and few cycles, so frequent collections only stall the loop.
    gc.freeze()
    gc.set_threshold(50_000, 20, 100)

    async def until_signalled() -> None:
        task = asyncio.ensure_future(main())
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, task.cancel)
        await asyncio.wait([task])
        if not task.cancelled():
            task.result()

    try:
        asyncio.run(until_signalled())
    except* BerthError as group:
        error: BaseException = group
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        logging.error("%s", error)
    else:
        return
    # Early releases of Python 3.11 wrap what an `except*` raises in a group, which prints a traceback.
    sys.exit(1)
