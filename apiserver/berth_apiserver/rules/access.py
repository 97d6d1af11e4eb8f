"""ServiceAccounts, roles and their bindings."""

from berth import api
from berth_apiserver.rules.errors import Errors, at
from berth_apiserver.rules.formats import dns_subdomain, one_of, path_segment
from berth_apiserver.rules.immutability import immutable_fields
from berth_apiserver.rules.schema import (
    ALWAYS,
    REQUIRED,
    Default,
    Required,
    checks,
    defaults,
    fields,
    kind_rules,
)

_GROUP = "rbac.authorization.k8s.io"

fields(api.PolicyRule, verbs=Required("give at least one, such as get"))
fields(api.AggregationRule, cluster_role_selectors=REQUIRED)
fields(api.RoleBinding, api.ClusterRoleBinding, role_ref=ALWAYS)
fields(
    api.RoleRef,
    api_group=(Default(_GROUP), one_of(_GROUP)),
    kind=(REQUIRED, one_of("Role", "ClusterRole")),
    name=(REQUIRED, path_segment),
)
fields(api.Subject, kind=(REQUIRED, one_of("ServiceAccount", "User", "Group")), name=REQUIRED)


@checks(api.PolicyRule)
def _rule(rule: api.PolicyRule) -> Errors:
    if rule.non_resource_urls:
        if rule.api_groups or rule.resources or rule.resource_names:
            yield "nonResourceURLs", "cannot share a rule with resources: write two rules"
        return
    if not rule.api_groups:
        yield "apiGroups", 'is required: write [""] for the core group, which has pods and services'
    if not rule.resources:
        yield "resources", "is required: give at least one, such as pods"


@checks(api.Role)
def _role(role: api.Role) -> Errors:
    for index, rule in enumerate(role.rules):
        if rule.non_resource_urls:
            yield f"rules[{index}].nonResourceURLs", "is only for a ClusterRole"


@defaults(api.Subject)
def _subject_group(subject: api.Subject) -> None:
    if subject.kind in ("User", "Group"):
        subject.api_group = subject.api_group or _GROUP


@checks(api.Subject)
def _subject(subject: api.Subject) -> Errors:
    if subject.kind == "ServiceAccount":
        yield from at("name", dns_subdomain(subject.name))
        if subject.api_group:
            yield "apiGroup", "must be empty for a ServiceAccount"
    elif subject.kind in ("User", "Group") and subject.api_group != _GROUP:
        yield "apiGroup", f"must be {_GROUP} for a {subject.kind}"


@checks(api.ClusterRoleBinding)
def _cluster_binding(binding: api.ClusterRoleBinding) -> Errors:
    if binding.role_ref.kind == "Role":
        yield "roleRef.kind", "must be ClusterRole: use a RoleBinding to grant a Role"
    for index, subject in enumerate(binding.subjects):
        if subject.kind == "ServiceAccount" and not subject.namespace:
            yield f"subjects[{index}].namespace", "is required for a ServiceAccount"


kind_rules(api.ServiceAccount)
kind_rules(api.Role, api.ClusterRole, name=path_segment)
kind_rules(api.RoleBinding, api.ClusterRoleBinding, name=path_segment, update=immutable_fields("role_ref"))
