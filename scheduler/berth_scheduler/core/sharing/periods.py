"""A namespace's use of one queue over time: by the hour, and more coarsely as it ages."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from berth import api

_HOUR, _DAY = 3600, 86_400
_HOURLY_DAYS, _DAILY_DAYS = 7, 400
# Ten years of months fit beside those, within the API's limit for a list.
_MOST = 720


@dataclass(slots=True)
class _Period:
    start: int
    end: int
    # Millicores, thousandths of a GPU and mebibytes, each times seconds.
    amounts: list[float]


class Periods:
    def __init__(self, stored: Iterable[api.UsagePeriod] = ()) -> None:
        self._all = [
            _Period(
                each.start.seconds,
                each.end.seconds,
                [each.milli_cpu_seconds, each.milli_gpu_seconds, each.mebibyte_seconds],
            )
            for each in stored
        ]

    def add(self, rates: Sequence[float], since: int, now: int) -> None:
        """Count these amounts as held for that time, which follows all that is counted."""
        since = max(since, now - _MOST * 31 * _DAY)
        while since < now:
            if not self._all or self._all[-1].end <= since:
                self._coarsen(now)
                self._all.append(_Period(*_bounds(since, now), [0, 0, 0]))
            last = self._all[-1]
            seconds = min(last.end, now) - since
            last.amounts = [amount + rate * seconds for amount, rate in zip(last.amounts, rates, strict=True)]
            since += seconds

    def stored(self) -> Iterator[api.UsagePeriod]:
        for each in self._all:
            cpu, gpu, memory = (min(round(amount), 2**63 - 1) for amount in each.amounts)
            yield api.UsagePeriod(
                start={"seconds": each.start},
                end={"seconds": each.end},
                milli_cpu_seconds=cpu,
                milli_gpu_seconds=gpu,
                mebibyte_seconds=memory,
            )

    def _coarsen(self, now: int) -> None:
        """Nothing ages within a day."""
        if not self._all or self._all[-1].start // _DAY == now // _DAY:
            return
        merged: list[_Period] = []
        for each in self._all:
            if merged and each.start < merged[-1].end:
                merged[-1].amounts = [*map(sum, zip(merged[-1].amounts, each.amounts, strict=True))]
            else:
                start, end = _bounds(each.start, now)
                merged.append(_Period(min(start, each.start), max(end, each.end), each.amounts))
        self._all = merged[1 - _MOST + 24 :]


def _bounds(moment: int, now: int) -> tuple[int, int]:
    """The hour, the day or the month that a moment is counted in."""
    days_ago = now // _DAY - moment // _DAY
    if days_ago > _DAILY_DAYS:
        first = datetime.fromtimestamp(moment - moment % _DAY, UTC).replace(day=1)
        return int(first.timestamp()), int((first + timedelta(31)).replace(day=1).timestamp())
    length = _DAY if days_ago > _HOURLY_DAYS else _HOUR
    return moment - moment % length, moment - moment % length + length
