"""How `berth rebalance` tells the scheduler where replacements should go.

A node's annotation says how many pods of each controller it is to have. It stops acting once they are
there, so one that is left behind does little harm.
"""

import re
from collections.abc import Mapping

from berth import api

ANNOTATION = "berth.dev/expected-pods"
_ENTRY = re.compile(r"(?:^|,)([^=,]{1,100})=([0-9]{1,6})(?=,|$)")


def expected(node: api.Node) -> dict[str, int]:
    """By the controller's UID."""
    text = node.metadata.annotations.get(ANNOTATION)
    return {uid: int(count) for uid, count in _ENTRY.findall(text)} if text else {}


def expect(node: api.Node, counts: Mapping[str, int]) -> None:
    if counts:
        node.metadata.annotations[ANNOTATION] = ",".join(f"{uid}={count}" for uid, count in counts.items())
    else:
        node.metadata.annotations.pop(ANNOTATION, None)
