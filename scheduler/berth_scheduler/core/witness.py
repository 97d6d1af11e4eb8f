"""How the core lets itself be measured. Nothing here bears on a decision."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from berth_scheduler.core.entries import Entry
from berth_scheduler.core.plugin import Plugin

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
        """The time so far is no plugin's."""
        self._since = self._clock()

    def lap(self, plugin: Plugin, point: str) -> None:
        """The time since the last mark or lap is this plugin's."""
        now, key = self._clock(), (plugin.name, point)
        self._laps[key] = self._laps.get(key, 0) + now - self._since
        self._since = now


class Witness:
    """Is told of each pod's progress. This one takes no notice."""

    def choosing(self, entry: Entry, stopwatch: Stopwatch) -> None:
        """An attempt begins. `chose` follows, even if a plugin raises."""

    def chose(self, entry: Entry, stopwatch: Stopwatch, node: str) -> None:
        """Filtering and scoring are over. `node` is empty if they found none."""

    def sought_victims(self, victims: int) -> None:
        """A preemption was tried."""

    def failed(self, entry: Entry, reason: str) -> None:
        """The attempt has ended without a bind, for a reason of the PodScheduled condition."""

    def bound(self, entry: Entry, node: str, now: float) -> None:
        """The cluster shows the pod where it was assumed."""
