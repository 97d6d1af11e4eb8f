"""Lines that nobody may jump: a StrictFIFO queue's, or the whole cluster's where backfill is off."""

from collections import defaultdict

from berth_scheduler.core.queue.entries import UNSCHEDULABLE, Failure, Heap, QueuedPod, Rank
from berth_scheduler.core.queue.scheduling_queue import Queue
from berth_scheduler.framework import NodeTable, Shape
from berth_scheduler.plugins import queues

# It names no job, or every pod in the line would need a status update whenever a job starts.
BEHIND = Failure(UNSCHEDULABLE, "behind an earlier job, in a line that is strictly first in, first out.")
_WHOLE_CLUSTER = "/"


class StrictLines:
    """Only a line's first pod by rank and age is tried, with its gang. No event wakes the others."""

    def __init__(self, queue: Queue, nodes: NodeTable, is_whole_cluster: bool) -> None:
        self._queue, self._nodes, self._is_whole_cluster = queue, nodes, is_whole_cluster
        # False while no pod can be in such a line.
        self.is_on = is_whole_cluster
        self._lines: defaultdict[str, Heap[Rank]] = defaultdict(Heap)
        self._line_of: dict[str, str] = {}
        # The lines that may have a new first pod.
        self._moved: dict[str, None] = {}
        self._version = -1

    def line_of(self, pod: Shape) -> str:
        """Empty if it is in none."""
        if self._is_whole_cluster:
            return _WHOLE_CLUSTER
        queue = queues.queue_of(pod, self._nodes)[1]
        return queue if queue and queues.is_strict(queue, self._nodes) else ""

    def first(self, pod: Shape) -> QueuedPod | None:
        """The first in the pod's line, if it is in one."""
        line = self._lines.get(self.line_of(pod))
        return line.first() if line else None

    def join(self, entry: QueuedPod) -> None:
        self.leave(entry.uid)
        if entry.admitted and (line := self.line_of(entry.info.shape)):
            self._lines[line].push(entry.rank, entry)
            self._line_of[entry.uid] = line

    def leave(self, uid: str) -> None:
        if line := self._line_of.pop(uid, ""):
            self._lines[line].discard(uid)
            self._moved[line] = None

    def advance(self) -> None:
        """Have each line's first pod tried, if it has been waiting for that place."""
        if self._version != (version := queues.version(self._nodes)):
            self._version = version
            self._rebuild_lines()
        while self._moved:
            first = self._lines[self._moved.popitem()[0]].first()
            if first and first.failure is BEHIND:
                self._queue.retry(first)

    def _rebuild_lines(self) -> None:
        before, self._lines, self._line_of = self._line_of, defaultdict(Heap), {}
        for entry in self._queue.entries.values():
            self.join(entry)
            if entry.failure is BEHIND and self._line_of.get(entry.uid) != before.get(entry.uid):
                self._queue.retry(entry)
        self._moved = dict.fromkeys(self._lines)
