"""Who each process is: its certificate and its connection file."""

from dataclasses import replace
from pathlib import Path

from berth.client.connection import SERVER_NAME, Connection
from berth.conventions import identities
from berth.errors import Invalid
from berth.util import files
from berth_apiserver.pki.certificates import Identity
from berth_apiserver.store import encryption
from berth_deploy import etcd, ports
from berth_deploy.certificates import CertificateAuthority
from berth_deploy.cluster_spec import SIMULATED_AGENT
from berth_deploy.home import Home, Settings

ADMIN = Identity("admin", (identities.MASTERS,))


def identity(name: str, role: str, *addresses: str) -> Identity:
    """A server's certificate is valid for loopback and for `addresses`."""
    names = ("localhost", ports.HOST, *addresses)
    match role:
        case "etcd":
            return Identity(name, names=(etcd.SERVER_NAME, *names))
        case "apiserver":
            return Identity(name, names=(SERVER_NAME, *names), is_client=False)
        case "scheduler":
            return Identity(identities.SCHEDULER)
        case "controller":
            return Identity(identities.CONTROLLER)
        case _ if name == SIMULATED_AGENT:
            return Identity(identities.FLEET, (identities.NODES,))
        case _:
            return Identity(identities.NODE_PREFIX + name, (identities.NODES,))


def connection(home: Home, servers: tuple[str, ...], ca: str, holder: str) -> Connection:
    """A connection with the CA `ca` and the certificate `holder`, both in the `pki` folder."""
    pems = (home.pki / name for name in (f"{ca}.crt", f"{holder}.crt", f"{holder}.key"))
    return Connection(servers, next(pems), next(pems), next(pems))


def save(file: Path, connection: Connection) -> None:
    files.write(file, connection.dumps(file.parent))


def provide_encryption_keys(home: Home, is_new: bool) -> None:
    """Generate keys only for a new cluster: new keys could not decrypt an existing cluster's Secrets."""
    if home.encryption_keys.exists():
        return
    if not is_new:
        raise Invalid(
            f"{home.encryption_keys} is missing, and the cluster's Secrets cannot be read without it: "
            "put it back, or restore a backup into an empty folder"
        )
    files.write(home.encryption_keys, encryption.new_keys())


def provide(home: Home, settings: Settings) -> None:
    """Write every certificate of a local cluster that is missing or due, and every connection file.

    etcd has a CA of its own, so that an API client's certificate gives no access to etcd.
    """
    provide_encryption_keys(home, not (home.has_data or home.is_restored))
    cluster_ca, etcd_ca = CertificateAuthority(home.pki, "ca"), CertificateAuthority(home.pki, "etcd-ca")
    members, servers = settings.addresses("etcd"), settings.addresses("apiserver")
    for name, role in settings.spec.roles.items():
        (etcd_ca if role == "etcd" else cluster_ca).issue(name, identity(name, role))
        if role == "apiserver":
            etcd_ca.issue(f"{name}-etcd", Identity(name))
            save(home.connection_file(name), connection(home, members, "etcd-ca", f"{name}-etcd"))
        elif role != "etcd":
            save(home.connection_file(name), connection(home, servers, "ca", name))
    cluster_ca.issue("admin", ADMIN)
    tokens, gateways = (settings.addresses("apiserver", port) for port in (ports.tokens, ports.gateway))
    admin = connection(home, servers, "ca", "admin")
    save(home.client_file, replace(admin, token_servers=tokens, gateways=gateways))
