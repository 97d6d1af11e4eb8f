"""A trace's jobs as the objects that a cluster would hold for them."""

import itertools
import math
import re
from collections.abc import Iterable

from berth import api
from berth.conventions import gangs
from berth.errors import BerthError, Forbidden
from berth.machinery import objects
from berth_scheduler.core import USER_LABEL
from berth_sim.replay.trace import CPU, MEMORY, Amounts, Job
from berth_sim.store import Store


def label_names(users: Iterable[str]) -> dict[str, str]:
    """A different DNS label for each user. Those that are one already keep it."""
    wanted = {
        user: re.sub("[^a-z0-9]+", "-", user.lower())[:50].strip("-") or "user" for user in sorted({*users})
    }
    names = {"": "default"} | {user: user for user in wanted if _is_label(user)}
    taken = {*names.values()}
    for user, name in wanted.items():
        if user not in names:
            numbered = (f"{name}-{number}" for number in itertools.count(2))
            names[user] = next(each for each in itertools.chain([name], numbered) if each not in taken)
            taken.add(names[user])
    return names


def _is_label(text: str) -> bool:
    return bool(re.fullmatch("[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?", text))


def quantities(amounts: Amounts) -> dict[str, api.Quantity]:
    return {
        name: api.Quantity(
            string=f"{math.ceil(round(amount * 1000, 3))}m" if name == CPU else str(math.ceil(amount))
        )
        for name, amount in amounts.items()
        if amount
    }


def first_pod(job: Job, name: str, namespace: str, user: str, scheduler: str) -> api.Pod:
    """The pod that the job's others are copies of. Nothing in it tells how long the job will run."""
    pod = api.Pod(metadata=api.ObjectMeta(namespace=namespace, name=f"{name}-0"))
    meta, spec = pod.metadata, pod.spec
    if job.template is not None:
        meta.labels.update(job.template.metadata.labels)
        meta.annotations.update(job.template.metadata.annotations)
        spec.CopyFrom(job.template.spec)
        for field in ("node_name", "scheduling_gates", "active_deadline_seconds"):
            spec.ClearField(field)
        gangs.leave(meta, spec)
    else:
        requests = quantities(job.requests)
        # Devices must be limited to what is requested.
        limits = {each: amount for each, amount in requests.items() if each not in (CPU, MEMORY)}
        spec.containers.add(name="job", image="job", resources={"requests": requests, "limits": limits})
        spec.restart_policy = "Never"
    if job.priority_class:
        spec.priority_class_name = job.priority_class
    if job.priority is not None:
        spec.priority = job.priority
    if job.limit:
        spec.active_deadline_seconds = min(math.ceil(job.limit), 2**31 - 1)
    spec.scheduler_name = scheduler
    if job.user:
        meta.labels[USER_LABEL] = user
    if job.pods > 1:
        meta.labels[gangs.LABEL] = name
    meta.owner_references.add(api_version="batch/v1", kind="Job", name=name, uid=name, controller=True)
    return pod


def create(store: Store, first: api.Pod, count: int) -> tuple[list[api.Pod], api.PodGroup | None]:
    """Store all of a job's pods and their PodGroup, or raise and store nothing.

    The API server's own steps judge one pod for them all. Forbidden means that they might pass later.
    """
    namespace, name = first.metadata.namespace, first.metadata.owner_references[0].name
    made: list[api.Pod | api.PodGroup] = []
    try:
        made.append(pod := _create_pod(store, first))
        if count == 1:
            return [pod], None
        if (room := store.quota_room(pod)) and room[0] < count - 1:
            raise Forbidden(f"exceeded quota: {room[1]}, which has room for {room[0] + 1} of {count} pods")
        meta = api.ObjectMeta(namespace=namespace, name=name)
        group = store.create(api.PodGroup(metadata=meta, spec={"min_member": count}))
    except BerthError:
        for obj in made:
            store.remove(obj)
        raise
    pods = [pod]
    for index in range(1, count):
        pods.append(other := objects.copy(pod))
        other.metadata.name, other.metadata.uid = f"{name}-{index}", f"{pod.metadata.uid}-{index}"
        store.put(other)
    return pods, group


def _create_pod(store: Store, pod: api.Pod) -> api.Pod:
    """A trace may give a priority whose class the cluster lacks, which an API server would refuse."""
    if not pod.spec.HasField("priority"):
        return store.create(pod)  # type: ignore[no-any-return]
    plain = objects.copy(pod)
    plain.spec.ClearField("priority")
    plain.spec.ClearField("preemption_policy")
    if store.get(api.PriorityClass, "", pod.spec.priority_class_name):
        return store.create(plain)  # type: ignore[no-any-return]
    plain.spec.ClearField("priority_class_name")
    ranked: api.Pod = objects.copy(store.create(plain))
    ranked.spec.priority = pod.spec.priority
    ranked.spec.preemption_policy = pod.spec.preemption_policy or ranked.spec.preemption_policy
    store.put(ranked)
    return ranked
