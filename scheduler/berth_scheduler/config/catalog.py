"""Every plugin that a configuration can name, and the extension points where each acts."""

from collections.abc import Mapping
from functools import cached_property
from importlib.metadata import EntryPoint
from typing import Any

from berth.errors import Invalid
from berth.manifests.syntax import quoted
from berth_scheduler import framework
from berth_scheduler.config import user_plugins
from berth_scheduler.config.arguments import ARGS, Args
from berth_scheduler.config.checked import checked
from berth_scheduler.config.schema import did_you_mean
from berth_scheduler.config_files import ConfigFiles
from berth_scheduler.framework import Plugin, Scorer
from berth_scheduler.framework.profile import Profile
from berth_scheduler.plugins import DEFAULT_PROFILE
from berth_scheduler.plugins.node_affinity import NamedNodes
from berth_scheduler.shipped import SHIPPED

# Each point's base class, and the field of a Profile that lists its parts.
POINTS: dict[str, tuple[type[Plugin], str]] = {
    "preEnqueue": (framework.PreEnqueue, "pre_enqueue"),
    "queueSort": (framework.QueueSort, "queue_sort"),
    "group": (framework.Grouping, "groupings"),
    "filter": (framework.Filter, "filters"),
    "postFilter": (framework.PostFilter, "post_filters"),
    "score": (framework.Scorer, "weights"),
    "annotate": (framework.Annotate, "annotate"),
    "reserve": (framework.Reserve, "reserve"),
    "permit": (framework.Permit, "permit"),
    "preBind": (framework.PreBind, "pre_bind"),
    "bind": (framework.Bind, "bind"),
    "postBind": (framework.PostBind, "post_bind"),
    "monitor": (framework.Monitor, "monitors"),
}
# A part's `prepare` is its pre-filter or pre-score, and goes wherever the part does.
_PREPARING = {"filter": "preFilter", "score": "preScore"}
# Where Kubernetes' plugins act and ours have no part, because the core does the job or there is none to do.
_IDLE = {
    "NodeName": ("filter",),
    "VolumeBinding": ("score", "preBind"),
    "DefaultPreemption": ("preEnqueue",),
    "DynamicResources": ("preEnqueue", "filter", "postFilter", "reserve", "preBind"),
    "Coscheduling": ("queueSort", "filter", "postFilter", "reserve", "permit", "postBind"),
    "DefaultBinder": ("bind",),
}
# Kubernetes once had these, and configurations still disable them.
RETIRED = ("EBSLimits", "GCEPDLimits", "AzureDiskLimits", "CinderLimits", "SelectorSpread")


def parts_at(point: str, parts: list[Plugin]) -> list[Any]:
    """NodeAffinity's pre-filter alone narrows the nodes down, so it alone is a part of its own."""
    if point == "preFilter":
        return [part for part in parts if isinstance(part, NamedNodes)]
    return [part for part in parts if isinstance(part, POINTS[point][0]) and not isinstance(part, NamedNodes)]


def points_of(name: str, parts: list[Plugin]) -> list[str]:
    points = [point for point in POINTS if parts_at(point, parts) or point in _IDLE.get(name, ())]
    return points + [_PREPARING[point] for point in points if point in _PREPARING]


def parts_of(profile: Profile) -> dict[str, list[Plugin]]:
    """A profile's parts by name, in an order that gives its order at every point."""
    every: list[Any] = []
    for point in ("filter", *POINTS):
        found = getattr(profile, POINTS[point][1])
        every += parts_at(point, [found] if point == "queueSort" else list(found))
    plugins: dict[str, list[Plugin]] = {}
    for part in dict.fromkeys([*every, *profile.filters]):
        plugins.setdefault(part.name, []).append(part)
    return plugins | {name: [] for name in _IDLE if name not in plugins}


BUILT_IN = {
    name: parts for each in (*SHIPPED.values(), DEFAULT_PROFILE) for name, parts in parts_of(each).items()
}


class Catalog:
    """The plugins that are known by name. An error's path is relative to the entry passed in."""

    def __init__(self, files: ConfigFiles) -> None:
        self._files = files
        self._users: dict[str, user_plugins.Classes] = {}

    def add_file(self, name: str) -> list[str]:
        """Returns the names of its plugins."""
        path = self._files.locate(name)
        found = user_plugins.in_file(path, self._files.read(path))
        for plugin, classes in found.items():
            if plugin in BUILT_IN or plugin in self._users:
                other = "a built-in plugin" if plugin in BUILT_IN else "a plugin in an earlier file"
                raise Invalid(f"{path} defines {quoted(plugin)}, which is the name of {other}")
            self._users[plugin] = classes
        return list(found)

    def check_name(self, name: str) -> None:
        if name not in BUILT_IN and name not in self._users and name not in self._installed:
            hint = did_you_mean(name, [*BUILT_IN, *self._installed, *self._users])
            hint = (
                hint or did_you_mean(name, self._users) or " (one of your own needs its file in pluginFiles)"
            )
            raise Invalid(f"unknown plugin {quoted(name)}{hint}")

    def load(self, name: str) -> None:
        """Import the plugin's package, if it is in one."""
        self.check_name(name)
        if name not in BUILT_IN and name not in self._users:
            self._users[name] = user_plugins.in_package(self._installed[name])

    def make(self, name: str, args: Mapping[str, Any]) -> list[Plugin]:
        """The parts of a plugin that is loaded."""
        if name in BUILT_IN:
            return (args and ARGS.get(name, Args).read(args).parts()) or BUILT_IN[name]
        return user_plugins.make(name, self._users[name], args)

    def trusted(self, scorer: Scorer[Any]) -> Scorer[Any]:
        """The scorer itself if it is built in, and else behind a check of its scores."""
        return scorer if scorer.name in BUILT_IN else checked(scorer)

    @cached_property
    def _installed(self) -> dict[str, EntryPoint]:
        return user_plugins.installed()
