"""`berth capacity`."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from berth.errors import Invalid
from berth.util.wording import counted
from berth_cli import terminal
from berth_cli.output import formats
from berth_cli.parsing import options
from berth_cli.resources import kubernetes, targets

if TYPE_CHECKING:
    from berth_scheduler.core.why import Capacity


def capacity(
    name: Annotated[
        str, Argument(metavar="[NAME]", help="One of the file's workloads, if it has several.")
    ] = "",
    files: options.Files = None,
    namespace: options.Namespace = "",
    cluster: options.Dumps = None,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = "",
    config: options.Config = None,
    strict: Annotated[
        bool, Option("--strict", help="Exit with 1 if not even one fits, or the dump has a gap.")
    ] = False,
    output: options.Report = None,
) -> None:
    """Say how many more of a manifest's pod fit, and what runs out first.

    Nothing is written to the cluster, and nothing is preempted.
    """
    from berth_cli.resources import snapshot
    from berth_sim.whatif import questions, subject

    if not files:
        raise Invalid("you must give -f with a pod or a workload")
    options.check_stdin(files, cluster)
    manifests = targets.load(files, recursive=False)
    if live := kubernetes.read(kubeconfig, context, cluster):
        live.adopt(manifests, namespace)
    with snapshot.gc_disabled():
        store, profiles, coverage = snapshot.take(live or cluster, snapshot.profiles(config, live or cluster))
        pod = subject.admitted(store, name, namespace, manifests)
        found = questions.room_for(store, profiles, coverage, pod, terminal.Progress())
    snapshot.note_if_empty(coverage)
    formats.report(found, output, partial(_lines, found))
    if strict and (found["gaps"] or not found["count"]):
        raise Exit(1)


def _lines(found: Capacity, most: int | None) -> Iterator[str]:
    if count := found["count"]:
        yield f"{count:,} more of {found['pod']} would fit, on {counted(len(found['nodes']), 'node')}."
    elif found["unsupported"]:
        yield f"{found['pod']} cannot be judged: {found['unsupported']}."
    else:
        yield f"No more of {found['pod']} would fit."
    yield from found["gaps"]
    if count:
        yield ""
        yield from terminal.table(
            ("NODE", "PODS"), sorted(found["nodes"].items(), key=lambda row: -row[1]), most
        )
    for title, reasons in (
        ("What runs out first", found["runsOut"]),
        ("What rules out the other nodes" if count else "What rules out the nodes", found["ruledOut"]),
    ):
        if reasons:
            yield from ("", f"{title}:")
            yield from terminal.table(("NODES", "REASON"), [row[::-1] for row in reasons.items()], most)
