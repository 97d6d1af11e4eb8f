"""Kubernetes' resource quantities: `500m`, `2Gi`, `1e3`."""

import math
import re
from fractions import Fraction
from functools import lru_cache

from berth.errors import Invalid

_BINARY = {"Ki": 1, "Mi": 2, "Gi": 3, "Ti": 4, "Pi": 5, "Ei": 6}
_DECIMAL = {"n": -9, "u": -6, "m": -3, "": 0, "k": 3, "M": 6, "G": 9, "T": 12, "P": 15, "E": 18}
_DECIMAL_SUFFIX = {exponent: suffix for suffix, exponent in _DECIMAL.items()}
# The digit counts are bounded, so that no input costs more than a moment.
_FORM = re.compile(
    r"([+-]?(?:[0-9]{1,40}\.?[0-9]{0,40}|\.[0-9]{1,40}))([KMGTPE]i|[eE][+-]?[0-9]{1,2}|[numkMGTPE]?)"
)
LARGEST = 2**63 - 1


def _split(text: str) -> tuple[Fraction, str]:
    match = _FORM.fullmatch(text)
    if not match:
        raise Invalid(
            f'"{text[:80]}" is not a quantity: write a number with a suffix such as 500m, 128Mi or 2G'
        )
    number, suffix = Fraction(match[1]), match[2]
    if suffix in _BINARY:
        value = number * 1024 ** _BINARY[suffix]
    else:
        value = number * Fraction(10) ** (_DECIMAL[suffix] if suffix in _DECIMAL else int(suffix[1:]))
    # As in Kubernetes: rounded away from zero to billionths, and capped.
    size = min(Fraction(math.ceil(abs(value) * 10**9), 10**9), Fraction(LARGEST))
    return (-size if value < 0 else size), suffix


@lru_cache(maxsize=4096)
def parse(text: str) -> Fraction:
    """The exact value. Raises Invalid."""
    return _split(text)[0]


def amount(resource: str, text: str) -> int:
    """The integer that Berth counts with: millicores for `cpu`, else whole units, rounded up."""
    return _scaled(text, 1000 if resource == "cpu" else 1)


# Not cached by the resource's name, which may be of any length.
@lru_cache(maxsize=4096)
def _scaled(text: str, factor: int) -> int:
    return min(math.ceil(parse(text or "0") * factor), LARGEST)


@lru_cache(maxsize=4096)
def canonical(text: str) -> str:
    """As Kubernetes would store it: `0.5` is `500m`, and `1024Mi` is `1Gi`."""
    value, suffix = _split(text)
    if not value:
        return "0"
    if suffix in _BINARY and value.denominator == 1 and abs(value) >= 1024:
        fits = [name for name, power in _BINARY.items() if value % 1024**power == 0]
        return f"{value // 1024 ** _BINARY[fits[-1]]}{fits[-1]}" if fits else str(value)
    digits, exponent = int(value * 10**9), -9
    while digits % 1000 == 0 and exponent < 18:
        digits, exponent = digits // 1000, exponent + 3
    if suffix not in _BINARY and suffix not in _DECIMAL:
        return f"{digits}e{exponent}" if exponent else str(digits)
    return f"{digits}{_DECIMAL_SUFFIX[exponent]}"


def show(resource: str, count: int) -> str:
    """The quantity for an `amount`."""
    if resource == "cpu":
        return canonical(f"{count}m")
    in_bytes = resource in ("memory", "storage", "ephemeral-storage") or resource.startswith("hugepages-")
    return canonical(f"{count // 1024}Ki" if in_bytes and count % 1024 == 0 else str(count))
