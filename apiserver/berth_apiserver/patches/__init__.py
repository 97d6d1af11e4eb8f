"""The three kinds of patch that Kubernetes' clients send. No message quotes a value: it may be secret."""

from __future__ import annotations

from typing import Any

from berth.errors import Invalid
from berth.machinery.schema import Descriptor
from berth_apiserver.merge import Json
from berth_apiserver.patches import json_patch, merge_patch, strategic
from berth_apiserver.patches.bounds import Budget

_STRATEGIC = "application/strategic-merge-patch+json"
_MERGE = "application/merge-patch+json"
_JSON = "application/json-patch+json"
TYPES = (_JSON, _MERGE, _STRATEGIC)


def apply(media_type: str, descriptor: Descriptor, live: Json, patch: Any) -> Json:
    """The manifest `live` after a patch, not yet validated. `live` may be altered; `patch` never is.

    Raises Invalid: without fields for a malformed patch, and with them for one that doesn't fit `live`.
    """
    budget = Budget()
    patch = budget.copy(patch)
    if media_type == _JSON:
        return json_patch.apply(live, patch, budget)
    if not isinstance(patch, dict):
        raise Invalid(
            "a merge patch must be a JSON object (a list of operations is a JSON patch: --type=json)"
        )
    if media_type == _MERGE:
        return merge_patch.apply(live, patch)
    return strategic.apply(descriptor, live, patch, budget)
