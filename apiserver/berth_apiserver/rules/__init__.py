"""Defaults and validation, as Kubernetes 1.34 has them: pure functions on messages.

Each `prepare_` function changes the object in place, and raises Invalid with the errors that it finds.
An object that was refused may be partly defaulted. A custom resource needs its `kind`.
`schema` explains how rules are written.
"""

from operator import attrgetter

from berth import api
from berth.conventions.node_health import DEFAULT_TOLERATION_SECONDS
from berth.errors import Invalid
from berth.machinery import kinds
from berth.machinery.kinds import CustomKind, Kind, Object
from berth_apiserver.rules import (  # noqa: F401 - importing a module declares its rules
    access,
    cluster,
    config,
    cron_jobs,
    for_others,
    jobs,
    limit_ranges,
    meta,
    network,
    network_policies,
    pods,
    priorities,
    queues,
    quotas,
    runtime_classes,
    sizes,
    storage,
    taints,
    volumes,
    workloads,
)
from berth_apiserver.rules.custom import definitions, resources  # noqa: F401
from berth_apiserver.rules.errors import Errors, refuse, under
from berth_apiserver.rules.inert import inert_fields as inert_fields
from berth_apiserver.rules.priorities import system_priority_classes as system_priority_classes
from berth_apiserver.rules.schema import KIND_RULES, KindRules, PriorityClasses, validate


def prepare_create(
    obj: Object,
    priority_classes: PriorityClasses,
    toleration_seconds: int = DEFAULT_TOLERATION_SECONDS,
    kind: Kind | None = None,
) -> None:
    """Make a new object fit to store. The caller has set its name, namespace, UID and creation time."""
    rules = _rules_for(obj, kind)
    # A node reports its capacity as it registers. Any other status starts afresh.
    if kinds.of(obj).has_status and not isinstance(obj, api.Node):
        obj.status.Clear()
        obj.status.SetInParent()
    # Only an object from a dump has a version here. A server has stored it, so it is taken at any size.
    if not obj.metadata.resource_version:
        sizes.check(obj)
    obj.metadata.generation = 1 if rules.generation else 0
    taints.fill(obj, None, obj.metadata.creation_timestamp.seconds, toleration_seconds)
    refuse(obj, _errors(obj, None, rules, priority_classes))


def prepare_update(
    obj: Object, old: Object, priority_classes: PriorityClasses, now: float = 0, kind: Kind | None = None
) -> None:
    """Make `obj` fit to replace `old`, from which the caller has copied status and the server's metadata.

    What creation added is put back, so the manifest that made `old` yields an object equal to it.
    """
    rules = _rules_for(obj, kind)
    sizes.check(obj, old)
    taints.fill(obj, old, now, DEFAULT_TOLERATION_SECONDS)
    refuse(obj, _errors(obj, old, rules, priority_classes))
    if any(part(obj) != part(old) for part in map(attrgetter, rules.generation)):
        obj.metadata.generation = old.metadata.generation + 1


def check_metadata(obj: Object) -> None:
    """For a write that changes nothing else that a user could get wrong."""
    refuse(obj, under("metadata", validate(obj.metadata)))


def prepare_status(obj: Object, old: Object, kind: Kind | None = None) -> None:
    """Default and check the status of `obj`, which is otherwise `old`."""
    if not isinstance(kind, CustomKind):
        sizes.check_status(obj, old)
    refuse(obj, _rules_for(obj, kind).status(obj, old))


def _rules_for(obj: Object, kind: Kind | None) -> KindRules:
    if isinstance(kind, CustomKind):
        return resources.rules_of(kind)
    if rules := KIND_RULES.get(type(obj)):
        return rules
    raise Invalid(f"{kinds.of(obj).plural} are read-only")


def _errors(obj: Object, old: Object, rules: KindRules, classes: PriorityClasses) -> Errors:
    yield from meta.check_identity(obj, rules.name)
    if old:
        yield from meta.check_finalizers_kept(obj.metadata, old.metadata)
    if rules.admit:
        yield from rules.admit(obj, old, classes)
    yield from rules.update(obj, old) if old else rules.create(obj)
