"""Changes to a pod that might get it past one filter on one node. They are guesses until tried."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import combinations, islice, product
from typing import Any, TypeAlias

from berth import api
from berth.conventions import placement
from berth.machinery import quantity, selectors
from berth_scheduler.core.why.verdicts import Failure
from berth_scheduler.framework import Shape

_CORDON = "node.kubernetes.io/unschedulable"
_REQUIRED = "required_during_scheduling_ignored_during_execution"
_SHORT_OF = "Insufficient "
_ANYWHERE = ("empty_dir", "config_map", "secret", "projected", "downward_api", "host_path")
_MAX_ALTERNATIVES = 24


@dataclass(frozen=True, order=True)
class Edit:
    """A change to the pod. Edits of one `sort` are variations on one idea."""

    sort: str
    text: str
    apply: Callable[[api.Pod], object] = field(compare=False)


@dataclass(frozen=True)
class Shrink:
    """Request less of a resource. How much depends on the node that is aimed at."""

    resource: str


@dataclass(frozen=True)
class Uncordon:
    """Uncordon the node that is aimed at."""


Change: TypeAlias = Edit | Shrink | Uncordon
# The alternative fixes for one obstacle. Each fix is a set of changes that are made together.
Ways: TypeAlias = tuple[tuple[Change, ...], ...]


class CandidateChanges:
    def __init__(self, pod: Shape) -> None:
        self._pod = pod
        self._spec = pod.spec

    def obstacles(self, node: api.Node, failures: Sequence[Failure]) -> frozenset[Ways]:
        """The possible fixes for each thing that keeps the pod off this node. Empty fixes: it has none."""
        return frozenset(ways for failure in failures for ways in self._ways(node, failure))

    def _ways(self, node: api.Node, failure: Failure) -> Iterator[Ways]:
        reason = failure["reason"]
        match failure["plugin"]:
            case "NodeUnschedulable":
                yield ((Uncordon(),),)
            case "TaintToleration":
                yield from self._taints(node)
            case "NodeAffinity":
                yield from self._selector(node)
                yield from self._node_affinity(node)
            case "NodeResourcesFit" if reason.startswith(_SHORT_OF):
                yield ((Shrink(reason.removeprefix(_SHORT_OF)),),)
            case "NodePorts":
                yield self._ports
            case "PodTopologySpread":
                yield self._spread
            case "InterPodAffinity":
                yield self._labels if "existing pods" in reason else self._pod_terms
            case "VolumeRestrictions" | "NodeVolumeLimits" | "VolumeBinding" | "VolumeZone":
                yield self._volumes
            case _:
                yield ()

    def _taints(self, node: api.Node) -> Iterator[Ways]:
        for taint in node.spec.taints:
            if taint.effect == "PreferNoSchedule" or placement.tolerates(self._spec.tolerations, taint):
                continue
            if taint.key == _CORDON and node.spec.unschedulable:
                yield ((Uncordon(),),)
            else:
                text = f"tolerate {taint.key}{'=' if taint.value else ''}{taint.value}:{taint.effect}"
                yield ((Edit("tolerate", text, partial(_tolerate, taint)),),)

    def _selector(self, node: api.Node) -> Iterator[Ways]:
        for key, wanted in sorted(self._spec.node_selector.items()):
            if (has := node.metadata.labels.get(key)) == wanted:
                continue
            edits = [Edit("selector", f"drop {key}={wanted} from nodeSelector", partial(_select, key, None))]
            if has is not None:
                text = f"change nodeSelector {key}={wanted} to {key}={has}"
                edits.append(Edit("selector", text, partial(_select, key, has)))
            yield tuple((edit,) for edit in edits)

    def _node_affinity(self, node: api.Node) -> Iterator[Ways]:
        ways: list[tuple[Change, ...]] = []
        for term in self._node_terms:
            unmet = []
            for requirement, is_field in term:
                has = node.metadata.name if is_field else node.metadata.labels.get(requirement.key)
                if not requirement.accepts(has):
                    unmet.append(_loosenings(requirement, None if is_field else has))
            if not unmet:
                return
            ways += islice(product(*unmet), _MAX_ALTERNATIVES)
        if ways:
            yield tuple(ways)

    @cached_property
    def _node_terms(self) -> list[list[tuple[selectors.Requirement, bool]]]:
        """Each term's requirements, and whether each is on a field. Empty terms match nothing anyway."""
        terms = (
            [(each, False) for each in selectors.from_expressions(term.match_expressions)]
            + [(each, True) for each in selectors.from_expressions(term.match_fields)]
            for term in getattr(self._spec.affinity.node_affinity, _REQUIRED).node_selector_terms
        )
        return [term for term in terms if term]

    @cached_property
    def _ports(self) -> Ways:
        numbers = sorted({each.port for each in self._pod.host_ports})
        return _some_of(
            [
                Edit("port", f"use a host port other than {port}", partial(_free_port, port))
                for port in numbers
            ]
        )

    @cached_property
    def _spread(self) -> Ways:
        wider, softer = [], []
        for at, rule in enumerate(self._spec.topology_spread_constraints):
            if rule.when_unsatisfiable == "DoNotSchedule":
                name, skew = f"the spread over {rule.topology_key}", rule.max_skew + 1
                wider.append(Edit("skew", f"raise maxSkew of {name} to {skew}", partial(_widen, at)))
                softer.append(Edit("spread", f"make {name} ScheduleAnyway", partial(_soften, at)))
        return _some_of(wider) + _some_of(softer)

    @cached_property
    def _pod_terms(self) -> Ways:
        edits = []
        for side, name in (("pod_affinity", "affinity to"), ("pod_anti_affinity", "anti-affinity to")):
            for term in getattr(getattr(self._spec.affinity, side), _REQUIRED):
                pods = selectors.show(selectors.from_message(term.label_selector)) or "any pod"
                pods += f" in {','.join(term.namespaces)}" if term.namespaces else ""
                text = f"drop the required {name} {pods} by {term.topology_key}"
                edits.append(Edit("pod term", text, partial(_drop_pod_term, side, term)))
        return _some_of(edits)

    @cached_property
    def _labels(self) -> Ways:
        labels = sorted(self._pod.labels.items())
        return _some_of(
            [Edit("label", f"drop the label {key}={value}", partial(_unlabel, key)) for key, value in labels]
        )

    @cached_property
    def _volumes(self) -> Ways:
        names = [v.name for v in self._spec.volumes if not any(map(v.volume_source.HasField, _ANYWHERE))]
        return _some_of(
            [Edit("volume", f"do without the volume {name}", partial(_unmount, name)) for name in names]
        )


