"""One run of each measurement, on a system that is new and empty. Each returns its figures by name."""

import asyncio
import contextlib
import statistics
import time

from benchmarks import validity, workloads
from berth.machinery import objects
from tests.support import eventually_async

_PATIENCE_SECONDS = 1800
_CALLERS, _CREATES = 32, 5000
_COUNT_SECONDS, _POLL_SECONDS = 0.25, 0.1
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


async def deployment(system, node_count, count):
    """From its create until its status shows all pods ready."""
    async with _whole(system, node_count):
        began = time.perf_counter()
        await system.load([workloads.deployment("web", count)])
        while await _ready(system, "web") < count:
            await asyncio.sleep(_POLL_SECONDS)
        return {"seconds": time.perf_counter() - began}


async def jobs(system, node_count, count):
    """From the first create until all are complete."""
    async with _whole(system, node_count), system.arrivals("status.phase=Succeeded") as ends:
        began, ended = time.perf_counter(), 0
        await system.load(workloads.job(f"job-{number:05}") for number in range(count))
        # Listing the Jobs is costly, so it begins only once their pods have ended.
        while ended < count:
            ended += await anext(ends)
        while True:
            asked = time.perf_counter()
            if all(objects.condition(each, "Complete") for each in await system.stored("jobs")):
                return {"seconds": asked - began}
            await asyncio.sleep(time.perf_counter() - asked)


@contextlib.asynccontextmanager
async def _whole(system, node_count):
    """Entered once a first Deployment is ready, which takes every part, and what that stirred up is over."""
    async with system.running_pods(node_count), asyncio.timeout(_PATIENCE_SECONDS):
        system.start_scheduler()
        await system.load([workloads.deployment("first", 1)])
        while not await _ready(system, "first"):
            await asyncio.sleep(_POLL_SECONDS)
        await system.settle()
        yield


async def _ready(system, name):
    return sum(
        it.status.ready_replicas for it in await system.stored("deployments") if it.metadata.name == name
    )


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
