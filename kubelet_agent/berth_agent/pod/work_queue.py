"""The pods whose workers are due to sync."""

import asyncio
import time


class WorkQueue:
    def __init__(self) -> None:
        # Pod UIDs, in the order of their turns.
        self.due: dict[str, None] = {}
        self.filled = asyncio.Event()
        self._timers: dict[str, asyncio.TimerHandle] = {}
        # The pods whose sync is unfinished, and whether each has changed since that began.
        self._paused: dict[str, bool] = {}

    def add(self, uid: str) -> None:
        """Runtimes, volumes, probes and the proxy all call this when something about a pod has changed."""
        self.due[uid] = None
        self.filled.set()
        if uid in self._paused:
            self._paused[uid] = True

    def pause(self, uid: str) -> None:
        """The pod's sync goes on after the others' turns."""
        self.due[uid] = self.due.pop(uid)
        self._paused.setdefault(uid, False)

    def done(self, uid: str, again_at: float | None) -> None:
        del self.due[uid]
        if self._paused and self._paused.pop(uid, False):
            self.due[uid] = None
        if not self.due:
            self.filled.clear()
        if timer := self._timers.pop(uid, None):
            timer.cancel()
        if again_at:
            self._timers[uid] = asyncio.get_running_loop().call_later(again_at - time.time(), self.add, uid)
