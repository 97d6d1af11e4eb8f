"""`berth plan`."""

from functools import partial
from typing import Annotated

from typer import Exit, Option

from berth_cli import terminal
from berth_cli.output import formats, plan_text
from berth_cli.parsing import options
from berth_cli.resources import kubernetes, targets


def plan(
    files: options.Files = None,
    recursive: options.Recursive = False,
    namespace: options.Namespace = "",
    cluster: options.Dumps = None,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = "",
    without_node: Annotated[
        list[str] | None, Option(metavar="NAME", help="Suppose that this node stops answering. Repeatable.")
    ] = None,
    without_nodes: Annotated[
        list[str] | None, Option(metavar="SELECTOR", help="The same, for the nodes with these labels.")
    ] = None,
    remove_node: Annotated[
        list[str] | None, Option(metavar="NAME", help="Suppose that this node is deleted. Repeatable.")
    ] = None,
    remove_nodes: Annotated[
        list[str] | None, Option(metavar="SELECTOR", help="The same, for the nodes with these labels.")
    ] = None,
    add_nodes: Annotated[
        str, Option(metavar="FILE", help="Find how many of this Node it takes to fit everything.")
    ] = "",
    config: options.Config = None,
    seed: options.Seed = None,
    strict: Annotated[
        bool, Option("--strict", help="Exit with 1 if any pod would stay Pending, or the answer is not sure.")
    ] = False,
    output: options.Report = None,
) -> None:
    """Say what would happen if manifests were applied, or nodes were lost, removed or added.

    Workloads are expanded into pods, which the scheduler's own code places. Nothing is written.
    """
    from berth_cli.resources import snapshot
    from berth_sim.whatif import dumps, foreign, manifests, plan, spares

    options.check_stdin(files, cluster, [add_nodes])
    progress = terminal.Progress()
    with snapshot.gc_disabled():
        documents = targets.load(files, recursive) if files else []
        spare_documents = targets.load([add_nodes], recursive=False) if add_nodes else []
        if live := kubernetes.read(kubeconfig, context, cluster):
            live.adopt(documents, namespace)
        profiles = snapshot.profiles(config, live or cluster, seed)
        store, profiles, coverage = snapshot.take(live or cluster, profiles, dumps.ALL_KINDS)
        lost = plan.nodes_to_lose(store, without_node or (), without_nodes or ())
        removed = plan.nodes_to_lose(store, remove_node or (), remove_nodes or ())
        added = spares.read(spare_documents, store)
        applied = manifests.applied(
            documents, namespace, store, lambda text: terminal.note(f"Warning: {text}")
        )
        found = plan.run(plan.Scenario(store, profiles, applied, lost, added, removed, coverage), progress)
    found["unsupported"] |= foreign.workloads(documents, namespace)
    snapshot.note_if_empty(coverage)
    formats.report(found, output, partial(plan_text.lines, found, bool(added)))
    if strict and (found["pending"] or found["unsupported"] or found["gaps"]):
        raise Exit(1)
