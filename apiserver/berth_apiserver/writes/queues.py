"""Admission of queued pods and workloads: the queue's defaults, and checks against bypassing its quota."""

import contextlib
import json

from berth import api
from berth.conventions import gangs, gpus, queues
from berth.conventions.quota_tree import FLAVORS
from berth.machinery import kinds, objects, selectors
from berth.machinery.kinds import Object
from berth_apiserver.rules import formats
from berth_apiserver.rules.errors import Errors, at, entry, refuse, under
from berth_apiserver.writes.step import LOCAL_QUEUE, View

_CLUSTER_QUEUE, _FLAVOR = kinds.find("clusterqueues"), kinds.find("resourceflavors")
_WORK = frozenset((api.Pod, *kinds.WORKLOADS))
_MAX_SECONDS = "kueue.x-k8s.io/max-exec-time-seconds"
_NO_TOPOLOGY = "Berth has no Topology objects: use pod affinity"
# Kueue's labels and annotations that order work or hold it back, each with what to do instead.
_UNSUPPORTED = {
    "kueue.x-k8s.io/priority-class": "give the pods a priorityClassName",
    "kueue.x-k8s.io/prebuilt-workload-name": "Berth has no Workload objects",
    "kueue.x-k8s.io/admission-gated-by": "give the pods schedulingGates",
    "kueue.x-k8s.io/podset-required-topology": _NO_TOPOLOGY,
    "kueue.x-k8s.io/podset-slice-required-topology": _NO_TOPOLOGY,
    "kueue.x-k8s.io/podset-slice-required-topology-constraints": _NO_TOPOLOGY,
}
_STAYS_RESUMED = (
    "spec.suspend stays false: a queue resumes a Job that is applied with suspend: true. "
    "To suspend it yourself, first apply it without that line"
)


def is_queued(work: Object, view: View) -> bool:
    """Whether a pod or workload is in a queue. This runs on every write of one, so it must be quick."""
    meta = work.metadata
    if queues.LABEL in meta.labels or view.has_local_queue(meta.namespace):
        return True
    return type(work) is not api.Pod and queues.LABEL in work.spec.template.metadata.labels


def admit(obj: Object, old: Object, view: View) -> list[str]:
    """Fill in and check any object, before it is validated. Returns warnings, and raises Invalid."""
    if type(obj) not in _WORK or not (is_queued(obj, view) or (old and is_queued(old, view))):
        return []
    known = {*_faults(old)} if old else ()
    refuse(obj, (fault for fault in _faults(obj) if fault not in known))
    if old:
        refuse(obj, _changes(obj, old, view))
    _limit_time(obj, old)
    if isinstance(obj, api.Pod):
        _keep_flavors(obj, old)
        _tolerate(obj, old, view)
        return []
    copy_label_to_template(obj, old)
    return _resume(obj, old) if isinstance(obj, api.Job) else []


def _label(key: str) -> str:
    return f"metadata.labels{entry(key)}"


def _faults(work: Object) -> Errors:
    may_end = isinstance(work, api.Pod | api.Job)
    yield from _metadata_faults(work.metadata, may_end)
    path, pod = "spec", work
    if not isinstance(work, api.Pod):
        path, pod = "spec.template.spec", work.spec.template
        yield from under("spec.template", _metadata_faults(pod.metadata, may_end))
    if pod.spec.node_name:
        why = "cannot be set for work in a queue, whose quota it would get round"
        yield f"{path}.nodeName", f"{why}: use a nodeSelector on kubernetes.io/hostname"


def _metadata_faults(meta: api.ObjectMeta, may_end: bool) -> Errors:
    if name := meta.labels.get(queues.LABEL):
        yield from at(_label(queues.LABEL), formats.dns_subdomain(name))
    if _MAX_SECONDS in meta.labels:
        if not may_end:
            yield _label(_MAX_SECONDS), "is only for Jobs and pods"
        elif not _max_seconds(meta):
            yield _label(_MAX_SECONDS), "must be a whole number of seconds, above 0"
    size = meta.annotations.get(gangs.KUEUE_SIZE)
    if size is not None and not 1 <= (selectors.integer(size) or 0) <= gangs.MAX_MEMBERS:
        yield f"metadata.annotations{entry(gangs.KUEUE_SIZE)}", f"must be from 1 to {gangs.MAX_MEMBERS}"
    for part, texts in ("labels", meta.labels), ("annotations", meta.annotations):
        for key in sorted(_UNSUPPORTED.keys() & {*texts}):
            yield f"metadata.{part}{entry(key)}", f"is not supported: {_UNSUPPORTED[key]}"


