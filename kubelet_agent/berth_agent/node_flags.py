"""Flag parsing and node names that `berth up` and `berth agent` share."""

import re

from berth.errors import Invalid
from berth.machinery import quantity

MAX_SIMULATED_NODES = 50_000
_RESOURCE = re.compile(
    r"cpu|memory|pods|ephemeral-storage|(hugepages|attachable-volumes)-[\w.-]+|[a-z0-9.-]+/[\w.-]+", re.ASCII
)


def simulated_name(number: int) -> str:
    """Simulated nodes are numbered from 1."""
    return f"sim-{number:04}"


def capacity(flag: str, text: str) -> dict[str, str]:
    """The quantities in `cpu=4,memory=8Gi`."""
    found = {}
    for entry in filter(None, map(str.strip, text.split(","))):
        resource, _, amount = entry.partition("=")
        if not amount or not _RESOURCE.fullmatch(resource):
            raise Invalid(
                f"{flag}: {entry[:80]!r} is not a resource and an amount, "
                "as in cpu=4,memory=8Gi,pods=110,example.com/gpu=1"
            )
        try:
            found[resource] = quantity.canonical(amount)
        except Invalid as error:
            raise Invalid(f"{flag}: {resource}: {error}") from error
        if quantity.parse(amount) < 0:
            raise Invalid(f"{flag}: {resource} must not be negative")
    return found
