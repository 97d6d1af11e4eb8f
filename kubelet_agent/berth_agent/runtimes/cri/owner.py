"""Labels that mark a node's containers. Several nodes, clusters and programs may share one runtime."""

import json
from pathlib import Path
from typing import NamedTuple

from berth.client.connection import Connection, cluster_id
from berth.errors import Conflict, Invalid
from berth.util import files
from berth_agent.runtimes.cri.client import CriClient
from berth_agent.runtimes.cri.v1 import cri_pb2 as pb

# Not the kubelet's label: a kubelet on the same runtime would take the pod for one of its own, and end it.
POD_LABEL = "berth.dev/pod-uid"
FILE_NAME = "cri.json"


class Listing(NamedTuple):
    sandboxes: list[pb.PodSandbox]
    containers: list[pb.Container]


class Owner(NamedTuple):
    """Kept in the node's state folder for as long as the runtime may have something of the node's."""

    socket: str
    cluster: str
    node: str

    def labels(self, uid: str | None = None) -> dict[str, str]:
        """The labels on all the node's sandboxes and containers, or with `uid` on one pod's."""
        labels = {"berth.dev/cluster": self.cluster, "berth.dev/node": self.node}
        return labels if uid is None else labels | {POD_LABEL: uid}

    async def listing(self, cri: CriClient, uid: str | None = None, *, timeout: float) -> Listing:
        labels = self.labels(uid)
        sandboxes = pb.ListPodSandboxRequest(filter=pb.PodSandboxFilter(label_selector=labels))
        containers = pb.ListContainersRequest(filter=pb.ContainerFilter(label_selector=labels))
        return Listing(
            [*(await cri.call(sandboxes, pb.ListPodSandboxResponse, timeout)).items],
            [*(await cri.call(containers, pb.ListContainersResponse, timeout)).containers],
        )


def load(state: Path) -> Owner | None:
    path = state / FILE_NAME
    try:
        return Owner(**json.loads(path.read_bytes()))
    except FileNotFoundError:
        return None
    except (OSError, ValueError, TypeError) as error:
        raise Invalid(f"{path} is damaged ({error})") from error


def check(state: Path, socket: str | None, node: str) -> None:
    """Refuse to go on in a way that would leave an earlier agent's containers running unseen."""
    if (earlier := load(state)) and (earlier.socket, earlier.node) != (socket, node):
        raise Conflict(
            f'{state} belongs to the containers of node "{earlier.node}" at {earlier.socket}: '
            "use that --name and --cri, or first stop them with --stop-pods"
        )


def claim(state: Path, socket: str, node: str, connection: Connection) -> Owner:
    owner = load(state) or Owner(socket, cluster_id(connection.pems()[0]), node)
    files.write(state / FILE_NAME, json.dumps(owner._asdict()))
    return owner
