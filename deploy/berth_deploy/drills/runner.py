"""Runs one drill, from an empty folder to its report."""

import asyncio
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from berth import AsyncClient, BerthError
from berth_deploy.drills.cluster import DrillCluster
from berth_deploy.drills.faults import Drill
from berth_deploy.drills.harness import Harness
from berth_deploy.drills.history import DrillFailed, Invariant, Violation
from berth_deploy.drills.report import Report


class Options(NamedTuple):
    etcd_binary: Path
    simulated_nodes: int
    seed: int = 1
    repeat: int = 1
    # For open-ended drills, in seconds.
    duration: float = 60


def run(name: str, drill: Drill, options: Options, on_note: Callable[[float, str], None]) -> Report:
    report = Report(name, on_note)
    nodes = max(options.simulated_nodes, drill.fewest_nodes)
    with DrillCluster(options.etcd_binary, nodes, drill.needs_relay) as cluster:
        asyncio.run(_run(cluster, drill, options, report))
        if report.violations:
            report.logs = tempfile.mkdtemp(prefix=f"berth-{name}-logs-")
            shutil.copytree(cluster.home.logs, report.logs, dirs_exist_ok=True)
    return report


async def _run(cluster: DrillCluster, drill: Drill, options: Options, report: Report) -> None:
    async with AsyncClient(cluster.connection, retry_for=None) as client:
        harness = Harness(cluster, client, report, options.seed)
        try:
            async with harness.running():
                for _ in range(options.repeat):
                    await _run_rounds(harness, drill, options.duration if drill.is_open_ended else 0)
        except* (DrillFailed, BerthError) as failures:
            report.violations += _violations(failures)
        harness.check_clients()


async def _run_rounds(harness: Harness, drill: Drill, seconds: float) -> None:
    harness.deadline = time.monotonic() + seconds
    while True:
        async with harness.new_round():
            await drill.act(harness)
        if time.monotonic() >= harness.deadline:
            return


def _violations(error: BaseException) -> Iterator[Violation]:
    if isinstance(error, BaseExceptionGroup):
        for each in error.exceptions:
            yield from _violations(each)
    elif isinstance(error, DrillFailed):
        yield error.violation
    else:
        yield Violation(Invariant.CONVERGES, str(error))
