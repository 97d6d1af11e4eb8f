"""Short ways to write Kueue's objects, and a cluster that carries out what the core decides."""

import itertools

from berth import api
from berth.client.watching import Change
from berth.conventions import gangs, queues
from berth.machinery import objects
from berth_scheduler.core import Scheduler, actions, outcomes
from berth_scheduler.plugins import DEFAULT_PROFILE
from tests.scheduler import builders


def _groups(groups):
    """Each is {flavor: {resource: quota}}, and a quota is nominal or (nominal, borrowing, lending)."""

    def quota(name, limits):
        fields = "nominal_quota", "borrowing_limit", "lending_limit"
        limits = limits if isinstance(limits, tuple) else (limits,)
        return {"name": name, **builders.quantities(dict(zip(fields, limits, strict=False)))}

    return [
        {
            "covered_resources": [*next(iter(group.values()))],
            "flavors": [
                {"name": name, "resources": [*itertools.starmap(quota, quotas.items())]}
                for name, quotas in group.items()
            ],
        }
        for group in groups
    ]


def _spec(cpu, groups, weight, spec):
    groups = groups or ([] if cpu is None else [{"any": {"cpu": cpu}}])
    sharing = None if weight is None else {"weight": {"string": str(weight)}}
    return {"resource_groups": _groups(groups), "fair_sharing": sharing, **spec}


def flavor(name="any", labels=None, **spec):
    return api.ResourceFlavor(metadata={"name": name, "uid": name}, spec={"node_labels": labels, **spec})


def cohort(name, cpu=None, parent="", groups=(), weight=None):
    spec = _spec(cpu, groups, weight, {"parent_name": parent})
    return api.Cohort(metadata={"name": name, "uid": name}, spec=spec)


def cluster_queue(
    name, cpu=None, cohort="all", groups=(), weight=None, within="", reclaim="", borrow=None, **spec
):
    rules = {"within_cluster_queue": within, "reclaim_within_cohort": reclaim, "borrow_within_cohort": borrow}
    spec = {"cohort_name": cohort, "namespace_selector": {}, "preemption": rules, **spec}
    return api.ClusterQueue(metadata={"name": name, "uid": name}, spec=_spec(cpu, groups, weight, spec))


def local_queue(namespace, to=None, name="default", **spec):
    meta = {"name": name, "namespace": namespace, "uid": f"{namespace}/{name}"}
    return api.LocalQueue(metadata=meta, spec={"cluster_queue": to or namespace, **spec})


def team(name, *args, **more):
    """A ClusterQueue, and the default LocalQueue of the namespace of the same name."""
    return cluster_queue(name, *args, **more), local_queue(name)


def job(name, cpu=1, queue=None, gang=None, created=0, started=0, annotations=(), labels=(), **spec):
    """A pod. Its namespace is its name's first letter."""
    named = {key: value for key, value in ((queues.LABEL, queue), (gangs.LABEL, gang)) if value}
    pod = builders.pod(name, cpu, labels={**named, **dict(labels)}, **spec)
    pod.metadata.namespace = name[0]
    pod.metadata.annotations.update(annotations)
    pod.metadata.creation_timestamp.seconds = created
    if started:
        pod.status.start_time.seconds = started
    return pod


def jobs(prefix, count, *args, **more):
    return [job(f"{prefix}{number}", *args, **more) for number in range(count)]


def pod_group(name, minimum):
    meta = {"name": name, "namespace": name[0], "uid": name}
    return api.PodGroup(metadata=meta, spec={"min_member": minimum})


class Cluster:
    """Victims stay, terminating, until `finish`."""

    def __init__(self, *existing, profile=DEFAULT_PROFILE, observer=None):
        self.profile, self.core = profile, Scheduler([profile], seed=0, observer=observer)
        self.pods, self.others, self.evicted, self.now = {}, {}, [], 1000
        self.put(*existing)

    def put(self, *changed):
        for obj in map(objects.copy, changed):
            if isinstance(obj, api.Pod):
                self.pods[obj.metadata.name] = obj
            else:
                self.others[type(obj), obj.metadata.uid] = obj
            self.core.observe([Change("MODIFIED", obj)], self.now)
        return self

    def delete(self, *gone):
        """Objects, or pods' names."""
        for each in gone:
            obj = (
                self.pods.pop(each)
                if isinstance(each, str)
                else self.others.pop((type(each), each.metadata.uid))
            )
            self.core.observe([Change("DELETED", obj)], self.now)
        return self

    def finish(self):
        return self.delete(*[name for name, pod in self.pods.items() if objects.is_deleting(pod)])

    def restarted(self):
        """With a new scheduler, which hears of the pods first."""
        return Cluster(*self.pods.values(), *reversed(self.others.values()), profile=self.profile)

    def run(self):
        self.now += 100
        for _ in range(10_000):
            if (due := self.core.next_actions(self.now)) is None:
                return self
            for action in due:
                self._carry_out(action)
        raise AssertionError("it never comes to rest")

    @property
    def bound(self):
        """The node of each pod that has one."""
        return {name: pod.spec.node_name for name, pod in self.pods.items() if pod.spec.node_name}

    def count(self, prefix):
        return sum(name.startswith(prefix) for name in self.bound)

    def message(self, name):
        return self.core.pending_message(name)

    def _carry_out(self, action):
        match action:
            case actions.BindPod():
                pod = builders.bound(self.pods[action.pod.metadata.name], action.node)
                pod.metadata.annotations.update(action.annotations)
                pod.status.nominated_node_name = ""
                self.put(pod)
            case actions.BindGang(parts):
                for each in itertools.chain(*parts):
                    self._carry_out(each)
            case actions.Report(updates):
                for update in updates:
                    pod = objects.copy(self.pods[update.pod.metadata.name])
                    pod.status.CopyFrom(update.write(self.now).status)
                    self.put(pod)
                self.core.handle(outcomes.Done(action), self.now)
            case actions.Evict(evictions):
                for eviction in evictions:
                    pod = objects.copy(self.pods[eviction.victim.metadata.name])
                    pod.status.CopyFrom(eviction.mark(self.now).status)
                    pod.metadata.deletion_timestamp.seconds = self.now
                    self.evicted.append(pod.metadata.name)
                    self.put(pod)
                self.core.handle(outcomes.Done(action), self.now)
            case _:
                self.core.handle(outcomes.Done(action), self.now)
