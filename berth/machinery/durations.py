"""Durations as Go, and so Kubernetes, writes them."""

import re

_SECONDS = {"ns": 1e-9, "us": 1e-6, "µs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
_PART = r"([0-9]{1,18}(?:\.[0-9]{0,18})?|\.[0-9]{1,18})(ns|us|µs|ms|s|m|h)"


def seconds(text: str) -> float | None:
    """The length of `30s`, `1m30s` or `-1s`. None if it is no duration."""
    if not re.fullmatch(f"0|-?({_PART})+", text):
        return None
    total = sum(float(count) * _SECONDS[unit] for count, unit in re.findall(_PART, text))
    return -total if text.startswith("-") else total
