"""When to try a call again."""

from typing import Any

import tenacity

from berth.errors import StoreFull, Unavailable

# Short at first, because moving to another API server takes some tens of milliseconds.
_PAUSE = tenacity.wait_random_exponential(multiplier=0.02, max=0.5)
_UNAVAILABLE = tenacity.retry_if_exception_type(Unavailable)


def policy(seconds: float | None, attempts: int = 1) -> dict[str, Any]:
    """Arguments for tenacity: retry Unavailable for this long and at least this often, or with None for ever.

    StoreFull is retried only with None, since it takes a person to fix.
    """
    if seconds is None:
        return {"retry": _UNAVAILABLE, "wait": _PAUSE}
    return {
        "retry": _UNAVAILABLE & tenacity.retry_if_not_exception_type(StoreFull),
        "stop": tenacity.stop_before_delay(seconds) & tenacity.stop_after_attempt(attempts),
        "wait": _PAUSE,
        "reraise": True,
    }


def within(seconds: float) -> tenacity.AsyncRetrying:
    return tenacity.AsyncRetrying(**policy(seconds))


def forever(**options: Any) -> tenacity.AsyncRetrying:
    """For services, which wait out any outage: `async for attempt in forever(): with attempt: ...`."""
    return tenacity.AsyncRetrying(**policy(None), **options)
