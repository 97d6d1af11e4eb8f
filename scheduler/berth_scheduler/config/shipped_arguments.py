"""The `pluginConfig` args of the shipped profiles' plugins, and the parts that they make."""

from __future__ import annotations

from typing import Annotated

from pydantic import Field

from berth_scheduler.config.arguments import Args
from berth_scheduler.config.schema import Fault, Model, QualifiedName, Seconds, Text, between, distinct, rule
from berth_scheduler.framework import Plugin
from berth_scheduler.shipped import edge, load_aware, multi_cloud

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


SHIPPED_ARGS: dict[str, type[Args]] = {
    "MeasuredLoad": _LoadArgs,
    "NodeSteadiness": _SteadinessArgs,
    "NetworkLatency": _LatencyArgs,
    "Cheapest": _PriceArgs,
    "NearData": _DataArgs,
}
