"""What goes into a replay and what comes out. Times are seconds on the trace's own clock."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from berth import api
from berth.util.wording import counted

# Amounts by resource name, in plain units: cores of `cpu`, bytes of `memory`, devices of `nvidia.com/gpu`.
Amounts = Mapping[str, float]

CPU, MEMORY, GPU = "cpu", "memory", "nvidia.com/gpu"


@dataclass(frozen=True, slots=True)
class Job:
    """Pods that start together and end together. `name` and `user` are any text, not Kubernetes names."""

    name: str
    submit: float
    # How long it runs if nothing stops it. It may be zero, or longer than the limit.
    run: float
    # Of each pod.
    requests: Amounts
    pods: int = 1
    limit: float | None = None
    user: str = ""
    priority: int | None = None
    priority_class: str = ""
    # From a dump: the labels and spec that each of its pods had, without the node.
    template: api.PodTemplateSpec | None = None
    # The trace gives what the whole job asks for, and does not say over how many nodes.
    divisible: bool = False


@dataclass(frozen=True)
class LeftOut:
    """Rows of the file that are not replayed for one kind of reason, and the first of them."""

    reason: str
    count: int
    line: int
    field: str
    value: str

    def __str__(self) -> str:
        where = " ".join(filter(None, (self.field, self.value and f'"{self.value}"')))
        first = f"line {self.line}{where and ': '}{where}"
        return (
            f"{counted(self.count, 'row')} left out: {self.reason} ({'first on ' * (self.count > 1)}{first})"
        )


@dataclass(frozen=True)
class Trace:
    source: str
    # "swf", "csv", "sacct" or "dump".
    format: str
    # In the order of submission. No two have the same name.
    jobs: Sequence[Job]
    # The machine's size, if the file tells it: SWF's MaxProcs.
    processors: int | None = None
    left_out: Sequence[LeftOut] = ()
    # What the reader assumed, for the user to check.
    notes: Sequence[str] = ()


@dataclass(frozen=True, slots=True)
class Outcome:
    """What became of a job. `start` and `end` are those of its last run, and None if it never finished."""

    job: Job
    start: float | None = None
    end: float | None = None
    # The start and end of each earlier run, which a preemption ended.
    preempted: Sequence[tuple[float, float]] = ()
    cut_at_limit: bool = False
    # Why it never finished, such as the scheduler's reason that it fits nowhere.
    reason: str = ""


@dataclass(frozen=True)
class Run:
    """One replay of a trace, under one configuration."""

    config: str
    # One for each of the trace's jobs, in the same order.
    outcomes: Sequence[Outcome]
    # What the cluster's nodes can hold in all.
    capacity: Amounts = field(default_factory=dict)
