"""Times the plugins, for metrics and traces."""

from collections.abc import Callable
from typing import TypeVar

from berth_scheduler.framework import Plugin

T = TypeVar("T")


class Stopwatch:
    """Adds up the time of each plugin at each extension point.

    `mark` and `lap` are for loops where even `call` costs too much. Use them only while it is `running`.
    """

    def __init__(self) -> None:
        self.running = False
        self._clock: Callable[[], float] = float
        self._laps: dict[tuple[str, str], float] = {}
        self._since = 0.0

    def start(self, clock: Callable[[], float]) -> None:
        self.running, self._clock, self._laps = True, clock, {}

    def stop(self) -> dict[tuple[str, str], float]:
        """Seconds by plugin and extension point."""
        self.running = False
        return self._laps

    def call(self, plugin: Plugin, point: str, method: Callable[..., T], *arguments: object) -> T:
        if not self.running:
            return method(*arguments)
        self.mark()
        answer = method(*arguments)
        self.lap(plugin, point)
        return answer

    def mark(self) -> None:
        """Start a lap, without charging the time so far to any plugin."""
        self._since = self._clock()

    def lap(self, plugin: Plugin, point: str) -> None:
        """Charge the time since the last mark or lap to this plugin."""
        now, key = self._clock(), (plugin.name, point)
        self._laps[key] = self._laps.get(key, 0) + now - self._since
        self._since = now
