"""`berth top`."""

from __future__ import annotations

from collections import defaultdict
from typing import Annotated, Literal, NamedTuple

from typer import Argument, Option

import berth
from berth import api
from berth.columns.pod import is_simulated
from berth.conventions import placement
from berth.errors import Invalid
from berth_cli import terminal
from berth_cli.parsing import options
from berth_cli.resources import session, targets

_UNKNOWN, _SIMULATED = "<unknown>", "<simulated>"
Resource = Literal["cpu", "memory"]


class Row(NamedTuple):
    names: tuple[str, ...]
    # In millicores and bytes.
    cpu: int = 0
    memory: int = 0
    # Shown instead of the numbers, if there are none.
    no_data: str = ""

    @property
    def amounts(self) -> list[str]:
        return [self.no_data or f"{self.cpu}m", self.no_data or f"{self.memory >> 20}Mi"]


def top(
    resources: Annotated[
        list[str] | None,
        Argument(metavar="(nodes | pods) [NAME...]", help="What to measure; names are optional."),
    ] = None,
    namespace: options.Namespace = "",
    all_namespaces: options.AllNamespaces = False,
    selector: options.Selector = "",
    field_selector: options.FieldSelector = "",
    containers: Annotated[bool, Option("--containers", help="For pods: a row for each container.")] = False,
    sort_by: Annotated[Resource | None, Option(help="The largest first.")] = None,
    total: Annotated[bool, Option("--sum", help="For pods: add a row of totals.")] = False,
    show_capacity: Annotated[
        bool, Option("--show-capacity", help="For nodes: shares of capacity, not of allocatable.")
    ] = False,
    no_headers: Annotated[bool, Option("--no-headers", help="Leave out the heading.")] = False,
) -> None:
    """Show the CPU and memory that nodes or pods use now."""
    if not resources:
        raise Invalid("expected `berth top nodes` or `berth top pods`")
    asked = targets.parse(
        resources, namespace, all_namespaces=all_namespaces, labels=selector, fields=field_selector
    )
    kinds = [kind.name for kind in asked.kinds]
    if kinds not in (["Node"], ["Pod"]):
        raise Invalid("expected `berth top nodes` or `berth top pods`")
    if show_capacity if kinds == ["Pod"] else containers or total:
        raise Invalid("--containers and --sum are for pods, and --show-capacity is for nodes")
    with session.start() as cluster:
        found = cluster.find(asked)
        if kinds == ["Node"]:
            table = _node_table(found, cluster.client, sort_by, show_capacity)
        else:
            idle = [pod for pod in found if not _running(pod)] if asked.wanted[0].name else []
            cluster.failures.add(Invalid(f'pod "{pod.metadata.name}" is not running') for pod in idle)
            table = _pod_table(found, cluster.client, sort_by, all_namespaces, containers, total)
        if len(table) > 1:
            terminal.echo(terminal.TabWriter().lines(table[no_headers:]))
        elif not cluster.failures.count:
            terminal.note(asked.none_found)


def _node_table(
    nodes: list[api.Node], client: berth.Client, sort_by: Resource | None, of_capacity: bool
) -> list[list[str]]:
    status = {node.metadata.name: node.status for node in nodes}
    usage = {each.name: each for each in client.usage(status)}
    rows = [
        Row((name,), used.cpu_millis, used.memory_bytes, _SIMULATED if used.simulated else "")
        if (used := usage.get(name))
        else Row((name,), no_data=_UNKNOWN)
        for name in status
    ]
    table = [["NAME", "CPU(cores)", "CPU(%)", "MEMORY(bytes)", "MEMORY(%)"]]
    for row in sorted(rows, key=lambda row: _rank(row, sort_by)):
        cells = [*row.names]
        whole = status[row.names[0]].capacity if of_capacity else status[row.names[0]].allocatable
        room = {} if row.no_data else placement.amounts(whole)
        for resource, amount in zip(("cpu", "memory"), row.amounts, strict=True):
            has = room.get(resource)
            cells += [amount, f"{100 * getattr(row, resource) // has}%" if has else row.no_data or _UNKNOWN]
        table.append(cells)
    return table


def _pod_table(
    pods: list[api.Pod],
    client: berth.Client,
    sort_by: Resource | None,
    namespaces: bool,
    containers: bool,
    total: bool,
) -> list[list[str]]:
    running = [(pod, names, is_simulated(pod)) for pod in pods if (names := _running(pod))]
    usage: dict[str, dict[str, api.ContainerUsage]] = defaultdict(dict)
    nodes = {pod.spec.node_name for pod, _, simulated in running if not simulated}
    namespace = "" if namespaces or not pods else pods[0].metadata.namespace
    for node in client.usage(nodes, containers=True, namespace=namespace) if nodes else ():
        for each in node.containers:
            usage[each.pod_uid][each.name] = each

    groups = []
    for pod, names, simulated in running:
        where = (pod.metadata.namespace,) * namespaces + (pod.metadata.name,)
        measured = usage.get(pod.metadata.uid, {})
        parts = [_row((*where, name), measured.get(name), simulated) for name in names]
        groups.append((_sum(where, parts), parts))
    groups.sort(key=lambda group: _rank(group[0], sort_by))
    if containers:
        rows = [row for _, parts in groups for row in sorted(parts, key=lambda row: _rank(row, sort_by))]
    else:
        rows = [whole for whole, _ in groups]

    heading = ["NAMESPACE"] * namespaces + ["POD"] * containers + ["NAME"]
    if total and rows:
        blank = ("",) * len(heading)
        rows += [Row(blank, no_data="________"), _sum(blank, rows)]
    return [[*heading, "CPU(cores)", "MEMORY(bytes)"], *([*row.names, *row.amounts] for row in rows)]


def _running(pod: api.Pod) -> list[str]:
    entries = (*pod.status.init_container_statuses, *pod.status.container_statuses)
    return [entry.name for entry in entries if entry.state.HasField("running")]


def _row(names: tuple[str, ...], used: api.ContainerUsage | None, simulated: bool) -> Row:
    if used:
        return Row(names, used.cpu_millis, used.memory_bytes)
    return Row(names, no_data=_SIMULATED if simulated else _UNKNOWN)


def _sum(names: tuple[str, ...], rows: list[Row]) -> Row:
    no_data = rows[0].no_data if all(row.no_data for row in rows) else ""
    return Row(names, sum(row.cpu for row in rows), sum(row.memory for row in rows), no_data)


def _rank(row: Row, sort_by: Resource | None) -> tuple[bool, int, tuple[str, ...]]:
    return (bool(row.no_data), -getattr(row, sort_by), row.names) if sort_by else (False, 0, row.names)
