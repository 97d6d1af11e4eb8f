"""Roles and bindings, indexed by subject. Nothing is allowed unless a rule allows it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeAlias

from berth import api
from berth.conventions import identities
from berth.machinery import selectors
from berth.machinery.kinds import Object
from berth_apiserver.access import users
from berth_apiserver.access.actions import Action
from berth_apiserver.access.users import User
from berth_apiserver.store.layout import Name

Role: TypeAlias = api.Role | api.ClusterRole
Binding: TypeAlias = api.RoleBinding | api.ClusterRoleBinding
_Subject: TypeAlias = tuple[str, str]


class Rule(NamedTuple):
    verbs: frozenset[str]
    groups: frozenset[str] = frozenset()
    resources: frozenset[str] = frozenset()
    names: frozenset[str] = frozenset()
    urls: frozenset[str] = frozenset()

    @classmethod
    def of(cls, rule: api.PolicyRule) -> Rule:
        parts = rule.verbs, rule.api_groups, rule.resources, rule.resource_names, rule.non_resource_urls
        return cls(*map(frozenset, parts))

    def message(self) -> api.PolicyRule:
        verbs, groups, resources, names, urls = map(sorted, self)
        return api.PolicyRule(
            verbs=verbs, api_groups=groups, resources=resources, resource_names=names, non_resource_urls=urls
        )

    def has_verb(self, verb: str) -> bool:
        return verb in self.verbs or "*" in self.verbs

    def has_group(self, group: str) -> bool:
        return group in self.groups or "*" in self.groups

    def has_resource(self, resource: str) -> bool:
        part = resource.partition("/")[2]
        return not self.resources.isdisjoint((resource, "*", f"*/{part}" if part else "*"))

    def has_name(self, name: str) -> bool:
        """An empty name means all objects, which a rule with resourceNames does not allow."""
        return not self.names or (bool(name) and name in self.names)

    def has_url(self, url: str) -> bool:
        return any(url == each or (each[-1:] == "*" and url.startswith(each[:-1])) for each in self.urls)

    def allows(self, action: Action) -> bool:
        return (
            self.has_resource(action.resource)
            and self.has_verb(action.verb)
            and self.has_group(action.group)
            and self.has_name(action.name)
        )


_ANY = frozenset("*")
EVERYTHING = (Rule(_ANY, _ANY, _ANY), Rule(_ANY, urls=_ANY))


def role_name(binding: Binding) -> Name:
    """The namespace and name of a binding's role. The namespace is empty for a ClusterRole."""
    return binding.metadata.namespace if binding.role_ref.kind == "Role" else "", binding.role_ref.name


class Policy:
    def __init__(self) -> None:
        self._roles: dict[Name, Role] = {}
        # The role that each binding gives each subject.
        self._bound: dict[_Subject, dict[Name, Name]] = {}
        # Caches, cleared by any change: a role's rules, and a subject's rules by namespace ("" for all).
        self._of_role: dict[Name, list[Rule]] = {}
        self._of_subject: dict[_Subject, dict[str, list[Rule]]] = {}

    def add(self, obj: Object) -> None:
        name = self._changing(obj)
        if isinstance(obj, Role):
            self._roles[name] = obj
        else:
            for subject in _subjects(obj):
                self._bound.setdefault(subject, {})[name] = role_name(obj)

    def remove(self, obj: Object) -> None:
        name = self._changing(obj)
        if isinstance(obj, Role):
            del self._roles[name]
        else:
            for subject in {*_subjects(obj)}:
                del self._bound[subject][name]
                if not self._bound[subject]:
                    del self._bound[subject]

    def allows(self, user: User, action: Action) -> bool:
        return any(rule.allows(action) for rule in self.rules(user, action.namespace))

    def rules(self, user: User, namespace: str) -> Iterator[Rule]:
        """All that the user holds in a namespace, or with none across the cluster."""
        if identities.MASTERS in user.groups:
            yield from EVERYTHING
            return
        for subject in (("User", user.name), *(("Group", group) for group in user.groups)):
            if subject in self._bound:
                granted = self._granted(subject)
                for scope in ("", namespace) if namespace else ("",):
                    yield from granted.get(scope, ())

    def rules_of(self, role: Role) -> list[Rule]:
        """Its own, and those of the ClusterRoles that it is aggregated from, however indirectly."""
        parts, unseen = {role.metadata.name: role}, [role]
        while unseen:
            whole = unseen.pop()
            if not isinstance(whole, api.ClusterRole):
                continue
            for each in whole.aggregation_rule.cluster_role_selectors:
                selector = selectors.from_message(each)
                for (namespace, name), part in self._roles.items():
                    if not (namespace or name in parts) and selectors.matches(selector, part.metadata.labels):
                        parts[name] = part
                        unseen.append(part)
        return [*dict.fromkeys(Rule.of(rule) for part in parts.values() for rule in part.rules)]

    def _granted(self, subject: _Subject) -> dict[str, list[Rule]]:
        if (granted := self._of_subject.get(subject)) is None:
            granted = self._of_subject[subject] = {}
            for namespace, role in sorted({(at[0], role) for at, role in self._bound[subject].items()}):
                if role not in self._of_role:
                    self._of_role[role] = self.rules_of(self._roles[role]) if role in self._roles else []
                granted.setdefault(namespace, []).extend(self._of_role[role])
        return granted

    def _changing(self, obj: Object) -> Name:
        self._of_role.clear()
        self._of_subject.clear()
        return obj.metadata.namespace, obj.metadata.name


def _subjects(binding: Binding) -> Iterator[_Subject]:
    for subject in binding.subjects:
        if subject.kind == "ServiceAccount":
            yield "User", users.of_account(subject.namespace or binding.metadata.namespace, subject.name)
        else:
            yield subject.kind, subject.name


def first_not_held(wanted: Iterable[Rule], held: Sequence[Rule]) -> str | None:
    """Something that the wanted rules allow and the held ones don't, in words."""
    for rule in wanted:
        if gap := rule.urls and _gap(held, (rule.verbs, Rule.has_verb), (rule.urls, Rule.has_url)):
            return f"{gap[0][:63]} on {gap[1][:253]}"
        if gap := _gap(
            held,
            (rule.verbs, Rule.has_verb),
            (rule.groups, Rule.has_group),
            (rule.resources, Rule.has_resource),
            (rule.names or frozenset([""]), Rule.has_name),
        ):
            verb, group, resource, name = (word[:253] for word in gap)
            named = f' named "{name}"' if name else ""
            return f'{verb} on "{resource}"{named} in API group "{group}"'
    return None


def _gap(
    held: Sequence[Rule], *dimensions: tuple[frozenset[str], Callable[[Rule, str], bool]]
) -> tuple[str, ...] | None:
    """A combination of one value from each dimension that no one rule has.

    Values that match the same set of rules are checked once, so long lists are not multiplied out.
    """
    examples: dict[int, tuple[str, ...]] = {-1: ()}
    for values, has in dimensions:
        alike = {
            sum(has(rule, value) << at for at, rule in enumerate(held)): value for value in sorted(values)
        }
        examples = {a & b: (*start, value) for a, start in examples.items() for b, value in alike.items()}
    return examples.get(0)
