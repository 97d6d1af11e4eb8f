"""Keeps a local cluster's processes running and their logs bounded.

The processes don't need it: if it is killed they carry on, and the next supervisor adopts them.
"""

from __future__ import annotations

import argparse
import asyncio
import dataclasses
import fcntl
import logging
import os
import signal
import subprocess
import time
from pathlib import Path

from berth.component import service
from berth.errors import BerthError
from berth_deploy import logs, processes, programs
from berth_deploy.home import Home
from berth_deploy.processes import Record
from berth_deploy.programs import Program

log = logging.getLogger("berth.supervisor")

_TICK_SECONDS = 0.1
_FIRST_PAUSE, _LONGEST_PAUSE = 0.5, 15.0
# A process that ran this long is not in a crash loop.
_STEADY_SECONDS = 10


def backoff(last_pause: float, ran_for: float) -> float:
    """How long to wait before starting a process again."""
    if ran_for >= _STEADY_SECONDS:
        return _FIRST_PAUSE
    return min(max(2 * last_pause, _FIRST_PAUSE), _LONGEST_PAUSE)


def describe_exit(code: int | None) -> str:
    if code is None:
        return "ended"  # Only a parent learns the status.
    if code < 0:
        return f"was ended by signal {-code} ({signal.strsignal(-code)})"
    return f"exited with status {code}"


class SupervisedProcess:
    """Keeps one program running."""

    def __init__(self, home: Home, program: Program, record: Record | None) -> None:
        self._home, self._program = home, program
        self.record = record
        self._child: subprocess.Popen[bytes] | None = None
        self._pause = 0.0
        self._since = time.monotonic()
        # When to start the process; None while it runs.
        self._start_at: float | None = None if record and record.is_alive else self._since
        if self._start_at is None:
            log.info("adopted %s", program.name)

    def reconcile(self, now: float) -> None:
        if self._start_at is None:
            self._check(now)
        elif now >= self._start_at:
            self._start(now)

    def reap(self) -> int | None:
        """The exit status, if the process is our own child and has ended."""
        return self._child.poll() if self._child else None

    def _check(self, now: float) -> None:
        assert self.record
        if self.record.is_alive:
            return
        self._back_off(now)
        self.record = dataclasses.replace(self.record, ending=describe_exit(self.reap()))
        log.warning("%s %s; starting it again in %g s", self.record.name, self.record.ending, self._pause)
        self.record.save(self._home)

    def _start(self, now: float) -> None:
        self._since = now
        restarts = self.record.restarts + 1 if self.record else 0
        try:
            self._child, self.record = processes.start(self._home, self._program, restarts)
        except OSError:
            self._back_off(now)
            raise
        self._start_at = None
        log.info("started %s as pid %d", self.record.name, self.record.pid)

    def _back_off(self, now: float) -> None:
        self._pause = backoff(self._pause, now - self._since)
        self._start_at = now + self._pause


async def supervise(home: Home, etcd_binary: Path) -> None:
    """Run the cluster until cancelled, or until its folder is deleted. Then stop its processes."""
    settings = home.load()
    if not settings:
        raise BerthError(f"there is no cluster in {home.path}")
    lock = os.open(home.run, os.O_RDONLY)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise BerthError(f"{home.path} has a supervisor already") from None

    found = processes.records(home)
    wanted = programs.of_cluster(home, settings, etcd_binary)
    supervised = [SupervisedProcess(home, program, found.get(program.name)) for program in wanted]
    log_files = [home.log(name) for name in (processes.SUPERVISOR, *settings.spec.roles)]
    try:
        while _still_there(home.run, lock):
            _tick(supervised, log_files)
            await asyncio.sleep(_TICK_SECONDS)
    finally:
        log.info("stopping")
        processes.stop(process.record for process in supervised if process.record)
        for process in supervised:
            process.reap()


def _tick(supervised: list[SupervisedProcess], log_files: list[Path]) -> None:
    # A full disk or process table is no reason to give up on the cluster.
    for process in supervised:
        try:
            process.reconcile(time.monotonic())
        except OSError as error:
            log.error("%s", error)
    for file in log_files:
        try:
            logs.rotate(file)
        except OSError as error:
            log.error("cannot rotate %s: %s", file, error)


def _still_there(folder: Path, descriptor: int) -> bool:
    try:
        return os.path.samestat(folder.stat(), os.fstat(descriptor))
    except FileNotFoundError:
        return False


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--home", type=Path, required=True, help="the cluster's folder")
    parser.add_argument("--etcd", type=Path, required=True, help="the etcd binary")
    flags = parser.parse_args()
    service.run(lambda: supervise(Home(flags.home), flags.etcd))
