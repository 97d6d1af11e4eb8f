"""Removes a drill's cluster when stdin closes, so that even a killed drill leaves nothing behind."""

import shutil
import signal
import sys
from pathlib import Path

from berth_agent.shutdown import Shutdown
from berth_deploy import nodes, processes
from berth_deploy.home import Home


def remove(home: Home) -> None:
    alive = [*processes.running(home).values()]
    for record in alive:
        record.send(signal.SIGKILL)
    processes.end(alive)
    Shutdown(lambda _: None, now=True).stop_pods(nodes.state_folders(home))
    shutil.rmtree(home.path)


if __name__ == "__main__":
    sys.stdin.read()
    remove(Home(Path(sys.argv[1])))
