"""Replays a trace in the Standard Workload Format with `berth simulate`, and checks each job's times.

KTH-SP2.swf is in the Parallel Workloads Archive, https://www.cs.huji.ac.il/labs/parallel/workload/.
The check imports nothing of Berth's, and reads both files itself.
"""

import argparse
import csv
import hashlib
import math
import re
import resource
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import NamedTuple

# The CSV is rounded.
_SLACK = 0.002


class Job(NamedTuple):
    submit: float
    # Its run time, or its limit if that is less.
    length: float
    size: float


def read_swf(path):
    """The jobs by name, and the number of processors."""
    text, jobs = path.read_text(), {}
    for fields in (line.split() for line in text.splitlines() if line.strip()[:1] not in ("", ";")):
        submit, _, run, used, _, _, asked, limit = map(float, fields[1:9])
        if run >= 0 and (size := asked if asked > 0 else used) > 0:
            jobs[fields[0]] = Job(submit, min(run, limit if limit > 0 else math.inf), size)
    return jobs, int(re.search(r"MaxProcs:\s*(\d+)", text)[1])


def read_runs(path):
    """The name, start and end of each job that ran."""
    with path.open(newline="") as rows:
        return [
            (row["name"], float(row["start"]), float(row["end"]))
            for row in csv.DictReader(rows)
            if row["end"]
        ]


def faults(jobs, runs, capacity):
    times = Counter(name for name, _, _ in runs)
    for name, job in jobs.items():
        if times[name] != (job.size <= capacity):
            yield f"job {name} ran {times[name]} times"
    changes = Counter()
    for name, start, end in runs:
        job = jobs[name]
        if start < job.submit - _SLACK:
            yield f"job {name} started early"
        if abs(end - start - job.length) > _SLACK:
            yield f"job {name} ran for {end - start:g} s, not {job.length:g}"
        changes[round(start, 3)] += job.size
        changes[round(end, 3)] -= job.size
    used = 0
    for time in sorted(changes):
        used += changes[time]
        if used > capacity:
            yield f"{used:g} of {capacity} are in use at {time}"


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.simulate", description=__doc__)
    parser.add_argument("trace", type=Path)
    parser.add_argument("--config", metavar="FILE", help="the scheduler's configuration")
    flags = parser.parse_args()
    jobs, processors = read_swf(flags.trace)
    with tempfile.TemporaryDirectory() as folder:
        written = Path(folder, "jobs.csv")
        command = [sys.executable, "-m", "berth_cli", "simulate", "--trace", flags.trace, "--jobs", written]
        subprocess.run(command + ["--config", flags.config] * bool(flags.config), check=True)
        runs, digest = read_runs(written), hashlib.sha256(written.read_bytes()).hexdigest()
    used, found = resource.getrusage(resource.RUSAGE_CHILDREN), [*faults(jobs, runs, processors)]
    pods = sum(job.size for job in jobs.values())
    print(f"\n{len(runs):,} of {len(jobs):,} jobs ran ({pods:,.0f} pods). SHA-256 of the CSV: {digest[:12]}.")
    print(f"{used.ru_utime + used.ru_stime:.0f} s of CPU, and at most {used.ru_maxrss / 1024:.0f} MiB.")
    print(*found[:20], f"{len(found)} faults.", sep="\n")
    return bool(found)


if __name__ == "__main__":
    sys.exit(main())
