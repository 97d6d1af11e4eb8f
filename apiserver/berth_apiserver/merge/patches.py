"""The three kinds of patch that Kubernetes' clients send. No message quotes a value: it may be secret."""

from collections.abc import Iterator
from typing import Any

from berth.errors import Invalid
from berth.machinery.codec import Json
from berth.machinery.schema import Descriptor
from berth_apiserver.merge import json_patch
from berth_apiserver.merge.bounds import Budget
from berth_apiserver.merge.strategic import StrategicPatch

_STRATEGIC = "application/strategic-merge-patch+json"
_MERGE = "application/merge-patch+json"
_JSON = "application/json-patch+json"


def types_for(is_custom: bool) -> tuple[str, ...]:
    """As in Kubernetes, a custom resource has no strategic merge."""
    return (_JSON, _MERGE) if is_custom else (_JSON, _MERGE, _STRATEGIC)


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
        return _merge_patch(live, patch)
    return StrategicPatch(budget).merge_object(descriptor, live, patch, None)


def pieces(media_type: str, patch: Any) -> Iterator[Any]:
    """The lists and objects that a patch brings, each where it would be in a manifest."""
    if media_type != _JSON:
        yield patch
    elif isinstance(patch, list):
        yield from json_patch.pieces(patch)


def _merge_patch(live: Any, patch: Json) -> Json:
    """RFC 7386, which needs no schema: objects merge, null removes, and anything else replaces."""
    merged: Json = live if isinstance(live, dict) else {}
    for name, value in patch.items():
        if value is None:
            merged.pop(name, None)
        else:
            merged[name] = _merge_patch(merged.get(name), value) if isinstance(value, dict) else value
    return merged
