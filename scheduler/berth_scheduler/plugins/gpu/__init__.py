"""Book GPUs device by device, whole or in fractions, so that the least of them is stranded."""

from berth_scheduler.plugins.gpu.devices import DevicesFit
from berth_scheduler.plugins.gpu.stranding import DevicePicker, LeastStranded

__all__ = ["DevicePicker", "DevicesFit", "LeastStranded"]
