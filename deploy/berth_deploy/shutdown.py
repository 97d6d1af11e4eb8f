"""Stopping a local cluster."""

from __future__ import annotations

from berth_deploy import nodes, processes
from berth_deploy.home import Home, Say
from berth_deploy.processes import SUPERVISOR

# Time for the supervisor to stop every process in turn. If it doesn't, we do.
_SUPERVISOR_GRACE_SECONDS = 30


def down(home: Home, say: Say) -> bool:
    """Stop every process and pod, and keep the data. Returns whether the cluster was running."""
    with home.explained():
        if not home.load():
            return False
        with home.locked(say):
            home.claim(say)
            was_running = bool(processes.living(home))
            if was_running:
                say(f"Stopping the cluster in {home.path}")
            stop(home, say)
            return was_running


def stop(home: Home, say: Say) -> None:
    if supervisor := processes.living(home).get(SUPERVISOR):
        processes.end([supervisor], _SUPERVISOR_GRACE_SECONDS)
    processes.stop(processes.living(home).values())
    nodes.stop_pods(home, nodes.state_folders(home))
    processes.forget(home)
