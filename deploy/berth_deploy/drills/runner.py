"""Runs one drill, from an empty folder to its report."""

from __future__ import annotations

import asyncio
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from berth import AsyncClient, BerthError
from berth_deploy.drills.faults import Drill
from berth_deploy.drills.history import Broken, Promise, Violation
from berth_deploy.drills.report import Report
from berth_deploy.drills.rig import Rig
from berth_deploy.drills.stage import Stage


class Options(NamedTuple):
    etcd_binary: Path
    simulated_nodes: int
    seed: int = 1
    repeat: int = 1
    # For open-ended drills, in seconds.
    duration: float = 60


def run(name: str, drill: Drill, options: Options, tell: Callable[[float, str], None]) -> Report:
    report = Report(name, tell)
    with Rig(options.etcd_binary, max(options.simulated_nodes, drill.fewest_nodes), drill.needs_relay) as rig:
        asyncio.run(_perform(rig, drill, options, report))
        if report.violations:
            report.logs = tempfile.mkdtemp(prefix=f"berth-{name}-logs-")
            shutil.copytree(rig.home.logs, report.logs, dirs_exist_ok=True)
    return report


async def _perform(rig: Rig, drill: Drill, options: Options, report: Report) -> None:
    async with AsyncClient(rig.connection, retry_for=None) as client:
        stage = Stage(rig, client, report, options.seed)
        try:
            async with stage.running():
                for _ in range(options.repeat):
                    await _play(stage, drill, options.duration if drill.is_open_ended else 0)
        except* (Broken, BerthError) as failures:
            report.violations += _violations(failures)
        stage.conclude()


async def _play(stage: Stage, drill: Drill, seconds: float) -> None:
    stage.closing_time = time.monotonic() + seconds
    while True:
        async with stage.new_round():
            await drill.act(stage)
        if time.monotonic() >= stage.closing_time:
            return


def _violations(error: BaseException) -> Iterator[Violation]:
    if isinstance(error, BaseExceptionGroup):
        for each in error.exceptions:
            yield from _violations(each)
    else:
        yield error.violation if isinstance(error, Broken) else Violation(Promise.CONVERGES, str(error))
