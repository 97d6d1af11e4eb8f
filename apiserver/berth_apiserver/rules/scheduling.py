"""Where a pod may go: affinity, tolerations and spread."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TypeAlias

from berth import api
from berth.machinery import selectors
from berth_apiserver.rules import formats
from berth_apiserver.rules.errors import Errors, at, quote
from berth_apiserver.rules.formats import label_value, one_of, positive, qualified_name
from berth_apiserver.rules.schema import REQUIRED, Required, Whole, checks, fields

_Term: TypeAlias = api.PodAffinityTerm | api.TopologySpreadConstraint

effect = one_of("NoSchedule", "PreferNoSchedule", "NoExecute")
_inclusion = one_of("Honor", "Ignore")
_TOPOLOGY_KEY = Required("name a node label, such as kubernetes.io/hostname")


def _node_fields(requirements: Sequence[api.NodeSelectorRequirement]) -> Errors:
    for index, requirement in enumerate(requirements):
        if requirement.key != "metadata.name":
            yield f"[{index}].key", "must be metadata.name: use matchExpressions for labels"
        if requirement.operator not in ("In", "NotIn"):
            yield f"[{index}].operator", "must be In or NotIn"
        elif len(requirement.values) > 1:
            yield f"[{index}].values", "must have exactly one value: write a term for each node"
        elif requirement.values:
            yield from at(f"[{index}].values[0]", formats.dns_subdomain(requirement.values[0]))


def _required_values(terms: Sequence[api.NodeSelectorTerm]) -> Errors:
    """Only here must values be label values: a preferred term may hold any text."""
    for i, term in enumerate(terms):
        for j, requirement in enumerate(term.match_expressions):
            for k, value in enumerate(requirement.values):
                if why := label_value(value):
                    yield f"[{i}].matchExpressions[{j}].values[{k}]", why


def _distinct_constraints(constraints: Sequence[api.TopologySpreadConstraint]) -> Errors:
    seen = set()
    for index, constraint in enumerate(constraints):
        if (pair := (constraint.topology_key, constraint.when_unsatisfiable)) in seen:
            yield f"[{index}]", "has the topologyKey and whenUnsatisfiable of an earlier constraint"
        seen.add(pair)


fields(api.PodSpec, topology_spread_constraints=Whole(_distinct_constraints))
fields(api.NodeSelector, node_selector_terms=(Required("give at least one term"), Whole(_required_values)))
fields(api.NodeSelectorTerm, match_fields=Whole(_node_fields))
fields(
    api.NodeSelectorRequirement,
    key=(REQUIRED, qualified_name),
    operator=(REQUIRED, one_of("In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt")),
)
fields(api.PreferredSchedulingTerm, api.WeightedPodAffinityTerm, weight=(REQUIRED, formats.between(1, 100)))
fields(api.WeightedPodAffinityTerm, pod_affinity_term=REQUIRED)
fields(
    api.PodAffinityTerm,
    topology_key=(_TOPOLOGY_KEY, qualified_name),
    namespaces=formats.dns_label,
    match_label_keys=qualified_name,
    mismatch_label_keys=qualified_name,
)
fields(
    api.TopologySpreadConstraint,
    max_skew=(REQUIRED, positive),
    topology_key=_TOPOLOGY_KEY,
    when_unsatisfiable=(REQUIRED, one_of("DoNotSchedule", "ScheduleAnyway")),
    min_domains=positive,
    node_affinity_policy=_inclusion,
    node_taints_policy=_inclusion,
    match_label_keys=qualified_name,
)
fields(
    api.Toleration,
    key=qualified_name,
    operator=one_of("Equal", "Exists", "Gt", "Lt"),
    value=label_value,
    effect=effect,
)
fields(
    api.WorkloadReference,
    name=(REQUIRED, formats.dns_subdomain),
    pod_group=(REQUIRED, formats.dns_label),
    pod_group_replica_key=formats.dns_label,
)
fields(api.PodSchedulingGroup, pod_group_name=(REQUIRED, formats.dns_subdomain))


@checks(api.Toleration)
def _toleration(toleration: api.Toleration) -> Errors:
    if toleration.operator == "Exists":
        if toleration.value:
            yield "operator", "Exists takes no value: remove the value, or write Equal"
    elif not toleration.key:
        yield "operator", "must be Exists when there is no key, which tolerates every taint"
    elif toleration.operator in ("Gt", "Lt") and selectors.integer(toleration.value) is None:
        yield "value", f"must be an integer, in quotes, for {toleration.operator}"
    if toleration.HasField("toleration_seconds") and toleration.effect != "NoExecute":
        yield "effect", "must be NoExecute when tolerationSeconds is set"


@checks(api.TopologySpreadConstraint)
def _min_domains(constraint: api.TopologySpreadConstraint) -> Errors:
    if constraint.HasField("min_domains") and constraint.when_unsatisfiable != "DoNotSchedule":
        yield "minDomains", "may only be set when whenUnsatisfiable is DoNotSchedule"


def _label_keys(term: _Term) -> list[tuple[str, str]]:
    """Each of the pod's label keys that the term names, with the operator that it stands for."""
    unlike = term.mismatch_label_keys if isinstance(term, api.PodAffinityTerm) else ()
    return [(key, "In") for key in term.match_label_keys] + [(key, "NotIn") for key in unlike]


