"""Deletes what has outlived all its owners."""

from __future__ import annotations

from collections.abc import Iterator

from berth import api, kinds, objects
from berth.kinds import Object
from berth.watching import Change
from berth_controller import ownership
from berth_controller.plan import Plan, Reconciler, deletion
from berth_controller.state import State

_SERVED = {(kind.group, kind.name): kind for kind in kinds.KINDS}


def affected(change: Change, state: State) -> Iterator[str]:
    obj = change.object
    if change.type == "DELETED":
        yield from (dependent.metadata.uid for dependent in state.dependents(obj.metadata.uid))
    elif any(_is_gone(owner, obj, state) for owner in obj.metadata.owner_references):
        yield obj.metadata.uid


def reconcile(obj: Object, state: State, now: float) -> Plan:
    owners = obj.metadata.owner_references
    left = [owner for owner in owners if not _is_gone(owner, obj, state)]
    if len(left) == len(owners) or objects.is_deleting(obj):
        return Plan()
    if left:
        return Plan(update=[ownership.with_owners(obj, left)])
    # It may just have been given a new owner.
    return Plan(delete=[deletion(obj, if_unchanged=True)])


def _is_gone(owner: api.OwnerReference, dependent: Object, state: State) -> bool:
    kind = _SERVED.get((owner.api_version.rpartition("/")[0], owner.kind))
    # An owner that we can't look up is given the benefit of the doubt.
    if kind is None or (kind.namespaced and not dependent.metadata.namespace):
        return False
    found = state.by_uid.get(owner.uid)
    return found is None or found.metadata.namespace not in ("", dependent.metadata.namespace)


RECONCILER = Reconciler("garbage-collector", affected, reconcile)
