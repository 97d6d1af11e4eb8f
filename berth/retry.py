"""When to try a call again."""

from __future__ import annotations

from typing import Any

import tenacity

from berth.errors import Unavailable

# Short at first, because moving to another API server takes some tens of milliseconds.
_PAUSE = tenacity.wait_random_exponential(multiplier=0.02, max=0.5)


def policy(seconds: float | None) -> dict[str, Any]:
    """Arguments for tenacity: retry Unavailable for this long, or with None for ever."""
    return {
        "retry": tenacity.retry_if_exception_type(Unavailable),
        "stop": tenacity.stop_never if seconds is None else tenacity.stop_before_delay(seconds),
        "wait": _PAUSE,
        "reraise": True,
    }


def forever() -> tenacity.AsyncRetrying:
    """For services, which outwait any outage: `async for attempt in forever(): with attempt: ...`."""
    return tenacity.AsyncRetrying(**policy(None))
