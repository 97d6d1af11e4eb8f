"""Nodes, Namespaces, Events, disruption budgets and gangs."""

from collections.abc import Sequence

from berth import api
from berth.conventions import gangs
from berth.machinery import objects
from berth_apiserver.rules import formats, meta, scheduling
from berth_apiserver.rules.errors import Errors, at, quote, step, under
from berth_apiserver.rules.formats import qualified_name
from berth_apiserver.rules.immutability import immutable
from berth_apiserver.rules.resources import WHOLE_UNITS
from berth_apiserver.rules.schema import (
    ALWAYS,
    REQUIRED,
    Default,
    Whole,
    at_most,
    checks,
    defaults,
    fields,
    kind_rules,
    validate,
)


def check_taints(taints: Sequence[api.Taint]) -> Errors:
    seen = set()
    for index, taint in enumerate(taints):
        if why := scheduling.effect(taint.effect):
            yield f"[{index}].effect", f"{why} (Kubernetes calls this field metadata.taints[{index}].effect)"
        if (taint.key, taint.effect) in seen:
            yield f"[{index}]", f"an earlier taint has the key {quote(taint.key)} and the same effect"
        seen.add((taint.key, taint.effect))


fields(api.NodeSpec, taints=Whole(check_taints), pod_cidrs=(formats.cidr, at_most(2)))
fields(api.Taint, key=(REQUIRED, qualified_name), value=formats.label_value)
fields(api.NodeStatus, capacity=WHOLE_UNITS, allocatable=WHOLE_UNITS)


@defaults(api.NodeSpec)
def _pod_cidrs(spec: api.NodeSpec) -> None:
    """The single range is the first of the list, and wins if they disagree."""
    if spec.pod_cidr and spec.pod_cidrs[:1] != [spec.pod_cidr]:
        spec.pod_cidrs[:] = [spec.pod_cidr]
    elif spec.pod_cidrs:
        spec.pod_cidr = spec.pod_cidrs[0]


@defaults(api.NodeStatus)
def _allocatable(status: api.NodeStatus) -> None:
    if not status.allocatable:
        status.allocatable.MergeFrom(status.capacity)


def _update_node(node: api.Node, old: api.Node) -> Errors:
    yield from validate(node)
    given = [name for name in ("pod_cidrs", "provider_id") if getattr(old.spec, name)]
    yield from under("spec", immutable(node.spec, old.spec, *given, why="cannot change once it is set"))


fields(api.NamespaceSpec, finalizers=meta.finalizer)
fields(api.NamespaceStatus, phase=Default("Active"))


@defaults(api.Namespace)
def _name_label(namespace: api.Namespace) -> None:
    if not formats.dns_label(namespace.metadata.name):
        namespace.metadata.labels["kubernetes.io/metadata.name"] = namespace.metadata.name


def _create_namespace(namespace: api.Namespace) -> Errors:
    if "kubernetes" not in namespace.spec.finalizers:
        namespace.spec.finalizers.append("kubernetes")
    return validate(namespace)


def _update_namespace(namespace: api.Namespace, old: api.Namespace) -> Errors:
    kept = set(namespace.spec.finalizers if objects.is_deleting(old) else old.spec.finalizers)
    namespace.spec.SetInParent()
    namespace.spec.finalizers[:] = [name for name in old.spec.finalizers if name in kept]
    return validate(namespace)


def _namespace_status(namespace: api.Namespace, old: api.Namespace) -> Errors:
    yield from under("status", validate(namespace.status))
    phase, state = ("Terminating", "is") if objects.is_deleting(old) else ("Active", "is not")
    if namespace.status.phase != phase:
        yield "status.phase", f"must be {phase}, since the namespace {state} being deleted"


@checks(api.Event)
def _event(event: api.Event) -> Errors:
    timed = event.event_time.seconds != 0
    about, home = event.involved_object.namespace, event.metadata.namespace
    if not about and home not in (("default", "kube-system") if timed else ("default",)):
        yield "involvedObject.namespace", "is required, unless the Event is in the namespace default"
    elif about and about != home and not timed:
        yield "involvedObject.namespace", "must be the Event's own namespace"
    if timed:
        yield from at("reportingComponent", qualified_name(event.reporting_component))
        for name in ("reporting_instance", "action", "reason"):
            if not 0 < len(getattr(event, name).encode()) <= 128:
                path = step(event.DESCRIPTOR.fields_by_name[name])
                yield path, "must have 1 to 128 bytes when eventTime is set"
        if len(event.message.encode()) > 1024:
            yield "message", "may have at most 1024 bytes when eventTime is set"


fields(
    api.PodDisruptionBudgetSpec,
    min_available=meta.SHARE,
    max_unavailable=meta.SHARE,
    unhealthy_pod_eviction_policy=formats.one_of("IfHealthyBudget", "AlwaysAllow"),
)
meta.counts(api.PodDisruptionBudgetStatus)


@checks(api.PodDisruptionBudgetSpec)
def _budget(spec: api.PodDisruptionBudgetSpec) -> Errors:
    if spec.HasField("min_available") and spec.HasField("max_unavailable"):
        yield "", "minAvailable and maxUnavailable exclude each other: keep one of them"


fields(api.PodGroup, spec=ALWAYS)
fields(
    api.PodGroupSpec,
    min_member=(Default(1), formats.between(1, gangs.MAX_MEMBERS)),
    schedule_timeout_seconds=formats.non_negative,
)
meta.counts(api.PodGroupStatus)

kind_rules(api.Node, update=_update_node)
kind_rules(
    api.Namespace,
    name=formats.dns_label,
    create=_create_namespace,
    update=_update_namespace,
    status=_namespace_status,
)
kind_rules(api.Event, name=formats.path_segment)
kind_rules(api.PodDisruptionBudget, name=formats.path_segment, generation=("spec",))
fields(api.LeaseSpec, lease_duration_seconds=formats.positive, lease_transitions=formats.non_negative)
kind_rules(api.Lease)
kind_rules(api.UsageRecord, name=formats.dns_label)
kind_rules(api.PodGroup, generation=("spec",))
