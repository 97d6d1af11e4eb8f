"""How a pod asks for a part of a GPU. Amounts are thousandths of a device."""

import re

RESOURCE = "nvidia.com/gpu"
FRACTION = "berth.dev/gpu-fraction"
WHOLE = 1000

_FRACTION = re.compile(r"0?\.[0-9]{1,3}|1(?:\.0{1,3})?")


def thousandths(fraction: str) -> int:
    """0 if the annotation's value is not from 0.001 to 1."""
    return round(float(fraction) * WHOLE) if _FRACTION.fullmatch(fraction) else 0
