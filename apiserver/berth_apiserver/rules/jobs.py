"""Jobs."""

import itertools
import re

from berth import api
from berth.conventions import queues
from berth.machinery import objects, selectors
from berth_apiserver.rules import formats
from berth_apiserver.rules.errors import Errors, entry, quote, under
from berth_apiserver.rules.formats import non_negative, one_of
from berth_apiserver.rules.immutability import immutable
from berth_apiserver.rules.meta import counts
from berth_apiserver.rules.schema import (
    ALWAYS,
    REQUIRED,
    Default,
    at_most,
    checks,
    defaults,
    exactly_one,
    fields,
    kind_rules,
    validate,
)
from berth_apiserver.rules.workloads import check_template

_UID_LABEL = "batch.kubernetes.io/controller-uid"
_MAX_INDEXED_PARALLELISM = 100_000
# Kubernetes' bounds on how scattered a Job's indexes can get, since its status lists them.
_MANY_INDEXES = 100_000
_MAX_FAILURES_AMONG_MANY = 10_000
_MAX_RULE_INDEXES_LENGTH = 64 << 10

_manager = formats.pattern(
    r"[a-z0-9](?:[-a-z0-9.]*[a-z0-9])?/[-A-Za-z0-9/._~%!$&'()*+,;=:]+",
    63,
    "a controller's name",
    "use a domain and a path, as in example.com/queue",
)
_INDEXES = re.compile(r"(?:[0-9]{1,10}(?:-[0-9]{1,10})?(?:,[0-9]{1,10}(?:-[0-9]{1,10})?)*+)?")


def are_valid_indexes(text: str) -> bool:
    """Whether the text is like `0,2-5`, with rising numbers."""
    if not _INDEXES.fullmatch(text):
        return False
    return all(a < b for a, b in itertools.pairwise(map(int, re.findall("[0-9]+", text))))


def _index_list(text: str) -> str | None:
    return None if are_valid_indexes(text) else "must be rising indexes, as in 0,2-4"


fields(api.Job, spec=ALWAYS)
fields(
    api.JobSpec,
    template=ALWAYS,
    parallelism=non_negative,
    completions=non_negative,
    active_deadline_seconds=non_negative,
    backoff_limit=non_negative,
    backoff_limit_per_index=non_negative,
    max_failed_indexes=formats.between(0, _MANY_INDEXES),
    managed_by=_manager,
    ttl_seconds_after_finished=non_negative,
    completion_mode=(Default("NonIndexed"), one_of("NonIndexed", "Indexed")),
    suspend=Default(False),
    manual_selector=Default(False),
    pod_replacement_policy=one_of("TerminatingOrFailed", "Failed"),
)
fields(api.PodFailurePolicy, rules=at_most(20))
fields(
    api.PodFailurePolicyRule,
    action=(REQUIRED, one_of("FailJob", "FailIndex", "Ignore", "Count")),
    on_pod_conditions=at_most(20),
)
fields(
    api.PodFailurePolicyOnExitCodesRequirement,
    operator=(REQUIRED, one_of("In", "NotIn")),
    values=(REQUIRED, at_most(255)),
)
fields(
    api.PodFailurePolicyOnPodConditionsPattern,
    type=(REQUIRED, formats.qualified_name),
    status=(Default("True"), one_of("True", "False", "Unknown")),
)
fields(api.SuccessPolicy, rules=(REQUIRED, at_most(20)))
fields(api.SuccessPolicyRule, succeeded_count=non_negative)
counts(api.JobStatus)
fields(api.JobStatus, completed_indexes=_index_list, failed_indexes=_index_list)


@defaults(api.JobSpec)
def _limits(spec: api.JobSpec) -> None:
    if not spec.HasField("parallelism"):
        spec.parallelism = 1
        if not spec.HasField("completions"):
            spec.completions = 1
    if not spec.HasField("backoff_limit"):
        spec.backoff_limit = formats.MAX_INT32 if spec.HasField("backoff_limit_per_index") else 6
    if not spec.HasField("pod_replacement_policy"):
        spec.pod_replacement_policy = (
            "Failed" if spec.HasField("pod_failure_policy") else "TerminatingOrFailed"
        )


def _generated_labels(job: api.Job) -> dict[str, str]:
    name, uid = job.metadata.name, job.metadata.uid
    return {"batch.kubernetes.io/job-name": name, "job-name": name, _UID_LABEL: uid, "controller-uid": uid}


