"""JSON merge patch (RFC 7386): objects merge, null removes, and anything else replaces."""

from __future__ import annotations

from typing import Any

from berth_apiserver.merge import Json


def apply(live: Any, patch: Json) -> Json:
    merged: Json = live if isinstance(live, dict) else {}
    for name, value in patch.items():
        if value is None:
            merged.pop(name, None)
        else:
            merged[name] = apply(merged.get(name), value) if isinstance(value, dict) else value
    return merged
