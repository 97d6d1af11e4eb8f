"""`berth usage`."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING, Annotated, Literal, cast

from typer import Option

from berth.errors import Invalid
from berth_cli import terminal
from berth_cli.output import formats, usage_text
from berth_cli.parsing import options, times
from berth_cli.resources import session

if TYPE_CHECKING:
    from berth_scheduler.core.why import Accounting


def usage(
    namespace: options.OnlyNamespace = "",
    all_namespaces: options.AllNamespaces = False,
    queue_name: options.Queue = "",
    since: Annotated[
        str,
        Option(
            metavar="TIME",
            help="How long ago, as in 12h or 30d, or when, as in 2026-03-01. By default 30d before the end.",
        ),
    ] = "",
    until: Annotated[str, Option(metavar="TIME", help="The end, written likewise. By default now.")] = "",
    by: Annotated[usage_text.By | None, Option(help="One row for each namespace, or ClusterQueue.")] = None,
    output: Annotated[
        Literal["json", "yaml", "csv"] | None, Option("-o", "--output", help="Print data, not a table.")
    ] = None,
) -> None:
    """Show the CPU-, GPU- and memory-hours that each namespace and queue has held over a period.

    It shows every namespace whose pods you may list, unless -n names one. Dates are in UTC.
    """
    now, namespace = time.time(), "" if all_namespaces else namespace
    end = times.moment("--until", until, now) if until else now
    start = times.moment("--since", since, now) if since else max(0, end - 30 * times.DAY)
    if int(start) >= int(min(end, now)):
        raise Invalid(f"--since must be earlier than {'--until' if end < now else 'now'}")
    with session.connect() as client:
        asked = client.accounting(namespace, queue=queue_name, since=start, until=end if until else 0)
    found = usage_text.grouped(cast("Accounting", asked), by)
    if output == "csv":
        terminal.write(usage_text.as_csv(found, by))
    elif output or found["rows"]:
        formats.report(found, output, lambda _: usage_text.lines(found, by))
    else:
        terminal.note(f"No usage found{options.scope(namespace, queue_name)} {usage_text.period(found)}.")
