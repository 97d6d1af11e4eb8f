"""Whether this process can do its job."""

from collections.abc import Callable

_check: Callable[[], str] | None = None


def set_readiness_check(check: Callable[[], str]) -> None:
    """`check` returns why the process is not ready, or "" if it is."""
    global _check
    _check = check


def unready_reason() -> str:
    return _check() if _check else "starting"
