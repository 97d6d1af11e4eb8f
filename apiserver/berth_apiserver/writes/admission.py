"""Admission: the guards that a valid object must still pass, some of which depend on other objects."""

from berth import api
from berth.conventions import volumes
from berth.machinery import kinds
from berth.machinery.kinds import Kind, Object
from berth_apiserver.rules import guards, pod_security, runtime_classes
from berth_apiserver.rules.errors import refuse
from berth_apiserver.rules.queues import unstated_quotas
from berth_apiserver.store.cache import POD
from berth_apiserver.writes import queues, quota
from berth_apiserver.writes.step import Decision, View

_CLASS, _RUNTIME_CLASS = kinds.find("storageclasses"), kinds.find("runtimeclasses")


def fill(kind: Kind, obj: Object, view: View) -> None:
    """What a new object gets from others, before it is validated. Raises Forbidden or Invalid."""
    quota.fill(kind, obj, view)
    queues.admit(obj, None, view)
    if kind is POD and (name := obj.spec.runtime_class_name):
        runtime_classes.admit_pod(obj, view.get(_RUNTIME_CLASS, ("", name)))


def admit(decision: Decision, old: Object, namespace: api.Namespace | None, view: View) -> Decision:
    """The decision, with its warnings. Raises Invalid or Forbidden."""
    obj = decision.obj
    if faults := guards.check(obj, old):
        refuse(obj, iter(faults))
    if namespace and pod_security.applies(obj, old):
        warning, audit = pod_security.admit(obj, namespace)
        if warning or audit:
            decision = decision._replace(warnings=[warning] if warning else (), audit=audit)
        # A create checks its namespace anyway.
        return decision._replace(by_namespace=True) if old and isinstance(obj, api.Pod) else decision
    if old and isinstance(obj, api.Namespace):
        pods = (entry.data for name, entry in view.cache.objects[POD].items() if name[0] == obj.metadata.name)
        return decision._replace(warnings=[*pod_security.on_existing_pods(obj, old, pods)])
    if not namespace and isinstance(obj, api.ClusterQueue | api.Cohort):
        return decision._replace(warnings=unstated_quotas(obj.spec))
    if old and isinstance(obj, api.PersistentVolumeClaim):
        refuse(obj, guards.check_resize(obj, old, view.get(_CLASS, ("", volumes.class_name(obj)))))
    return decision
