"""The scheduler's core alone, with no process or socket: CPU time from a pod's arrival to its decision."""

import argparse
import gc
import time

from benchmarks import workloads
from berth.client.watching import Change
from berth.machinery import codec, kinds
from berth_apiserver import rules
from berth_scheduler.core import Scheduler, actions
from berth_scheduler.plugins import DEFAULT_PROFILE

# The others need victims to be deleted, or have pods that never fit.
_BACKLOGS = ("identical", "different", "spread", "apart", "mixed", "queues")


def stored(manifests):
    """With the API server's defaults."""
    found = [*map(codec.from_manifest, manifests)]
    for each in found:
        meta = each.metadata
        meta.namespace = meta.namespace or ("default" if kinds.of(each).namespaced else "")
        meta.uid = f"{meta.namespace}/{meta.name}"
        rules.prepare_create(each, list, 300)
    return found


def binds_after(scheduler, added):
    scheduler.observe(Change("ADDED", obj) for obj in added)
    return [action for due in iter(lambda: scheduler.next_actions(0), None) for action in due]


def microseconds_per_pod(existing, pods):
    scheduler = Scheduler([DEFAULT_PROFILE])
    # The first decision makes the columns, once in a scheduler's life.
    binds_after(scheduler, [*existing, pods[0]])
    began = time.process_time()
    placed = binds_after(scheduler, pods[1:])
    seconds = time.process_time() - began
    assert len(placed) == len(pods) - 1 and all(isinstance(each, actions.BindPod) for each in placed)
    return seconds / len(placed) * 1e6


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.core", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of {', '.join(_BACKLOGS)}. Default: all")
    parser.add_argument("--nodes", type=int, nargs="+", default=[500, 5000, 50_000])
    parser.add_argument("--pods", type=int, default=5000, help="for `apart`, at most one a node")
    parser.add_argument("--runs", type=int, default=3, help="the quickest counts")
    flags = parser.parse_args()
    if unknown := [name for name in flags.names if name not in _BACKLOGS]:
        parser.error(f"there is no {unknown[0]}: choose from {', '.join(_BACKLOGS)}")
    gc.disable()
    nodes = stored(workloads.nodes(max(flags.nodes)))
    print(f"| µs a pod | {' | '.join(f'{each:,} nodes' for each in flags.nodes)} |")
    print(f"|{' --- |' * (1 + len(flags.nodes))}")
    for name in flags.names or _BACKLOGS:
        work, cells = workloads.BACKLOGS[name], []
        for size in flags.nodes:
            count = min(flags.pods, size) if name == "apart" else flags.pods
            existing = nodes[:size] + [obj for each in work.before(size, count) for obj in stored(each)]
            pods = stored(work.pods(count))
            cells.append(min(microseconds_per_pod(existing, pods) for _ in range(flags.runs)))
            gc.collect()
        print(f"| {name} | {' | '.join(f'{each:,.0f}' for each in cells)} |", flush=True)


if __name__ == "__main__":
    main()
