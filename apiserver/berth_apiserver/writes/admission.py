"""Admission: the guards that a valid object must still pass, some of which depend on other objects."""

from functools import lru_cache

from berth import api
from berth.conventions import volumes
from berth.errors import Forbidden
from berth.machinery import kinds, objects
from berth.machinery.kinds import CustomKind, Kind, Object
from berth_apiserver.rules import guards, pod_security, runtime_classes
from berth_apiserver.rules.custom import definitions
from berth_apiserver.rules.errors import refuse
from berth_apiserver.rules.queues import unstated_quotas
from berth_apiserver.store.cache import POD
from berth_apiserver.writes import queues, quota
from berth_apiserver.writes.step import NAMESPACE, Decision, View

_CLASS, _RUNTIME_CLASS = kinds.find("storageclasses"), kinds.find("runtimeclasses")
ACCOUNT = kinds.find("serviceaccounts")
_AUTOMOUNT = "automount_service_account_token"
# Cached, since every pod creation reads a ServiceAccount.
_parse_account = lru_cache(1024)(api.ServiceAccount.FromString)


def fill(kind: Kind, obj: Object, view: View) -> None:
    """Mutating admission for a new object, before it is validated. Raises Forbidden or Invalid."""
    quota.fill(kind, obj, view)
    queues.admit(obj, None, view)
    if kind is POD:
        _apply_service_account(obj, view)
        if name := obj.spec.runtime_class_name:
            runtime_classes.admit_pod(obj, view.get(_RUNTIME_CLASS, ("", name)))
    elif isinstance(kind, CustomKind) and objects.is_deleting(kind.definition):
        raise Forbidden(f"{kind.resource} cannot be created: their definition is being deleted")


def _apply_service_account(pod: api.Pod, view: View) -> None:
    """Apply the ServiceAccount's settings. The agent adds the token volume, which keeps stored pods small."""
    spec, name = pod.spec, (pod.metadata.namespace, objects.account_of(pod))
    entry = view.cache.objects[ACCOUNT].get(name)
    account = (
        view.get(ACCOUNT, name) if (ACCOUNT, name) in view.decided else entry and _parse_account(entry.data)
    )
    if account:
        if account.image_pull_secrets and not spec.image_pull_secrets:
            spec.image_pull_secrets.extend(account.image_pull_secrets)
        if account.HasField(_AUTOMOUNT) and not spec.HasField(_AUTOMOUNT):
            spec.automount_service_account_token = account.automount_service_account_token
    # "default" may be missing: the controller creates it shortly after the namespace.
    elif name[1] != "default" and view.get(NAMESPACE, ("", name[0])):
        raise Forbidden(
            f'pods "{pod.metadata.name}" is forbidden: serviceaccount "{name[1][:253]}" not found'
        )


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
        return decision._replace(checks_namespace=True) if old and isinstance(obj, api.Pod) else decision
    if old and isinstance(obj, api.Namespace):
        pods = (entry.data for name, entry in view.cache.objects[POD].items() if name[0] == obj.metadata.name)
        return decision._replace(warnings=[*pod_security.on_existing_pods(obj, old, pods)])
    if not namespace and isinstance(obj, api.ClusterQueue | api.Cohort):
        return decision._replace(warnings=unstated_quotas(obj.spec))
    if not namespace and isinstance(obj, api.CustomResourceDefinition):
        refuse(obj, definitions.clashes(obj, view.cache.catalog.definitions.values()))
        return decision._replace(warnings=definitions.warnings(obj))
    if old and isinstance(obj, api.PersistentVolumeClaim):
        refuse(obj, guards.check_resize(obj, old, view.get(_CLASS, ("", volumes.class_name(obj)))))
    return decision
