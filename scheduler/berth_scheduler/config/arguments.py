"""The `pluginConfig` args of the built-in and the shipped plugins, and the parts that they make."""

import re
from itertools import pairwise
from typing import Annotated

from pydantic import Field

from berth import api
from berth_scheduler.config.schema import (
    Count,
    Fault,
    Model,
    Percent,
    QualifiedName,
    Seconds,
    Text,
    between,
    distinct,
    one_of,
    rule,
)
from berth_scheduler.framework import Plugin
from berth_scheduler.plugins.allocation import (
    BalancedAllocation,
    LeastAllocated,
    MostAllocated,
    RequestedToCapacityRatio,
)
from berth_scheduler.plugins.node_affinity import NamedNodes, NodeAffinity, PreferredNodeAffinity
from berth_scheduler.plugins.pod_affinity import PodAffinity, PreferredPodAffinity
from berth_scheduler.plugins.resources_fit import ResourcesFit
from berth_scheduler.plugins.spread import PreferredSpread, Spread
from berth_scheduler.plugins.volumes import VolumeBinding, VolumeReserve
from berth_scheduler.shipped import edge, load_aware, multi_cloud


class Args(Model):
    def parts(self) -> list[Plugin] | None:
        """All the plugin's parts, or None if these args change nothing here."""
        return None


class _Resource(Model):
    name: Text
    # As for a plugin's weight, 0 stands for 1.
    weight: Percent = 1


class _Point(Model):
    utilization: Percent
    score: Annotated[int, between(0, 10)]


_Resources = Annotated[list[_Resource], distinct("name")]
_Curve = Annotated[
    list[_Point],
    rule(
        lambda points: all(a.utilization < b.utilization for a, b in pairwise(points)),
        "must be in rising order of utilization",
    ),
]


class _Ratio(Model):
    shape: Annotated[_Curve, Field(min_length=1)]


class _Strategy(Model):
    type: Annotated[str, one_of("LeastAllocated", "MostAllocated", "RequestedToCapacityRatio")] = (
        "LeastAllocated"
    )
    resources: _Resources = Field(default_factory=list)
    requested_to_capacity_ratio: _Ratio | None = None

    def check(self) -> None:
        if (self.type == "RequestedToCapacityRatio") != bool(self.requested_to_capacity_ratio):
            raise Fault("requestedToCapacityRatio", "must be given if, and only if, it is the type")

    def scorer(self) -> Plugin:
        weights = {each.name: each.weight or 1 for each in self.resources} or None
        if ratio := self.requested_to_capacity_ratio:
            return RequestedToCapacityRatio([(at.utilization, at.score) for at in ratio.shape], weights)
        return MostAllocated(weights) if self.type == "MostAllocated" else LeastAllocated(weights)


_Group = Annotated[QualifiedName, rule(lambda group: "/" not in group, 'must be what comes before the "/"')]


class _FitArgs(Args):
    ignored_resources: list[QualifiedName] = Field(default_factory=list)
    ignored_resource_groups: list[_Group] = Field(default_factory=list)
    scoring_strategy: _Strategy = Field(default_factory=_Strategy)

    def parts(self) -> list[Plugin]:
        fit = ResourcesFit(self.ignored_resources, self.ignored_resource_groups)
        return [fit, self.scoring_strategy.scorer()]


class _BalanceArgs(Args):
    resources: _Resources = Field(default_factory=list)

    def check(self) -> None:
        for index, resource in enumerate(self.resources):
            if resource.weight > 1:
                raise Fault(f"resources[{index}].weight", "must be 1: all resources count alike here")

    def parts(self) -> list[Plugin]:
        return [BalancedAllocation([resource.name for resource in self.resources] or None)]


class _Requirement(Model):
    key: QualifiedName
    operator: Annotated[str, one_of("In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt")]
    values: list[str] = Field(default_factory=list)

    def check(self) -> None:
        if self.operator in ("Gt", "Lt"):
            if len(self.values) != 1 or not re.fullmatch(r"[-+]?[0-9]{1,18}", self.values[0]):
                raise Fault("values", f"must be one integer, in quotes, for {self.operator}")
        elif bool(self.values) != (self.operator in ("In", "NotIn")):
            raise Fault("values", f"{'must be empty' if self.values else 'is required'} for {self.operator}")


class _FieldRequirement(Model):
    key: Annotated[str, one_of("metadata.name")]
    operator: Annotated[str, one_of("In", "NotIn")]
    values: Annotated[list[str], rule(lambda values: len(values) == 1, "must have exactly one value")]


class _Term(Model):
    match_expressions: list[_Requirement] = Field(default_factory=list)
    match_fields: list[_FieldRequirement] = Field(default_factory=list)


class _Selector(Model):
    node_selector_terms: Annotated[list[_Term], Field(min_length=1)]


class _Preference(Model):
    weight: Annotated[int, between(1, 100)]
    preference: _Term


class _Affinity(Model):
    required_during_scheduling_ignored_during_execution: _Selector | None = None
    preferred_during_scheduling_ignored_during_execution: list[_Preference] = Field(default_factory=list)


class _NodeAffinityArgs(Args):
    added_affinity: _Affinity | None = None

    def parts(self) -> list[Plugin]:
        added = api.NodeAffinity(**self.added_affinity.model_dump()) if self.added_affinity else None
        return [NamedNodes(), NodeAffinity(added), PreferredNodeAffinity(added)]


class _PodAffinityArgs(Args):
    hard_pod_affinity_weight: Percent = 1
    ignore_preferred_terms_of_existing_pods: bool = False

    def parts(self) -> list[Plugin]:
        weight, ignore = self.hard_pod_affinity_weight, self.ignore_preferred_terms_of_existing_pods
        return [PodAffinity(), PreferredPodAffinity(weight, ignore)]


