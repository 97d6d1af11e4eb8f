"""Starting processes that outlive their parent, and finding and stopping them later.

A record of each is written to the `run` folder before it runs, so none is lost or started twice.
"""

from __future__ import annotations

import contextlib
import json
import os
import signal
import subprocess
import time
from collections.abc import Iterable
from dataclasses import asdict, dataclass

import psutil

from berth.errors import BerthError
from berth.util import files
from berth_agent.runtimes.process.shim import birth
from berth_deploy.home import Home
from berth_deploy.programs import Program

SUPERVISOR = "supervisor"
# Runs the program only after it reads a line. If the parent dies first, the program never runs.
_GATE = ("/bin/sh", "-c", 'read -r line && exec "$@" </dev/null', "berth")
# Clients go first, so that a leader can still hand back its term.
_STOP_ORDER = (("scheduler", "controller", "agent"), ("apiserver",))
_GRACE_SECONDS = 5


@dataclass(frozen=True)
class Record:
    """Like a pid file: describes the process that was last started under a name."""

    name: str
    role: str
    pid: int
    # Identifies the process's start, so that a reused pid is not mistaken for it, even after a reboot.
    birth: str
    started_at: float
    restarts: int = 0
    # How it ended, once the supervisor has seen that.
    ending: str = ""

    @property
    def is_alive(self) -> bool:
        return birth(self.pid) == self.birth and not _has_ended(self.pid)

    def save(self, home: Home) -> None:
        files.write(home.run / f"{self.name}.json", json.dumps(asdict(self)), durable=False)

    def send(self, number: signal.Signals) -> None:
        if self.is_alive:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.pid, number)


def records(home: Home) -> dict[str, Record]:
    found = {}
    for path in home.run.glob("*.json"):
        # Only a power cut can tear a record, and it ends the process too.
        with contextlib.suppress(FileNotFoundError, ValueError, TypeError):
            found[path.stem] = Record(**json.loads(path.read_bytes()))
    return found


def running(home: Home) -> dict[str, Record]:
    return {name: record for name, record in records(home).items() if record.is_alive}


def forget(home: Home) -> None:
    """Drop all records. Their processes must have ended."""
    for path in home.run.glob("*.json"):
        path.unlink()


def start(home: Home, program: Program, restarts: int = 0) -> tuple[subprocess.Popen[bytes], Record]:
    """Run a program in a session of its own, with its log file as its only output."""
    with open(home.log(program.name), "ab", opener=files.private) as log:
        child = subprocess.Popen(
            [*_GATE, *program.command],
            cwd=home.path,
            env=program.environment | {"BERTH_HOME": str(home.path)},
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
    assert child.stdin
    with child.stdin as gate:
        record = Record(program.name, program.role, child.pid, birth(child.pid) or "", time.time(), restarts)
        record.save(home)
        gate.write(b"\n")
    return child, record


def stop(processes: Iterable[Record]) -> None:
    """End a cluster's processes, each before those that it depends on."""
    everyone = list(processes)
    for roles in _STOP_ORDER:
        end([record for record in everyone if record.role in roles])
    # One at a time: a leader spends seconds trying to hand over to a member that is stopping too.
    for member in (record for record in everyone if record.role == "etcd"):
        end([member])


def end(group: list[Record], grace: float = _GRACE_SECONDS) -> None:
    """Ask processes to end, and kill those that don't."""
    for record in group:
        record.send(signal.SIGTERM)
        record.send(signal.SIGCONT)
    for record in _still_running_after(group, grace):
        record.send(signal.SIGKILL)
    if stuck := _still_running_after(group, _GRACE_SECONDS):
        raise BerthError(f"{stuck[0].name} (pid {stuck[0].pid}) is still there after SIGKILL")


def _still_running_after(group: list[Record], seconds: float) -> list[Record]:
    deadline = time.monotonic() + seconds
    while (group := [record for record in group if record.is_alive]) and time.monotonic() < deadline:
        time.sleep(0.01)
    return group


def _has_ended(pid: int) -> bool:
    try:
        process = psutil.Process(pid)
        # A process shows as a zombie once its first thread has ended, while the others hold its ports.
        return process.status() == psutil.STATUS_ZOMBIE and process.num_threads() <= 1
    except psutil.Error:
        return True
