"""One entry of `profiles`: which plugins act at each extension point, in what order, with what weight."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Annotated, Any

from pydantic import Field, create_model

from berth.errors import Invalid
from berth_scheduler.config.catalog import Catalog
from berth_scheduler.config.points import BUILT_IN, POINTS, RETIRED, parts_at, parts_of, points_of
from berth_scheduler.config.rules import booking_gpus, recording_flavors
from berth_scheduler.config.schema import Count, Fault, Model, Percent, Text, distinct, under
from berth_scheduler.framework import Plugin
from berth_scheduler.framework.profile import Profile
from berth_scheduler.plugins import DEFAULT_PROFILE, gpu, queues
from berth_scheduler.plugins.coscheduling import Coscheduling
from berth_scheduler.shipped import SHIPPED


class _Choice(Model):
    name: Text
    weight: Count = 0


class _Choices(Model):
    enabled: Annotated[list[_Choice], distinct("name")] = Field(default_factory=list)
    disabled: list[_Choice] = Field(default_factory=list)

    def spares(self, name: str) -> bool:
        return not any(choice.name in (name, "*") for choice in self.disabled)

    @property
    def weights(self) -> dict[str, int]:
        return {choice.name: choice.weight for choice in self.enabled}


_SETS: dict[str, Any] = {
    point: (_Choices, Field(default_factory=_Choices, alias=point))
    for point in ("multiPoint", "preFilter", "preScore", *POINTS)
}
_Plugins: Any = create_model("Plugins", __base__=Model, **_SETS)


class _PluginConfig(Model):
    name: Text
    args: dict[str, Any] = Field(default_factory=dict)

    def check(self) -> None:
        self.args.pop("apiVersion", None)
        if self.args.pop("kind", f"{self.name}Args") != f"{self.name}Args":
            raise Fault("args.kind", f"must be {self.name}Args")


class ProfileEntry(Model):
    scheduler_name: Text = DEFAULT_PROFILE.scheduler_name
    plugins: _Plugins = Field(default_factory=_Plugins)
    plugin_config: Annotated[list[_PluginConfig], distinct("name")] = Field(default_factory=list)
    percentage_of_nodes_to_score: Percent = 0

    def lists(self, plugin: str) -> bool:
        """Whether any point enables or disables it by name."""
        sets: dict[str, _Choices] = dict(self.plugins)
        return any(each.name == plugin for one in sets.values() for each in (*one.enabled, *one.disabled))

    def decides(self, point: str, plugin: str) -> bool:
        """Whether it says itself what a plugin is to do at a point."""
        sets: dict[str, _Choices] = dict(self.plugins)
        is_named = self.lists(plugin) or any(each.name == plugin for each in self.plugin_config)
        return is_named or not (sets["multiPoint"].spares(plugin) and sets[point].spares(plugin))

    def args_of(self, plugin: str) -> dict[str, Any]:
        return next((each.args for each in self.plugin_config if each.name == plugin), {})


def build(entry: ProfileEntry, catalog: Catalog) -> Profile:
    """Faults' paths start from the entry."""
    sets: dict[str, _Choices] = dict(entry.plugins)
    base = SHIPPED.get(entry.scheduler_name, DEFAULT_PROFILE)
    inherited, usual = parts_of(base), {scorer.name: weight for scorer, weight in base.weights.items()}
    plugins = BUILT_IN | inherited | dict(_configured(entry, catalog))
    for point, choices in sets.items():
        with under(f"plugins.{point}"):
            _admit(point, choices, plugins, catalog)

    # A default that is enabled again keeps its place, unless it is also disabled; and it loses its weight.
    multi = sets["multiPoint"]
    everywhere = {name: usual.get(name, 0) for name in inherited if multi.spares(name)}
    everywhere |= multi.weights

    def names_at(point: str) -> list[str]:
        return _ordered([name for name in everywhere if point in points_of(name, plugins[name])], sets[point])

    def at(point: str) -> list[Any]:
        return [part for name in names_at(point) for part in parts_at(point, plugins[name])]

    sorts = at("queueSort")
    if not sorts and entry.lists(Coscheduling.name) and Coscheduling.name in names_at("queueSort"):
        # Its sort is by priority, and keeps a gang's pods together, which the core does anyway.
        sorts = [DEFAULT_PROFILE.queue_sort]
    if len(sorts) != 1:
        found = ", ".join(part.name for part in sorts)
        advice = f'{found}: add disabled: [{{name: "*"}}]' if sorts else "none: enable PrioritySort"
        raise Invalid.at("plugins.queueSort", f"a profile needs exactly one queue sort, and has {advice}")
    if not names_at("bind"):
        raise Invalid.at("plugins.bind", "a profile needs a bind plugin, and has none: enable DefaultBinder")

    weights = everywhere | sets["score"].weights
    fields: dict[str, Any] = {field: at(point) for point, (_, field) in POINTS.items()} | {
        "queue_sort": sorts[0],
        "filters": at("preFilter") + at("filter"),
        "weights": {catalog.trusted(scorer): weights[scorer.name] or 1 for scorer in at("score")},
    }
    # Coscheduling stays on unless it is disabled by name: a file that disables "*" and lists kube-scheduler's
    # plugins does not mean to let gangs start partially.
    has_gangs = any(isinstance(part, Coscheduling) for part in fields["groupings"])
    off = {each.name for point in ("multiPoint", "group") for each in sets[point].disabled}
    if not has_gangs and Coscheduling.name not in off:
        fields["groupings"] += DEFAULT_PROFILE.groupings
    profile = Profile(entry.scheduler_name, **fields)
    # Likewise GpuDevices stays on unless it is disabled by name, or GPUs would be overbooked.
    is_off = any(each.name == gpu.DevicesFit.name for one in sets.values() for each in one.disabled)
    return recording_flavors(profile if is_off else booking_gpus(profile))


def _ordered(inherited: list[str], choices: _Choices) -> list[str]:
    """Those that the point enables again come first, then the rest of multiPoint's, then the point's own."""
    kept = [name for name in inherited if choices.spares(name)]
    again = [name for name in choices.weights if name in kept]
    return list(dict.fromkeys([*again, *kept, *choices.weights]))


def _configured(entry: ProfileEntry, catalog: Catalog) -> Iterator[tuple[str, list[Plugin]]]:
    for index, config in enumerate(entry.plugin_config):
        with under(f"pluginConfig[{index}].name"):
            catalog.load(config.name)
        with under(f"pluginConfig[{index}].args"):
            parts = catalog.make(config.name, config.args)
        yield config.name, parts


def _admit(point: str, choices: _Choices, plugins: dict[str, list[Plugin]], catalog: Catalog) -> None:
    """Check the names in one point's lists, and add the plugins that they enable to `plugins`."""
    for index, name in enumerate(choices.weights):
        with under(f"enabled[{index}].name"):
            if name not in plugins:
                catalog.load(name)
                plugins[name] = catalog.make(name, {})
            points = points_of(name, plugins[name])
            if not points:
                raise Invalid(f"{name} acts at no extension point: subclass Filter, Scorer or another")
            if point not in (*points, "multiPoint"):
                raise Invalid(f"{name} does not act at {point}, only at {', '.join(points)}")
    for index, choice in enumerate(choices.disabled):
        with under(f"disabled[{index}].name"):
            if choice.name in (queues.QUOTA.name, queues.FLAVORS.name):
                raise Invalid(f"{choice.name} can't be disabled: queues hold in every profile")
            if choice.name not in ("*", *RETIRED):
                catalog.check_name(choice.name)
