"""Puts the conformance cases on the real kube-apiserver, for kube-scheduler or Berth to answer."""

import argparse
import asyncio
import json
import lzma
import sys
from pathlib import Path

from benchmarks import answers, hosted_answers, peer
from benchmarks.stage import Refused, Stage
from berth_deploy import logs
from tests.support import eventually_async

CASES = Path(__file__).parents[1] / "tests/scheduler/conformance/cases.jsonl.xz"
_SETTINGS = {"leaderElection": {"leaderElect": False}, "percentageOfNodesToScore": 100}
_FLAGS = (
    "-v=10",
    "--logging-format=json",
    # The victims are the same, and are then all in the log before the failure is.
    "--feature-gates=SchedulerAsyncPreemption=false",
)
_NAME = "scheduler-1"


class Ended(Exception):
    """The scheduler ended without a decision."""


async def ask(stage, case):
    """Each case has a new scheduler: only one that starts is sure to know all objects before it decides."""

    def decision():
        if stage.plane.processes[_NAME].poll() is not None:
            raise Ended(f"kube-scheduler ended: {logs.tail(stage.home.log(_NAME), 1).strip()}")
        return answers.read(stage.plane.log(_NAME))

    async with stage.holding([*case["objects"], case["pod"]]):
        stage.start_scheduler(_NAME, case.get("config", {}) | _SETTINGS, _FLAGS)
        try:
            return await eventually_async(decision, timeout=60)
        finally:
            stage.plane.kill(_NAME)
            stage.home.log(_NAME).unlink()


async def kube_scheduler_differences(stage, case):
    return answers.differences(case["expect"], await ask(stage, case))


async def replay(cases, differences=kube_scheduler_differences):
    """Print each disagreement, and return how many cases have none."""
    agreed = 0
    async with Stage() as stage:
        for case in cases:
            try:
                found = await differences(stage, case)
            except (Refused, Ended) as error:
                found = [f"no answer: {error}"]
            for each in found:
                print(f"{case['name']}: {each}", flush=True)
            agreed += not found
    return agreed


def load(path):
    with (lzma.open if path.suffix == ".xz" else open)(path, "rb") as lines:
        return [json.loads(line) for line in lines if line.strip()]


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.replay", description=__doc__)
    parser.add_argument(
        "--topic", metavar="T", action="append", help="only this topic, or the case of this name. Repeatable"
    )
    parser.add_argument("--limit", metavar="N", type=int, help="only the first N cases")
    parser.add_argument(
        "--cases", metavar="FILE", type=Path, default=CASES, help="other cases, as .jsonl or .jsonl.xz"
    )
    parser.add_argument("--berth", action="store_true", help="have Berth schedule them, not kube-scheduler")
    flags = parser.parse_args()
    try:
        cases = load(flags.cases)
    except (OSError, ValueError, EOFError, lzma.LZMAError) as error:
        parser.error(f"cannot read {flags.cases}: {error}")
    if flags.topic:
        topics = sorted({case["topic"] for case in cases})
        if unknown := sorted({*flags.topic} - {*topics, *(case["name"] for case in cases)}):
            parser.error(f"there is no {unknown[0]}: name a case, or choose from {', '.join(topics)}")
        cases = [case for case in cases if case["topic"] in flags.topic or case["name"] in flags.topic]
    if not cases or (flags.limit is not None and flags.limit < 1):
        parser.error("it takes at least one case")
    if complaint := peer.missing():
        parser.error(complaint)
    cases = cases[: flags.limit]
    agreed = asyncio.run(
        replay(cases, hosted_answers.differences if flags.berth else kube_scheduler_differences)
    )
    print(f"{agreed} of {len(cases)} cases agree")
    return 0 if agreed == len(cases) else 1


if __name__ == "__main__":
    sys.exit(main())
