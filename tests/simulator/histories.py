"""Seeded clusters, queues and Jobs, and what becomes of them with the real controllers and scheduler."""

import math
import random
from collections import defaultdict, deque
from dataclasses import dataclass, field
from typing import NamedTuple

from berth import api
from berth.conventions import gangs
from berth.machinery import objects
from berth_controller.reconcilers import jobs as job_reconcilers
from berth_deploy.drills import quotas
from berth_sim.agents import Agents
from berth_sim.controllers import Controllers
from berth_sim.scheduler import SchedulerHost, without_side_effects
from berth_sim.store import Store
from tests.controller.jobs import job_manifest
from tests.manifests import message, plain
from tests.scheduler.builders import node

EPOCH = 1_700_000_000
POOL = "example.com/pool"
PRIORITIES = (0, 1, 2)
# More rounds than this in one instant mean that the cluster never comes to rest.
_MOST_ROUNDS = 300


class Job(NamedTuple):
    """More than one pod makes it a gang. Times are in seconds."""

    name: str
    submit: int
    seconds: float
    pods: int = 1
    cpu: int = 1
    limit: int | None = None
    namespace: str = "default"
    priority: int = 0
    grace: int = 0


@dataclass
class Scenario:
    # Each node's CPUs and pool.
    nodes: list[tuple[int, str]]
    jobs: list[Job]
    queues: list[dict] = field(default_factory=list)
    # When a new scheduler takes over.
    restarts: list[int] = field(default_factory=list)
    until: float = 50_000


@dataclass
class History:
    scenario: Scenario
    # Jobs by name: when each last had all its pods, and when it ended.
    starts: dict[str, float] = field(default_factory=dict)
    ends: dict[str, float] = field(default_factory=dict)
    # When, and which job, for each pod.
    preemptions: list[tuple[float, str]] = field(default_factory=list)
    # Each limit that a bind exceeded.
    excesses: list[str] = field(default_factory=list)
    # At each moment of rest: the time, and the nodes of each job's pods that are not being deleted.
    rests: list[tuple[float, dict[str, list[int]]]] = field(default_factory=list)
    # By the time of a rest: the jobs that the stored usage records say room is held for.
    reserved: dict[float, list[str]] = field(default_factory=dict)


def kueue(kind, name, namespace=None, **spec):
    return plain(kind, name, namespace, spec=spec) | {"apiVersion": "kueue.x-k8s.io/v1beta2"}