def _some_of(edits: Sequence[Edit]) -> Ways:
    """For when any of them might be the one that matters: each alone, then pairs, then triples."""
    subsets = (subset for size in (1, 2, 3) for subset in combinations(edits, size))
    return tuple(islice(subsets, _MAX_ALTERNATIVES))


def _loosenings(requirement: selectors.Requirement, has: str | None) -> list[Edit]:
    where = "the required node affinity"
    edits = [Edit("node term", f"drop {requirement} from {where}", partial(_loosen, requirement, None))]
    if requirement.operator == "In" and has is not None:
        text = f"allow {requirement.key}={has} in {where}"
        edits.append(Edit("node term", text, partial(_loosen, requirement, has)))
    return edits


def request_at_most(resource: str, amount: int) -> Edit:
    """The amount is for all containers together, overhead apart."""
    shown = quantity.show(resource, amount)

    def apply(pod: api.Pod) -> None:
        spec = pod.spec
        for resources in (spec.resources, *(c.resources for c in (*spec.init_containers, *spec.containers))):
            resources.requests.pop(resource, None)
        for first in spec.containers[:1]:
            first.resources.requests[resource].string = shown

    return Edit(
        "request", f"request {resource} {shown} or less" if amount else f"request no {resource}", apply
    )


def uncordoned(node: api.Node) -> api.Node:
    changed = api.Node()
    changed.CopyFrom(node)
    changed.spec.unschedulable = False
    _remove(changed.spec.taints, lambda taint: taint.key == _CORDON)
    return changed


def _remove(items: Any, unwanted: Callable[[Any], bool]) -> None:
    for at in reversed(range(len(items))):
        if unwanted(items[at]):
            del items[at]


def _tolerate(taint: api.Taint, pod: api.Pod) -> None:
    pod.spec.tolerations.add(key=taint.key, operator="Equal", value=taint.value, effect=taint.effect)


def _select(key: str, value: str | None, pod: api.Pod) -> None:
    if value is None:
        pod.spec.node_selector.pop(key, None)
    else:
        pod.spec.node_selector[key] = value


def _loosen(requirement: selectors.Requirement, allowed: str | None, pod: api.Pod) -> None:
    """Add a value to a requirement, or with None drop it, in every term that has it."""

    def is_it(expression: api.NodeSelectorRequirement) -> bool:
        return selectors.from_expressions([expression]) == (requirement,)

    affinity = pod.spec.affinity.node_affinity
    for term in getattr(affinity, _REQUIRED).node_selector_terms:
        found = [each for each in (*term.match_expressions, *term.match_fields) if is_it(each)]
        if allowed is not None:
            for each in found:
                each.values.append(allowed)
        elif found and len(found) == len(term.match_expressions) + len(term.match_fields):
            # A term with nothing left would match no node, where all are meant.
            affinity.ClearField("required_during_scheduling_ignored_during_execution")
            return
        else:
            _remove(term.match_expressions, is_it)
            _remove(term.match_fields, is_it)


def _free_port(number: int, pod: api.Pod) -> None:
    for container in (*pod.spec.init_containers, *pod.spec.containers):
        _remove(container.ports, lambda port: port.host_port == number)


def _widen(at: int, pod: api.Pod) -> None:
    rule = pod.spec.topology_spread_constraints[at]
    rule.max_skew = min(rule.max_skew + 1, 2**31 - 1)


def _soften(at: int, pod: api.Pod) -> None:
    pod.spec.topology_spread_constraints[at].when_unsatisfiable = "ScheduleAnyway"


def _drop_pod_term(side: str, term: api.PodAffinityTerm, pod: api.Pod) -> None:
    _remove(getattr(getattr(pod.spec.affinity, side), _REQUIRED), lambda other: other == term)


def _unlabel(key: str, pod: api.Pod) -> None:
    del pod.metadata.labels[key]


def _unmount(name: str, pod: api.Pod) -> None:
    _remove(pod.spec.volumes, lambda volume: volume.name == name)