def _changes(work: Object, old: Object, view: View) -> Errors:
    meta, was = work.metadata, old.metadata
    if meta.labels.get(_MAX_SECONDS) != was.labels.get(_MAX_SECONDS):
        yield _label(_MAX_SECONDS), "cannot change: set activeDeadlineSeconds"
    is_moved = meta.labels.get(queues.LABEL) != was.labels.get(queues.LABEL)
    if isinstance(work, api.Pod):
        why = "cannot change in a pod that a queue may have counted: delete the pod and create it again"
        if is_moved and not _is_held_back(old, view):
            yield _label(queues.LABEL), why
        if meta.annotations.get(gpus.FRACTION) != was.annotations.get(gpus.FRACTION):
            yield f"metadata.annotations{entry(gpus.FRACTION)}", why
    elif (
        isinstance(work, api.Job) and is_moved and old.status.HasField("start_time") and not old.spec.suspend
    ):
        yield _label(queues.LABEL), "cannot change in a Job that has started: suspend the Job first"


def _is_held_back(pod: api.Pod, view: View) -> bool:
    """Whether the pod is unschedulable, so that no bind decided on its old queue's quota can be in flight."""
    if pod.spec.node_name:
        return False
    return bool(pod.spec.scheduling_gates) or (is_queued(pod, view) and not _local_queue(pod, view))


def _local_queue(pod: api.Pod, view: View) -> Object:
    return view.get(LOCAL_QUEUE, (pod.metadata.namespace, queues.name(pod.metadata.labels)))


def _max_seconds(meta: api.ObjectMeta) -> int:
    seconds = selectors.integer(meta.labels.get(_MAX_SECONDS)) or 0
    return seconds if 0 < seconds <= formats.MAX_INT32 else 0


def _limit_time(work: Object, old: Object) -> None:
    if isinstance(work, api.Pod | api.Job) and (seconds := _max_seconds(work.metadata)):
        spec = work.spec
        if not spec.HasField("active_deadline_seconds"):
            spec.active_deadline_seconds = (old and old.spec.active_deadline_seconds) or seconds
        spec.active_deadline_seconds = min(spec.active_deadline_seconds, seconds)


def _keep_flavors(pod: api.Pod, old: api.Pod | None) -> None:
    """Ignore changes to the flavors annotation, which only a bind may set."""
    pod.metadata.annotations.pop(FLAVORS, None)
    if old and FLAVORS in old.metadata.annotations:
        pod.metadata.annotations[FLAVORS] = old.metadata.annotations[FLAVORS]


def _tolerate(pod: api.Pod, old: api.Pod | None, view: View) -> None:
    """Add the flavors' tolerations. An update only restores those the pod had, so reapplying it works."""
    if (old and pod.spec.tolerations == old.spec.tolerations) or not (local := _local_queue(pod, view)):
        return
    queue = view.get(_CLUSTER_QUEUE, ("", local.spec.cluster_queue))
    wanted = queues.tolerations(pod, queue, lambda name: view.get(_FLAVOR, ("", name)))
    kept = [each for each in wanted if old is None or each in old.spec.tolerations]
    pod.spec.tolerations.extend(queues.lacking(pod.spec.tolerations, kept))


def copy_label_to_template(workload: Object, old: Object) -> None:
    """Copy a workload's queue label into its pod template, since the scheduler reads only pods."""
    name, labels = workload.metadata.labels.get(queues.LABEL), workload.spec.template.metadata.labels
    before = old.metadata.labels.get(queues.LABEL) if old else None
    # A workload that was stored without it keeps its template, which for a Job cannot change.
    if name and (name != before or queues.LABEL in old.spec.template.metadata.labels):
        labels[queues.LABEL] = name
    elif before and labels.get(queues.LABEL) == before and not name:
        del labels[queues.LABEL]


def _resume(job: api.Job, old: api.Job | None) -> list[str]:
    """Under Kueue, a Job is submitted suspended and its queue resumes it. Here its pods do the waiting."""
    if not job.spec.suspend or queues.LABEL not in job.spec.template.metadata.labels:
        return []
    # Reapplying a manifest with suspend: true looks just like suspending the Job, so check last-applied.
    if old and (old.spec.suspend or not _was_applied_suspended(old)):
        return []
    job.spec.suspend = False
    return [_STAYS_RESUMED] if old else []


def _was_applied_suspended(job: api.Job) -> bool:
    with contextlib.suppress(ValueError, RecursionError, LookupError, TypeError):
        return json.loads(job.metadata.annotations.get(objects.LAST_APPLIED, ""))["spec"]["suspend"] is True
    return False
