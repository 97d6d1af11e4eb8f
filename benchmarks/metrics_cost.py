"""The CPU time that the scheduler's metrics add to one pod, from its arrival to its confirmed bind.

The core runs alone, with and without its metrics by turns. The quickest run of each counts.
"""

import argparse
import gc
import time

from berth.client.watching import Change
from berth_scheduler.core import Scheduler
from berth_scheduler.plugins import DEFAULT_PROFILE
from berth_scheduler.service.metrics import Metrics
from tests.scheduler import builders


def microseconds_per_pod(nodes, pods, observer):
    scheduler = Scheduler([DEFAULT_PROFILE], 0, observer)
    scheduler.observe(Change("ADDED", each) for each in nodes)
    gc.collect()
    began = time.process_time()
    scheduler.observe(Change("ADDED", each) for each in pods)
    for (bind,) in iter(lambda: scheduler.next_actions(0), None):
        scheduler.observe([Change("MODIFIED", builders.bound(bind.pod, bind.node))], time.monotonic())
    return (time.process_time() - began) / len(pods) * 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=15)
    flags = parser.parse_args()
    gc.disable()
    nodes = [builders.node(f"node-{index}", cpu=32, memory="128Gi") for index in range(5000)]
    pods = [builders.pod(f"pod-{index}", cpu="100m", memory="500Mi") for index in range(10_000)]
    runs = [
        [microseconds_per_pod(nodes, pods, observer) for observer in (None, Metrics(["default-scheduler"]))]
        for _ in range(flags.runs)
    ]
    bare, metered = map(min, zip(*runs, strict=True))
    print(f"{bare:.1f} µs a pod without metrics, {metered:.1f} µs with")


if __name__ == "__main__":
    main()
