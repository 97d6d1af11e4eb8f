"""Who each process of a local cluster is: its certificate and its connection file."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

from berth import files, identities
from berth.certificates import Identity
from berth.connection import SERVER_NAME, Connection
from berth_apiserver.store import encryption
from berth_deploy import etcd, ports
from berth_deploy.certificates import Authority
from berth_deploy.home import Home, Settings
from berth_deploy.shape import SIMULATOR

_LOOPBACK = ("localhost", ports.HOST)


def _identity(name: str, role: str) -> Identity:
    match role:
        case "etcd":
            return Identity(name, names=(etcd.SERVER_NAME, *_LOOPBACK))
        case "apiserver":
            return Identity(name, names=(SERVER_NAME, *_LOOPBACK), is_client=False)
        case "scheduler":
            return Identity(identities.SCHEDULER)
        case "controller":
            return Identity(identities.CONTROLLER)
        case _ if name == SIMULATOR:
            return Identity(identities.FLEET, (identities.NODES,))
        case _:
            return Identity(identities.NODE_PREFIX + name, (identities.NODES,))


def provide(home: Home, settings: Settings) -> None:
    """Write every certificate that is missing or due, and every connection file.

    etcd has a CA of its own, so that no client of the API can go round it.
    """
    cluster_ca, etcd_ca = Authority(home.pki, "ca"), Authority(home.pki, "etcd-ca")
    if not home.encryption_keys.exists():
        files.write(home.encryption_keys, encryption.new_keys())

    def connect(file: Path, role: str, ca: str, holder: str) -> None:
        pems = (home.pki / name for name in (f"{ca}.crt", f"{holder}.crt", f"{holder}.key"))
        connection = Connection(settings.addresses(role), next(pems), next(pems), next(pems))
        if file == home.client_file:
            names = map(ports.tokens, settings.shape.names(role))
            known = (settings.address(name) for name in names if name in settings.ports)
            connection = replace(connection, token_servers=tuple(known))
        files.write(file, connection.dumps(file.parent))

    for name, role in settings.shape.roles.items():
        (etcd_ca if role == "etcd" else cluster_ca).issue(name, _identity(name, role))
        if role == "apiserver":
            etcd_ca.issue(f"{name}-etcd", Identity(name))
            connect(home.connection_file(name), "etcd", "etcd-ca", f"{name}-etcd")
        elif role != "etcd":
            connect(home.connection_file(name), "apiserver", "ca", name)
    cluster_ca.issue("admin", Identity("admin", (identities.MASTERS,)))
    connect(home.client_file, "apiserver", "ca", "admin")
