"""Reads a `kind: Policy` document into a profile."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator, Mapping
from typing import Any

from berth.errors import FieldError, Invalid
from berth_scheduler.classic import predicates, priorities
from berth_scheduler.classic.allocation import CapacityRatio
from berth_scheduler.classic.document import Value
from berth_scheduler.classic.node_labels import LabelPreference, LabelPresence
from berth_scheduler.classic.selector_spread import ServiceAntiAffinity
from berth_scheduler.classic.service_affinity import ServiceAffinity
from berth_scheduler.framework import Filter, Scorer
from berth_scheduler.framework.profile import Profile
from berth_scheduler.plugins.preemption import DefaultPreemption
from berth_scheduler.plugins.priority_sort import PrioritySort
from berth_scheduler.plugins.scheduling_gates import SchedulingGates

_API_VERSIONS = ("v1", "kubescheduler.config.k8s.io/v1")
_FIELDS = (
    *("apiVersion", "kind", "metadata", "predicates", "priorities", "extenders"),
    *("hardPodAffinitySymmetricWeight", "alwaysCheckAllPredicates"),
)
# Totals are floats, and stay exact with weights up to this.
_MAX_WEIGHT = 2**31 - 1
_MAX_FAULTS = 20


def profile(scheduler_name: str = "classic") -> Profile:
    """The default predicates and priorities."""
    return from_policy({}, scheduler_name)


def from_policy(document: Mapping[str, Any], scheduler_name: str = "default-scheduler") -> Profile:
    """Raises Invalid, with the path of each bad entry. The document's `extenders` are left to the caller."""
    policy = Value(document).only(*_FIELDS)
    if policy["kind"]:
        policy["kind"].choice("kind", ["Policy"])
    if policy["apiVersion"] and policy["apiVersion"].text() not in _API_VERSIONS:
        raise policy["apiVersion"].fault(f"must be {' or '.join(_API_VERSIONS)}")
    policy["alwaysCheckAllPredicates"].flag()
    # Kubernetes could not tell 0 from absent here.
    hard_weight = policy["hardPodAffinitySymmetricWeight"].integer(0, 100, default=1) or 1
    known = priorities.by_name(hard_weight)

    faults: list[FieldError] = []
    listed: dict[str, list[Filter[Any]]] = {}
    for entry in _entries(policy["predicates"], predicates.DEFAULTS):
        with _noting(faults):
            name, filters = _predicate(entry)
            listed.setdefault(name, []).extend(filters)
    weights: dict[Scorer[Any], int] = {}
    for entry in _entries(policy["priorities"], priorities.DEFAULTS):
        with _noting(faults):
            weights |= _priority(entry, known)
    if faults := faults[:_MAX_FAULTS]:
        raise Invalid("; ".join(map(str, faults)), faults)

    return Profile(
        scheduler_name,
        predicates.in_order(listed),
        weights,
        pre_enqueue=(SchedulingGates(),),
        queue_sort=PrioritySort(),
        post_filters=(DefaultPreemption(),),
        top_score=10,
    )


def _entries(given: Value, defaults: object) -> list[Value]:
    return (given if given else Value(defaults)).items()


@contextlib.contextmanager
def _noting(faults: list[FieldError]) -> Iterator[None]:
    try:
        yield
    except Invalid as error:
        faults += error.fields


def _argument(entry: Value, *forms: str) -> tuple[str, Value]:
    """Which form the entry's argument takes, or "" if it has none, and what that holds."""
    argument = entry["argument"].only(*forms)
    given = [form for form in forms if argument[form]]
    if argument and len(given) != 1:
        raise argument.fault(f"must have exactly one of {', '.join(forms)}")
    return (given[0], argument[given[0]]) if given else ("", argument)


def _predicate(entry: Value) -> tuple[str, tuple[Filter[Any], ...]]:
    """The predicate whose turn the entry takes, and its filters."""
    # Kubernetes' documentation showed `order`, but its scheduler never read it.
    entry.only("name", "argument", "order")["name"].text()
    match _argument(entry, "labelsPresence", "serviceAffinity"):
        case "labelsPresence", value:
            value.only("labels", "presence")
            return LabelPresence.name, (LabelPresence(_labels(value), value["presence"].flag()),)
        case "serviceAffinity", value:
            return ServiceAffinity.name, (ServiceAffinity(_labels(value.only("labels"))),)
    if entry["name"].raw in priorities.by_name(1):
        raise entry["name"].fault(f"{entry['name'].raw} is a priority: list it under priorities")
    name = entry["name"].choice("predicate", [*predicates.BY_NAME, *predicates.ALIASES])
    name = predicates.ALIASES.get(name, name)
    return name, predicates.BY_NAME[name]


def _labels(value: Value) -> list[str]:
    return [label.text() for label in value["labels"].items()]


def _priority(entry: Value, known: Mapping[str, tuple[Scorer[Any], ...]]) -> dict[Scorer[Any], int]:
    name = entry.only("name", "weight", "argument")["name"].text()
    weight = entry["weight"].integer(1, _MAX_WEIGHT, default=1)
    match _argument(entry, "labelPreference", "serviceAntiAffinity", "requestedToCapacityRatioArguments"):
        case "labelPreference", value:
            value.only("label", "presence")
            return {LabelPreference(name, value["label"].text(), value["presence"].flag()): weight}
        case "serviceAntiAffinity", value:
            return {ServiceAntiAffinity(name, value.only("label")["label"].text()): weight}
        case "requestedToCapacityRatioArguments", value:
            value.only("shape", "resources")
            return {CapacityRatio(name, _points(value["shape"]), _resources(value["resources"])): weight}
    if name in predicates.BY_NAME or name in predicates.ALIASES:
        raise entry["name"].fault(f"{name} is a predicate: list it under predicates")
    return dict.fromkeys(known[entry["name"].choice("priority", known)], weight)


def _points(shape: Value) -> list[tuple[int, int]]:
    points: list[tuple[int, int]] = []
    for point in shape.items():
        utilization = point.only("utilization", "score")["utilization"].integer(0, 100, default=0)
        if points and utilization <= points[-1][0]:
            raise point["utilization"].fault("must be greater than that of the point before")
        points.append((utilization, point["score"].integer(0, 10, default=0)))
    if not points:
        raise shape.fault("needs at least one point")
    return points


def _resources(resources: Value) -> dict[str, int]:
    entries = [entry.only("name", "weight") for entry in resources.items()]
    return {each["name"].text(): each["weight"].integer(0, _MAX_WEIGHT, default=1) or 1 for each in entries}
