"""The API server's command line. Every `berth` command loads this, so it imports little until it runs."""

from pathlib import Path
from typing import Annotated, Any

import typer

from berth.client.connection import Connection
from berth.component.flags import Monitor, address
from berth.conventions.node_health import DEFAULT_TOLERATION_SECONDS

# etcd keeps between one and two such periods of history, for API servers that lose their watch.
COMPACT_SECONDS = 150
# As in Kubernetes.
EVENT_SECONDS = 3600


def _file(meaning: str) -> Any:
    return typer.Option(metavar="FILE", help=meaning)


def _seconds(meaning: str, least: int = 1) -> Any:
    return typer.Option(metavar="SECONDS", help=meaning, min=least, max=2**31)


def apiserver(
    ca: Annotated[Path, _file("The CA that signs clients' certificates.")],
    certificate: Annotated[Path, _file("This server's, for the name apiserver.berth.")],
    key: Annotated[Path, _file("That certificate's key.")],
    etcd_servers: Annotated[str, typer.Option(metavar="HOST:PORT,...", help="etcd's members.")],
    etcd_ca: Annotated[Path, _file("The CA that signs etcd's certificates.")],
    etcd_certificate: Annotated[Path, _file("This server's certificate as etcd's client.")],
    etcd_key: Annotated[Path, _file("That certificate's key.")],
    encryption_keys: Annotated[
        Path, _file("The keys that Secrets are stored with, the same on all servers.")
    ],
    listen: Annotated[
        str, typer.Option(metavar="HOST:PORT", help="Serve the holders of certificates here.")
    ] = "127.0.0.1:6460",
    token_listen: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Serve the holders of tokens here.")
    ] = None,
    gateway_listen: Annotated[
        str | None, typer.Option(metavar="HOST:PORT", help="Serve Kubernetes' REST API, for kubectl, here.")
    ] = None,
    ca_key: Annotated[Path | None, _file("The CA's key. Without it, no certificate is issued.")] = None,
    renew: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Keep the certificates in this folder renewed.")
    ] = None,
    advertise: Annotated[
        Path | None, _file("Tell clients of the API servers that this connection file lists.")
    ] = None,
    etcd_follow: Annotated[
        Path | None, _file("Follow this connection file's changes, if it lists the --etcd-servers.")
    ] = None,
    seed: Annotated[
        Path | None, _file("If `berth restore` has left this, fill an empty etcd from it.")
    ] = None,
    audit_log: Annotated[Path | None, _file("Record writes and refusals here.")] = None,
    monitor: Monitor = None,
    compact_seconds: Annotated[int, _seconds("How much history etcd keeps, at least.")] = COMPACT_SECONDS,
    event_seconds: Annotated[int, _seconds("How long Events are kept.")] = EVENT_SECONDS,
    toleration_seconds: Annotated[
        int, _seconds("How long new pods stay on a lost node.", least=0)
    ] = DEFAULT_TOLERATION_SECONDS,
    service_cidr: Annotated[
        str | None, typer.Option(metavar="RANGE", help="Give Services addresses here, and not on loopback.")
    ] = None,
) -> None:
    """Run an API server in the foreground."""
    from berth.component import service
    from berth.conventions import pod_network, services
    from berth_apiserver.server import Options, serve
    from berth_apiserver.writes.step import Defaults

    urls = (each.strip().removeprefix("https://").rstrip("/") for each in etcd_servers.split(","))
    members = tuple(address("--etcd-servers", each) for each in urls)
    source = Connection.load(etcd_follow).source if etcd_follow else None
    flags = Options(
        listen=address("--listen", listen),
        token_listen=token_listen and address("--token-listen", token_listen),
        gateway_listen=gateway_listen and address("--gateway-listen", gateway_listen),
        ca=ca,
        ca_key=ca_key,
        certificate=certificate,
        key=key,
        renew=renew,
        advertise=advertise,
        etcd=Connection(members, etcd_ca, etcd_certificate, etcd_key, source=source),
        encryption_keys=encryption_keys,
        seed=seed,
        audit_log=audit_log,
        compact_seconds=compact_seconds,
        event_seconds=event_seconds,
        defaults=Defaults(
            toleration_seconds,
            pod_network.service_range(service_cidr) if service_cidr else services.CLUSTER_IPS,
        ),
    )
    service.run(lambda: serve(flags), "apiserver", listen, monitor)
