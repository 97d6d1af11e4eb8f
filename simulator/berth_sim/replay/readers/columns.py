"""Which of a table's columns holds what, and in which unit."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from berth.errors import Invalid
from berth.util.wording import did_you_mean

# Each field's usual column names, as `simplified` spells them. Of several in one file, the first counts.
FIELDS = {
    "name": "jobid jobidraw id jobnumber name jobname job podname pod",
    "user": "user username userid uid owner tenant namespace account team vc",
    "submit": "submit submittime submitted submittedat submittedtime submission submissiontime submitdate "
    "arrival arrivaltime created createdat creationtime creationtimestamp",
    "run": "run runtime duration elapsedraw elapsed elapsedtime executiontime",
    "start": "start starttime started startedat scheduledtime",
    "end": "end endtime ended endedat finish finishtime finished finishedat completiontime deletiontime",
    "limit": "limit timelimit timelimitraw walltime requestedtime reqtime activedeadlineseconds",
    "pods": "pods numpods nodes numnodes nodenum nnodes allocnodes reqnodes replicas workers parallelism "
    "processors procs numprocs nprocs",
    "cpu": "cpu cpuperpod cpusperpod cpuspernode cpurequest",
    "memory": "memory mem memoryperpod memorypernode memoryrequest",
    "gpu": "gpu gpuperpod gpusperpod gpuspernode gpurequest nvidiacomgpu",
    "total-cpu": "totalcpu totalcpus cpus cores numcpu numcpus cpunum ncpus alloccpus reqcpus",
    "total-memory": "totalmemory totalmem reqmem",
    "total-gpu": "totalgpu totalgpus gpus numgpu numgpus gpunum ngpus",
    "priority": "priority",
    "class": "priorityclass priorityclassname",
}
INSTANTS, DURATIONS = ("submit", "start", "end"), ("run", "limit")

_TIME_UNITS = {
    name: seconds
    for names, seconds in (
        ("ns nanoseconds", 1e-9),
        ("us microseconds", 1e-6),
        ("ms millis milliseconds", 1e-3),
        ("s sec secs second seconds", 1),
        ("m min mins minute minutes", 60),
        ("h hr hrs hour hours", 3600),
        ("d day days", 86400),
    )
    for name in names.split()
}
# Batch systems mean powers of 1,024 by MB and GB too.
_MEMORY_UNITS = {"b": 1, "bytes": 1} | {
    prefix + rest: 1024**power for power, prefix in enumerate("kmgt", 1) for rest in ("i", "ib", "b")
}
_SHARE_UNITS = {"m": 1e-3, "milli": 1e-3, "millicores": 1e-3, "cores": 1}
_UNITS: Mapping[str, Mapping[str, float]] = {
    **dict.fromkeys((*INSTANTS, *DURATIONS), _TIME_UNITS),
    **dict.fromkeys(("memory", "total-memory"), _MEMORY_UNITS),
    **dict.fromkeys(("cpu", "total-cpu"), _SHARE_UNITS),
}
_OWN_UNITS = {"elapsedraw": 1, "timelimitraw": 60, "activedeadlineseconds": 1}
# Every usual name, alone and with a unit after it, as in `duration_ms` or "Memory (GiB)".
_SPELLINGS = {
    field: {
        name + unit: scale or _OWN_UNITS.get(name)
        for name in names.split()
        for unit, scale in {"": 0, **_UNITS.get(field, {})}.items()
        if name + unit not in ("cpum", "runs", "limits", "starts", "ends")
    }
    for field, names in FIELDS.items()
}


class Column(NamedTuple):
    position: int
    title: str
    # What a plain number in it stands for, in seconds, bytes or cores. None if nothing says.
    unit: float | None


@dataclass(frozen=True)
class Choices:
    """What the user said. `named` has each field's title and unit; an empty title turns the field off."""

    named: Mapping[str, tuple[str, float | None]]
    time_unit: float | None


def simplified(title: str) -> str:
    return re.sub(r"[\W_]", "", title.casefold())


def choices(named: Sequence[str], time_unit: str) -> Choices:
    """From the values of `--column FIELD=TITLE[:UNIT]` and `--time-unit`."""
    if time_unit and time_unit.lower() not in _TIME_UNITS:
        raise Invalid(f'--time-unit "{time_unit}" is not one of ns, us, ms, s, m, h and d')
    found: dict[str, tuple[str, float | None]] = {}
    for each in named:
        field, equals, title = each.partition("=")
        field = field.strip().lower()
        if not equals or field not in FIELDS:
            raise Invalid(
                f'--column "{each}": write FIELD=TITLE{did_you_mean(field, FIELDS) if equals else ""}. '
                f"The fields are {', '.join(FIELDS)}"
            )
        before, colon, unit = title.rpartition(":")
        scale = _UNITS.get(field, {}).get(unit.lower()) if colon else None
        found[field] = (before if scale else title, scale)
    return Choices(found, _TIME_UNITS.get(time_unit.lower()))


def match(titles: Sequence[str], chosen: Choices) -> dict[str, Column]:
    """The fields that a header has."""
    positions = {simplified(title): index for index, title in reversed(list(enumerate(titles)))}
    found = {}
    for field, (title, unit) in chosen.named.items():
        if title and (name := simplified(title)) in positions:
            index = positions[name]
            found[field] = Column(index, titles[index], unit or _unit_in(titles[index], field))
    taken = {column.position for column in found.values()}
    decided = {field.removeprefix("total-") for field in chosen.named}
    # Naming the end asks for the run time to come from it.
    decided |= {"run"} if "end" in found else set()
    for field, spellings in _SPELLINGS.items():
        name = next((each for each in spellings if each in positions and positions[each] not in taken), "")
        if name and field.removeprefix("total-") not in decided:
            decided.add(field)
            found[field] = Column(positions[name], titles[positions[name]], spellings[name])
    return found


def _unit_in(title: str, field: str) -> float | None:
    last_word = re.findall(r"[^\W_]+", title.casefold())[1:][-1:]
    return _SPELLINGS[field].get(simplified(title)) or _UNITS.get(field, {}).get("".join(last_word))
