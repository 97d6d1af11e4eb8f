"""`make test-differential`: seeded changes go through `berth plan`, a live Berth and Kubernetes."""

import argparse
import asyncio
import shutil
import sys
import tempfile
from collections import Counter
from pathlib import Path

from benchmarks import peer
from tests.differential import clusters, comparing


def _seeds(text):
    ranges = ([*map(int, part.split("-"))] for part in text.split(","))
    return [seed for ends in ranges for seed in range(ends[0], ends[-1] + 1)]


async def _play(start, results, at_once, folder):
    """A seed that cannot be played to its end is reported, and taken out of the results."""
    queue = enumerate([*results.items()], 1)
    async with start() as cluster:

        async def work():
            for number, (seed, result) in queue:
                try:
                    await comparing.play(result, cluster, folder / str(seed))
                except AssertionError as error:
                    print(f"seed {seed}: {error}\n{comparing.hint(seed, folder / str(seed))}", flush=True)
                    del results[seed]
                if number % 20 == 0:
                    print(f"{cluster.name} has played about {number} seeds", flush=True)

        await asyncio.gather(*(work() for _ in range(at_once)))


def _judge(results, folder):
    counts = Counter()
    for seed, result in sorted(results.items()):
        planned, verdicts = comparing.judge(result, own := folder / str(seed))
        counts.update(verdicts.items())
        if comparing.DIFFERENT in verdicts.values():
            print(f"seed {seed}, {result.scenario.change}: {verdicts}")
            print(comparing.explanation(seed, result, planned, own), flush=True)
        else:
            shutil.rmtree(own)
    for state in ("pending", "preempted"):
        count = sum(any(state in key for key in each.ends["Kubernetes"]) for each in results.values())
        print(f"{count} seeds end with {state} pods in Kubernetes")
    for (name, verdict), count in sorted(counts.items()):
        print(f"The plan and {name}: {verdict}, {count} of {len(results)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seeds", type=_seeds, help="such as 1-200, or 7,12")
    parser.add_argument("--at-once", type=int, default=8, help="how many seeds share a cluster")
    arguments = parser.parse_args()
    if problem := peer.missing((*peer.PROGRAMS, "kube-controller-manager")):
        sys.exit(problem)
    folder = Path(tempfile.mkdtemp(prefix="berth-differential-"))
    # Plans are made before and after the clusters run, since they would hold up the event loop.
    results = {seed: comparing.prepare(seed, folder / str(seed)) for seed in arguments.seeds}
    for start in (clusters.kubernetes, clusters.berth):
        asyncio.run(_play(start, results, arguments.at_once, folder))
    _judge(results, folder)
    if failed := sorted(int(each.name) for each in folder.iterdir()):
        sys.exit(f"These seeds failed: {','.join(map(str, failed))}")
    folder.rmdir()


main()
