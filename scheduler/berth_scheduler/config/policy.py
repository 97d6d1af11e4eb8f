"""Reads a legacy `kind: Policy` document into a profile."""

from collections.abc import Collection, Mapping
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from berth.manifests.syntax import quoted
from berth.util.wording import did_you_mean
from berth_scheduler import classic
from berth_scheduler.classic import predicates, priorities
from berth_scheduler.classic.allocation import CapacityRatio
from berth_scheduler.classic.node_labels import LabelPreference, LabelPresence
from berth_scheduler.classic.selector_spread import ServiceAntiAffinity
from berth_scheduler.classic.service_affinity import ServiceAffinity
from berth_scheduler.config.schema import Count, Fault, Model, Percent, Text, between, one_of, rule
from berth_scheduler.framework import Filter, Scorer
from berth_scheduler.framework.profile import Profile

_API_VERSIONS = ("v1", "kubescheduler.config.k8s.io/v1")
_PREDICATES, _PRIORITIES = [*predicates.BY_NAME, *predicates.ALIASES], [*priorities.by_name(1)]

# A whole number may be written as 1.0.
_WHOLE = BeforeValidator(lambda value: int(value) if type(value) is float and value.is_integer() else value)
_SHORT = Field(max_length=1000)
_Name = Annotated[Text, rule(str.isprintable, "must be printable text")]


class _Labels(Model):
    labels: Annotated[list[_Name], _SHORT] = Field(default_factory=list)


class _LabelsPresence(_Labels):
    presence: bool = False


class _Label(Model):
    label: _Name


class _LabelPreference(_Label):
    presence: bool = False


class _Point(Model):
    utilization: Annotated[Percent, _WHOLE] = 0
    score: Annotated[int, _WHOLE, between(0, 10)] = 0


class _Resource(Model):
    name: _Name
    weight: Annotated[Count, _WHOLE] = 1


class _Ratio(Model):
    shape: list[_Point] = Field(default_factory=list)
    resources: Annotated[list[_Resource], _SHORT] = Field(default_factory=list)

    def check(self) -> None:
        if not self.shape:
            raise Fault("shape", "needs at least one point")
        for index, point in enumerate(self.shape[1:], 1):
            if point.utilization <= self.shape[index - 1].utilization:
                raise Fault(f"shape[{index}].utilization", "must be greater than that of the point before")


class _OneOf(Model):
    def check(self) -> None:
        if len(self.model_fields_set) != 1:
            forms = (str(field.alias) for field in type(self).model_fields.values())
            raise Fault("", f"must have exactly one of {', '.join(forms)}")


class _PredicateArgument(_OneOf):
    labels_presence: _LabelsPresence | None = None
    service_affinity: _Labels | None = None


class _PriorityArgument(_OneOf):
    label_preference: _LabelPreference | None = None
    service_anti_affinity: _Label | None = None
    requested_to_capacity_ratio_arguments: _Ratio | None = None


def _check_name(name: str, noun: str, known: Collection[str]) -> None:
    if name not in known:
        if name in (*_PREDICATES, *_PRIORITIES):
            other = (
                "priority: list it under priorities"
                if name in _PRIORITIES
                else "predicate: list it under predicates"
            )
            raise Fault("name", f"{name} is a {other}")
        raise Fault("name", f"unknown {noun} {quoted(name)}{did_you_mean(name, known)}")


class _Predicate(Model):
    name: _Name
    argument: _PredicateArgument | None = None
    # Kubernetes' documentation showed this field, but its scheduler never read it.
    order: Any = None

    def check(self) -> None:
        if not self.argument:
            _check_name(self.name, "predicate", _PREDICATES)

    def filters(self) -> tuple[str, tuple[Filter[Any], ...]]:
        """The predicate whose place in the order this entry takes, and its filters."""
        match self.argument:
            case _PredicateArgument(labels_presence=_LabelsPresence() as given):
                return LabelPresence.name, (LabelPresence(given.labels, given.presence),)
            case _PredicateArgument(service_affinity=_Labels(labels=labels)):
                return ServiceAffinity.name, (ServiceAffinity(labels),)
        name = predicates.ALIASES.get(self.name, self.name)
        return name, predicates.BY_NAME[name]


class _Priority(Model):
    name: _Name
    # Totals are floats, and stay exact with weights up to this.
    weight: Annotated[int, _WHOLE, between(1, 2**31 - 1)] = 1
    argument: _PriorityArgument | None = None

    def check(self) -> None:
        if not self.argument:
            _check_name(self.name, "priority", _PRIORITIES)

    def scorers(self, known: Mapping[str, tuple[Scorer[Any], ...]]) -> tuple[Scorer[Any], ...]:
        match self.argument:
            case _PriorityArgument(label_preference=_LabelPreference() as given):
                return (LabelPreference(self.name, given.label, given.presence),)
            case _PriorityArgument(service_anti_affinity=_Label(label=label)):
                return (ServiceAntiAffinity(self.name, label),)
            case _PriorityArgument(requested_to_capacity_ratio_arguments=_Ratio() as ratio):
                weights = {each.name: each.weight or 1 for each in ratio.resources}
                return (
                    CapacityRatio(self.name, [(at.utilization, at.score) for at in ratio.shape], weights),
                )
        return known[self.name]


class _Policy(Model):
    kind: Annotated[str, one_of("Policy")] = "Policy"
    api_version: Annotated[str, rule(_API_VERSIONS.count, f"must be {' or '.join(_API_VERSIONS)}")] = "v1"
    metadata: Any = None
    predicates: Annotated[list[_Predicate], _SHORT] | None = None
    priorities: Annotated[list[_Priority], _SHORT] | None = None
    extenders: Any = None
    hard_pod_affinity_symmetric_weight: Annotated[Percent, _WHOLE] = 1
    always_check_all_predicates: bool = False


def from_policy(document: Mapping[str, Any]) -> Profile:
    """Raises Invalid, with the path of each bad entry. The document's `extenders` are left to the caller."""
    policy = _Policy.read(document)
    listed: dict[str, list[Filter[Any]]] = {}
    for name, filters in map(_Predicate.filters, policy.predicates or ()):
        listed.setdefault(name, []).extend(filters)
    # Kubernetes could not tell 0 from absent here.
    hard_weight = policy.hard_pod_affinity_symmetric_weight or 1
    known = priorities.by_name(hard_weight)
    weights = {scorer: each.weight for each in policy.priorities or () for scorer in each.scorers(known)}
    return classic.profile(
        "default-scheduler",
        predicates.DEFAULTS if policy.predicates is None else listed,
        priorities.defaults(hard_weight) if policy.priorities is None else weights,
    )
