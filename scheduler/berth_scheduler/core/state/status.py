"""The status that a pending pod should show, and the write and the Event that store it."""

from typing import NamedTuple

from berth import api
from berth.machinery import objects
from berth_scheduler.core.queue.entries import BINDING_GANG, GATED, Failure, QueuedPod

_LONGEST_MESSAGE = 8192


def status_of(pod: api.Pod) -> api.Pod:
    """A status write that changes nothing yet. It lands only on this version of this pod."""
    meta = pod.metadata
    return api.Pod(
        metadata=api.ObjectMeta(
            namespace=meta.namespace,
            name=meta.name,
            uid=meta.uid,
            resource_version=meta.resource_version,
            generation=meta.generation,
        ),
        status=pod.status,
    )


def storable(message: str) -> str:
    """Plugins and extenders may say anything, at any length."""
    return message[:_LONGEST_MESSAGE].encode(errors="replace").decode()


class StatusUpdate(NamedTuple):
    pod: api.Pod
    nomination: str
    # For its PodScheduled condition. None if that is up to date.
    failure: Failure | None

    def write(self, now: float) -> api.Pod:
        update = status_of(self.pod)
        if self.nomination:
            update.status.nominated_node_name = self.nomination
        else:
            update.status.ClearField("nominated_node_name")
        if self.failure:
            objects.set_condition(update, "PodScheduled", "False", now, *self.failure)
        return update

    def event(self, now: float) -> api.Event | None:
        pod, _, failure = self
        if failure is None or failure.reason in (GATED, BINDING_GANG):
            return None
        return objects.event(
            pod, pod.spec.scheduler_name, "Warning", "FailedScheduling", failure.message, now
        )


def status_update(entry: QueuedPod) -> StatusUpdate | None:
    """None if the stored pod already shows its failure and its nomination."""
    pod, failure = entry.info.pod, _unshown(entry)
    if failure is None and pod.status.nominated_node_name == entry.nomination:
        return None
    return StatusUpdate(pod, entry.nomination, failure)


def _unshown(entry: QueuedPod) -> Failure | None:
    if entry.failure is None:
        return None
    pod, failure = entry.info.pod, entry.failure._replace(message=storable(entry.failure.message))
    shown = objects.condition(pod, "PodScheduled")
    if not shown or (shown.status, shown.reason) != ("False", failure.reason):
        return failure
    # The API server has said so already, and a write would only get in the way of whoever lifts the gates.
    gated = entry.held and pod.spec.scheduling_gates
    return None if gated or shown.message == failure.message else failure
