"""A local cluster's nodes: their container runtime, their pods' end, and those that it no longer has."""

from __future__ import annotations

import asyncio
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from berth import Client, api, files
from berth.errors import BerthError, NotFound, Unavailable
from berth_agent import state
from berth_agent.cri import client as cri
from berth_deploy import logs, programs
from berth_deploy.home import Home
from berth_deploy.shape import MAX_NODES, Shape


def check_socket(socket: str) -> None:
    if socket:
        asyncio.run(cri.check(socket))


def check_runtime(shape: Shape) -> None:
    try:
        check_socket(shape.cri)
    except Unavailable as error:
        raise BerthError(f'{error}\nWith `berth up --cri ""` the nodes simulate containers.') from error


def state_folders(home: Home) -> list[Path]:
    return sorted(home.nodes.glob("node-*/"))


def stop_pods(home: Home, folders: list[Path]) -> None:
    """End all that runs on the nodes with these state folders. Their agents must have ended."""

    def stop(folder: Path) -> None:
        command = programs.python("-m", "berth_agent", "--state-dir", folder, "--stop-pods")
        log = home.log(folder.name)
        with open(log, "ab", opener=files.private) as output:
            done = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output)
        if done.returncode:
            raise BerthError(f"cannot stop the pods of {folder.name}. The end of {log}:\n{logs.tail(log)}")

    with ThreadPoolExecutor(MAX_NODES) as pool:
        attempts = [pool.submit(stop, folder) for folder in folders]
    for attempt in attempts:
        attempt.result()


def retire(home: Home, client: Client, names: set[str]) -> None:
    """Delete nodes that have no agent any more, with their pods and state. Safe to repeat."""
    folders = [folder for folder in state_folders(home) if folder.name in names]
    stop_pods(home, folders)
    _delete(client, [api.Deletion(kind="Node", name=name) for name in sorted(names)])
    stranded = [pod.metadata for pod in client.list("pods") if pod.spec.node_name in names]
    _delete(
        client,
        [
            api.Deletion(kind="Pod", namespace=pod.namespace, name=pod.name, grace_period_seconds=0)
            for pod in stranded
        ],
    )
    for folder in folders:
        state.discard(folder)


def _delete(client: Client, deletions: list[api.Deletion]) -> None:
    for result in client.delete_many(deletions):
        if result.error and not isinstance(result.error, NotFound):
            raise result.error
