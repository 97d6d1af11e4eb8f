"""Stored objects, for reconcilers to decide on."""

import itertools

from berth.machinery import objects
from berth_controller import ownership
from berth_controller.state import State
from tests.manifests import message, pod, workload

NOW = 1000.0
_uids = itertools.count(1)


def stored(obj, owner=None, created=0):
    meta = obj.metadata
    meta.uid = meta.resource_version = str(next(_uids))
    meta.creation_timestamp.seconds = created
    if owner:
        meta.owner_references.append(ownership.reference(owner))
    return obj


def a_set(replicas):
    return stored(message(workload("ReplicaSet", "web", replicas=replicas)))


def a_pod(name, owner, phase="Running", node="n", ready=None, created=0, app="web", namespace="default"):
    obj = stored(message(pod(name, namespace, {"app": app}, nodeName=node)), owner, created)
    obj.status.phase = phase
    if ready is not None:
        objects.set_condition(obj, "Ready", "True", ready)
    return obj


def deleting(obj):
    obj.metadata.deletion_timestamp.seconds = 1
    return obj


def run(module, subject, *others, now=NOW):
    return module.reconcile(subject, State([subject, *others]), now)


def deleted(plan):
    return [deletion.name for deletion in plan.delete]
