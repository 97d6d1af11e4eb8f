"""Roles and bindings, indexed by subject. Nothing is allowed unless a rule allows it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple, TypeAlias

from berth import api
from berth.conventions import identities
from berth.errors import Invalid
from berth.machinery import selectors
from berth.machinery.kinds import Object
from berth_apiserver.access import users
from berth_apiserver.access.actions import Action
from berth_apiserver.access.users import User
from berth_apiserver.store.layout import Name

Role: TypeAlias = api.Role | api.ClusterRole
Binding: TypeAlias = api.RoleBinding | api.ClusterRoleBinding
_Subject: TypeAlias = tuple[str, str]

# How much of a user's Roles in one namespace is listed, or searched for what the user may grant.
MAX_ROLE_RULES, MAX_ROLE_WORDS = 2000, 100_000
# The most verb/group/resource/name combinations that the escalation check of one role may try.
MAX_COMBINATIONS = 200_000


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


_ANY = frozenset("*")
EVERYTHING = (Rule(_ANY, _ANY, _ANY), Rule(_ANY, urls=_ANY))


def role_name(binding: Binding) -> Name:
    """The namespace and name of a binding's role. The namespace is empty for a ClusterRole."""
    return binding.metadata.namespace if binding.role_ref.kind == "Role" else "", binding.role_ref.name


class RuleIndex:
    """Rules indexed by verb, group, resource, name and URL, so that a lookup does not scan them.

    The `with_*` methods return a set of rules as a bit mask, with one bit for each rule.
    """

    def __init__(self, rules: Iterable[Rule]) -> None:
        self.rules = [*dict.fromkeys(rules)]
        self._verbs: dict[str, int] = {}
        self._groups: dict[str, int] = {}
        self._resources: dict[str, int] = {}
        self._names: dict[str, int] = {}
        self._urls: dict[str, int] = {}
        self._any_name = 0
        indexes = self._verbs, self._groups, self._resources, self._names, self._urls
        for at, rule in enumerate(self.rules):
            bit = 1 << at
            self._any_name |= 0 if rule.names else bit
            for index, words in zip(indexes, rule, strict=True):
                for word in words:
                    index[word] = index[word] | bit if word in index else bit
        self._prefix_lengths = {len(url) - 1 for url in self._urls if url.endswith("*")}

    def with_verb(self, verb: str) -> int:
        return self._verbs.get(verb, 0) | self._verbs.get("*", 0)

    def with_group(self, group: str) -> int:
        return self._groups.get(group, 0) | self._groups.get("*", 0)

    def with_resource(self, resource: str) -> int:
        found = self._resources.get(resource, 0) | self._resources.get("*", 0)
        part = resource.partition("/")[2]
        return found | self._resources.get(f"*/{part}", 0) if part else found

    def with_name(self, name: str) -> int:
        """An empty name means all objects, which a rule with resourceNames does not allow."""
        return self._any_name | (self._names.get(name, 0) if name else 0)

    def with_url(self, url: str) -> int:
        found = self._urls.get(url, 0)
        for length in self._prefix_lengths:
            found |= self._urls.get(f"{url[:length]}*", 0) if length <= len(url) else 0
        return found

    def allows(self, action: Action) -> bool:
        found = self.with_resource(action.resource)
        return bool(
            found
            and found
            & self.with_verb(action.verb)
            & self.with_group(action.group)
            & self.with_name(action.name)
        )


