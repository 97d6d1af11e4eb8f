"""`berth plan`."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from berth import api, selectors
from berth.errors import Invalid, NotFound
from berth_cli import formats, options, targets, terminal

if TYPE_CHECKING:
    from berth.manifests import Document
    from berth_cli.model.snapshot import Snapshot


def plan(
    files: options.Files = None,
    recursive: options.Recursive = False,
    namespace: options.Namespace = "",
    cluster: options.Dumps = None,
    without_node: Annotated[
        list[str] | None, Option(metavar="NAME", help="Suppose that this node is lost. Repeatable.")
    ] = None,
    without_nodes: Annotated[
        list[str] | None, Option(metavar="SELECTOR", help="The same, for the nodes with these labels.")
    ] = None,
    add_nodes: Annotated[
        str, Option(metavar="FILE", help="Find how many of this Node it takes to fit everything.")
    ] = "",
    config: options.Config = None,
    seed: Annotated[
        int | None,
        Option(
            metavar="N", min=0, max=options.LARGEST_INT32, help="Draws ties, in place of the configuration's."
        ),
    ] = None,
    strict: Annotated[bool, Option("--strict", help="Exit with 1 if any pod would stay Pending.")] = False,
    output: options.Report = None,
) -> None:
    """Say what would happen if manifests were applied, or nodes were lost or added.

    Workloads are expanded into pods, which the scheduler's own code places. Nothing is written.
    """
    from berth_cli.model import snapshot, source
    from berth_cli.planning import applying, outcome, text

    options.check_stdin(files, cluster, [add_nodes])
    tell = terminal.Progress()
    with source.without_collecting():
        manifests = targets.load(files, recursive) if files else []
        spares = _spares(targets.load([add_nodes], recursive=False)) if add_nodes else []
        profiles, model = source.profiles(config, cluster, seed), source.cluster(cluster, snapshot.ALL_KINDS)
        lost = _lost(model, without_node or (), without_nodes or ())
        applied = applying.applied(manifests, namespace, model)
    found = outcome.run(outcome.Scenario(model, profiles, applied, lost, spares), tell)
    formats.report(found, output, partial(text.lines, found, bool(spares)))
    if strict and found["pending"]:
        raise Exit(1)


def _lost(cluster: Snapshot, names: Sequence[str], labels: Sequence[str]) -> frozenset[str]:
    nodes = {node.metadata.name: node.metadata.labels for node in cluster.everywhere(api.Node)}
    lost = {name.removeprefix("node/") for name in names}
    if unknown := sorted(lost - nodes.keys()):
        raise NotFound(f'nodes "{unknown[0]}" not found')
    for text in labels:
        selector = selectors.parse(text)
        if not (
            picked := {name for name, own in nodes.items() if selector and selectors.matches(selector, own)}
        ):
            raise NotFound(f'no node has the labels "{text}"')
        lost |= picked
    return frozenset(lost)


def _spares(documents: Sequence[Document]) -> list[api.Node]:
    from berth_cli.model import snapshot

    found, model = [], snapshot.Snapshot()
    for document in documents:
        nodes, _ = snapshot.read([document], [api.Node])
        fault = model.admit(nodes[0]) if nodes else Invalid("--add-nodes takes only Nodes")
        if not fault and not nodes[0].status.allocatable.get("pods"):
            fault = Invalid.at(
                "status.capacity", "must say what the node has, as in {cpu: 8, memory: 32Gi, pods: 110}"
            )
        if fault:
            raise snapshot.located(document, fault)
        found += nodes
    return found
