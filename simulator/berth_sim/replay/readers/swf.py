"""The Standard Workload Format of the Parallel Workloads Archive: 18 numbers a job, with -1 for unknown."""

import re

from berth_sim.replay.readers.rows import MAX_PODS, MAX_SECONDS, NEVER_STARTED, Rows, Unusable
from berth_sim.replay.trace import CPU, Job, Trace

_FIELDS = 18
_NAMES = {
    1: "job number",
    2: "submit time",
    4: "run time",
    5: "allocated processors",
    8: "requested processors",
    9: "requested time",
    11: "status",
}
# A job that was swapped out has a line for each part, besides the line for the whole.
_PARTS, _CANCELLED = (2, 3, 4), 5
_ONE_CPU = {CPU: 1}
# A count has no decimals, so a comma or a point before three digits separates thousands.
_COUNT = r"[0-9]{1,3}(?:[,.'][0-9]{3}){1,2}|[0-9]{1,9}"
_SIZE = re.compile(rf"^[ \t]*;[ \t]*Max(Procs|Nodes)[ \t]*:[ \t]*({_COUNT})\b", re.MULTILINE | re.IGNORECASE)
_ROW = re.compile(rf"^[ \t]*(-?[0-9.]+[ \t]+){{{_FIELDS - 1}}}-?[0-9]", re.MULTILINE)


def resembles(head: str, source: str) -> bool:
    return source.lower().endswith((".swf", ".swf.gz")) or bool(_SIZE.search(head) or _ROW.search(head))


def is_comment(head: str, line: int) -> bool:
    """Whether this line, counted from 1, is a comment in a file that has SWF rows."""
    return head.split("\n", line)[line - 1].lstrip().startswith(";") and bool(_ROW.search(head))


def read(text: str, source: str) -> Trace:
    rows = Rows(source)
    for number, line in enumerate(text.split("\n"), 1):
        if cells := line.partition(";")[0].split():
            try:
                rows.jobs.append(_job(cells))
            except Unusable as why:
                rows.leave_out(why, number)
    sizes = {name.lower(): int(re.sub(r"\D", "", count)) for name, count in _SIZE.findall(text)}
    return rows.trace("swf", processors=sizes.get("procs") or sizes.get("nodes") or None)


def _job(cells: list[str]) -> Job:
    def unusable(field: int, reason: str) -> Unusable:
        return Unusable(reason, f"field {field} ({_NAMES[field]})", cells[field - 1])

    def number(field: int) -> float:
        try:
            value = float(cells[field - 1])
        except ValueError:
            raise unusable(field, "not a number") from None
        if not abs(value) <= MAX_SECONDS:
            raise unusable(field, "out of range")
        return value

    if len(cells) < _FIELDS:
        raise Unusable(f"fewer than {_FIELDS} fields", value=" ".join(cells))
    number(1)
    submit, run, limit, status = number(2), number(4), number(9), number(11)
    if status in _PARTS:
        raise unusable(11, "a part of a job that has its own line")
    if status == _CANCELLED and run <= 0:
        raise unusable(11, NEVER_STARTED)
    size = 8 if number(8) > 0 else 5
    pods = number(size)
    for field, is_known in ((2, submit >= 0), (4, run >= 0), (size, pods > 0)):
        if not is_known:
            raise unusable(field, f"no {_NAMES[field]}")
    if pods > MAX_PODS or not pods.is_integer():
        raise unusable(size, "out of range")
    user = "" if cells[11] == "-1" else cells[11]
    return Job(cells[0], submit, run, _ONE_CPU, int(pods), limit if limit > 0 else None, user)
