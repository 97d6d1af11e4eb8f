"""Keeps each step of the scheduler short: long work yields, and a step that overruns is given up."""

import math
from collections.abc import Callable, Collection, Generator, Iterable, Iterator, Sequence
from typing import TypeAlias, TypeVar

T = TypeVar("T")

# Work that yields now and then, so that a leader can go on scheduling. The table may change at each yield.
Steps: TypeAlias = Generator[None, None, T]

# Work that can yield does so after this long.
SLICE_SECONDS = 0.02
# A step that can't yield is given up after this long.
LONGEST_STEP = 0.25
# Lists up to this long are not timed, so an ordinary pod is never given up, whatever else made a step slow.
_FEW = 16
_BATCH = 100


class Overrun(Exception):
    """A step has taken longer than LONGEST_STEP."""


class StepTimer:
    """Times the step under way, on the host's clock. The default clock stands still, so no step is long."""

    def __init__(self, clock: Callable[[], float] = float) -> None:
        self.clock = clock
        # Infinite between steps.
        self.started = math.inf

    def __enter__(self) -> None:
        self.started = self.clock()

    def __exit__(self, *_: object) -> None:
        self.started = math.inf

    def elapsed(self) -> float:
        return self.clock() - self.started

    def check(self) -> None:
        """Raises Overrun."""
        if self.elapsed() > LONGEST_STEP:
            raise Overrun(f"the pod's rules took more than {LONGEST_STEP} s to apply, so it is set aside")

    def checking(self, items: Collection[T]) -> Iterable[T]:
        """For a loop over a list from the pod that is being tried. Raises Overrun."""
        return items if len(items) <= _FEW else self._checking(items)

    def _checking(self, items: Iterable[T]) -> Iterator[T]:
        for item in items:
            self.check()
            yield item


def finish(steps: Generator[object, None, T]) -> T:
    """Do all the steps at once."""
    try:
        while True:
            next(steps)
    except StopIteration as stop:
        result: T = stop.value
        return result


def within(steps: Steps[T], seconds: float, timer: StepTimer) -> tuple[T] | None:
    """Do steps for about this long. Returns their result, if they come to an end."""
    until = timer.clock() + seconds
    try:
        while True:
            next(steps)
            if timer.clock() >= until:
                return None
    except StopIteration as stop:
        return (stop.value,)


def batches(items: Sequence[T], size: int = _BATCH) -> Iterator[Sequence[T]]:
    """Split the items into batches that are small enough for one step."""
    return (items[start : start + size] for start in range(0, len(items), size))
