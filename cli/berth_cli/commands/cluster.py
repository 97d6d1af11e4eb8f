"""`berth up`, `down`, `reset` and `status`: the local cluster in BERTH_HOME."""

import functools
import time
from typing import Annotated

import typer

from berth.client import connection
from berth.errors import Invalid, Unavailable
from berth_agent.flags import Now
from berth_cli import terminal
from berth_cli.output import formats, status_text
from berth_deploy.cluster_spec import ClusterSpec
from berth_deploy.home import Home


def up(
    ha: Annotated[
        bool, typer.Option("--ha", help="Run 3 etcd members, 2 API servers, 3 schedulers and 2 controllers.")
    ] = False,
    nodes: Annotated[
        int | None, typer.Option(metavar="N", help="Nodes that really run pods. A new cluster has 3.")
    ] = None,
    simulated_nodes: Annotated[
        int | None, typer.Option(metavar="N", help="Nodes that only act their pods out, all in one process.")
    ] = None,
    cri: Annotated[
        str | None,
        typer.Option(
            metavar="SOCKET",
            help='Run pods as containers through this CRI socket; "" goes back to simulating them.',
        ),
    ] = None,
    node_capacity: Annotated[
        str | None,
        typer.Option(
            metavar="LIST", help="What each real node reports in place of the machine's: cpu=4,memory=8Gi."
        ),
    ] = None,
    node_timeout: Annotated[
        int | None,
        typer.Option(metavar="SECONDS", help="Silence that makes a node NotReady. A new cluster has 10."),
    ] = None,
    toleration_seconds: Annotated[
        int | None,
        typer.Option(metavar="SECONDS", help="How long new pods stay on such a node. A new cluster has 300."),
    ] = None,
    pressure_checks: Annotated[
        bool | None, typer.Option(help="Have real nodes report this machine's memory, disk and PID pressure.")
    ] = None,
    etcd_quota: Annotated[
        str | None, typer.Option(metavar="SIZE", help="How large etcd may grow. A new cluster has 8Gi.")
    ] = None,
    config: Annotated[
        str | None,
        typer.Option(
            metavar="FILE",
            help='A KubeSchedulerConfiguration or Policy. The cluster keeps a copy; "" goes back to none.',
        ),
    ] = None,
) -> None:
    """Start a local cluster, and wait until it is ready.

    It lives in the folder BERTH_HOME (default ~/.berth) and runs until `berth down`. A cluster that
    was stopped comes back with its objects, and with its settings unless flags change them.
    """
    from berth_agent.runtimes.cri.client import socket_path
    from berth_deploy import launcher

    began = time.monotonic()
    home = Home(connection.home())
    update_spec = functools.partial(
        ClusterSpec.changed,
        ha=ha,
        nodes=nodes,
        simulated_nodes=simulated_nodes,
        cri=cri and socket_path(cri),
        node_capacity=node_capacity,
        node_timeout=node_timeout,
        toleration_seconds=toleration_seconds,
        pressure_checks=pressure_checks,
        etcd_quota=etcd_quota,
    )
    launcher.up(home, update_spec, terminal.note, config)
    print(f"The cluster is ready ({time.monotonic() - began:.1f} s). `berth down` stops it.")


def down(now: Now = False) -> None:
    """Stop the local cluster's processes and pods, and keep its data.

    Pods get their preStop hooks and grace periods. Pressing Ctrl-C twice cuts those short.
    """
    from berth_deploy import shutdown

    home = Home(connection.home())
    if shutdown.down(home, terminal.note, now=now):
        print("The cluster is stopped, and its data is kept. `berth up` starts it again.")
    else:
        terminal.echo([f"No cluster is running in {home.path}."])


def reset(
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Don't ask first.")] = False, now: Now = False
) -> None:
    """Stop the local cluster as `berth down` does, and delete it with its objects, volumes and keys.

    Other files in BERTH_HOME, such as backups, are left alone.
    """
    from berth_deploy.reset import reset

    home = Home(connection.home())

    def confirm() -> None:
        what = terminal.visible(f"the cluster in {home.path}, with all its objects and volumes")
        try:
            agreed = yes or typer.confirm(f"Delete {what}?", err=True)
        except typer.Abort:
            terminal.note("")
            agreed = False
        if not agreed:
            raise Invalid("nothing was deleted: answer y, or give --yes")

    if reset(home, terminal.note, confirm, now=now):
        print("The cluster is deleted. `berth up` makes a new one.")
    else:
        terminal.echo([f"There is no cluster in {home.path}."])


def status(
    output: Annotated[
        formats.Data | None, typer.Option("--output", "-o", help="Print this instead of a table.")
    ] = None,
) -> None:
    """Show the cluster's processes here, and which of them lead.

    On a machine, also the control plane's members, their databases and backups, and when certificates end.
    Exits with 1 if no cluster is running.
    """
    from berth_deploy.status import report

    found = report(Home(connection.home()))
    formats.report(found, output, lambda _: status_text.lines(found))
    for warning in found["warnings"]:
        terminal.note(f"Warning: {warning}")
    if not found["running"]:
        start = "`systemctl start berth.target`" if "machine" in found else "`berth up`"
        raise Unavailable(f"no cluster is running in {found['home']}: start one with {start}")
