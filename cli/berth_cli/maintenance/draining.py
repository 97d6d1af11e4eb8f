"""A drain's steps: cordon every node, look ahead, then empty the nodes one at a time."""

from __future__ import annotations

import time

from berth import api
from berth.errors import BerthError
from berth_cli import terminal
from berth_cli.maintenance import evicting, forecast, surging
from berth_cli.maintenance.selection import DrainOptions, Selection, select
from berth_cli.parsing.options import DryRun
from berth_cli.resources import nodes
from berth_cli.resources.session import Session


def drain(cluster: Session, found: list[api.Node], settings: DrainOptions) -> None:
    # All are cordoned first, so that no pod moves to a node whose turn is still to come.
    names = [node.metadata.name for node in cluster.edit(found, nodes.cordon, settings.dry_run)]
    daemon_sets = {each.metadata.uid for each in cluster.client.list("DaemonSet")}

    def selection_on(node: str) -> Selection:
        pods = cluster.client.list(
            "pods", label_selector=settings.pod_selector, field_selector=f"spec.nodeName={node}"
        )
        return select(pods, daemon_sets, settings)

    leaving = [pod for each in map(selection_on, names) if not each.refusals for pod in each.pods]
    surged = surging.deployments_of(cluster.client, leaving) if settings.surge else {}
    forecast.report(cluster.client.connection, names, leaving, surged)

    for node in names:
        # List the pods again: a bind that was in flight during the cordon may have completed.
        if faults := _empty(cluster, node, selection_on(node), settings):
            cluster.failures.add([BerthError("\n".join([f'unable to drain node "{node}":', *faults]))])
        else:
            terminal.echo([f"node/{node} drained{settings.dry_run.suffix}"])


def _empty(cluster: Session, node: str, selection: Selection, settings: DrainOptions) -> list[str]:
    """Evict the selected pods. Returns the errors, or an empty list if the node is drained."""
    if selection.refusals:
        return selection.refusals
    for warning in selection.warnings:
        terminal.note(f"Warning: {warning}")
    if settings.dry_run is not DryRun.NONE:
        return evicting.dry_run(cluster, selection.pods, settings)
    if selection.pods and time.monotonic() >= settings.deadline:
        return ["timed out before any of its pods was evicted"]
    return evicting.NodeDrainer(cluster, node, selection.pods, settings).run()
