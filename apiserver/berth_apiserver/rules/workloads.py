"""ReplicaSets, Deployments, DaemonSets, StatefulSets and their ControllerRevisions."""

from collections.abc import Iterable
from typing import Any

from berth import api
from berth.conventions import revisions
from berth.machinery import codec, selectors
from berth.machinery.kinds import Object
from berth_apiserver.rules import formats
from berth_apiserver.rules.errors import Errors, quote, step, under
from berth_apiserver.rules.formats import non_negative, one_of
from berth_apiserver.rules.immutability import immutable, immutable_except, immutable_fields
from berth_apiserver.rules.meta import COUNT_OR_PERCENT, SHARE, counts, number
from berth_apiserver.rules.pod_specs import check_containers
from berth_apiserver.rules.schema import (
    ALWAYS,
    Default,
    Required,
    checks,
    defaults,
    fields,
    kind_rules,
    validate,
)

_SPECS = (api.ReplicaSetSpec, api.DeploymentSpec, api.DaemonSetSpec, api.StatefulSetSpec)
_QUARTER = Default(api.IntOrString(type=1, str_val="25%"))
_rolling_or_on_delete = one_of("RollingUpdate", "OnDelete")
_retention = (Default("Retain"), one_of("Retain", "Delete"))

fields(api.ReplicaSet, api.Deployment, api.DaemonSet, api.StatefulSet, spec=ALWAYS)
fields(
    *_SPECS,
    selector=Required("give matchLabels that the template's labels have"),
    template=ALWAYS,
    min_ready_seconds=non_negative,
)
fields(api.ReplicaSetSpec, api.DeploymentSpec, api.StatefulSetSpec, replicas=(Default(1), non_negative))
fields(api.DeploymentSpec, api.DaemonSetSpec, revision_history_limit=(Default(10), non_negative))
counts(api.ReplicaSetStatus, api.DeploymentStatus, api.DaemonSetStatus, api.StatefulSetStatus)

fields(api.DeploymentSpec, strategy=ALWAYS, progress_deadline_seconds=Default(600))
fields(api.DeploymentStrategy, type=(Default("RollingUpdate"), one_of("RollingUpdate", "Recreate")))
fields(api.RollingUpdateDeployment, max_unavailable=(_QUARTER, SHARE), max_surge=(_QUARTER, COUNT_OR_PERCENT))

fields(api.DaemonSetSpec, update_strategy=ALWAYS)
fields(api.DaemonSetUpdateStrategy, type=(Default("RollingUpdate"), _rolling_or_on_delete))
fields(
    api.RollingUpdateDaemonSet,
    max_unavailable=(Default(api.IntOrString(int_val=1)), SHARE),
    max_surge=(ALWAYS, SHARE),
)

fields(
    api.StatefulSetSpec,
    service_name=formats.dns_label,
    pod_management_policy=(Default("OrderedReady"), one_of("OrderedReady", "Parallel")),
    update_strategy=ALWAYS,
    revision_history_limit=Default(10),
    persistent_volume_claim_retention_policy=ALWAYS,
)
fields(api.StatefulSetUpdateStrategy, type=_rolling_or_on_delete)
fields(api.RollingUpdateStatefulSetStrategy, partition=(Default(0), non_negative), max_unavailable=SHARE)
fields(api.StatefulSetPersistentVolumeClaimRetentionPolicy, when_deleted=_retention, when_scaled=_retention)
fields(api.StatefulSetOrdinals, start=non_negative)

fields(api.ControllerRevision, data=Required(), revision=non_negative)


def check_template(spec: Any, claim_templates: Iterable[str] = ()) -> Errors:
    """The pods that a workload makes must be sound, and picked by its own selector."""
    labels = spec.template.metadata.labels
    for requirement in selectors.from_message(spec.selector):
        if not requirement.accepts(labels.get(requirement.key)):
            why = f"must match the selector, but its requirement on {quote(requirement.key)} is not met"
            yield "template.metadata.labels", why
    yield from under("template.spec", check_containers(spec.template.spec, claim_templates))


@checks(*_SPECS)
def _long_running(spec: Any) -> Errors:
    if spec.HasField("selector") and not selectors.from_message(spec.selector):
        yield "selector", "must not be empty, which would pick every pod"
    claims = spec.volume_claim_templates if isinstance(spec, api.StatefulSetSpec) else ()
    yield from check_template(spec, (claim.metadata.name for claim in claims))
    if spec.template.spec.restart_policy in ("OnFailure", "Never"):
        yield "template.spec.restartPolicy", "must be Always: use a Job for pods that run to an end"
    if spec.template.spec.HasField("active_deadline_seconds"):
        yield "template.spec.activeDeadlineSeconds", "may not be set: use a Job for pods that run to an end"


