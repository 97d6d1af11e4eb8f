"""The answer of `berth queue`, and the counts for metrics. Its keys are public: docs/reference/answers.md."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Mapping
from operator import attrgetter
from typing import Literal, TypedDict

from berth import api
from berth.conventions import queues as queue_names
from berth.conventions import quota_tree
from berth_scheduler.core.cycle import SchedulingCycle
from berth_scheduler.core.why import estimates, jobs, turns
from berth_scheduler.core.why.audience import Audience, stamp
from berth_scheduler.core.why.jobs import JobPods
from berth_scheduler.framework import NodeTable, Shape
from berth_scheduler.framework.steps import Steps, batches
from berth_scheduler.plugins import queues


class Job(TypedDict):
    namespace: str
    kind: str
    name: str
    localQueue: str
    clusterQueue: str
    state: Literal["Waiting", "Held", "Running"]
    service: bool
    position: int | None
    priority: int
    reason: turns.Reason | Literal[""]
    message: str
    pod: str
    waitingPods: int
    runningPods: int
    requests: dict[str, str]
    submitted: str | None
    started: str | None
    estimatedStart: str | None
    estimatedEnd: str | None


class Quota(TypedDict):
    flavor: str
    resource: str
    used: str
    nominal: str


class Queue(TypedDict):
    name: str
    cohort: str
    waitingJobs: int
    runningJobs: int
    quotas: list[Quota]


class Omitted(TypedDict):
    services: int
    waiting: int
    running: int


class Listing(TypedDict):
    now: str
    jobs: list[Job]
    omitted: Omitted
    queues: list[Queue]


# The number of jobs, by ClusterQueue and by "waiting" or "running".
Census = Mapping[tuple[str, ...], int]


def listing(scheduler: SchedulingCycle, request: api.QueueRequest, audience: Audience) -> Steps[Listing]:
    nodes, now = scheduler.cache.nodes, scheduler.sharing.now
    everything = yield from jobs.gather(scheduler)
    waits = turns.Waits(scheduler, (yield from turns.head_of(scheduler)), audience)
    line = yield from turns.line_of(scheduler, everything)
    positions = {job: position for position, job in enumerate(line, 1)}
    if request.namespace:
        audience = Audience(frozenset(filter(audience.sees, [request.namespace])))

    waiting, running, services = [], [], 0
    for job in everything:
        yield
        if not audience.sees(job.name.namespace) or request.queue not in ("", *_queue_of(job.shape, nodes)):
            continue
        if job.waiting:
            waiting.append(job)
        elif request.services or not job.is_service:
            running.append(job)
        else:
            services += 1
    waiting = yield from turns.in_order(waiting, lambda job: (positions.get(job, math.inf), job.name))
    running = yield from turns.in_order(running, attrgetter("name"))
    most = request.limit or len(everything)
    omitted = Omitted(services=services, waiting=len(waiting[most:]), running=len(running[most:]))

    is_worth_it = bool(waiting) and positions.get(waiting[0], math.inf) <= turns.MOST_JOBS
    starts = (yield from estimates.starts(scheduler, everything, line, waits.plans)) if is_worth_it else {}
    rows = []
    for job in waiting[:most] + running[:most]:
        rows.append(row := (yield from _row(scheduler, job)))
        if turn := line.get(job):
            wait, row["position"], row["pod"] = (
                waits.as_last_tried(turn),
                positions[job],
                turn.first.info.pod.metadata.name,
            )
            row["reason"], row["message"] = wait["reason"], wait["message"]
            row["estimatedStart"] = stamp(starts[job]) if job in starts else None
        elif job.waiting and (failure := job.waiting[0].failure):
            row["reason"], row["message"] = "Gated" if job.waiting[0].held else "Error", failure.message
        if not job.running:
            row["state"] = "Waiting" if turn else "Held"
    shown = yield from _queues(nodes, (yield from _count(nodes, everything)), request, audience)
    return Listing(now=stamp(now), jobs=rows, omitted=omitted, queues=shown)


def census(scheduler: SchedulingCycle) -> Steps[Census]:
    return (yield from _count(scheduler.cache.nodes, (yield from jobs.gather(scheduler))))


def quotas(nodes: NodeTable) -> dict[str, list[Quota]]:
    """By ClusterQueue."""
    if not nodes.objects.list(api.ClusterQueue):
        return {}
    return {
        name: [
            Quota(
                flavor=flavor,
                resource=resource,
                used=quota_tree.show(resource, account.used),
                nominal=quota_tree.show(resource, account.nominal),
            )
            for (flavor, resource), account in queue.accounts.items()
        ]
        for name, queue in queues.ledger_of(nodes).tree.queues.items()
    }


def _count(nodes: NodeTable, everything: list[JobPods]) -> Steps[Census]:
    names = ("", *(each.metadata.name for each in nodes.objects.list(api.ClusterQueue)))
    counts: dict[tuple[str, ...], int] = {
        (name, state): 0 for name in names for state in ("waiting", "running")
    }
    for batch in batches(everything):
        yield
        for job in batch:
            if job.waiting or not job.is_service:
                # A LocalQueue can name anything, and a metric's labels must be few.
                state = "waiting" if job.waiting else "running"
                key = queues.queue_of(job.shape, nodes)[1], state
                counts[key if key in counts else ("", state)] += 1
    return counts


def _queues(
    nodes: NodeTable, counts: Census, request: api.QueueRequest, audience: Audience
) -> Steps[list[Queue]]:
    yield
    local = [
        each for each in nodes.objects.everywhere(api.LocalQueue) if audience.sees(each.metadata.namespace)
    ]
    reached = {each.spec.cluster_queue for each in local}
    named = {
        request.queue,
        *(each.spec.cluster_queue for each in local if each.metadata.name == request.queue),
    }
    return [
        Queue(
            name=name,
            cohort=queue.spec.cohort_name,
            waitingJobs=counts.get((name, "waiting"), 0),
            runningJobs=counts.get((name, "running"), 0),
            quotas=its_quotas,
        )
        for name, its_quotas in sorted(quotas(nodes).items())
        if (audience.namespaces is None or name in reached)
        and (not request.queue or name in named)
        and (queue := nodes.objects.get(api.ClusterQueue, name))
    ]


def _queue_of(pod: Shape, nodes: NodeTable) -> tuple[str, str]:
    """With the LocalQueue that the pod names, even if there is none."""
    local, cluster = queues.queue_of(pod, nodes)
    return local or pod.labels.get(queue_names.LABEL, ""), cluster


def _row(scheduler: SchedulingCycle, job: JobPods) -> Steps[Job]:
    """The job's row with the state Running. The caller fills in the fields about waiting."""
    pods = [*(entry.info for entry in job.waiting), *job.running.values()]
    shapes, submitted, started, end = Counter[Shape](), math.inf, math.inf, 0.0
    for batch in batches(pods):
        yield
        shapes.update(pod.shape for pod in batch)
        submitted = min(submitted, *(pod.pod.metadata.creation_timestamp.seconds for pod in batch))
    for batch in batches(pods[len(job.waiting) :]):
        yield
        started = min(started, *(jobs.start_of(scheduler, pod) for pod in batch))
        end = max(end, *(jobs.expected_end(scheduler, pod) for pod in batch))
    requests = Counter[str]()
    for shape, count in shapes.items():
        yield
        for name, amount in quota_tree.demand(shape.requests, shape.annotations).items():
            requests[name] += amount * count
    del requests["pods"]
    local, cluster = _queue_of(job.shape, scheduler.cache.nodes)
    return Job(
        namespace=job.name.namespace,
        kind=job.name.kind,
        name=job.name.name,
        localQueue=local,
        clusterQueue=cluster,
        state="Running",
        service=job.is_service,
        position=None,
        priority=job.shape.spec.priority,
        reason="",
        message="",
        pod=pods[0].pod.metadata.name,
        waitingPods=len(job.waiting),
        runningPods=len(job.running),
        requests={name: quota_tree.show(name, amount) for name, amount in sorted((+requests).items())},
        submitted=_time(submitted),
        started=_time(started),
        estimatedStart=None,
        estimatedEnd=_time(end),
    )


def _time(seconds: float) -> str | None:
    return stamp(seconds) if 0 < seconds < math.inf else None
