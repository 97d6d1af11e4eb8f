"""Gives a namespace its default ServiceAccount, and empties and releases one that is being deleted."""

import itertools
from collections.abc import Iterator

from berth import api
from berth.client.watching import Change
from berth.machinery import objects
from berth_controller.plan import BURST, Plan, Reconciler, deletion
from berth_controller.state import State

_FINALIZER = "kubernetes"


def affected(change: Change, state: State) -> Iterator[str]:
    obj = change.object
    if isinstance(obj, api.Namespace):
        yield obj.metadata.uid
    elif (namespace := state.named(api.Namespace, "", obj.metadata.namespace)) and (
        objects.is_deleting(namespace) or isinstance(obj, api.ServiceAccount)
    ):
        yield namespace.metadata.uid


def reconcile(namespace: api.Namespace, state: State, now: float) -> Plan:
    name = namespace.metadata.name
    if not objects.is_deleting(namespace):
        if state.named(api.ServiceAccount, name, "default"):
            return Plan()
        return Plan(create=[api.ServiceAccount(metadata=api.ObjectMeta(namespace=name, name="default"))])

    # The API server refuses creates in a terminating namespace, so once it is empty it stays empty.
    if contents := state.in_namespace(name):
        not_deleting = (obj for obj in contents if not objects.is_deleting(obj))
        return Plan(delete=[deletion(obj) for obj in itertools.islice(not_deleting, BURST)])
    if _FINALIZER not in namespace.spec.finalizers:
        return Plan()
    released: api.Namespace = objects.copy(namespace)
    released.spec.finalizers.remove(_FINALIZER)
    return Plan(update=[released])


RECONCILER = Reconciler("namespace-controller", affected, reconcile)
