"""Finished Jobs and pods, as `kubectl get jobs,pods -o yaml` prints them."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial

from berth import api
from berth.conventions import gangs, placement
from berth.errors import Invalid
from berth.machinery import codec, objects
from berth.manifests import Document
from berth.util.wording import counted
from berth_sim.replay.readers.rows import MAX_PODS, NEVER_STARTED, NOT_FINISHED, Rows, Unusable
from berth_sim.replay.trace import CPU, GPU, MEMORY, Job, Trace

_KINDS = (("v1", "Pod"), ("batch/v1", "Job"))
_NOTES = {
    "other": "passed over {} of other kinds",
    "no pods": "the dump lacks the pods of {}, so any wait for nodes counts as run time",
    "mixed": "the pods of {} differ in size, and each is replayed as the largest",
}


@dataclass(frozen=True)
class _Pod:
    document: Document
    pod: api.Pod
    start: float
    # Infinite while it has not finished.
    end: float

    @property
    def created(self) -> float:
        return _seconds(self.pod.metadata.creation_timestamp)


def read(documents: Iterable[Document], source: str) -> Trace:
    rows, seen = Rows(source), Counter[str]()
    jobs: dict[tuple[str, str], list[tuple[Document, api.Job]]] = {}
    groups: dict[tuple[str, str, str], list[_Pod]] = {}
    with_pods = set()
    for document, obj in _objects(documents, rows, seen):
        namespace = obj.metadata.namespace or "default"
        if isinstance(obj, api.Job):
            jobs.setdefault((namespace, obj.metadata.name), []).append((document, obj))
            continue
        with_pods.add((namespace, _job_of(obj)))
        try:
            member = _Pod(document, obj, *_times(obj))
            groups.setdefault((namespace, *_group_of(obj)), []).append(member)
        except Unusable as why:
            _leave_out(rows, document, why)
    for (namespace, _, name), members in groups.items():
        for wave in _waves(members):
            if any(each.end == math.inf for each in wave):
                for each in wave:
                    _leave_out(
                        rows, each.document, Unusable(NOT_FINISHED, "status.phase", each.pod.status.phase)
                    )
                continue
            owner = jobs.get((namespace, _job_of(wave[0].pod)))
            rows.jobs.append(_from_pods(name, namespace, wave, owner[-1][1] if owner else api.Job()))
            seen["mixed"] += len({_size(each) for each in wave}) > 1
    for key, namesakes in jobs.items():
        for document, job in () if key in with_pods else namesakes:
            try:
                rows.jobs.append(_from_job(job, key[0]))
                seen["no pods"] += 1
            except Unusable as why:
                _leave_out(rows, document, why)
    notes = [
        text.format(counted(seen[key], "object" if key == "other" else "job"))
        for key, text in _NOTES.items()
        if seen[key]
    ]
    return rows.trace("dump", notes)


def _objects(
    documents: Iterable[Document], rows: Rows, seen: Counter[str]
) -> Iterable[tuple[Document, api.Job | api.Pod]]:
    """The Jobs and pods, without duplicates. Dumps of different days overlap, and the last copy wins."""
    found = {}
    for document in documents:
        if (document.manifest.get("apiVersion"), document.manifest.get("kind")) not in _KINDS:
            seen["other"] += 1
            continue
        try:
            meta = (obj := _object(document)).metadata
            found[type(obj), meta.namespace, meta.name, meta.creation_timestamp.seconds] = document, obj
        except Unusable as why:
            _leave_out(rows, document, why)
    return found.values()


def _leave_out(rows: Rows, document: Document, why: Unusable) -> None:
    rows.leave_out(why, partial(document.line_of, why.field))


def _object(document: Document) -> api.Job | api.Pod:
    try:
        obj: api.Job | api.Pod = codec.from_manifest_leniently(document.manifest, set())
    except Invalid as error:
        raise Unusable(
            "not a valid object", *(error.fields[0] if error.fields else ("", str(error)))
        ) from None
    if not obj.metadata.name:
        raise Unusable("no name", "metadata.name")
    if not obj.metadata.HasField("creation_timestamp"):
        raise Unusable("no submit time", "metadata.creationTimestamp")
    return obj


def _seconds(time: api.Time) -> float:
    return float(time.seconds)


def _job_of(pod: api.Pod) -> str:
    owner = objects.controller_of(pod)
    return owner.name if owner and owner.kind == "Job" else ""


def _group_of(pod: api.Pod) -> tuple[str, str]:
    if group := gangs.gang_name(pod.metadata.labels, pod.metadata.annotations, pod.spec):
        return "group", group
    return ("job", job) if (job := _job_of(pod)) else ("pod", pod.metadata.name)


def _times(pod: api.Pod) -> tuple[float, float]:
    """From when it had its node until its last container ended, which is how long it held its room."""
    if not objects.is_finished(pod):
        return math.inf, math.inf
    statuses = (*pod.status.init_container_statuses, *pod.status.container_statuses)
    ended = [each.state.terminated for each in statuses if each.state.terminated.finished_at.seconds > 0]
    if not ended:
        raise Unusable(NEVER_STARTED, "status.containerStatuses")
    start = _seconds(pod.status.start_time) or min(_seconds(each.started_at) for each in ended)
    end = max(_seconds(each.finished_at) for each in ended)
    if not 0 < start <= end:
        raise Unusable("no start before the end", "status.startTime")
    return start, end


def _waves(members: list[_Pod]) -> Iterator[list[_Pod]]:
    """The pods that existed together. One made after another had ended is a retry, or a later completion."""
    wave: list[_Pod] = []
    first_end = math.inf
    for each in sorted(members, key=lambda each: each.created):
        if each.created >= first_end and each.created > wave[0].created:
            yield wave
            wave, first_end = [], math.inf
        wave.append(each)
        first_end = min(first_end, each.end)
    yield wave


def _size(each: _Pod) -> tuple[int, ...]:
    requests = placement.requests(each.pod.spec)
    return tuple(requests.get(resource, 0) for resource in (GPU, CPU, MEMORY))


def _from_pods(name: str, namespace: str, wave: list[_Pod], owner: api.Job) -> Job:
    pod = max(wave, key=_size).pod
    template = api.PodTemplateSpec(metadata=api.ObjectMeta(labels=pod.metadata.labels), spec=pod.spec)
    run = max(each.end - each.start for each in wave)
    return _job(name, namespace, wave[0].created, run, len(wave), template, owner)


def _from_job(job: api.Job, namespace: str) -> Job:
    spec, status = job.spec, job.status
    ends = [
        each for each in status.conditions if each.type in ("Complete", "Failed") and each.status == "True"
    ]
    end = _seconds(status.completion_time) or (_seconds(ends[0].last_transition_time) if ends else 0)
    if not end:
        raise Unusable(NOT_FINISHED, "status.completionTime")
    if not 0 < (start := _seconds(status.start_time)) <= end:
        raise Unusable("no start before the end", "status.startTime")
    parallelism = spec.parallelism if spec.HasField("parallelism") else 1
    if not 1 <= (pods := min(parallelism, spec.completions or parallelism)) <= MAX_PODS:
        raise Unusable("out of range", "spec.parallelism", str(pods))
    created = _seconds(job.metadata.creation_timestamp)
    return _job(job.metadata.name, namespace, created, end - start, pods, spec.template, job)


def _job(
    name: str, user: str, submit: float, run: float, pods: int, template: api.PodTemplateSpec, owner: api.Job
) -> Job:
    spec = template.spec
    spec.ClearField("node_name")
    spec.ClearField("scheduling_gates")
    # Default requests to limits. The API server does that for a pod, but not for a Job's template.
    for container in (*spec.init_containers, *spec.containers):
        for resource in sorted({*container.resources.limits} - {*container.resources.requests}):
            container.resources.requests[resource].CopyFrom(container.resources.limits[resource])
    amounts = sorted(placement.requests(spec).items())
    limits = [each for each in (spec.active_deadline_seconds, owner.spec.active_deadline_seconds) if each > 0]
    return Job(
        name,
        submit,
        run,
        {resource: count / 1000 if resource == CPU else count for resource, count in amounts if count > 0},
        pods,
        limit=min(limits, default=None),
        user=user,
        priority=spec.priority if spec.HasField("priority") else None,
        priority_class=spec.priority_class_name,
        template=template,
    )