@defaults(api.Job)
def _selector(job: api.Job) -> None:
    labels = job.spec.template.metadata.labels
    if not job.spec.manual_selector:
        for key, value in _generated_labels(job).items():
            labels.setdefault(key, value)
        job.spec.selector.match_labels.setdefault(_UID_LABEL, job.metadata.uid)
    if not job.metadata.labels:
        job.metadata.labels.update(labels)


@checks(api.Job)
def _selects_own_pods(job: api.Job) -> Errors:
    spec = job.spec
    if spec.manual_selector:
        if not spec.HasField("selector"):
            yield "spec.selector", "is required with manualSelector: true"
        return
    if len(job.metadata.name) > 63:
        yield "metadata.name", "may have at most 63 characters, since it becomes a label of the Job's pods"
    advice = "is generated: leave it out, or set manualSelector: true"
    generated = _generated_labels(job)
    for key, value in generated.items():
        if spec.template.metadata.labels[key] != value:
            yield f"spec.template.metadata.labels{entry(key)}", advice
    if not selectors.matches(selectors.from_message(spec.selector), generated):
        yield "spec.selector", advice


@checks(api.JobSpec)
def _runs_to_an_end(spec: api.JobSpec) -> Errors:
    yield from check_template(spec)
    if spec.template.spec.restart_policy == "Always":
        yield "template.spec.restartPolicy", "must be set to OnFailure or Never in a Job"


@checks(api.JobSpec)
def _indexes(spec: api.JobSpec) -> Errors:
    if spec.completion_mode != "Indexed":
        if spec.HasField("backoff_limit_per_index"):
            yield "backoffLimitPerIndex", "needs completionMode: Indexed"
        if spec.HasField("success_policy"):
            yield "successPolicy", "needs completionMode: Indexed"
    elif not spec.HasField("completions"):
        yield "completions", "is required when completionMode is Indexed"
    elif spec.parallelism > _MAX_INDEXED_PARALLELISM:
        yield "parallelism", f"must be at most {_MAX_INDEXED_PARALLELISM} when completionMode is Indexed"
    if spec.HasField("max_failed_indexes"):
        if not spec.HasField("backoff_limit_per_index"):
            yield "backoffLimitPerIndex", "is required with maxFailedIndexes"
        if spec.max_failed_indexes > spec.completions:
            yield "maxFailedIndexes", "must be at most completions"
    if spec.HasField("backoff_limit_per_index") and spec.completions > _MANY_INDEXES:
        case = f"backoffLimitPerIndex and over {_MANY_INDEXES} completions"
        limit = f"at most {_MAX_FAILURES_AMONG_MANY} with {case}"
        if not spec.HasField("max_failed_indexes") or spec.max_failed_indexes > _MAX_FAILURES_AMONG_MANY:
            yield "maxFailedIndexes", f"must be set to {limit}"
        if spec.parallelism > _MAX_FAILURES_AMONG_MANY:
            yield "parallelism", f"must be {limit}"


@checks(api.Job)
def _hostnames(job: api.Job) -> Errors:
    last = f"{job.metadata.name}-{job.spec.completions - 1}"
    if job.spec.completion_mode == "Indexed" and job.spec.completions > 0 and formats.dns_label(last):
        why = f"{quote(last)} is to be a pod's hostname, which has at most 63 characters and no '.'"
        yield "metadata.name", f"does not suit an Indexed Job: {why}"


@checks(api.JobSpec)
def _success_policy(spec: api.JobSpec) -> Errors:
    for index, rule in enumerate(spec.success_policy.rules):
        path = f"successPolicy.rules[{index}]"
        if not rule.ListFields():
            yield path, "needs succeededIndexes or succeededCount"
        if rule.succeeded_count > spec.completions:
            yield f"{path}.succeededCount", "must be at most completions"
        if not rule.HasField("succeeded_indexes"):
            continue
        text = rule.succeeded_indexes
        if len(text) > _MAX_RULE_INDEXES_LENGTH:
            yield f"{path}.succeededIndexes", f"may have at most {_MAX_RULE_INDEXES_LENGTH} characters"
        elif not _are_indexes(text, spec.completions):
            yield f"{path}.succeededIndexes", "must be rising indexes below completions, as in 0,2-4"
        elif rule.succeeded_count > _count_indexes(text):
            yield f"{path}.succeededCount", "must be at most the number of succeededIndexes"


