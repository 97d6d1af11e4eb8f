"""How fast a backlog of pods is bound to simulated nodes, through the real API server and etcd.

The pods are created first. Then a scheduler starts, and the clock runs from the first bind that a
watching client sees committed to the last. Every placement is checked afterwards.
"""

import argparse
import statistics
import time
from collections import Counter

from berth import Client, placement
from tests.manifests import message, pod
from tests.support import ControlPlane, eventually


def backlog(count, varied):
    for index in range(count):
        step = index if varied else 0
        requests = {"cpu": f"{100 + step % 100}m", "memory": f"{500 + step // 100}Mi"}
        containers = [{"name": "app", "image": "app:1", "resources": {"requests": requests}}]
        yield message(pod(f"pod-{index}", containers=containers))


def binds_per_second(flags):
    with ControlPlane() as plane, Client(plane.connection) as client:

        def start(package, *arguments):
            plane.start(package, "-m", package, "--connection", str(plane.connection_file), *arguments)

        start("berth_agent", "--simulated-nodes", str(flags.nodes))
        eventually(lambda: len(client.list("leases", "kube-node-lease")) == flags.nodes, timeout=120)
        if flags.without_agent:
            plane.kill("berth_agent")
        created = client.create_many(backlog(flags.pods, flags.varied))
        assert not any(result.error for result in created)

        start("berth_scheduler", "--name", "scheduler-1")
        seen = []
        for change in client.watch("pods", field_selector="spec.nodeName!=", timeout=300):
            if change.type == "ADDED":
                seen.append(time.perf_counter())
                if len(seen) == flags.pods:
                    break
        check(client.list("nodes"), client.list("pods"))
        return flags.pods / (seen[-1] - seen[0])


def check(nodes, pods):
    free = {node.metadata.name: Counter(placement.amounts(node.status.allocatable)) for node in nodes}
    for each in pods:
        assert each.spec.node_name in free, f"{each.metadata.name} is on no node"
        free[each.spec.node_name].subtract(placement.requests(each.spec) | {"pods": 1})
    overbooked = [name for name, left in free.items() if min(left.values()) < 0]
    assert not overbooked, f"overbooked: {overbooked}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=5000)
    parser.add_argument("--pods", type=int, default=10_000)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--varied", action="store_true", help="give every pod different requests")
    parser.add_argument("--without-agent", action="store_true", help="don't start the pods that are bound")
    flags = parser.parse_args()
    rates = []
    for run in range(1, flags.runs + 1):
        rates.append(binds_per_second(flags))
        print(f"run {run}: {rates[-1]:,.0f} binds/s", flush=True)
    print(f"{flags.pods:,} pods on {flags.nodes:,} nodes: median {statistics.median(rates):,.0f} binds/s")


if __name__ == "__main__":
    main()
