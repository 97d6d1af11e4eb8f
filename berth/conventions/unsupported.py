"""Scheduling constraints that Berth cannot model. A pod that has one is never given a node."""

from collections.abc import Iterable, Iterator, Mapping

from berth import api

# On a pod or a PodGroup: what was lost of it in translation, such as a field of a newer Kubernetes.
ANNOTATION = "berth.dev/unsupported"
EFFECTS = ("NoSchedule", "PreferNoSchedule", "NoExecute")

_LABEL_OPERATORS = ("In", "NotIn", "Exists", "DoesNotExist")
_POLICIES = ("", "Honor", "Ignore")


def in_pod(annotations: Mapping[str, str], spec: api.PodSpec) -> Iterator[str]:
    """Each as a phrase that can follow "Berth cannot model". Mere preferences keep no pod off a node."""
    if lost := annotations.get(ANNOTATION):
        yield lost[:300]
    if spec.resource_claims:
        yield f"device claims (resourceClaims: {', '.join(each.name for each in spec.resource_claims[:5])})"
    for each in spec.tolerations[:]:
        if each.operator not in ("", "Equal", "Exists", "Gt", "Lt"):
            yield _value("toleration operator", each.operator)
    for constraint in spec.topology_spread_constraints[:]:
        if constraint.when_unsatisfiable == "DoNotSchedule":
            yield from _operators(constraint.label_selector.match_expressions)
            for policy in constraint.node_affinity_policy, constraint.node_taints_policy:
                if policy not in _POLICIES:
                    yield _value("spread policy", policy)
        elif constraint.when_unsatisfiable != "ScheduleAnyway":
            yield _value("whenUnsatisfiable", constraint.when_unsatisfiable)
    if spec.HasField("affinity"):
        affinity = spec.affinity
        required = affinity.node_affinity.required_during_scheduling_ignored_during_execution
        for term in required.node_selector_terms:
            yield from _operators((*term.match_expressions, *term.match_fields), "Gt", "Lt")
        for rules in affinity.pod_affinity, affinity.pod_anti_affinity:
            yield from in_terms(rules.required_during_scheduling_ignored_during_execution)
    for container in spec.init_containers[:]:
        if container.restart_policy not in ("", "Always", "OnFailure", "Never"):
            yield _value("init container's restartPolicy", container.restart_policy)
    if spec.preemption_policy not in ("", "PreemptLowerPriority", "Never"):
        yield _value("preemptionPolicy", spec.preemption_policy)


def in_terms(terms: Iterable[api.PodAffinityTerm]) -> Iterator[str]:
    for term in terms:
        yield from _operators(term.label_selector.match_expressions)
        yield from _operators(term.namespace_selector.match_expressions)


def _operators(
    requirements: Iterable[api.LabelSelectorRequirement | api.NodeSelectorRequirement], *more: str
) -> Iterator[str]:
    known = (*_LABEL_OPERATORS, *more)
    return (_value("selector operator", each.operator) for each in requirements if each.operator not in known)


def _value(what: str, value: str) -> str:
    return f'the {what} "{value[:63]}"'
