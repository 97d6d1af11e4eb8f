"""Which node's agent may touch a volume's data."""

from collections.abc import Iterable
from pathlib import PurePosixPath

from berth import api
from berth.conventions import volumes
from berth.conventions.volumes import Volume
from berth_controller.reconcilers.storage import index
from berth_controller.state import State
from berth_controller.storage_keys import has_live_agent


class NoNode(Exception):
    """No node can be chosen to work on the volume's data. The message says why."""


def node_for(volume: Volume, state: State) -> str | None:
    """The node's name, or None while every node that could do it is down. Raises NoNode."""
    if volume.metadata.annotations.get(volumes.PROVISIONED_BY) == volumes.NFS_PROVISIONER:
        present = state.named(api.Node, "", volume.metadata.labels.get(volumes.WORKER, ""))
        if present and has_live_agent(present):
            return str(present.metadata.name)
        return next(
            (each.metadata.name for each in index.find(state, "agents", "real") if _roots(each)), None
        )
    if not (path := volumes.host_path(volume)):
        raise NoNode("it is neither a folder under a node's storage root nor one that Berth made on NFS")
    nodes = [node for node in _candidates(volume, state) if volumes.is_reachable(volume, node)]
    if len(nodes) > 1 or not volume.spec.HasField("node_affinity"):
        nodes = [node for node in nodes if any(map(PurePosixPath(path).is_relative_to, _roots(node)))]
        if not nodes:
            raise NoNode(f"{path} is not under a storage root of any node")
    if len(nodes) > 1:
        raise NoNode(f"{path} could be on any of {len(nodes)} nodes: its nodeAffinity must pick one")
    if not nodes:
        raise NoNode("no node matches its nodeAffinity")
    if not nodes[0].status.runtime_handlers:
        raise NoNode(f"its node {nodes[0].metadata.name} has no agent")
    return str(nodes[0].metadata.name)


def _roots(node: api.Node) -> list[str]:
    return node.metadata.annotations.get(volumes.STORAGE_ROOTS, "").splitlines()


def _candidates(volume: Volume, state: State) -> Iterable[api.Node]:
    """Nearly every local volume names its host, which spares a walk over the nodes."""
    hosts = [
        next(
            (e.values for e in term.match_expressions if (e.key, e.operator) == (volumes.HOSTNAME, "In")), ()
        )
        for term in volume.spec.node_affinity.required.node_selector_terms
    ]
    if not hosts:
        return index.find(state, "real")
    if not all(hosts):
        return state.everywhere(api.Node)
    return [
        node for host in {host for each in hosts for host in each} for node in index.find(state, "host", host)
    ]
