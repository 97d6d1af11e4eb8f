"""One seed's verdict: whether each live cluster ends as the plan said."""

import json
import shutil
from functools import partial
from typing import NamedTuple

from tests.differential import outcomes, scenarios
from tests.differential.playing import Play

EXACT, TIE, DIFFERENT = "exact", "tie", "DIFFERENT"
_DRAWS = 60


class Result(NamedTuple):
    scenario: scenarios.Scenario
    # Of the first cluster that played it, before the change.
    dump: list
    # By cluster.
    ends: dict


def prepare(seed, folder):
    return Result(scenarios.generate(seed, partial(outcomes.ask, folder)), [], {})


async def play(result, cluster, folder):
    """Adds the cluster's end to the result."""
    play = Play(cluster, result.scenario)
    try:
        dump, result.ends[cluster.name] = await play.run()
        result.dump[:] = result.dump or dump
    finally:
        (folder / f"end-{cluster.name}.json").write_text(json.dumps(play.dump(), indent=1))
        await play.clear()


def judge(result, folder, disabled=()):
    """The plan's outcome, and each cluster's verdict.

    It is a tie only if the plan, with its ties broken otherwise, ends in the very same way as the cluster.
    `disabled` are plugins that the plan goes without, to plant a fault.
    """
    foresee = partial(outcomes.foreseen, scenario=result.scenario, dump=result.dump, disabled=disabled)
    planned = foresee(folder)
    verdicts = {name: EXACT if end == planned else DIFFERENT for name, end in result.ends.items()}
    for draw in range(1, _DRAWS):
        if DIFFERENT not in verdicts.values():
            break
        other = foresee(folder / "redrawn", draw=draw)
        verdicts |= {name: TIE for name, end in result.ends.items() if end == other != planned}
    shutil.rmtree(folder / "redrawn", ignore_errors=True)
    return planned, verdicts


def explanation(seed, result, planned, folder):
    ends = {"plan": planned, **result.ends}
    keys = sorted({key for end in ends.values() for key in end})
    rows = {key: {name: end.get(key, 0) for name, end in ends.items()} for key in keys}
    lines = [f"  {key}: {row}" for key, row in rows.items() if len({*row.values()}) > 1]
    return "\n".join([*lines, hint(seed, folder)])


def hint(seed, folder):
    return f"  Its files are in {folder}. To run it again: make test-differential SEEDS={seed}"
