"""One run of each measurement, on a system that is new and empty. Each returns its figures by name."""

import asyncio
import statistics
import time

from benchmarks import validity, workloads
from tests.support import eventually_async

_PATIENCE_SECONDS = 1800
_CALLERS, _CREATES = 32, 5000
_COUNT_SECONDS = 0.25
_LONE_PODS, _IDLE_SECONDS = 300, 0.05


async def backlog(system, node_count, work, count, awaits_events=False):
    """The pods are there before the scheduler starts. The clock runs from the first bind seen to the last."""
    for manifests in (workloads.nodes(node_count), *work.before(node_count, count), work.pods(count)):
        await system.load(manifests)
    async with system.binds() as binds, asyncio.timeout(_PATIENCE_SECONDS), asyncio.TaskGroup() as tasks:
        nominated = work.preempts and tasks.create_task(_first_nomination(system))
        system.start_scheduler()
        # What comes with the first bind took no time that we can see, so it isn't counted.
        seen = first = await anext(binds)
        began = time.perf_counter()
        while seen < count:
            seen += await anext(binds)
        ended = time.perf_counter()
        while awaits_events and await system.count("events") < count:
            await asyncio.sleep(_COUNT_SECONDS)
        recorded = time.perf_counter()
    assert first < count, "all binds came at once: use more pods"
    memory = system.memory_bytes()
    pods = await system.stored("pods")
    assert sum(bool(each.spec.node_name) for each in pods if each.metadata.name.startswith("pod-")) == count
    assert not (faults := validity.faults(await system.stored("nodes"), pods)), faults[:5]
    figures = {"rate": (count - first) / (ended - began), "memory": memory / 1e6}
    if awaits_events:
        figures["with events"] = (count - first) / (recorded - began)
    return figures | ({"whole rate": count / (ended - nominated.result())} if nominated else {})


async def _first_nomination(system):
    """Its watch is open long before a scheduler can have read the cluster."""
    async with system.arrivals("status.nominatedNodeName!=") as nominations:
        await anext(nominations)
        return time.perf_counter()


async def lone_pod(system, node_count):
    """From sending a create to seeing the bind, with the cluster idle."""
    await system.load(workloads.nodes(node_count))
    system.start_scheduler()
    delays = []
    async with system.binds() as binds, asyncio.timeout(_PATIENCE_SECONDS):
        for each in map(system.prepared, workloads.identical(_LONE_PODS + 1)):
            began = time.perf_counter()
            await asyncio.gather(system.create(each), anext(binds))
            delays.append(1000 * (time.perf_counter() - began))
            # The first waits for the scheduler's start, whose aftermath the others should not see.
            await asyncio.sleep(_IDLE_SECONDS if delays[1:] else 2)
    return {"median": statistics.median(delays[1:]), "p99": statistics.quantiles(delays[1:], n=100)[-1]}


async def creates(system):
    """One pod a call, with no scheduler."""
    queue = iter([*map(system.prepared, workloads.identical(_CREATES))])

    async def caller():
        for each in queue:
            await system.create(each)

    began = time.perf_counter()
    await asyncio.gather(*(caller() for _ in range(_CALLERS)))
    return {"rate": _CREATES / (time.perf_counter() - began)}


async def failover(system, node_count):
    """From `kill -9` of the leader to the bind of a pod that is created just after."""
    await system.load(workloads.nodes(node_count))
    first, second = map(system.prepared, workloads.identical(2))
    async with system.binds() as binds, asyncio.timeout(_PATIENCE_SECONDS):
        for name in ("scheduler-1", "scheduler-2"):
            system.start_scheduler(name)
        await asyncio.gather(system.create(first), anext(binds))
        # Neither standby tells when it has read the cluster.
        await asyncio.sleep(5)
        leader = await eventually_async(system.leader)
        began = time.perf_counter()
        system.plane.processes[leader].kill()
        await asyncio.gather(system.create(second), anext(binds))
    return {"seconds": time.perf_counter() - began}
