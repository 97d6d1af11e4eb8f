"""A small pod beside a backlog that fits nowhere, while other pods end and so keep waking that backlog."""

import itertools
import statistics
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from benchmarks import workloads
from benchmarks.report import Table, progress
from benchmarks.scale.cluster import PATIENCE_SECONDS, Cluster, simulating
from berth.machinery import objects
from tests.support import eventually

_ENDING_PER_SECOND = 4
_PROBES = 20
_MOST_SECONDS = 1


def _indexed_job(count):
    spec = {"restartPolicy": "Never", "containers": workloads.pod("any", cpu="20")["spec"]["containers"]}
    job = {
        "completionMode": "Indexed",
        "completions": count,
        "parallelism": count,
        "template": {"spec": spec},
    }
    return [{"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "backlog"}, "spec": job}]


def _all_different(count):
    return [workloads.pod(f"backlog-{index}", cpu=f"{20_000 + index % 10_000}m") for index in range(count)]


_BACKLOGS = {"An Indexed Job": _indexed_job, "Pods that all differ": _all_different}


def measure(flags):
    heading = f"A 1m pod beside {flags.backlog:,} of 20 CPU or more on {flags.nodes:,} nodes"
    table = Table(heading, "Figure")
    for title, backlog in _BACKLOGS.items():
        with Cluster(simulating(flags)) as cluster, ThreadPoolExecutor(1) as pool:
            cluster.client.apply([{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "other"}}])
            cluster.settle()
            done = threading.Event()
            ending = pool.submit(_end_pods, cluster.client, done)
            try:
                cluster.client.apply(backlog(flags.backlog))
                arriving = _probe(cluster, "early")
                eventually(lambda: _is_reported(cluster.client, flags.backlog), PATIENCE_SECONDS)
                before, began = cluster.cpu_seconds(), time.monotonic()
                waiting = _probe(cluster, "late")
                after, seconds = cluster.cpu_seconds(), time.monotonic() - began
            finally:
                done.set()
            ending.result()
        table.add(f"{title}: seconds to the bind, median", statistics.median(waiting))
        table.at_most(f"{title}: the longest of {_PROBES}", max(waiting), _MOST_SECONDS)
        table.add(f"{title}: the longest while the backlog is still coming in", max(arriving))
        for name in after:
            table.add(f"{title}: % of a core for {name}", 100 * (after[name] - before[name]) / seconds)
    return [table]


def _end_pods(client, done):
    """A pod that is deleted before it has a node would wake nobody, so these come with theirs."""
    nodes = [node.metadata.name for node in client.list("nodes")]
    for step, node in enumerate(itertools.cycle(nodes)):
        client.apply([workloads.pod(f"passing-{step}", cpu="1m", nodeName=node)])
        if done.wait(1 / _ENDING_PER_SECOND):
            return
        client.delete("pod", f"passing-{step}")


def _is_reported(client, count):
    time.sleep(2)
    pods = [
        pod for pod in client.list("pods", namespace="default") if pod.metadata.name.startswith("backlog")
    ]
    return sum(objects.condition(pod, "PodScheduled") is not None for pod in pods) >= count


def _probe(cluster, prefix):
    """The seconds from the create to the bind of each of some pods, one after another."""
    taken = []
    with cluster.arrivals("metadata.namespace=other,spec.nodeName!=") as bound:
        for index in range(_PROBES):
            small = workloads.pod(f"{prefix}-{index}", cpu="1m")
            small["metadata"]["namespace"] = "other"
            began = time.perf_counter()
            cluster.client.apply([small])
            next(bound)
            taken.append(time.perf_counter() - began)
            time.sleep(0.3)
    progress(f"{prefix}: {' '.join(f'{each:.2f}' for each in taken)}")
    return taken
