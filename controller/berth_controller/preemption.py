"""Runs a pure function in time slices, without the function having to yield.

The function runs in a greenlet, and a CPU timer's signal switches back to the caller when the slice is over,
much as Go preempts a goroutine. So no reconciler has to remember to yield, whatever it loops over.
"""

import contextlib
import gc
import math
import signal
import time
import traceback
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Generic, TypeVar

import greenlet

T = TypeVar("T")
_TICK_SECONDS = 0.01


class _Coroutine(greenlet.greenlet):
    pause_at = math.inf


class Preemptible(Generic[T]):
    """A call of a function that does no I/O, takes no lock, and changes nothing that others can see."""

    result: T

    def __init__(self, function: Callable[[], T]) -> None:
        # The CPU time of its slices after the first.
        self.cpu_seconds = 0.0
        self._coroutine = _Coroutine(function)

    def run(self, seconds: float) -> bool:
        """Run one slice, inside `timer`. Returns whether `result` is there. Raises what the call raises."""
        coroutine = self._coroutine
        began = time.thread_time() if coroutine else None
        coroutine.pause_at = time.monotonic() + seconds
        self.result = coroutine.switch()
        if began is not None:
            self.cpu_seconds += time.thread_time() - began
        return coroutine.dead

    def cancel(self) -> None:
        """A paused call holds on to its memory until it is finished or cancelled."""
        self._coroutine.pause_at = math.inf
        self._coroutine.throw()


@contextlib.contextmanager
def timer() -> Iterator[None]:
    """Slices end only inside this block, which must run on the main thread."""
    # Never uninstall the handler: a signal that is still pending would then kill the process.
    if signal.getsignal(signal.SIGVTALRM) is not _on_tick:
        signal.signal(signal.SIGVTALRM, _on_tick)
        signal.siginterrupt(signal.SIGVTALRM, False)
    # Disable the garbage collector. It keeps its lists on the C stack, which greenlet would move if a slice
    # ended inside a finalizer.
    was_collecting = gc.isenabled()
    gc.disable()
    signal.setitimer(signal.ITIMER_VIRTUAL, _TICK_SECONDS, _TICK_SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        if was_collecting:
            gc.enable()


def _on_tick(_: int, frame: FrameType | None) -> None:
    current = greenlet.getcurrent()
    if not isinstance(current, _Coroutine) or time.monotonic() < current.pause_at:
        return
    # Others must not see a module that is half imported.
    is_importing = any(each.f_code.co_name == "<module>" for each, _ in traceback.walk_stack(frame))
    if current.parent is not None and not is_importing:
        current.pause_at = math.inf
        current.parent.switch()