@checks(api.DeploymentSpec)
def _progress_deadline(spec: api.DeploymentSpec) -> Errors:
    if spec.progress_deadline_seconds <= spec.min_ready_seconds:
        yield "progressDeadlineSeconds", f"must be more than minReadySeconds, {spec.min_ready_seconds}"


@checks(api.DeploymentSpec)
def _selects_its_replicasets(spec: api.DeploymentSpec) -> Errors:
    # Else it would disown each ReplicaSet that it makes, and make another.
    if any(each.key == revisions.HASH_LABEL for each in selectors.from_message(spec.selector)):
        yield "selector", "may not use the label pod-template-hash, which the Deployment sets by itself"


@defaults(api.DeploymentStrategy, api.DaemonSetUpdateStrategy)
def _rolling_update(strategy: api.DeploymentStrategy) -> None:
    if strategy.type == "RollingUpdate":
        strategy.rolling_update.SetInParent()


@defaults(api.StatefulSetUpdateStrategy)
def _ordered_update(strategy: api.StatefulSetUpdateStrategy) -> None:
    if not strategy.type:
        strategy.type = "RollingUpdate"
        strategy.rolling_update.SetInParent()


@checks(api.DeploymentStrategy, api.StatefulSetUpdateStrategy)
def _not_rolling(strategy: api.DeploymentStrategy) -> Errors:
    if strategy.type in ("Recreate", "OnDelete") and strategy.HasField("rolling_update"):
        yield "rollingUpdate", f"may not be set when type is {strategy.type}"


@checks(api.RollingUpdateDeployment, api.RollingUpdateDaemonSet)
def _can_progress(update: api.RollingUpdateDeployment | api.RollingUpdateDaemonSet) -> Errors:
    unavailable, surge = number(update.max_unavailable), number(update.max_surge)
    if unavailable == surge == 0:
        yield "maxUnavailable", "may not be 0 when maxSurge is 0, or no pod could ever be replaced"
    elif unavailable and surge and isinstance(update, api.RollingUpdateDaemonSet):
        yield "maxSurge", "must be 0 unless maxUnavailable is 0"


@checks(api.ReplicaSetStatus, api.DeploymentStatus, api.StatefulSetStatus)
def _replica_counts(status: Any) -> Errors:
    for member, count in status.ListFields():
        part = member.name.removesuffix("_replicas")
        if part in ("ready", "updated", "current", "fully_labeled") and count > status.replicas:
            yield step(member), "cannot be more than replicas"
    if status.available_replicas > status.ready_replicas:
        yield "availableReplicas", "cannot be more than readyReplicas"


@checks(api.RawExtension)
def _holds_a_mapping(data: api.RawExtension) -> Errors:
    if not codec.to_json(data):
        yield "", "must be a JSON mapping that is not empty"


def _update(obj: Object, old: Object) -> Errors:
    yield from validate(obj)
    yield from under("spec", immutable(obj.spec, old.spec, "selector"))


def _update_deployment(obj: api.Deployment, old: api.Deployment) -> Errors:
    yield from _update(obj, old)
    # Annotations are copied to its ReplicaSets, so changing any but the revision raises the generation.
    unnumbered = {revisions.REVISION: ""}
    if {**obj.metadata.annotations, **unnumbered} != {**old.metadata.annotations, **unnumbered}:
        obj.metadata.generation = old.metadata.generation + 1


def _update_stateful_set(obj: api.StatefulSet, old: api.StatefulSet) -> Errors:
    strategy, was = obj.spec.update_strategy, old.spec.update_strategy
    if strategy.type == "OnDelete" != was.type and strategy.rolling_update == was.rolling_update:
        strategy.ClearField("rolling_update")  # Left over from the former type.
    yield from validate(obj)
    mutable = (
        *("replicas", "ordinals", "template", "update_strategy", "revision_history_limit"),
        *("persistent_volume_claim_retention_policy", "min_ready_seconds"),
    )
    yield from under("spec", immutable_except(obj.spec, old.spec, *mutable))


kind_rules(api.ReplicaSet, api.DaemonSet, update=_update, generation=("spec",))
kind_rules(api.Deployment, update=_update_deployment, generation=("spec",))
kind_rules(api.ControllerRevision, update=immutable_fields("data"))
kind_rules(api.StatefulSet, name=formats.dns_label, update=_update_stateful_set, generation=("spec",))