class Policy:
    """A decision reads only the bindings of the cluster and of its own namespace."""

    def __init__(self) -> None:
        self._roles: dict[Name, RuleIndex] = {}
        self._cluster_roles: dict[str, api.ClusterRole] = {}
        # Each ClusterRole's rules, including aggregated ones. Cleared when any ClusterRole changes.
        self._aggregated: dict[str, RuleIndex] = {}
        # By subject and namespace ("" for all): how many bindings give each role.
        self._bound: dict[tuple[_Subject, str], dict[Name, int]] = {}

    def add(self, obj: Object) -> None:
        meta = obj.metadata
        if isinstance(obj, api.Role):
            self._roles[meta.namespace, meta.name] = RuleIndex(map(Rule.of, obj.rules))
        elif isinstance(obj, api.ClusterRole):
            self._cluster_roles[meta.name] = obj
            self._aggregated.clear()
        else:
            self._count(obj, 1)

    def remove(self, obj: Object) -> None:
        meta = obj.metadata
        if isinstance(obj, api.Role):
            del self._roles[meta.namespace, meta.name]
        elif isinstance(obj, api.ClusterRole):
            del self._cluster_roles[meta.name]
            self._aggregated.clear()
        else:
            self._count(obj, -1)

    def allows(self, user: User, action: Action) -> bool:
        return identities.MASTERS in user.groups or any(
            self._index(role).allows(action) for role in self._roles_of(user, action.namespace)
        )

    def rules(self, user: User, namespace: str) -> Iterator[Rule]:
        """What the user holds in a namespace, or with none across the cluster.

        A namespace's admin can make any number of Roles, so of those only the first are read.
        """
        if identities.MASTERS in user.groups:
            yield from EVERYTHING
            return
        rules_left, words_left = MAX_ROLE_RULES, MAX_ROLE_WORDS
        for role in sorted({*self._roles_of(user, namespace)}):
            for rule in self._index(role).rules:
                if role[0]:
                    rules_left, words_left = rules_left - 1, words_left - sum(map(len, rule))
                    if rules_left < 0 or words_left < 0:
                        return
                yield rule

    def rules_of(self, role: Role) -> list[Rule]:
        """Its own, and those of the ClusterRoles that it is aggregated from, however indirectly."""
        parts, unseen = {role.metadata.name: role}, [role]
        while unseen:
            whole = unseen.pop()
            if not isinstance(whole, api.ClusterRole):
                continue
            for each in whole.aggregation_rule.cluster_role_selectors:
                selector = selectors.from_message(each)
                for name, part in self._cluster_roles.items():
                    if name not in parts and selectors.matches(selector, part.metadata.labels):
                        parts[name] = part
                        unseen.append(part)
        return [*dict.fromkeys(Rule.of(rule) for part in parts.values() for rule in part.rules)]

    def _roles_of(self, user: User, namespace: str) -> Iterator[Name]:
        """ClusterRoleBindings come first, so that many RoleBindings cannot slow down cluster-wide users."""
        for scope in ("", namespace) if namespace else ("",):
            yield from self._bound.get((("User", user.name), scope), ())
            for group in user.groups:
                yield from self._bound.get((("Group", group), scope), ())

    def _index(self, role: Name) -> RuleIndex:
        namespace, name = role
        if namespace or name not in self._cluster_roles:
            return self._roles.get(role, _NO_RULES)
        if name not in self._aggregated:
            self._aggregated[name] = RuleIndex(self.rules_of(self._cluster_roles[name]))
        return self._aggregated[name]

    def _count(self, binding: Binding, change: int) -> None:
        role, namespace = role_name(binding), binding.metadata.namespace
        for subject in _subjects(binding):
            given = self._bound.setdefault((subject, namespace), {})
            given[role] = given.get(role, 0) + change
            if not given[role]:
                del given[role]
            if not given:
                del self._bound[subject, namespace]


_NO_RULES = RuleIndex(())


def _subjects(binding: Binding) -> Iterator[_Subject]:
    for subject in binding.subjects:
        if subject.kind == "ServiceAccount":
            yield "User", users.of_account(subject.namespace or binding.metadata.namespace, subject.name)
        else:
            yield subject.kind, subject.name


def first_not_held(wanted: Iterable[Rule], held: Iterable[Rule]) -> str | None:
    """Something that the wanted rules allow and the held ones don't, in words. Raises Invalid."""
    index, room = RuleIndex(held), MAX_COMBINATIONS

    def gap(*dimensions: tuple[frozenset[str], Callable[[str], int]]) -> tuple[str, ...] | None:
        """A combination of one value from each dimension that no one rule has.

        Values that match the same set of rules are checked once, so long lists are not multiplied out.
        """
        nonlocal room
        examples: dict[int, tuple[str, ...]] = {-1: ()}
        for values, rules_with in dimensions:
            alike = {rules_with(value): value for value in sorted(values)}
            if (room := room - len(examples) * len(alike)) < 0:
                why = f"may combine verbs, groups, resources and names in at most {MAX_COMBINATIONS} ways"
                raise Invalid.at("rules", f"{why}: split the role")
            examples = {a & b: (*start, value) for a, start in examples.items() for b, value in alike.items()}
        return examples.get(0)

    for rule in wanted:
        if found := rule.urls and gap((rule.verbs, index.with_verb), (rule.urls, index.with_url)):
            return f"{found[0][:63]} on {found[1][:253]}"
        if found := gap(
            (rule.verbs, index.with_verb),
            (rule.groups, index.with_group),
            (rule.resources, index.with_resource),
            (rule.names or frozenset([""]), index.with_name),
        ):
            verb, group, resource, name = (word[:253] for word in found)
            named = f' named "{name}"' if name else ""
            return f'{verb} on "{resource}"{named} in API group "{group}"'
    return None
