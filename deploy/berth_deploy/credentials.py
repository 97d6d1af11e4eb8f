"""Who each process of a local cluster is: its certificate and its connection file."""

from __future__ import annotations

from pathlib import Path

from berth.connection import SERVER_NAME, Connection
from berth_deploy import etcd, files
from berth_deploy.certificates import Authority, Identity
from berth_deploy.home import Home, Settings
from berth_deploy.shape import SIMULATOR


def _identity(name: str, role: str) -> Identity:
    match role:
        case "etcd":
            return Identity(name, server_name=etcd.SERVER_NAME)
        case "apiserver":
            return Identity(name, server_name=SERVER_NAME, is_client=False)
        case "scheduler":
            return Identity("system:kube-scheduler")
        case "controller":
            return Identity("system:kube-controller-manager")
        case _ if name == SIMULATOR:
            return Identity("berth:simulated-nodes", "system:nodes")
        case _:
            return Identity(f"system:node:{name}", "system:nodes")


def provide(home: Home, settings: Settings) -> None:
    """Write every certificate that is missing or due, and every connection file.

    etcd has a CA of its own, so that no client of the API can go round it.
    """
    cluster_ca, etcd_ca = Authority(home.pki, "ca"), Authority(home.pki, "etcd-ca")

    def connect(file: Path, role: str, ca: str, holder: str) -> None:
        pems = (home.pki / name for name in (f"{ca}.crt", f"{holder}.crt", f"{holder}.key"))
        files.write(file, Connection(settings.addresses(role), *pems).dumps(file.parent))

    for name, role in settings.shape.roles.items():
        (etcd_ca if role == "etcd" else cluster_ca).issue(name, _identity(name, role))
        if role == "apiserver":
            etcd_ca.issue(f"{name}-etcd", Identity(name))
            connect(home.connection_file(name), "etcd", "etcd-ca", f"{name}-etcd")
        elif role != "etcd":
            connect(home.connection_file(name), "apiserver", "ca", name)
    cluster_ca.issue("admin", Identity("admin", "system:masters"))
    connect(home.client_file, "apiserver", "ca", "admin")
