"""Berth beside the real Kubernetes control plane: the same etcd, objects and cores, one after the other."""

import argparse
import asyncio
import statistics
from functools import partial
from pathlib import Path
from typing import NamedTuple

from benchmarks import chart, peer, trials, workloads
from benchmarks.hosted import BareClient, BerthOnKubernetes
from benchmarks.own import Berth, BerthWithQuota
from benchmarks.peer import Kubernetes
from benchmarks.report import number, progress

# A Lease's duration is in whole seconds, and the renewal deadline has to be shorter.
_SHORT_LEASE = {"leaseDuration": "2s", "renewDeadline": "1500ms", "retryPeriod": "250ms"}
_BINDS = ", binds/s"


class Row(NamedTuple):
    title: str
    figure: str
    # How many times better than the peer Berth is to be.
    target: float | None
    more_is_better: bool = False


class Trial(NamedTuple):
    run: object
    rows: list[Row]
    peer: object = Kubernetes
    # Another run on Berth, which takes the peer's place.
    baseline: object = None
    # For a trial on the peer's API server alone: by the heading of its column, each scheduler.
    schedulers: dict | None = None


def plan(node_count, scale):
    found = {}
    for name, work in workloads.BACKLOGS.items():
        count = int(work.count * scale)
        run = partial(trials.backlog, node_count=node_count, work=work, count=count)
        found[name] = Trial(run, [Row(f"{work.title.format(count)}{_BINDS}", "rate", work.target, True)])
        if work.baseline:
            found[name] = found[name]._replace(baseline=found[work.baseline].run)
    found["identical"].rows.append(
        Row("Memory of etcd, API server and scheduler after that, MB", "memory", 4)
    )
    # kube-scheduler evicts for every pod before it binds any, so first bind to last leaves that work out.
    found["preempting"].rows.append(
        Row("The same, from the first nomination to the last bind", "whole rate", 35, True)
    )
    lone = [
        Row(f"One pod on an idle cluster, create to bound, {each} ms", each, target)
        for each, target in (("median", 1.5), ("p99", 1))
    ]
    failover = partial(trials.failover, node_count=node_count)
    replicas, jobs = int(10_000 * scale), int(2000 * scale)
    return found | {
        "latency": Trial(partial(trials.lone_pod, node_count=node_count), lone),
        "creates": Trial(trials.creates, [Row("Single creates from 32 callers, a second", "rate", 2, True)]),
        "deployment": Trial(
            partial(trials.deployment, node_count=node_count, count=replicas),
            [Row(f"A Deployment from 0 to {replicas:,}, until all are ready, s", "seconds", 10)],
        ),
        "jobs": Trial(
            partial(trials.jobs, node_count=node_count, count=jobs),
            [Row(f"{jobs:,} one-pod Jobs that end at once, until all are complete, s", "seconds", 10)],
        ),
        "failover": Trial(failover, [Row("Leader killed, to the next bind, s", "seconds", 50)]),
        "tuned-failover": Trial(
            failover,
            [Row("The same, with the peer's lease at 2 s", "seconds", None)],
            partial(Kubernetes, **_SHORT_LEASE),
        ),
        **_on_kube_apiserver(found, failover),
    }


def _on_kube_apiserver(backlogs, failover):
    both = {"kube-scheduler": Kubernetes, "Berth on Kubernetes": BerthOnKubernetes}
    found = {}
    for name, target in ("identical", 2), ("spread", 4):
        rows = [
            backlogs[name].rows[0]._replace(target=target),
            Row("The same, until the last Event is stored", "with events", None, True),
        ]
        found[f"hosted-{name}"] = Trial(
            partial(backlogs[name].run, awaits_events=True), rows, schedulers=both
        )
    bare = {"With an Event each": partial(BareClient, True), "Binds alone": partial(BareClient, False)}
    ceiling = Row("A bare client that decides nothing, binds/s", "rate", None, True)
    return found | {
        "hosted-failover": Trial(
            failover, [Row("Leader killed, to the next bind, s", "seconds", 3)], schedulers=both
        ),
        "ceiling": Trial(backlogs["identical"].run, [ceiling], schedulers=bare),
    }


