"""`berth rebalance`."""

from __future__ import annotations

import math
import time
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from berth.errors import Invalid
from berth.machinery.objects import name_of
from berth.util.wording import counted
from berth_cli import terminal
from berth_cli.output import formats, plan_text
from berth_cli.parsing import options
from berth_cli.resources import kubernetes, session

if TYPE_CHECKING:
    from berth_scheduler.core import Move

# A pod moves at most once in a round. The rounds are limited because a busy cluster always has more moves.
_MOST_ROUNDS = 5


def rebalance(
    pack: Annotated[bool, Option("--pack", help="Empty as many nodes as can be, not even them out.")] = False,
    tolerance: Annotated[
        int,
        Option(
            metavar="PERCENT",
            min=0,
            max=1000,
            help="The gap to allow between nodes, as a share of the mean load.",
        ),
    ] = 10,
    apply: Annotated[bool, Option("--apply", help="Make the moves, and not only propose them.")] = False,
    timeout: Annotated[str, Option(metavar="DURATION", help="How long a move may take; 0 for ever.")] = "5m",
    cluster: options.Dumps = None,
    kubeconfig: options.Kubeconfig = None,
    context: options.Context = "",
    config: options.Config = None,
    output: options.Report = None,
) -> None:
    """Propose moves that mend spread and affinity, and even out load or empty nodes.

    Each destination is checked by the scheduler's own code. Pods with no controller, or with local
    data, are never moved.
    """
    from berth_cli.maintenance import rebalancing
    from berth_cli.resources import snapshot
    from berth_scheduler.core import PluginError, propose_moves, waves
    from berth_sim.scheduler import listing

    limit = options.seconds(timeout)
    if apply and (cluster or output in ("json", "yaml")):
        raise Invalid(
            "--apply acts on the running cluster and prints as it goes: it takes no --cluster or -o"
        )
    if apply and (kubeconfig is not None or context):
        raise Invalid("--apply acts only on Berth's own cluster. On Kubernetes, rebalance proposes moves")
    source = kubernetes.read(kubeconfig, context, cluster) or cluster
    profiles = snapshot.profiles(config, source)

    def survey() -> tuple[list[Move], dict[str, Any]]:
        with snapshot.gc_disabled():
            store, served, coverage = snapshot.take(source, profiles)
            try:
                found = propose_moves(listing(store), served, terminal.Progress(), pack, tolerance / 100)
            except PluginError as error:
                raise Invalid(str(error)) from error
        return found.moves, {
            "moves": [*map(_shown, found.moves)],
            "emptied": found.emptied,
            "staying": found.staying,
            "utilisation": found.utilisation,
            "gaps": coverage.gaps([move.pod.pod for move in found.moves], store),
        }

    moves, answer = survey()
    formats.report(answer, output, partial(_lines, answer))
    if not (apply and moves):
        return
    terminal.echo([""])
    session.interrupt_on_hang_up()
    made = 0
    with session.start() as live:
        for _ in range(_MOST_ROUNDS):
            for wave in waves(moves):
                rebalancing.Wave(live, wave, time.monotonic() + limit if limit > 0 else math.inf).run()
                made += len(wave)
            if not (moves := survey()[0]):
                break
    terminal.echo(
        [f"Made {counted(made, 'move')}." + f" Another run would make {len(moves):,}." * bool(moves)]
    )


def _shown(move: Move) -> dict[str, object]:
    return {
        "pod": name_of(move.pod.pod),
        "from": move.source,
        "to": move.destination,
        "reason": move.reason,
        "replacementFirst": move.surges,
    }


def _lines(answer: dict[str, Any], most: int | None) -> Iterator[str]:
    if moves := answer["moves"]:
        emptied = f", which would empty {counted(len(answer['emptied']), 'node')}" * bool(answer["emptied"])
        yield f"{counted(len(moves), 'move')}{emptied}:"
        rows = [(*row[:4], "replace" if row[4] else "evict") for row in ([*each.values()] for each in moves)]
        yield from terminal.table(("POD", "FROM", "TO", "REASON", "FIRST"), rows, most)
        yield from plan_text.utilisation(answer["utilisation"])
    else:
        yield "No move would help."
    yield from answer["gaps"]
    if staying := answer["staying"]:
        yield from ("", "Never moved:")
        yield from terminal.table(("PODS", "BECAUSE"), [row[::-1] for row in staying.items()], most)
