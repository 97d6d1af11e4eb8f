"""`berth init`, `token`, `join` and `control-plane`: a cluster of several machines."""

from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

from berth.client import connection
from berth.component import flags
from berth.errors import Invalid
from berth_cli import terminal
from berth_cli.parsing import options
from berth_cli.resources import session
from berth_deploy.home import Home

_LONGEST_TOKEN_HOURS = 24

Name = Annotated[str | None, Option("--name", metavar="NAME", help="This machine's. Default: its host name.")]
Cri = Annotated[str | None, Option(metavar="SOCKET", help="Run pods as containers, through this CRI socket.")]


def _file(meaning: str) -> Any:
    return Option(metavar="FILE", help=meaning)


def init(
    machines: Annotated[
        list[str] | None,
        Argument(metavar="[NAME=IP...]", help="All 1, 3 or 5 control-plane machines, this one first."),
    ] = None,
    source: Annotated[
        Path | None, Option("--from", metavar="FILE", help="Another machine's bundle, or - for stdin.")
    ] = None,
    name: Name = None,
    cri: Cri = None,
    replace: Annotated[
        bool, Option("--replace", help="With --from: take the place of a machine that has lost its data.")
    ] = False,
    add: Annotated[
        str | None, Option(metavar="IP", help="With --from: join a running control plane, at this address.")
    ] = None,
    etcd_servers: Annotated[
        str | None, Option(metavar="HOST:PORT,...", help="Use this etcd, which is kept for Berth alone.")
    ] = None,
    etcd_ca: Annotated[Path | None, _file("The CA that signs that etcd's certificates.")] = None,
    etcd_certificate: Annotated[Path | None, _file("The API servers' certificate as its clients.")] = None,
    etcd_key: Annotated[Path | None, _file("That certificate's key.")] = None,
    pod_cidr: flags.PodCidr = None,
    service_cidr: flags.ServiceCidr = None,
    pod_routing: flags.PodRouting = None,
) -> None:
    """Prepare this machine as part of a control plane, in the folder BERTH_HOME. It starts nothing.

    The first machine takes the list of all, and makes the keys. The others take its bundle with --from.
    With neither, it renews a prepared machine's units and settings, as after an upgrade.
    """
    from berth_deploy.machines import bundle
    from berth_deploy.machines.init import prepare
    from berth_deploy.machines.machine import ControlPlane

    pems = {"--etcd-ca": etcd_ca, "--etcd-certificate": etcd_certificate, "--etcd-key": etcd_key}
    external = [each is not None for each in (etcd_servers, *pems.values())]
    if any(external) and not (all(external) and machines):
        raise Invalid(f"--etcd-servers, {', '.join(pems)} and the list of machines go together")
    if machines and source:
        raise Invalid("give either the list of machines or --from: the bundle has the list")
    if replace and add is not None:
        raise Invalid("give either --add or --replace")
    given = bundle.Bundle.read(source) if source else None
    if machines:
        urls = [] if etcd_servers is None else etcd_servers.split(",")
        members = tuple(flags.address("--etcd-servers", url.removeprefix("https://")) for url in urls)
        texts = (
            bundle.read_small(flag, path).decode(errors="replace") for flag, path in pems.items() if path
        )
        given = bundle.Bundle(
            ControlPlane.parse(machines, members), dict(zip(bundle.EXTERNAL, texts, strict=False))
        )

    home = Home(connection.home())
    this = prepare(
        home, given, name, _socket(cri), replace, terminal.note, (pod_cidr, service_cidr, pod_routing), add
    )
    _print_how_to_start(this.name, home.path)
    if machines and len(machines) > 1:
        print(
            "\nPrepare each of the other machines from the bundle, which has all of the cluster's keys:\n\n"
            f"    ssh {this.name} cat {bundle.path(home)} | berth init --from - --name NAME"
        )


def control_plane(
    verb: Annotated[Literal["remove"], Argument(metavar="remove", help="What to do.")],
    name: Annotated[str, Argument(metavar="NAME", help="The machine, whether it runs or is lost.")],
) -> None:
    """Take a machine out of the running control plane. `berth init --add` puts one in."""
    from berth_deploy.machines import changes

    left = changes.remove(Home(connection.home()), name, terminal.note)
    terminal.echo([f"{name} is removed. The control plane is now {left}."])
    terminal.note(
        f"Unless you wipe {name} and its backups, run `berth rotate ca` and `berth rotate secrets-key`"
    )


def token(
    verb: Annotated[Literal["create"], Argument(metavar="create", help="What to do.")],
    ttl: Annotated[str, Option(metavar="DURATION", help="How long it can be used, up to 24h.")] = "1h",
) -> None:
    """Print the `berth join` line with which machines can become nodes for a while."""
    from berth_deploy.machines.join import join_command

    seconds = int(options.seconds(ttl))
    if not 0 < seconds <= _LONGEST_TOKEN_HOURS * 3600:
        raise Invalid(f"--ttl must be from 1s to {_LONGEST_TOKEN_HOURS}h")
    with session.connect() as client:
        line, credential = join_command(client, connection.Connection.load(), seconds)
    terminal.note(f"This line works for {ttl}, or until `berth delete credential {credential}`:")
    terminal.echo([line])


def join(
    servers: Annotated[str, Argument(metavar="SERVERS", help="The API servers' hosts, with commas.")],
    token: Annotated[str, Option("--token", metavar="TOKEN", help="From `berth token create`.")],
    ca_fingerprint: Annotated[
        str, Option(metavar="sha256:HEX", help="The token is sent only to a server of this CA.")
    ],
    name: Name = None,
    cri: Cri = None,
) -> None:
    """Prepare this machine as a node, in the folder BERTH_HOME. `berth token create` prints the line."""
    from berth_deploy.machines import join as joining

    home = Home(connection.home())
    this = joining.join(home, servers, token, ca_fingerprint, name, _socket(cri), terminal.note)
    _print_how_to_start(this.name, home.path)


def _socket(cri: str | None) -> str | None:
    from berth_agent.runtimes.cri.client import socket_path

    return cri and socket_path(cri)


def _print_how_to_start(name: str, home: Path) -> None:
    from berth_agent.network.kernel.programs import missing_packages

    if missing := missing_packages():
        terminal.note(
            f"Services and the pod network need packages that are not installed: {' '.join(missing)}"
        )
    print(
        f"This machine is prepared as {name}. To start its services, now and at every boot:\n\n"
        f"    cp {home}/systemd/* /etc/systemd/system/\n"
        "    systemctl daemon-reload\n"
        "    systemctl enable --now berth.target"
    )