def random_queues(rng, nodes, namespaces):
    """A queue for each namespace, in up to two levels of cohorts. Quotas may promise more than nodes have."""
    pools = sorted({pool for _, pool in nodes})

    def groups(sharers, has_parent):
        def flavor(pool):
            nominal = rng.randint(0, 2 * sum(cpu for cpu, its in nodes if its == pool) // sharers + 1)
            quota = {"name": "cpu", "nominalQuota": nominal}
            for limit, most in (("borrowingLimit", 4), ("lendingLimit", nominal)):
                if has_parent and rng.random() < 0.3:
                    quota[limit] = rng.randint(0, most)
            return {"name": pool, "resources": [quota]}

        chosen = rng.sample(pools, rng.randint(1, len(pools)))
        return [{"coveredResources": ["cpu"], "flavors": [*map(flavor, chosen)]}]

    yield from (kueue("ResourceFlavor", pool, nodeLabels={POOL: pool}) for pool in pools)
    cohorts = rng.choice((["top"], ["top"], ["top", ""], ["top", "inner"]))
    if "inner" in cohorts:
        yield kueue("Cohort", "top", resourceGroups=groups(8, False))
        yield kueue("Cohort", "inner", parentName="top", resourceGroups=groups(8, True))
    for name in namespaces:
        cohort = rng.choice(cohorts)
        preemption = {
            "reclaimWithinCohort": rng.choice(("Never", "LowerPriority", "Any", "Any")),
            "withinClusterQueue": rng.choice(("Never", "LowerPriority", "LowerOrNewerEqualPriority")),
        }
        if preemption["reclaimWithinCohort"] != "Never" and rng.random() < 0.3:
            preemption["borrowWithinCohort"] = {"policy": "LowerPriority"}
        yield kueue(
            "ClusterQueue",
            name,
            namespaceSelector={},
            resourceGroups=groups(len(namespaces), bool(cohort)),
            queueingStrategy=rng.choice(("BestEffortFIFO", "BestEffortFIFO", "StrictFIFO")),
            preemption=preemption,
            fairSharing={"weight": rng.choice(("1", "1", "3", "500m"))},
            **({"cohortName": cohort} if cohort else {}),
        )
        yield kueue("LocalQueue", "default", name, clusterQueue=name)


def random_scenario(seed, has_queues, count=20):
    """Limits are missing, exact or far too long, and run times vary so much that any guess is often wrong."""
    rng = random.Random(seed)
    pools = rng.choice(("a", "ab"))
    nodes = [(rng.choice((2, 4, 8)), rng.choice(pools)) for _ in range(rng.randint(1, 4))]
    namespaces = [f"team-{number}" for number in range(rng.randint(2, 4))]
    priorities, graces = rng.choice(((0,), PRIORITIES)), rng.choice(((0,), (0, 5, 30)))

    def job(number):
        seconds = rng.choice((10, 60, 600)) + rng.randrange(30)
        return Job(
            f"job-{number}",
            submit=rng.randrange(600),
            seconds=seconds,
            pods=rng.choice((1, 1, 1, 2, 3, 4)),
            cpu=rng.choice((1, 1, 2, 2, 4)),
            limit=rng.choice((None, seconds, 20 * seconds)),
            namespace=rng.choice(namespaces),
            priority=rng.choice(priorities),
            grace=rng.choice(graces),
        )

    queues = [*random_queues(rng, nodes, namespaces)] if has_queues else []
    restarts = sorted(rng.randrange(1500) for _ in range(rng.choice((0, 1, 3))))
    return Scenario(nodes, [*map(job, range(count))], queues, restarts)


def _objects_of(job):
    container = {"name": "app", "image": "app", "resources": {"requests": {"cpu": job.cpu}}}
    spec = {
        "containers": [container],
        "priorityClassName": f"priority-{job.priority}",
        "terminationGracePeriodSeconds": job.grace,
        "activeDeadlineSeconds": job.limit,
    }
    manifest = job_manifest(
        job.name, job.namespace, spec, parallelism=job.pods, completions=job.pods, backoffLimit=0
    )
    if job.pods > 1:
        manifest["spec"]["template"]["metadata"] = {"labels": {gangs.LABEL: job.name}}
        yield api.PodGroup(
            metadata={"namespace": job.namespace, "name": job.name}, spec={"min_member": job.pods}
        )
    yield message(manifest)


def play(scenario, profiles, tamper=lambda obj: obj):
    """`tamper` plants a fault: the cluster gets what it makes of each object, and the checks the original."""
    return _Play(scenario, without_side_effects(profiles), tamper).run()


class _Play:
    def __init__(self, scenario, profiles, tamper):
        self._scenario, self._profiles, self._tamper = scenario, profiles, tamper
        self._history, self._jobs = History(scenario), {job.name: job for job in scenario.jobs}
        self._store = store = Store(EPOCH)
        self._held = defaultdict(dict)
        # By UID: the pods that hold room, and when the deleted ones among them will have stopped.
        self._placed, self._stops = {}, {}
        self._controllers, self._agents = Controllers(store, job_reconcilers.ALL), Agents(store)
        for value in PRIORITIES:
            store.create(api.PriorityClass(metadata={"name": f"priority-{value}"}, value=value))
        namespaces = {job.namespace for job in scenario.jobs}
        namespaces |= {each["metadata"]["namespace"] for each in scenario.queues}
        for name in sorted(namespaces - {"default", None}):
            store.create(message(plain("Namespace", name)))
        nodes = (
            node(f"n{n}", cpu, labels={POOL: pool}, uid="") for n, (cpu, pool) in enumerate(scenario.nodes)
        )
        for obj in (*nodes, *map(message, scenario.queues)):
            self._held[type(obj)][obj.metadata.namespace, obj.metadata.name] = obj
            self._create(obj)
        store.watch(self._see)
        self._host = SchedulerHost(store, profiles)

    @property
    def _now(self):
        return self._store.now - EPOCH

    def _create(self, obj):
        if obj := self._tamper(objects.copy(obj)):
            self._store.create(obj)

    def run(self):
        coming = deque(sorted(self._scenario.jobs, key=lambda job: job.submit))
        restarts = deque(self._scenario.restarts)
        while self._now <= self._scenario.until and len(self._history.ends) < len(self._jobs):
            if restarts and restarts[0] <= self._now:
                restarts.popleft()
                self._host = SchedulerHost(self._store, self._profiles)
            while coming and coming[0].submit <= self._now:
                for obj in _objects_of(coming.popleft()):
                    self._create(obj)
            self._settle()
            timers = self._host.core.next_due(), self._controllers.manager.queue.next_timer() or math.inf
            due = [*(each - EPOCH for each in timers), *map(self._end_of, self._placed)]
            due += [coming[0].submit if coming else math.inf, restarts[0] if restarts else math.inf]
            if min(due) == math.inf:
                break
            self._store.now = EPOCH + max(math.ceil(min(due)), self._now + 1)
        return self._history

    def _settle(self):
        for _ in range(_MOST_ROUNDS):
            ending = [pod for uid, pod in self._placed.items() if self._end_of(uid) <= self._now]
            for pod in ending:
                is_stopped = pod.metadata.uid in self._stops
                self._agents.end(pod, 143 if is_stopped else 0)
                if not is_stopped:
                    self._history.ends[_job_of(pod)] = self._now
            busy = self._controllers.run() | self._host.run_due() | self._agents.run()
            assert not self._host.error
            if not busy and not ending:
                self._store_records()
                self._history.rests.append((self._now, self._staying()))
                self._history.reserved[self._now] = self._reserved()
                return
        raise AssertionError(f"no rest at second {self._now}, after {self._history.preemptions[-6:]}")

    def _store_records(self):
        """As a live leader does, so that the next one has them."""
        for record, _ in self._host.core.unsaved_records():
            stored = self._store.get(api.UsageRecord, "", record.metadata.name)
            (self._store.update if stored else self._store.create)(record)

    def _staying(self):
        found = defaultdict(list)
        for uid, pod in self._placed.items():
            if uid not in self._stops:
                found[_job_of(pod)].append(int(pod.spec.node_name[1:]))
        return dict(found)

    def _reserved(self):
        claims = {each.reserved_for for each in self._store.everywhere(api.UsageRecord)}
        waiting = (pod for pod in self._store.everywhere(api.Pod) if not pod.spec.node_name)
        return sorted({_job_of(pod) for pod in waiting if claims & {pod.metadata.uid, _job_of(pod)}})

    def _end_of(self, uid):
        job = self._jobs[_job_of(self._placed[uid])]
        return self._stops.get(uid, self._history.starts.get(job.name, math.inf) + job.seconds)

    def _see(self, change):
        pod = change.object
        if not isinstance(pod, api.Pod) or not pod.spec.node_name:
            return
        uid, job = pod.metadata.uid, self._jobs[_job_of(pod)]
        is_new, is_gone = uid not in self._placed, change.type == "DELETED"
        is_over = objects.is_finished(pod)
        if not is_new and not is_over and (is_gone or objects.is_deleting(pod)) and uid not in self._stops:
            self._stops[uid] = self._now + job.grace
            self._history.preemptions.append((self._now, job.name))
        if is_gone or is_over:
            self._placed.pop(uid, None)
        elif not is_new or not change.previous.spec.node_name:
            self._placed[uid] = pod
            if is_new:
                self._note_bind(pod, job)

    def _note_bind(self, pod, job):
        history, name = self._history, pod.spec.node_name
        if len(self._staying()[job.name]) == job.pods:
            history.starts[job.name] = self._now
        found = [*quotas.excess(self._held, quotas.use_of(self._held, self._placed.values()))]
        used = sum(
            self._jobs[_job_of(each)].cpu for each in self._placed.values() if each.spec.node_name == name
        )
        found += [f"{name} is overbooked"] * (used > self._scenario.nodes[int(name[1:])][0])
        history.excesses += [f"second {self._now}, {job.name}: {each}" for each in found]


def _job_of(pod):
    return pod.metadata.labels["job-name"]


def can_fit(scenario, job):
    """Whether it could start in the empty cluster, with all its pods in one flavor."""
    held = defaultdict(dict)
    for obj in map(message, scenario.queues):
        held[type(obj)][obj.metadata.namespace, obj.metadata.name] = obj

    def has_room(pools):
        return sum(cpu // job.cpu for cpu, pool in scenario.nodes if pool in pools) >= job.pods

    if not (queue := held[api.ClusterQueue].get(("", job.namespace))):
        return has_room({pool for _, pool in scenario.nodes})
    uses = (
        quotas.Use({(job.namespace, flavor.name, "cpu"): 1000 * job.cpu * job.pods})
        for flavor in queue.spec.resource_groups[0].flavors
        if has_room({flavor.name})
    )
    return any(not any(quotas.excess(held, use)) for use in uses)
