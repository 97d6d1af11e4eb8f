"""What is particular to the output of Slurm's `sacct`."""

import re
from collections.abc import Collection, Mapping

from berth_sim.replay.readers.rows import NEVER_STARTED, NOT_FINISHED, Unusable
from berth_sim.replay.trace import CPU, GPU, MEMORY

# Read besides the usual fields. What was allocated counts before what was requested.
RESOURCE_COLUMNS = ("alloctres", "reqtres", "allocgres")
STATE = "state"

_OWN_COLUMNS = {*RESOURCE_COLUMNS, "jobidraw", "elapsedraw", "timelimitraw", "alloccpus", "nnodes", "reqmem"}
_UNFINISHED = ("PENDING", "RUNNING", "SUSPENDED", "COMPLETING", "CONFIGURING")
_AMOUNT = re.compile(r"([0-9]{1,15}(?:\.[0-9]+)?)([KMGTP]?)")


def is_sacct(titles: Collection[str], separator: str) -> bool:
    """`titles` are simplified. A spreadsheet may have changed the separator."""
    has_job = "jobid" in titles or "jobidraw" in titles
    return "submit" in titles and ((has_job and separator == "|") or bool(_OWN_COLUMNS & {*titles}))


def is_step(job_id: str) -> bool:
    """Such as `12.batch`, `12.extern` or `12_3.0`, which ran inside what their job was given."""
    return bool(re.match(r"[0-9_+]+\.", job_id))


def check_state(state: str, run: float | None = None) -> None:
    if state.upper().startswith(_UNFINISHED):
        raise Unusable(NOT_FINISHED, "State", state)
    # Older versions give such a job a start, at the moment that it was cancelled.
    if state.upper().startswith("CANCELLED") and run == 0:
        raise Unusable(NEVER_STARTED, "State", state)


def amount(text: str, plain_unit: int = 1) -> float:
    """Slurm shortens counts as it does memory: 2,048 CPUs may be `2K`."""
    if not (found := _AMOUNT.fullmatch(text.upper())):
        raise Unusable("not an amount")
    return float(float(found[1]) * (1024 ** ("KMGTP".index(found[2]) + 1) if found[2] else plain_unit))


def trackable(text: str) -> dict[str, float]:
    """The whole job's amounts, and its `node`s, in `cpu=8,gres/gpu=2,gres/gpu:a100=2,mem=64G,node=2`."""
    found: dict[str, float] = {}
    by_model = 0.0
    for item in text.lower().split(","):
        name, _, count = item.strip().rpartition("=" if "=" in item else ":")
        name = name.removeprefix("gres/")
        if name.startswith("gpu:"):
            by_model += amount(count)
        elif resource := {"cpu": CPU, "mem": MEMORY, "gpu": GPU, "node": "node"}.get(name):
            found[resource] = amount(count, 2**20 if resource == MEMORY else 1)
        elif not name:
            raise Unusable("not a list of resources")
    # Where both are given, the total includes each model's count.
    return {GPU: by_model} | found if by_model else found


def requested_memory(text: str, totals: Mapping[str, float], nodes: int) -> float:
    """ReqMem, which older versions give for each CPU (`4Gc`) or node (`4Gn`)."""
    times = {"c": totals.get(CPU, 1), "n": nodes}.get(text[-1], 1)
    return amount(text.rstrip("cn?"), 2**20) * times