_Inclusion = Annotated[str, one_of("Honor", "Ignore")]


class _Constraint(Model):
    max_skew: Annotated[int, between(1, 2**31 - 1)]
    topology_key: QualifiedName
    when_unsatisfiable: Annotated[str, one_of("DoNotSchedule", "ScheduleAnyway")]
    min_domains: Annotated[int, between(1, 2**31 - 1)] | None = None
    node_affinity_policy: _Inclusion | None = None
    node_taints_policy: _Inclusion | None = None
    match_label_keys: list[QualifiedName] = Field(default_factory=list)
    label_selector: Annotated[
        object, rule(lambda _: False, "must be left out: each pod's Services and controller give it")
    ] = None


class _SpreadArgs(Args):
    defaulting_type: Annotated[str, one_of("System", "List")] = "System"
    default_constraints: Annotated[list[_Constraint], distinct("topology_key", "when_unsatisfiable")] = Field(
        default_factory=list
    )

    def check(self) -> None:
        if self.default_constraints and self.defaulting_type == "System":
            raise Fault("defaultingType", "must be List when there are defaultConstraints")

    def parts(self) -> list[Plugin]:
        listed = [api.TopologySpreadConstraint(**each.model_dump()) for each in self.default_constraints]
        defaults = listed if self.defaulting_type == "List" else None
        return [Spread(defaults), PreferredSpread(defaults)]


class _PreemptionArgs(Args):
    min_candidate_nodes_percentage: Percent = 10
    min_candidate_nodes_absolute: Count = 100

    def check(self) -> None:
        if not self.min_candidate_nodes_percentage and not self.min_candidate_nodes_absolute:
            raise Fault("minCandidateNodesAbsolute", "must not be 0 when minCandidateNodesPercentage is")


class _VolumeBindingArgs(Args):
    bind_timeout_seconds: Count = 600
    shape: _Curve = Field(default_factory=list)

    def parts(self) -> list[Plugin]:
        return [VolumeBinding(), VolumeReserve(self.bind_timeout_seconds)]


class _DynamicResourcesArgs(Args):
    filter_timeout: Seconds = 10


class _CoschedulingArgs(Args):
    permit_waiting_time_seconds: Count = 60
    pod_group_backoff_seconds: Count = 0
    pod_group_reject_percentage: Percent = 10
    denied_expiration: Annotated[Count, Field(alias="deniedPGExpirationTimeSeconds")] = 20


_Period = Annotated[Seconds, rule(lambda seconds: seconds >= 1, "must be at least 1s")]


class _LoadArgs(Args):
    period: _Period = load_aware.PERIOD_SECONDS
    warm_up: Seconds = load_aware.WARM_UP_SECONDS

    def parts(self) -> list[Plugin]:
        return [load_aware.MeasuredLoad(), load_aware.LoadMonitor(self.period, self.warm_up)]


class _SteadinessArgs(Args):
    half_life: _Period = load_aware.HALF_LIFE_SECONDS

    def parts(self) -> list[Plugin]:
        return [load_aware.Steadiness(), load_aware.SteadinessMonitor(self.half_life)]


class _Site(Model):
    name: Text
    latitude: Annotated[float, between(-90, 90)]
    longitude: Annotated[float, between(-180, 180)]


class _Link(Model):
    between: Annotated[list[Text], rule(lambda names: len(names) == 2, "must name two sites")]
    latency: Seconds


class _LatencyArgs(Args):
    site_label: QualifiedName = edge.SITE_LABEL
    sites: Annotated[list[_Site], distinct("name")] = Field(default_factory=list)
    links: list[_Link] = Field(default_factory=list)

    def check(self) -> None:
        pairs = [frozenset(link.between) for link in self.links]
        for index, pair in enumerate(pairs):
            if pair in pairs[:index]:
                raise Fault(f"links[{index}].between", f"entry {pairs.index(pair)} links these sites too")

    def parts(self) -> list[Plugin]:
        site_map = edge.SiteMap(
            self.site_label,
            {site.name: (site.latitude, site.longitude) for site in self.sites},
            {frozenset(link.between): 1000 * link.latency for link in self.links},
        )
        return [edge.LatencyLimit(site_map), edge.Latency(site_map)]


class _PriceArgs(Args):
    label: QualifiedName = multi_cloud.PRICE_LABEL

    def parts(self) -> list[Plugin]:
        return [multi_cloud.Cheapest(self.label)]


class _DataArgs(Args):
    provider_label: QualifiedName = multi_cloud.PROVIDER_LABEL

    def parts(self) -> list[Plugin]:
        return [multi_cloud.NearData(self.provider_label)]


ARGS: dict[str, type[Args]] = {
    "NodeResourcesFit": _FitArgs,
    "NodeResourcesBalancedAllocation": _BalanceArgs,
    "NodeAffinity": _NodeAffinityArgs,
    "InterPodAffinity": _PodAffinityArgs,
    "PodTopologySpread": _SpreadArgs,
    "DefaultPreemption": _PreemptionArgs,
    "VolumeBinding": _VolumeBindingArgs,
    "DynamicResources": _DynamicResourcesArgs,
    "Coscheduling": _CoschedulingArgs,
    "MeasuredLoad": _LoadArgs,
    "NodeSteadiness": _SteadinessArgs,
    "NetworkLatency": _LatencyArgs,
    "Cheapest": _PriceArgs,
    "NearData": _DataArgs,
}
