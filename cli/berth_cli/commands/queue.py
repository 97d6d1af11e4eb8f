"""`berth queue`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Literal, cast

from typer import Option

from berth import api
from berth.util.wording import counted
from berth_cli import terminal
from berth_cli.output import formats, queue_text
from berth_cli.parsing import options
from berth_cli.resources import kubernetes, session

if TYPE_CHECKING:
    from berth_scheduler.core.why import Listing


def queue(
    namespace: options.OnlyNamespace = "",
    all_namespaces: options.AllNamespaces = False,
    queue_name: options.Queue = "",
    services: Annotated[
        bool, Option("--services", help="Also list what runs without an end, such as Deployments.")
    ] = False,
    limit: Annotated[
        int,
        Option(
            metavar="N", min=0, max=options.LARGEST_INT32, help="The most waiting jobs, and running ones."
        ),
    ] = 0,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = "",
    no_headers: Annotated[bool, Option("--no-headers", help="Leave out the heading.")] = False,
    output: Annotated[
        Literal["json", "yaml", "wide"] | None,
        Option("-o", "--output", help="Print the whole answer; wide is as a table."),
    ] = None,
) -> None:
    """List the jobs that wait and run, with their positions, reasons and estimated starts.

    It shows every namespace whose pods you may list, unless -n names one.
    """
    namespace = "" if all_namespaces else namespace
    if live := kubernetes.read(kubeconfig, context, None):
        request = api.QueueRequest(namespace=namespace, queue=queue_name, services=services, limit=limit)
        found = _list_here(live, request)
    else:
        with session.connect() as client:
            found = cast("Listing", client.queue(namespace, queue=queue_name, services=services, limit=limit))
    formats.report(found, output, lambda _: queue_text.lines(found, output == "wide")[no_headers:])
    if output in ("json", "yaml"):
        return
    if not found["jobs"]:
        terminal.note(f"No jobs found{options.scope(namespace, queue_name)}.")
    if beyond := found["omitted"]["waiting"] + found["omitted"]["running"]:
        terminal.note(f"Not shown: {counted(beyond, 'job')} beyond --limit.")
    if hidden := found["omitted"]["services"]:
        terminal.note(f"Not shown: {counted(hidden, 'running service')}, which --services lists.")


def _list_here(live: kubernetes.Live, request: api.QueueRequest) -> Listing:
    from berth_cli.resources import snapshot
    from berth_sim.whatif import dumps, questions

    with snapshot.gc_disabled():
        store, profiles, coverage = snapshot.take(live, snapshot.profiles(None, live), dumps.KINDS)
        for gap in coverage.gaps([], store):
            terminal.note(gap)
        return questions.jobs(store, profiles, request)
