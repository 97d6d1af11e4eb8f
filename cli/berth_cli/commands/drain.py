"""`berth drain`."""

import math
import time
from typing import Annotated

from typer import Option

from berth.machinery import selectors
from berth_cli.maintenance import draining
from berth_cli.maintenance.selection import DrainOptions
from berth_cli.parsing import options
from berth_cli.parsing.options import DryRun
from berth_cli.resources import nodes, session


def drain(
    names: options.Nodes = None,
    selector: options.Selector = "",
    pod_selector: Annotated[str, Option(metavar="SELECTOR", help="Evict only pods with these labels.")] = "",
    ignore_daemonsets: Annotated[
        bool, Option("--ignore-daemonsets", help="Go on though DaemonSets' pods stay.")
    ] = False,
    delete_emptydir_data: Annotated[
        bool,
        Option("--delete-emptydir-data", "--delete-local-data", help="Go on though emptyDir data is lost."),
    ] = False,
    force: Annotated[bool, Option("--force", help="Go on though pods with no controller are lost.")] = False,
    surge: Annotated[
        bool, Option("--surge", help="Evict a Deployment's pod only once its replacement is ready.")
    ] = False,
    grace_period: options.GracePeriod = -1,
    timeout: options.Timeout = "0",
    dry_run: options.DryRunFlag = DryRun.NONE,
) -> None:
    """Cordon nodes and evict their pods, as fast as disruption budgets allow."""
    asked, limit = nodes.parse(names, selector), options.seconds(timeout)
    selectors.parse(pod_selector)
    settings = DrainOptions(
        pod_selector=pod_selector,
        ignore_daemonsets=ignore_daemonsets,
        delete_emptydir_data=delete_emptydir_data,
        force=force,
        surge=surge,
        grace_period=None if grace_period < 0 else grace_period,
        deadline=time.monotonic() + limit if limit > 0 else math.inf,
        dry_run=dry_run,
    )
    session.interrupt_on_hang_up()
    with session.start() as cluster:
        draining.drain(cluster, cluster.find_some(asked), settings)
