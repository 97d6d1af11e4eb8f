"""When a CronJob is due. Times are seconds since 1970."""

import re
import zoneinfo
from datetime import UTC, datetime
from functools import cache

from cronsim import CronSim, CronSimError

from berth.machinery import durations

_WORDS = {
    **dict.fromkeys(("@yearly", "@annually"), "0 0 1 1 *"),
    "@monthly": "0 0 1 * *",
    "@weekly": "0 0 * * 0",
    **dict.fromkeys(("@daily", "@midnight"), "0 0 * * *"),
    "@hourly": "0 * * * *",
}
# The library also knows "last" and "nth" days, which Kubernetes does not.
_EXTENSIONS = r"(?i)#|(?<!ju)l"
_ZONES = cache(zoneinfo.available_timezones)


def is_zone(name: str) -> bool:
    return name in _ZONES() and name != "localtime"


class Schedule:
    """A parsed cron schedule. Raises ValueError if the text is not one."""

    def __init__(self, text: str, zone: str = "") -> None:
        self._zone = zoneinfo.ZoneInfo(zone) if zone else UTC
        self._period = 0
        # One expression, or two that each have their own days.
        self._expressions: list[str] = []
        text = text.strip()
        if text.startswith("@every "):
            self._period = int(durations.seconds(text.removeprefix("@every ")[:100]) or 0)
            if not 60 <= self._period < 2**31:
                raise ValueError("@every takes a duration of a minute or more, such as 1h30m")
            return
        if "TZ=" in text:
            raise ValueError("give the zone as timeZone")
        parts = _WORDS.get(text, text).replace("?", "*").split()
        if len(parts) != 5 or len(text) > 1000 or re.search(_EXTENSIONS, " ".join(parts)):
            raise ValueError(
                "write minute, hour, day of the month, month and day of the week, as in 30 2 * * 1-5"
            )
        minute, hour, day, month, weekday = parts
        # If both kinds of day are restricted, either will do. To Kubernetes, `*/2` is a restriction too.
        days = [(day, "*"), ("*", weekday)] if {day, weekday}.isdisjoint(("*", "*/1")) else [(day, weekday)]
        faults = []
        for day, weekday in days:
            try:
                CronSim(expression := f"{minute} {hour} {day} {month} {weekday}", datetime.now(UTC))
                self._expressions.append(expression)
            except CronSimError as error:
                faults.append(str(error).lower())
        # Allow a date that never comes, such as 31 February: it is used for CronJobs run only by hand.
        if faults and not (faults == ["bad day-of-month"] and parts[2] in ("30", "31")):
            raise ValueError(faults[0])

    def after(self, moment: int, start: int) -> int | None:
        """The first time after `moment`, if there is one. `@every` counts from `start`."""
        if self._period:
            return moment + self._period - (moment - start) % self._period
        return min(self._search(moment, reverse=False), default=None)

    def latest(self, moment: int, start: int) -> int | None:
        """The last time up to `moment`."""
        if self._period:
            return moment - (moment - start) % self._period
        return max(self._search(moment + 1, reverse=True), default=None)

    def _search(self, moment: int, reverse: bool) -> list[int]:
        begin = datetime.fromtimestamp(moment, self._zone)
        found = (next(CronSim(each, begin, reverse=reverse), None) for each in self._expressions)
        return [int(each.timestamp()) for each in found if each]
