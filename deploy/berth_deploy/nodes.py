"""A local cluster's nodes: checking their container runtime, and deleting nodes that were removed."""

import asyncio
from functools import partial
from pathlib import Path

from berth import Client, api
from berth.errors import BerthError, NotFound, Unavailable
from berth_agent.host import state
from berth_agent.runtimes.cri import client as cri
from berth_agent.shutdown import Shutdown
from berth_deploy.cluster_spec import ClusterSpec
from berth_deploy.home import Home, Progress


def check_socket(socket: str) -> None:
    if socket:
        asyncio.run(cri.check(socket))


def check_runtime(spec: ClusterSpec) -> None:
    try:
        check_socket(spec.cri)
    except Unavailable as error:
        raise BerthError(f'{error}\nWith `berth up --cri ""` the nodes simulate containers.') from error


def state_folders(home: Home) -> list[Path]:
    return sorted(home.nodes.glob("node-*/"))


def retire(home: Home, client: Client, names: set[str], progress: Progress) -> None:
    """Delete nodes that have no agent any more, with their pods and state. Safe to repeat."""
    folders = [folder for folder in state_folders(home) if folder.name in names]
    Shutdown(progress).stop_pods(folders)
    _delete(client, [api.Deletion(kind="Node", name=name) for name in sorted(names)])
    orphans = [pod.metadata for pod in client.list("pods") if pod.spec.node_name in names]
    at_once = partial(api.Deletion, kind="Pod", grace_period_seconds=0)
    _delete(client, [at_once(namespace=pod.namespace, name=pod.name) for pod in orphans])
    for folder in folders:
        state.discard(folder)


def _delete(client: Client, deletions: list[api.Deletion]) -> None:
    for result in client.delete_many(deletions):
        if result.error and not isinstance(result.error, NotFound):
            raise result.error
