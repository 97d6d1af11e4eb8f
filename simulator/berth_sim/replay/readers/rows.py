"""What every reader does with its rows: keep the jobs, and count what it can't use."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

from berth.errors import Invalid
from berth_sim.replay.trace import Job, LeftOut, Trace

# Past these, a figure is a mistake of units or a stand-in for "unknown". The first is about 3,000 years.
MAX_SECONDS, MAX_PODS = 1e11, 1_000_000

NEVER_STARTED, NOT_FINISHED = "the job never started", "the job had not finished"


class Unusable(Exception):
    """A row that can't be replayed. Rows are counted by `reason`, so it must not quote their values."""

    def __init__(self, reason: str, field: str = "", value: str = "") -> None:
        super().__init__(reason)
        self.reason, self.field, self.value = reason, field, value


class Rows:
    def __init__(self, source: str) -> None:
        self.source = source
        self.jobs: list[Job] = []
        self._first: dict[str, LeftOut] = {}
        self._counts: Counter[str] = Counter()

    def leave_out(self, why: Unusable, line: int | Callable[[], int]) -> None:
        """`line` is a function where finding it takes time."""
        self._counts[why.reason] += 1
        if why.reason not in self._first:
            number = line() if callable(line) else line
            self._first[why.reason] = LeftOut(why.reason, 1, number, why.field, why.value[:160])

    def trace(self, format: str, notes: Sequence[str] = (), processors: int | None = None) -> Trace:
        left_out = [replace(first, count=self._counts[reason]) for reason, first in self._first.items()]
        if not self.jobs:
            raise Invalid("\n".join([f"{self.source} holds no job to replay", *map(str, left_out), *notes]))
        jobs, renamed = _named_apart(sorted(self.jobs, key=lambda job: job.submit))
        if renamed:
            notes = [
                *notes,
                f"{renamed:,} of the jobs repeat an earlier one's name, and get #2, #3 and so on",
            ]
        return Trace(self.source, format, jobs, processors, left_out, notes)


def _named_apart(jobs: list[Job]) -> tuple[list[Job], int]:
    taken = {job.name for job in jobs}
    uses: Counter[str] = Counter()
    renamed = 0
    for index, job in enumerate(jobs):
        uses[job.name] += 1
        if uses[job.name] > 1:
            while (name := f"{job.name}#{uses[job.name]}") in taken:
                uses[job.name] += 1
            jobs[index] = replace(job, name=name)
            renamed += 1
    return jobs, renamed
