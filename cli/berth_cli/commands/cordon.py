"""`berth cordon` and `berth uncordon`."""

from berth_cli.parsing import options
from berth_cli.parsing.options import DryRun
from berth_cli.resources import nodes, session


def cordon(
    names: options.Nodes = None, selector: options.Selector = "", dry_run: options.DryRunFlag = DryRun.NONE
) -> None:
    """Keep new pods off nodes."""
    asked = nodes.parse(names, selector)
    with session.start() as cluster:
        cluster.edit(cluster.find_some(asked), nodes.cordon, dry_run)


def uncordon(
    names: options.Nodes = None, selector: options.Selector = "", dry_run: options.DryRunFlag = DryRun.NONE
) -> None:
    """Let nodes take new pods again."""
    asked = nodes.parse(names, selector)
    with session.start() as cluster:
        cluster.edit(cluster.find_some(asked), nodes.uncordon, dry_run)
