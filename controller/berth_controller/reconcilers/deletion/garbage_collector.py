"""Deletes what has outlived all its owners, and carries out foreground and orphaning deletions."""

import itertools
from collections.abc import Iterator

from berth import api
from berth.client.watching import Change
from berth.conventions.finalizers import FOREGROUND, ORPHAN
from berth.machinery import kinds, objects
from berth.machinery.kinds import Object
from berth_controller import ownership
from berth_controller.plan import BURST, Plan, Reconciler, deletion
from berth_controller.state import State

_SERVED = {(kind.group, kind.name): kind for kind in kinds.KINDS}


def affected(change: Change, state: State) -> Iterator[str]:
    obj, previous = change.object, change.previous
    began_waiting = _awaits(obj, FOREGROUND) and not (previous and _awaits(previous, FOREGROUND))
    if change.type == "DELETED" or began_waiting:
        yield from (dependent.metadata.uid for dependent in state.dependents(obj.metadata.uid))
    if _is_held(obj) or not all(_keeps(owner, obj, state) for owner in obj.metadata.owner_references):
        yield obj.metadata.uid
    for version in filter(None, (obj, previous)):
        for reference in version.metadata.owner_references:
            if (owner := state.by_uid.get(reference.uid)) and _is_held(owner):
                yield reference.uid


def reconcile(obj: Object, state: State, now: float) -> Plan:
    if _awaits(obj, ORPHAN):
        uid = obj.metadata.uid
        freed = [
            ownership.with_owners(each, (ref for ref in each.metadata.owner_references if ref.uid != uid))
            for each in itertools.islice(state.dependents(uid), BURST)
        ]
        return Plan(update=freed or [objects.without_finalizer(obj, ORPHAN)])
    if _awaits(obj, FOREGROUND):
        return (
            Plan() if _is_blocked(obj, state) else Plan(update=[objects.without_finalizer(obj, FOREGROUND)])
        )
    return Plan() if objects.is_deleting(obj) else _collect(obj, state)


def _collect(obj: Object, state: State) -> Plan:
    owners = obj.metadata.owner_references
    left = [owner for owner in owners if _keeps(owner, obj, state)]
    if len(left) == len(owners):
        return Plan()
    if left:
        return Plan(update=[ownership.with_owners(obj, left)])
    # Delete it only if it is unchanged, since it may just have been given a new owner.
    order = deletion(obj, if_unchanged=True)
    # Pass a foreground deletion on, even to a workload with no dependents: it may be creating some just now.
    # A pod with no dependents skips that, which saves a write.
    may_own = not isinstance(obj, api.Pod) or state.dependents(obj.metadata.uid)
    if may_own and any(_find(owner, obj, state) for owner in owners):
        order.propagation_policy = "Foreground"
    return Plan(delete=[order])


def is_abandoned(obj: Object, state: State) -> bool:
    """Whether the collector has yet to deal with an owner of it that is gone."""
    return not objects.is_deleting(obj) and not all(
        _keeps(owner, obj, state) for owner in obj.metadata.owner_references
    )


def _awaits(obj: Object, finalizer: str) -> bool:
    return objects.is_deleting(obj) and finalizer in obj.metadata.finalizers


def _is_held(obj: Object) -> bool:
    return _awaits(obj, FOREGROUND) or _awaits(obj, ORPHAN)


def _find(owner: api.OwnerReference, dependent: Object, state: State) -> Object:
    """The owner, or None. Ownership never reaches into another namespace."""
    found = state.by_uid.get(owner.uid)
    return found if found and found.metadata.namespace in ("", dependent.metadata.namespace) else None


def _keeps(owner: api.OwnerReference, dependent: Object, state: State) -> bool:
    """Whether this owner is a reason for the dependent to stay."""
    name = owner.api_version.rpartition("/")[0], owner.kind
    kind, definition = _SERVED.get(name), None if name in _SERVED else state.definition_of(*name)
    is_namespaced = kind.namespaced if kind else definition and definition.spec.scope == "Namespaced"
    # If the owner cannot be looked up, assume that it exists.
    if not (kind or definition) or (is_namespaced and not dependent.metadata.namespace):
        return True
    found = _find(owner, dependent, state)
    return found is not None and not _awaits(found, FOREGROUND)


def _blocked_owners(dependent: Object, state: State) -> Iterator[Object]:
    """The owners that are being deleted in the foreground, and must wait for this dependent."""
    for owner in dependent.metadata.owner_references:
        found = owner.block_owner_deletion and _find(owner, dependent, state)
        if found and not _keeps(owner, dependent, state):
            yield found


def _is_blocked(obj: Object, state: State) -> bool:
    """Whether it waits, however indirectly, for anything that doesn't in turn wait for it.

    So owners that form a cycle go once nothing else is left beneath them.
    """
    waiting_for_it: dict[str, Object] = {}
    unseen = [obj]
    while unseen:
        for owner in _blocked_owners(unseen.pop(), state):
            if owner.metadata.uid not in waiting_for_it:
                waiting_for_it[owner.metadata.uid] = owner
                unseen.append(owner)
    seen, unseen = {obj.metadata.uid}, [obj]
    while unseen:
        owner = unseen.pop()
        for dependent in state.dependents(owner.metadata.uid):
            uid = dependent.metadata.uid
            if uid not in seen and any(each is owner for each in _blocked_owners(dependent, state)):
                if uid not in waiting_for_it:
                    return True
                seen.add(uid)
                unseen.append(dependent)
    return False


RECONCILER = Reconciler("garbage-collector", affected, reconcile)
