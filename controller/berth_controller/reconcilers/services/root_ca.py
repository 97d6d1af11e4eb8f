"""Keeps the cluster's CA in every namespace, as a ConfigMap that pods can mount."""

from collections.abc import Iterator
from functools import partial

from berth import api
from berth.client.watching import Change
from berth.conventions.accounts import ROOT_CA
from berth.machinery import objects
from berth_controller.plan import Plan, Reconciler
from berth_controller.state import State


def affected(change: Change, state: State) -> Iterator[str]:
    obj = change.object
    if isinstance(obj, api.ConfigMap) and obj.metadata.name == ROOT_CA:
        obj = state.named(api.Namespace, "", obj.metadata.namespace)
    if isinstance(obj, api.Namespace):
        yield obj.metadata.uid


def reconcile(ca: str, namespace: api.Namespace, state: State, now: float) -> Plan:
    name, data = namespace.metadata.name, {"ca.crt": ca}
    stored = state.named(api.ConfigMap, name, ROOT_CA)
    if objects.is_deleting(namespace) or (stored and dict(stored.data) == data):
        return Plan()
    if stored:
        return Plan(update=[api.ConfigMap(metadata=stored.metadata, data=data)])
    return Plan(create=[api.ConfigMap(metadata={"namespace": name, "name": ROOT_CA}, data=data)])


def reconciler(ca: str) -> Reconciler:
    return Reconciler("root-ca-publisher", affected, partial(reconcile, ca))
