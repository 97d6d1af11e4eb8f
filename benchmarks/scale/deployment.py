"""A Deployment scaled up from nothing, through every process, until its status shows all pods ready."""

import asyncio
import time

from benchmarks import trials, workloads
from benchmarks.own import Berth
from benchmarks.report import Table
from benchmarks.scale.cluster import PATIENCE_SECONDS, Cluster, simulating
from berth import api
from berth.client.watching import Reflector

_MOST_TIMES_BINDING = 10
_STAGES = {
    "created": lambda pod: True,
    "bound": lambda pod: pod.spec.node_name,
    "Running": lambda pod: pod.status.phase == "Running",
}


def measure(flags):
    binding = asyncio.run(_binding_seconds(flags.nodes, flags.replicas))
    with Cluster(simulating(flags)) as cluster:
        cluster.client.apply([workloads.deployment("web", 0)])
        cluster.settle()
        before = cluster.cpu_seconds()
        reached = _scale(cluster.client, flags.replicas)
        after = cluster.cpu_seconds()
        assert not cluster.restarts(), "a process crashed"

    table = Table(f"A Deployment from 0 to {flags.replicas:,} on {flags.nodes:,} nodes", "Seconds")
    table.add("Binding alone: as many waiting pods, with no controller or agent", binding)
    for stage, seconds in reached.items():
        why = f"{_MOST_TIMES_BINDING} times binding alone"
        table.at_most(f"Until the last pod is {stage}", seconds, _MOST_TIMES_BINDING * binding, why)
    for name in after:
        table.add(f"CPU of {name}", after[name] - before[name])
    return [table]


async def _binding_seconds(node_count, count):
    """In the whole cluster binding waits for the controller, so it would hide a slow one."""
    async with Berth() as system:
        return (
            count / (await trials.backlog(system, node_count, workloads.BACKLOGS["identical"], count))["rate"]
        )


def _scale(client, replicas):
    """The seconds until a watch shows the last pod at each stage."""
    mirror = Reflector([api.Selection(kind="pods"), api.Selection(kind="deployments")])
    batches = client._follow(mirror, PATIENCE_SECONDS)
    while not mirror.version:
        list(next(batches))
    passed, reached = {stage: set() for stage in _STAGES}, {}
    began = time.perf_counter()
    client.apply([workloads.deployment("web", replicas)])
    for changes in batches:
        for _, obj, _ in changes:
            if isinstance(obj, api.Pod):
                for stage, has_passed in _STAGES.items():
                    if has_passed(obj):
                        passed[stage].add(obj.metadata.uid)
                        if len(passed[stage]) == replicas:
                            reached.setdefault(stage, time.perf_counter() - began)
            elif obj.status.ready_replicas == replicas:
                assert all(len(uids) == replicas for uids in passed.values()), "the status miscounts"
                return reached | {"ready in the Deployment's status": time.perf_counter() - began}
    raise TimeoutError(f"only {len(passed['Running'])} pods are Running after {PATIENCE_SECONDS} s")
