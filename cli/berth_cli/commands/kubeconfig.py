"""`berth kubeconfig`."""

import base64
import contextlib
import socket
from typing import Any

from berth.client.connection import Connection
from berth.errors import Invalid, Unavailable
from berth_cli import terminal
from berth_cli.output import formats
from berth_cli.resources import session

_CONNECT_SECONDS = 1


def kubeconfig() -> None:
    """Print what kubectl, Helm and Kubernetes' client libraries need to use the cluster as you.

    It holds your key or token, so keep it private: (umask 077; berth kubeconfig > FILE)
    """
    # Connecting renews a certificate that is due. A stopped cluster is fine: the present one is used.
    with contextlib.suppress(Unavailable):
        session.connect().close()
    connection = Connection.load()
    if not connection.gateways:
        raise Invalid(
            "the connection file names no gateways: run `berth down` and `berth up`, or `berth init`"
        )
    answering = next(filter(_answers, connection.gateways), None)
    if not answering:
        terminal.note(f"Warning: nothing answers at {', '.join(connection.gateways)} just now")
    terminal.write(formats.as_yaml(document(connection, answering or connection.gateways[0])))


def document(connection: Connection, current: str) -> dict[str, Any]:
    """A kubeconfig names one server, so each of the others has a context of its own."""
    ca, key, certificate = (base64.b64encode(pem or b"").decode() for pem in connection.pems())
    proof = (
        {"token": connection.token}
        if connection.token
        else {"client-certificate-data": certificate, "client-key-data": key}
    )
    others = (each for each in connection.gateways if each != current)
    servers = {"berth": current} | {f"berth-{number}": each for number, each in enumerate(others, 2)}
    return {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "berth",
        "clusters": [
            {"name": name, "cluster": {"server": f"https://{address}", "certificate-authority-data": ca}}
            for name, address in servers.items()
        ],
        "contexts": [{"name": name, "context": {"cluster": name, "user": "berth"}} for name in servers],
        "users": [{"name": "berth", "user": proof}],
    }


def _answers(address: str) -> bool:
    host, _, port = address.rpartition(":")
    with contextlib.suppress(OSError, ValueError):
        socket.create_connection((host.strip("[]"), int(port)), _CONNECT_SECONDS).close()
        return True
    return False
