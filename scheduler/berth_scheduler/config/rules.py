"""Applies the configured plugins to the shipped profiles too, so that no `schedulerName` avoids them."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

from berth_scheduler.config.points import BUILT_IN, POINTS, parts_at
from berth_scheduler.framework import Plugin
from berth_scheduler.framework.profile import Profile
from berth_scheduler.plugins import DEFAULT_PROFILE, gpu, planned_moves, queues
from berth_scheduler.plugins.resources_fit import ResourcesFit
from berth_scheduler.plugins.volumes import VolumeBinding, VolumeReserve

# Scores are what a shipped profile is chosen for, and all profiles have the same queue sort anyway.
_RULES = {point: field for point, (_, field) in POINTS.items() if point not in ("score", "queueSort")}


def under_rules_of(
    main: Profile, profile: Profile, is_own: Callable[[str, str], bool] = lambda point, name: False
) -> Profile:
    """The profile, with each plugin that `main` adds to the default one or gives other args.

    `is_own` says whether the profile has its own setting for a plugin at a point, which then stays.
    """
    changes: dict[str, Any] = {}
    for point, field in _RULES.items():
        usual = getattr(DEFAULT_PROFILE, field)
        added = [part for part in getattr(main, field) if part not in usual and not is_own(point, part.name)]
        changes[field] = _merged(getattr(profile, field), added)
    # Turning preemption off is a rule too.
    kept = {part.name for part in main.post_filters}
    changes["post_filters"] = [
        part for part in changes["post_filters"] if part.name in kept or is_own("postFilter", part.name)
    ]
    return dataclasses.replace(profile, **changes)


def booking_gpus(profile: Profile) -> Profile:
    """Add GpuDevices. A profile without it would give out the devices that the others have booked."""
    filters, annotate = [*profile.filters], [*profile.annotate]
    fits = [index for index, part in enumerate(filters) if isinstance(part, ResourcesFit)]
    if fits and not any(isinstance(part, gpu.DevicesFit) for part in filters):
        # After NodeResourcesFit, which counts whole GPUs. A profile that counts no resources only books.
        filters.insert(fits[0] + 1, *parts_at("filter", BUILT_IN[gpu.DevicesFit.name]))
    if not any(isinstance(part, gpu.DevicePicker) for part in annotate):
        annotate += parts_at("annotate", BUILT_IN[gpu.DevicesFit.name])
    return dataclasses.replace(profile, filters=filters, annotate=annotate)


def recording_flavors(profile: Profile) -> Profile:
    """Add the plugin that records a pod's flavors. The core adds the other queue plugins itself."""
    others = [part for part in profile.annotate if part is not queues.FLAVOR_RECORD]
    return dataclasses.replace(profile, annotate=[*others, queues.FLAVOR_RECORD])


def completed(policy: Profile) -> Profile:
    """Add gangs, GPU devices and planned moves to a classic profile.

    It also binds volumes if it has the predicate CheckVolumeBinding.
    """
    checks = any(isinstance(plugin, VolumeBinding) for plugin in policy.filters)
    return dataclasses.replace(
        recording_flavors(booking_gpus(policy)),
        groupings=DEFAULT_PROFILE.groupings,
        weights={**policy.weights, planned_moves.PlannedMoves(): planned_moves.WEIGHT},
        reserve=(VolumeReserve(),) if checks else (),
    )


def _merged(parts: Sequence[Plugin], added: Sequence[Plugin]) -> list[Plugin]:
    """An added part takes the place of the same plugin's part with other args, or else goes last."""
    merged: list[Plugin] = []
    for part in parts:
        merged += [each for each in added if (type(each), each.name) == (type(part), part.name)] or [part]
    return [*{id(part): part for part in (*merged, *added)}.values()]