def _count_indexes(text: str) -> int:
    return sum(int(last or first) - int(first) + 1 for first, last in re.findall(r"(\d+)-?(\d*)", text))


def _are_indexes(text: str, completions: int) -> bool:
    return bool(text) and are_valid_indexes(text) and int(text.split(",")[-1].split("-")[-1]) < completions


@checks(api.JobSpec)
def _failure_policy(spec: api.JobSpec) -> Errors:
    if not spec.HasField("pod_failure_policy"):
        return
    pod = spec.template.spec
    if pod.restart_policy == "OnFailure":
        yield "template.spec.restartPolicy", "must be Never with a podFailurePolicy"
    if spec.pod_replacement_policy == "TerminatingOrFailed":
        yield "podReplacementPolicy", "must be Failed with a podFailurePolicy"
    names = {container.name for container in (*pod.containers, *pod.init_containers)}
    for index, rule in enumerate(spec.pod_failure_policy.rules):
        path, codes = f"podFailurePolicy.rules[{index}]", rule.on_exit_codes
        yield from under(path, exactly_one(rule, "on_exit_codes", "on_pod_conditions"))
        if rule.action == "FailIndex" and not spec.HasField("backoff_limit_per_index"):
            yield f"{path}.action", "FailIndex needs backoffLimitPerIndex"
        if codes.HasField("container_name") and codes.container_name not in names:
            yield f"{path}.onExitCodes.containerName", f"there is no container {quote(codes.container_name)}"
        if list(codes.values) != sorted(set(codes.values)):
            yield f"{path}.onExitCodes.values", "must be in rising order, each once"
        if codes.operator == "In" and 0 in codes.values:
            yield f"{path}.onExitCodes.values", "must not have 0 with In, since 0 is no failure"


def _update(job: api.Job, old: api.Job) -> Errors:
    yield from validate(job)
    spec, allowed = job.spec, objects.copy(old.spec)
    if spec.completion_mode == "Indexed" and spec.completions == spec.parallelism:
        allowed.completions = spec.completions
    if old.spec.suspend or not old.status.HasField("start_time"):
        # A Job that runs no pod may move to another queue.
        allowed.template.metadata.labels.pop(queues.LABEL, None)
        if (name := spec.template.metadata.labels.get(queues.LABEL)) is not None:
            allowed.template.metadata.labels[queues.LABEL] = name
    if old.spec.suspend and not old.status.HasField("start_time"):
        # A queue may still steer a Job that has never run.
        for template in (spec := objects.copy(spec)).template, allowed.template:
            _clear_placement(template)
    fixed = (
        *("selector", "template", "completions", "completion_mode", "pod_failure_policy"),
        *("backoff_limit_per_index", "managed_by", "success_policy"),
    )
    yield from under("spec", immutable(spec, allowed, *fixed))


def _clear_placement(template: api.PodTemplateSpec) -> None:
    template.ClearField("metadata")
    template.spec.ClearField("node_selector")
    template.spec.ClearField("tolerations")
    template.spec.ClearField("scheduling_gates")
    template.spec.affinity.SetInParent()
    template.spec.affinity.ClearField("node_affinity")


def _status(job: api.Job, old: api.Job) -> Errors:
    """Enforce the status invariants that a Job's clients rely on, whichever controller manages it."""
    yield from under("status", validate(job.status))
    now, before = (
        {each.type for each in obj.status.conditions if each.status == "True"} for obj in (job, old)
    )
    for type in sorted((before - now) & {"Complete", "Failed", "SuccessCriteriaMet", "FailureTarget"}):
        yield "status.conditions", f"{type} is True, and cannot be taken back"
    if now & {"Complete", "SuccessCriteriaMet"} and now & {"Failed", "FailureTarget"}:
        yield "status.conditions", "a Job cannot both succeed and fail"
    if 0 <= job.status.failed < old.status.failed:
        yield "status.failed", f"cannot fall from {old.status.failed}"
    # An Indexed Job forgets the indexes that scaling down takes from it.
    if 0 <= job.status.succeeded < old.status.succeeded and job.spec.completion_mode != "Indexed":
        yield "status.succeeded", f"cannot fall from {old.status.succeeded}"


kind_rules(api.Job, update=_update, status=_status, generation=("spec",))