@checks(api.PodAffinityTerm, api.TopologySpreadConstraint)
def _label_keys_are_free(term: _Term) -> Errors:
    if not (keys := _label_keys(term)):
        return
    if not term.HasField("label_selector"):
        yield "matchLabelKeys" if term.match_label_keys else "mismatchLabelKeys", "needs a labelSelector"
    # A pod's own selector already has each key merged in once, so only a second use is a conflict.
    used = set(term.label_selector.match_labels)
    twice: set[str] = set()
    for requirement in term.label_selector.match_expressions:
        (twice if requirement.key in used else used).add(requirement.key)
    unlike = {key for key, operator in keys if operator == "NotIn"}
    for index, key in enumerate(term.match_label_keys):
        if key in twice or key in unlike:
            other = "mismatchLabelKeys" if key in unlike else "labelSelector"
            yield f"matchLabelKeys[{index}]", f"{quote(key)} is in {other} too: keep one of them"


def _terms(spec: api.PodSpec) -> Iterator[_Term]:
    if spec.HasField("affinity"):
        for side in (spec.affinity.pod_affinity, spec.affinity.pod_anti_affinity):
            yield from side.required_during_scheduling_ignored_during_execution
            for weighted in side.preferred_during_scheduling_ignored_during_execution:
                yield weighted.pod_affinity_term
    yield from spec.topology_spread_constraints[:]


def _merge(term: _Term, values: Mapping[str, str]) -> None:
    if not (keys := _label_keys(term)) or not term.HasField("label_selector"):
        return
    expressions = term.label_selector.match_expressions
    present = {(each.key, each.operator, *each.values) for each in expressions}
    for key, operator in dict.fromkeys(keys):
        if key in values and (key, operator, values[key]) not in present:
            expressions.add(key=key, operator=operator, values=[values[key]])


def merge_label_keys(pod: api.Pod) -> None:
    """Turn matchLabelKeys and mismatchLabelKeys into requirements on the new pod's own label values."""
    for term in _terms(pod.spec):
        _merge(term, pod.metadata.labels)


def restore_label_keys(spec: api.PodSpec, old: api.PodSpec) -> None:
    """Merge in the values that the pod was created with, whatever its labels have become."""
    for term, was in zip(_terms(spec), _terms(old), strict=False):
        keys = set(_label_keys(was))
        merged = (each for each in was.label_selector.match_expressions if (each.key, each.operator) in keys)
        _merge(term, {each.key: each.values[0] for each in merged if len(each.values) == 1})
