"""Puts pods in their queues, as Berth's own API server does when they are created. No I/O.

The labels change only in the scheduler's memory.
"""

import logging
from collections.abc import Iterable, Iterator

from berth import Change, api
from berth.conventions import queues, unsupported
from berth.machinery import objects
from berth.machinery.kinds import Object
from berth_scheduler.framework import NodeTable, Shape

log = logging.getLogger(__name__)

_UNSEEN_JOB = "the queue of its Job, which it has not seen"


class QueueLabels:
    """A Job's pods get its queue, whichever is seen first. Where Kueue runs, the core sees no queues."""

    def __init__(self) -> None:
        self._kueue_runs = False
        # By namespace, and then by UID.
        self._local_queues: dict[str, dict[str, api.LocalQueue]] = {}
        # By UID: each Job's queue or "", and the pods that have a queue's label.
        self._of_job: dict[str, str] = {}
        self._labelled: dict[str, api.Pod] = {}
        # By the UID of a Job that has not been seen, and then by their own.
        self._ahead_of_job: dict[str, dict[str, api.Pod]] = {}

    def apply(self, changes: Iterable[Change]) -> Iterator[Change]:
        """The same changes, and those that follow from them."""
        for change in changes:
            obj = change.object
            if isinstance(obj, api.LocalQueue):
                yield from self._local_queue(change)
                continue
            if isinstance(obj, api.Pod):
                self._pod(change)
            yield change
            if isinstance(obj, api.Job):
                yield from self._job(change)

    def _local_queue(self, change: Change) -> Iterator[Change]:
        meta = change.object.metadata
        if not self._kueue_runs and queues.is_run_by_kueue(change.object):
            log.info("Kueue runs in this cluster, so quotas are left to it")
            self._kueue_runs = True
            for held in self._local_queues.values():
                yield from (Change("DELETED", each, each) for each in held.values())
            self._local_queues.clear()
            waiting = (pod for pods in self._ahead_of_job.values() for pod in pods.values())
            yield from self._again([*self._labelled.values(), *waiting])
        if not self._kueue_runs:
            _keep(self._local_queues, meta.namespace, change)
            yield change

    def _job(self, change: Change) -> Iterator[Change]:
        meta = change.object.metadata
        if change.type == "DELETED":
            self._of_job.pop(meta.uid, None)
        else:
            self._of_job[meta.uid] = meta.labels.get(queues.LABEL, "")
            yield from self._again([*self._ahead_of_job.pop(meta.uid, {}).values()])

    def _again(self, pods: list[api.Pod]) -> Iterator[Change]:
        for pod in pods:
            if pod.metadata.annotations.get(unsupported.ANNOTATION) == _UNSEEN_JOB:
                del pod.metadata.annotations[unsupported.ANNOTATION]
            self._pod(change := Change("MODIFIED", pod, pod))
            yield change

    def _pod(self, change: Change) -> None:
        pod, meta = change.object, change.object.metadata
        self._labelled.pop(meta.uid, None)
        owner = objects.controller_of(pod)
        if owner and (owner.api_version, owner.kind) == ("batch/v1", "Job"):
            name = self._of_job.get(owner.uid)
            if name is None:
                _keep(self._ahead_of_job, owner.uid, change)
                # Its Job may have been deleted, and it counts against the queue for as long as it runs.
                name = change.previous and change.previous.metadata.labels.get(queues.LABEL)
                is_governed = meta.namespace in self._local_queues
                if is_governed and not (name or pod.spec.node_name or queues.LABEL in meta.labels):
                    meta.annotations.setdefault(unsupported.ANNOTATION, _UNSEEN_JOB)
            if name:
                meta.labels[queues.LABEL] = name
        if queues.LABEL in meta.labels:
            if self._kueue_runs:
                del meta.labels[queues.LABEL]
            elif change.type != "DELETED":
                self._labelled[meta.uid] = pod


def _keep(groups: dict[str, dict[str, Object]], key: str, change: Change) -> None:
    group, uid = groups.setdefault(key, {}), change.object.metadata.uid
    group[uid] = change.object
    if change.type == "DELETED":
        del group[uid]
    if not group:
        del groups[key]


def unenforced(pod: Shape, nodes: NodeTable) -> Iterator[str]:
    """The guards of the pod's queue that Berth's own API server would have refused."""
    local = nodes.objects.get(api.LocalQueue, queues.name(pod.labels), pod.namespace)
    if queue := local and nodes.objects.get(api.ClusterQueue, local.spec.cluster_queue):
        if queue.spec.HasField("admission_checks_strategy"):
            yield f"the admission checks of the ClusterQueue {queue.metadata.name}"
        for name in queues.flavor_names(queue):
            if (flavor := nodes.objects.get(api.ResourceFlavor, name)) and flavor.spec.topology_name:
                yield f"the topology of the ResourceFlavor {name}"
