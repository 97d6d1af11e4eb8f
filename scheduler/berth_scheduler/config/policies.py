"""Profiles that are made from a Policy, which lists no reserve plugins."""

from __future__ import annotations

import dataclasses

from berth_scheduler.core.profile import Profile
from berth_scheduler.plugins.volumes import VolumeBinding, VolumeReserve


def binding_volumes(profile: Profile) -> Profile:
    """With the predicate CheckVolumeBinding comes the binding itself."""
    checks = any(isinstance(plugin, VolumeBinding) for plugin in profile.filters)
    return dataclasses.replace(profile, reserve=(VolumeReserve(),)) if checks else profile
