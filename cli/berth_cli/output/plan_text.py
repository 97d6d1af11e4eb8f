"""The outcome of `berth plan` as lines for a person to read."""

from __future__ import annotations

import textwrap
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from berth.util.wording import counted
from berth_cli import terminal

if TYPE_CHECKING:
    from berth_scheduler.core import Usage
    from berth_sim.whatif.plan import Outcome

_NAMED_PER_REASON = 3


def lines(outcome: Outcome, was_adding: bool, most: int | None) -> Iterator[str]:
    placed, pending = outcome["placed"], outcome["pending"]
    if was_adding:
        added = len(outcome["nodesAdded"])
        yield f"It takes {counted(added, 'more node')}." if added else "No node would be added."
    yield (
        f"{counted(len(placed), 'pod')} would be placed, {len(pending):,} would stay Pending, "
        f"and {len(outcome['preempted']):,} would be preempted."
    )
    yield from outcome["notes"]
    yield from outcome["gaps"]
    yield from (f"{name}: {why}." for name, why in outcome["unsupported"].items() if name not in pending)
    if placed:
        yield from ("", f"Placed, on {counted(len({*placed.values()}), 'node')}:")
        yield from terminal.table(("POD", "NODE"), [*placed.items()], most)
    if pending:
        yield from ("", "Pending:", *_pending(pending, most))
    for title, pods in (
        ("Preempted", outcome["preempted"]),
        ("Deleted by their controllers", outcome["deleted"]),
    ):
        if pods:
            yield from ("", f"{title}:", *terminal.table(("POD",), [[pod] for pod in pods], most))
    yield from utilisation(outcome["utilisation"])


def utilisation(figures: Mapping[str, Mapping[str, Usage]]) -> Iterator[str]:
    def cell(usage: Usage | None) -> str:
        if usage is None:
            return "-"
        spread = f"{usage['emptiestNode']:.0f}% to {usage['fullestNode']:.0f}%"
        return f"{100 * usage['requested'] / usage['allocatable']:.0f}% (nodes: {spread})"

    before, after = figures["before"], figures["after"]
    if rows := [(name, cell(before.get(name)), cell(after.get(name))) for name in {**before, **after}]:
        yield from ("", "Requested:", *terminal.table(("RESOURCE", "BEFORE", "AFTER"), rows, None))


def _pending(pending: Mapping[str, str], most: int | None) -> Iterator[str]:
    by_reason = defaultdict(list)
    for pod, reason in pending.items():
        by_reason[reason].append(pod)
    for reason, pods in [*by_reason.items()][:most]:
        yield f"  {terminal.some(pods, most and _NAMED_PER_REASON)}"
        yield from textwrap.wrap(
            terminal.visible(reason), 110, initial_indent=" " * 6, subsequent_indent=" " * 6
        )
    if most and len(by_reason) > most:
        yield f"  ... and {len(by_reason) - most:,} more reasons, which -o wide lists"
