"""A whole configuration file: a KubeSchedulerConfiguration, or a legacy Policy."""

import dataclasses
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from berth import manifests
from berth.errors import FieldError, Invalid
from berth_scheduler import classic
from berth_scheduler.config import profiles
from berth_scheduler.config.catalog import Catalog
from berth_scheduler.config.extenders import ExtenderEntry, PolicyExtenders, extend
from berth_scheduler.config.policy import from_policy
from berth_scheduler.config.profiles import ProfileEntry
from berth_scheduler.config.rules import completed, under_rules_of
from berth_scheduler.config.schema import (
    Count,
    Fault,
    Model,
    Percent,
    Text,
    between,
    distinct,
    one_of,
    rule,
    under,
)
from berth_scheduler.config_files import ConfigFiles
from berth_scheduler.framework.profile import Profile, Queueing
from berth_scheduler.plugins import DEFAULT_PROFILE, ON_KUBERNETES
from berth_scheduler.shipped import SHIPPED

_API_VERSION = "kubescheduler.config.k8s.io/v1"
_MAX_FAULTS = 20
_Period = Annotated[int, between(1, 366 * 86_400)]


class _Header(Model):
    kind: Annotated[str, one_of("KubeSchedulerConfiguration", "Policy")]


class _Queueing(Model):
    fair_share: bool = Queueing.fair_share
    half_life_seconds: _Period = int(Queueing.half_life_seconds)
    order: Annotated[str, one_of("OldestFirst", "ShortestFirst")] = Queueing.order
    overdue_seconds: _Period = int(Queueing.overdue_seconds)
    backfill: Annotated[str, one_of("ShortestFirst", "OldestFirst", "Always", "Never")] = Queueing.backfill

    def check(self) -> None:
        if self.backfill == "Never" and self.order != "OldestFirst":
            raise Fault("order", "must be OldestFirst with backfill: Never, which is first in, first out")


class _Configuration(_Header):
    api_version: Annotated[str, rule(_API_VERSION.__eq__, f"must be {_API_VERSION}")]
    plugin_files: list[Text] = Field(default_factory=list)
    seed: Count | None = None
    queueing: _Queueing = Field(default_factory=_Queueing)
    profiles: Annotated[list[ProfileEntry], distinct("scheduler_name")] = Field(default_factory=list)
    extenders: list[ExtenderEntry] = Field(default_factory=list)

    # These mean nothing here, and are accepted so that kube-scheduler's own file works.
    metadata: dict[str, Any] | None = None
    leader_election: dict[str, Any] | None = None
    client_connection: dict[str, Any] | None = None
    parallelism: Count = 16
    percentage_of_nodes_to_score: Percent = 0
    pod_initial_backoff_seconds: Count = 1
    pod_max_backoff_seconds: Count = 10
    enable_profiling: bool = False
    enable_contention_profiling: bool = False
    delay_cache_until_active: bool = False

    def check(self) -> None:
        for index, profile in enumerate(self.profiles):
            if len(self.profiles) > 1 and "scheduler_name" not in profile.model_fields_set:
                raise Fault(f"profiles[{index}].schedulerName", "is required when there are several profiles")


def read(files: ConfigFiles, path: Path, on_kubernetes: bool = False) -> list[Profile]:
    if path.suffix == ".py":
        raise Invalid(f"{path} is Python: give a KubeSchedulerConfiguration that lists it in pluginFiles")
    documents = manifests.parse(files.read(path), str(path), unique_keys=True)
    if len(documents) != 1:
        place, found = (f"{path}:{documents[1].line}", "a second object") if documents else (path, "nothing")
        raise Invalid(f"{place}: expected one KubeSchedulerConfiguration or Policy, and found {found}")
    document = documents[0]
    try:
        return _profiles(document.manifest, files, on_kubernetes)
    except Invalid as error:
        faults = error.fields[:_MAX_FAULTS] or [FieldError("", str(error))]
        lines = (f"{path}:{document.line_of(fault.path)}: {fault}" for fault in faults)
        raise Invalid("\n".join(lines), faults) from error


def _profiles(manifest: dict[str, Any], files: ConfigFiles, on_kubernetes: bool) -> list[Profile]:
    is_named = False
    if _Header.read({"kind": manifest.get("kind")}).kind == "Policy":
        extenders = PolicyExtenders.read({"extenders": manifest.get("extenders")}).extenders
        found, seed, queueing = [completed(from_policy(manifest))], None, Queueing()
    else:
        configuration = _Configuration.read(manifest)
        extenders, found = configuration.extenders, _configured(configuration, files)
        seed, queueing = configuration.seed, Queueing(**dict(configuration.queueing))
        is_named = any("scheduler_name" in each.model_fields_set for each in configuration.profiles)
    if on_kubernetes and not is_named:
        # The name that it would otherwise get is kube-scheduler's.
        found = [dataclasses.replace(found[0], scheduler_name=ON_KUBERNETES.scheduler_name)]
    named = {each.scheduler_name for each in found}
    shipped = [ON_KUBERNETES] if on_kubernetes else [completed(classic.profile()), *SHIPPED.values()]
    found += [
        each if on_kubernetes else under_rules_of(_main(found), each)
        for each in shipped
        if each.scheduler_name not in named
    ]
    shared = [
        dataclasses.replace(each, queue_sort=found[0].queue_sort, seed=seed, queueing=queueing)
        for each in found
    ]
    return extend(shared, extenders, files)


def _configured(configuration: _Configuration, files: ConfigFiles) -> list[Profile]:
    catalog = Catalog(files)
    defined = []
    for index, name in enumerate(configuration.plugin_files):
        with under(f"pluginFiles[{index}]"):
            defined.append(catalog.add_file(name))
    found, sorts = [], []
    for index, entry in enumerate(configuration.profiles or [ProfileEntry()]):
        with under(f"profiles[{index}]"):
            found.append(profile := profiles.build(entry, catalog))
            assert profile.queue_sort
            sorts.append((profile.queue_sort.name, entry.args_of(profile.queue_sort.name)))
            if sorts[-1] != sorts[0]:
                complaint = f"all profiles share one queue, so this must be {sorts[0][0]}, with the same args"
                raise Invalid.at("plugins.queueSort", f"{complaint} as in the first profile")
    for index, names in enumerate(defined):
        if not any(entry.lists(name) for entry in configuration.profiles for name in names):
            raise Invalid.at(
                f"pluginFiles[{index}]",
                f"no profile enables {' or '.join(names)}: "
                "list it under a profile's plugins.multiPoint.enabled, or under disabled to keep it off",
            )
    main = _main(found)
    for index, entry in enumerate(configuration.profiles):
        if entry.scheduler_name in (*SHIPPED, "classic") and found[index] is not main:
            found[index] = under_rules_of(main, found[index], entry.decides)
    return found


def _main(configured: list[Profile]) -> Profile:
    """The profile whose rules the shipped ones follow."""
    return next(
        (each for each in configured if each.scheduler_name == DEFAULT_PROFILE.scheduler_name), configured[0]
    )
