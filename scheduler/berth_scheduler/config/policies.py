"""Profiles that are made from a Policy, which lists only predicates and priorities."""

from __future__ import annotations

import dataclasses

from berth_scheduler.config.rules import booking_gpus
from berth_scheduler.framework.profile import Profile
from berth_scheduler.plugins import DEFAULT_PROFILE, planned_moves
from berth_scheduler.plugins.volumes import VolumeBinding, VolumeReserve


def completed(profile: Profile) -> Profile:
    """With gangs, GPU devices and planned moves; and with CheckVolumeBinding comes the binding itself."""
    checks = any(isinstance(plugin, VolumeBinding) for plugin in profile.filters)
    return dataclasses.replace(
        booking_gpus(profile),
        groupings=DEFAULT_PROFILE.groupings,
        weights={**profile.weights, planned_moves.PlannedMoves(): planned_moves.WEIGHT},
        reserve=(VolumeReserve(),) if checks else (),
    )
