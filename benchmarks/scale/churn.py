"""Deployments that come and go at a steady rate: nothing may pile up, in any process or in etcd."""

import itertools
import time

from benchmarks import workloads
from benchmarks.report import Table, number, progress
from benchmarks.scale.cluster import PATIENCE_SECONDS, Cluster, simulating
from tests.support import eventually

# One Deployment is created each second, and deleted this much later.
_LIFE_SECONDS = 10
_PARTS = 4
# The first quarter fills the watch history and precedes etcd's first compaction, so the second is the base.
_MOST_GROWTH = 1.1


def measure(flags):
    part_seconds, steps = 60 * flags.minutes / _PARTS, itertools.count()
    peaks = []
    with Cluster(simulating(flags)) as cluster:
        cluster.settle()
        terms, began = cluster.terms(), time.monotonic()
        for part in range(1, _PARTS + 1):
            readings = []
            while not readings or time.monotonic() < began + part * part_seconds:
                step = next(steps)
                _replace(cluster.client, step, flags.rate)
                readings.append(cluster.megabytes() | {"etcd's database": cluster.etcd().dbSize / 1e6})
                time.sleep(max(began + step + 1 - time.monotonic(), 0))
            # Garbage collection and compaction make saw teeth, so a single reading would be luck.
            peaks.append({name: max(each.get(name, 0) for each in readings) for name in readings[0]})
            progress(", ".join(f"{name} {number(size)} MB" for name, size in peaks[-1].items()))
        rate = next(steps) * flags.rate / (time.monotonic() - began)
        pods, events = (len(cluster.client.list(kind)) for kind in ("pods", "events"))
        lost, crashes = len(terms.items() - cluster.terms().items()), cluster.restarts()

    table = Table(f"{flags.minutes:g} minutes of churn on {flags.nodes:,} nodes", "Figure")
    table.add(
        "Pods created a second", rate, target=f"keeps up with {flags.rate}", met=rate >= 0.95 * flags.rate
    )
    table.at_most("Pods at the end", pods, 2 * _LIFE_SECONDS * flags.rate, "twice those wanted")
    table.add("Events at the end, which are kept for an hour", events)
    table.at_most("Leaders that lost their lease", lost, 0)
    table.at_most("Processes that crashed", crashes, 0)
    return [table, _trend(peaks, part_seconds / 60)]


def _replace(client, step, replicas):
    # No two have the same labels or requests, so whatever is cached by those must be dropped again.
    client.apply([workloads.deployment(f"app-{step}", replicas, memory=f"{100_000 + step}Ki")])
    if step >= _LIFE_SECONDS:
        oldest = f"app-{step - _LIFE_SECONDS}"
        eventually(
            lambda: client.get("deployment", oldest).status.ready_replicas == replicas, PATIENCE_SECONDS
        )
        client.delete("deployment", oldest)


def _trend(peaks, minutes):
    spans = (f"Minutes {part * minutes:g} to {(part + 1) * minutes:g}" for part in range(_PARTS))
    table = Table("Most MB", *spans)
    for name in peaks[0]:
        sizes = [each[name] for each in peaks]
        target = f"the last at most {_MOST_GROWTH} times the second"
        table.add(name, *sizes, target=target, met=sizes[-1] <= _MOST_GROWTH * sizes[1])
    return table
