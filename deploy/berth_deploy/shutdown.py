"""Stopping a local cluster."""

from berth_agent.shutdown import Shutdown
from berth_deploy import nodes, processes
from berth_deploy.home import Home, Progress
from berth_deploy.processes import SUPERVISOR

# Time for the supervisor to stop every process in turn. If it doesn't, we do.
_SUPERVISOR_GRACE_SECONDS = 30


def down(home: Home, progress: Progress, *, now: bool = False) -> bool:
    """Stop every process and pod, and keep the data. Returns whether the cluster was running."""
    with home.wrapping_os_errors():
        if not home.load():
            return False
        with home.locked(progress):
            home.check_usable(progress)
            was_running = bool(processes.running(home))
            if was_running:
                progress(f"Stopping the cluster in {home.path}")
            stop(home, progress, now=now)
            return was_running


def stop(home: Home, progress: Progress, *, now: bool = False) -> None:
    """The pods go last, or the controllers would replace them as they ended."""
    shutdown = Shutdown(progress, now=now)
    with shutdown.taking_ctrl_c():
        if supervisor := processes.running(home).get(SUPERVISOR):
            processes.end([supervisor], _SUPERVISOR_GRACE_SECONDS)
        processes.stop(processes.running(home).values())
        shutdown.stop_pods(nodes.state_folders(home))
        processes.forget(home)
