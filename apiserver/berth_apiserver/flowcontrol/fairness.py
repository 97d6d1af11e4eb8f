"""Fair queuing of the event loop's time, with gaps for heartbeats however many calls have work to do.

Between pieces of work: `if fairness.should_yield(): await fairness.pause()`. All tasks together get one
time slice per iteration of the loop. Paused tasks resume round-robin by priority level, and within a level
by user. So a user with a hundred heavy calls gets no more time than a user with one.

Work on one large object cannot be interrupted. A user who keeps sending such objects gets a cooldown after
each.
"""

from __future__ import annotations

import asyncio
import time
from collections import deque
from contextvars import ContextVar

from berth_apiserver.flowcontrol.limits import PriorityLevel

_SLICE_SECONDS = 0.02
# The gap between slices. A call needs several loop iterations, and `sleep(0)` would give it only one.
_GAP_SECONDS = 0.001
# gRPC accepts one new call at a time. While calls keep arriving, the gap is extended up to this many times.
_MAX_GAPS = 20
# For this long after a rejection, assume that calls keep arriving: a busy machine sees them late.
_CROWDED_SECONDS = 1
# Cheap calls could be served as fast as they are taken in, with thousands queued in gRPC ahead of everyone
# else's. Stopping after this many lets those in, to be counted against their users' limits.
_CALLS_BETWEEN_GAPS = 100
# Work that runs this long without asking `should_yield` has held up everybody.
_LONG_SECONDS = 0.1
# One long step may be chance, such as a garbage collection. Another this soon after it is not.
_REPEAT_SECONDS = 2

# The running task's priority level and user. The server's background tasks count as one user.
_flow: ContextVar[tuple[PriorityLevel, str]] = ContextVar("flow", default=(PriorityLevel.USERS, ""))


class Cooldowns:
    """A user whose long steps repeat waits as long as the last one took, so that others' calls can finish."""

    def __init__(self) -> None:
        self._until: dict[str, float] = {}

    def note_long_step(self, user: str, began: float, now: float) -> None:
        self._until = {each: end for each, end in self._until.items() if began < end + _REPEAT_SECONDS}
        self._until[user] = now + (now - began if user in self._until else 0)

    def seconds_left(self, user: str, now: float) -> float:
        return max(self._until.get(user, 0) - now, 0)


class _FairQueue:
    def __init__(self) -> None:
        self.began: float | None = None
        # A recent reading of the CPU time, and when it was taken. Each costs a system call.
        self.cpu_before = self.cpu_read_at = 0.0
        # Who last asked `should_yield` in this slice, and when.
        self.runner, self.asked = _flow.get(), 0.0
        self.cooldowns = Cooldowns()
        self.arrivals = self.begun = 0
        self.crowded_until = 0.0
        # In the order in which they are next served.
        self.waiting: dict[PriorityLevel, dict[str, deque[asyncio.Future[None]]]] = {}
        self.dispatcher: asyncio.Task[None] | None = None

    def end_slice(self) -> None:
        if (now := time.monotonic()) - self.asked > _LONG_SECONDS:
            self.note_long_step(now)
        self.began = None

    def note_long_step(self, now: float) -> None:
        level, user = self.runner
        # On a busy machine, or in a process that was frozen, time passes that nobody has used.
        used = min(now - self.asked, time.thread_time() - self.cpu_before)
        if level is PriorityLevel.USERS and user and used > _LONG_SECONDS:
            self.cooldowns.note_long_step(user, now - used, now)

    def next(self) -> asyncio.Future[None]:
        level = next(iter(self.waiting))
        users = self.waiting.pop(level)
        user = next(iter(users))
        queue = users.pop(user)
        first = queue.popleft()
        if queue:
            users[user] = queue
        if users:
            self.waiting[level] = users
        return first

    async def dispatch(self) -> None:
        while self.waiting:
            for _ in range(_MAX_GAPS):
                before = self.arrivals
                await asyncio.sleep(_GAP_SECONDS)
                if self.arrivals == before and time.monotonic() >= self.crowded_until:
                    break
            end = time.monotonic() + _SLICE_SECONDS
            while self.waiting and time.monotonic() < end:
                if not (turn := self.next()).done():
                    turn.set_result(None)
                    await asyncio.sleep(0)


_queue = _FairQueue()


def note_arrival() -> None:
    """Count a new call, even one that will be rejected."""
    _queue.arrivals += 1


def note_rejection() -> None:
    """Note that a new call was rejected."""
    _queue.crowded_until = time.monotonic() + _CROWDED_SECONDS


def set_flow(level: PriorityLevel, user: str) -> None:
    _flow.set((level, user))


def should_yield() -> bool:
    now = time.monotonic()
    if _queue.began is None:
        _queue.began = now
        if now - _queue.cpu_read_at > _SLICE_SECONDS:
            _queue.cpu_before, _queue.cpu_read_at = time.thread_time(), now
        asyncio.get_running_loop().call_soon(_queue.end_slice)
    elif now - _queue.asked > _LONG_SECONDS:
        _queue.note_long_step(now)
    _queue.runner, _queue.asked = _flow.get(), now
    return now - _queue.began >= _SLICE_SECONDS


async def pause() -> None:
    level, user = _flow.get()
    await _turn(level, user)
    while seconds := _queue.cooldowns.seconds_left(user, time.monotonic()):
        await asyncio.sleep(seconds)
        await _turn(level, user)
    # What runs from here on is this user's.
    should_yield()


async def _turn(level: PriorityLevel, user: str) -> None:
    turn: asyncio.Future[None] = asyncio.get_running_loop().create_future()
    _queue.waiting.setdefault(level, {}).setdefault(user, deque()).append(turn)
    if not _queue.dispatcher or _queue.dispatcher.done():
        _queue.dispatcher = asyncio.create_task(_queue.dispatch())
    await turn


async def wait_in_steps(seconds: float, steps: int) -> None:
    """Sleep for at least `steps` loop iterations, in each of which gRPC can accept about one call."""
    for _ in range(steps):
        await asyncio.sleep(seconds / steps)


async def begin_call() -> None:
    """`checkpoint`, for a new call."""
    _queue.begun += 1
    await (checkpoint() if _queue.begun % _CALLS_BETWEEN_GAPS else pause())


async def checkpoint() -> None:
    """Call before indivisible work, or after a wait. Pauses if the slice is over or the user must wait."""
    level, user = _flow.get()
    if (
        should_yield()
        or user in _queue.waiting.get(level, ())
        or _queue.cooldowns.seconds_left(user, _queue.asked)
    ):
        await pause()
