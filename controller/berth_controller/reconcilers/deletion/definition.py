"""Deletes the objects of a CustomResourceDefinition that is being deleted, then removes its finalizer."""

import itertools
from collections.abc import Iterator

from berth import api
from berth.client.watching import Change
from berth.conventions.finalizers import INSTANCES
from berth.machinery import kinds, objects
from berth_controller.plan import BURST, Plan, Reconciler, deletion
from berth_controller.reconcilers.deletion import garbage_collector
from berth_controller.state import State

_RECHECK_SECONDS = 0.2


def affected(change: Change, state: State) -> Iterator[str]:
    obj = change.object
    if isinstance(obj, api.CustomResource):
        obj = state.named(api.CustomResourceDefinition, "", kinds.of(obj).resource)
    if isinstance(obj, api.CustomResourceDefinition) and objects.is_deleting(obj):
        yield obj.metadata.uid


def reconcile(definition: api.CustomResourceDefinition, state: State, now: float) -> Plan:
    # The API server refuses new objects of this kind from now on, so once none is left, none will appear.
    if instances := state.instances(definition):
        not_deleting = (obj for obj in instances if not objects.is_deleting(obj))
        return Plan(delete=[deletion(obj) for obj in itertools.islice(not_deleting, BURST)])
    if INSTANCES not in definition.metadata.finalizers:
        return Plan()
    # Wait for the garbage collector: without the definition, it could not tell that these objects' owners are
    # gone.
    if any(garbage_collector.is_abandoned(obj, state) for obj in state.owned_by_kind(definition)):
        return Plan(again_at=now + _RECHECK_SECONDS)
    return Plan(update=[objects.without_finalizer(definition, INSTANCES)])


RECONCILER = Reconciler("definition-finalizer", affected, reconcile, subjects=(api.CustomResourceDefinition,))
