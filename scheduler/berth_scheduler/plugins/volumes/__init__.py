"""The plugins that look at a pod's volumes."""

from berth_scheduler.plugins.volumes.attach_limits import AttachLimits
from berth_scheduler.plugins.volumes.binding import VolumeBinding, VolumeReserve
from berth_scheduler.plugins.volumes.restrictions import DiskConflicts, SoleUse
from berth_scheduler.plugins.volumes.zone import VolumeZone

__all__ = ["AttachLimits", "DiskConflicts", "SoleUse", "VolumeBinding", "VolumeReserve", "VolumeZone"]