def sides_of(trial, own, alone):
    """By the heading of its column, each system and what runs on it."""
    if trial.schedulers:
        return {heading: (system, trial.run) for heading, system in trial.schedulers.items()}
    if trial.baseline:
        return {"Berth, plain": (own, trial.baseline), "Berth": (own, trial.run)}
    return ({} if alone else {"Kubernetes": (trial.peer, trial.run)}) | {"Berth": (own, trial.run)}


async def measure(title, sides, runs):
    """Each side's figures, run by run. They take turns, so that a machine's slow spell hits both."""
    figures = [[] for _ in sides]
    for turn in range(1, runs + 1):
        for (side, (make, run)), results in zip(sides.items(), figures, strict=True):
            async with make() as system:
                results.append(await run(system))
            shown = ", ".join(f"{name} {number(value)}" for name, value in results[-1].items())
            progress(f"{title}: {side}, run {turn}: {shown}")
    return figures


def line(row, values):
    """A row of the table. `values` are the peer's, if it ran, and then Berth's, each in order."""
    medians = [*map(statistics.median, values)]
    cells = [
        number(median) + f" ({number(each[0])} to {number(each[-1])})" * (len(each) > 1)
        for median, each in zip(medians, values, strict=True)
    ]
    if len(medians) == 2:
        ratio = medians[1] / medians[0] if row.more_is_better else medians[0] / medians[1]
        cells += [
            f"{ratio:.{1 if ratio >= 1 else 2}f}x",
            f"{row.target}x, {'met' if ratio >= row.target else 'missed'}" if row.target else "",
        ]
    return f"| {' | '.join([row.title, *cells])} |"


async def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(plan(1, 1))}. Default: all")
    parser.add_argument("--nodes", type=int, default=workloads.NODES)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--alone", action="store_true", help="measure only Berth")
    parser.add_argument("--quota", action="store_true", help="put Berth's pods under a quota that they fit")
    parser.add_argument("--chart", type=Path, metavar="FILE", help="draw the bind rates, as SVG")
    flags = parser.parse_args()
    if flags.nodes < 500 or flags.runs < 1:
        parser.error("it takes at least 500 nodes and one run")
    planned = plan(flags.nodes, flags.nodes / workloads.NODES)
    if unknown := [name for name in flags.names if name not in planned]:
        parser.error(f"there is no {unknown[0]}: choose from {', '.join(planned)}")
    if not flags.alone and (complaint := peer.missing((*peer.PROGRAMS, "kube-controller-manager"))):
        parser.error(f"{complaint} Or measure Berth --alone.")
    bars, heading = {}, []
    for name in flags.names or sorted(planned, key=lambda name: bool(planned[name].baseline)):
        if (trial := planned[name]).schedulers and flags.alone:
            continue
        sides = sides_of(trial, BerthWithQuota if flags.quota else Berth, flags.alone)
        columns = [f"On {flags.nodes:,} nodes", *sides, *["Better by", "Target"] * (len(sides) - 1)]
        if columns != heading:
            print("\n" * bool(heading) + f"| {' | '.join(columns)} |\n|{' --- |' * len(columns)}")
            heading = columns
        figures = await measure(trial.rows[0].title, sides, flags.runs)
        for row in trial.rows:
            values = [sorted(each[row.figure] for each in runs) for runs in figures]
            print(line(row, values), flush=True)
            if row.title.endswith(_BINDS) and not (trial.baseline or trial.schedulers):
                medians = map(statistics.median, values)
                bars[row.title.removesuffix(_BINDS)] = dict(zip(sides, medians, strict=True))
    if flags.chart and bars:
        flags.chart.write_text(chart.bars(f"Binds a second on {flags.nodes:,} nodes", bars))


if __name__ == "__main__":
    asyncio.run(main())
