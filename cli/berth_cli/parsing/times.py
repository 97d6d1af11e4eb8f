"""Moments, as users write them in flags."""

import re
from datetime import UTC, datetime

from berth.errors import Invalid
from berth.machinery import durations

DAY = 86_400


def moment(flag: str, text: str, now: float) -> float:
    """Seconds since 1970, and at least 0, for `90m`, `2d12h`, `4w`, a date, or a time as in RFC 3339."""
    if (ago := _length(text)) is not None:
        return max(0, now - ago)
    try:
        when = datetime.fromisoformat(f"{text}-01" if re.fullmatch("[0-9]{4}-[0-9]{2}", text) else text)
        return max(0, when.replace(tzinfo=when.tzinfo or UTC).timestamp())
    except (ValueError, OverflowError):
        raise Invalid(
            f'{flag}: "{text[:63]}" is not a time: write how long ago, as in 12h or 30d, '
            "or when, as in 2026-03, 2026-03-01 or 2026-03-01T09:00+01:00"
        ) from None


def _length(text: str) -> float | None:
    if text == "now":
        return 0
    # Go's durations have neither weeks nor days.
    found = re.fullmatch(r"(?:([0-9]{1,9})w)?(?:([0-9]{1,9}(?:\.[0-9]{1,9})?)d)?([^-]*)", text)
    if not found or (rest := durations.seconds(found[3] or "0")) is None:
        return None
    return (7 * int(found[1] or 0) + float(found[2] or 0)) * DAY + rest
