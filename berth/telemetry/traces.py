"""One trace per pod. The context is in a pod annotation, so a pod without it costs nothing."""

from __future__ import annotations

import re
import time
from collections.abc import Mapping
from typing import TYPE_CHECKING

from berth import api

if TYPE_CHECKING:
    from berth.telemetry.otlp import Tracer

# In W3C's form. Only the API server sets it, as it creates a pod.
ANNOTATION = "berth.dev/traceparent"
_FORM = re.compile(r"00-([0-9a-f]{32})-([0-9a-f]{16})-[0-9a-f]{2}")

Attributes = Mapping[str, str | int | float]


# None while tracing is off.
tracer: Tracer | None = None


def parent_of(pod: api.Pod) -> str:
    """The traceparent for a pod's spans, or "" if this process is to make none."""
    return pod.metadata.annotations.get(ANNOTATION, "") if tracer else ""


def ids(traceparent: str) -> dict[str, str]:
    """As fields for a log line."""
    found = _FORM.fullmatch(traceparent)
    return {"trace_id": found[1], "span_id": found[2]} if found else {}


def record(
    name: str,
    pod: api.Pod,
    began: float,
    ended: float | None = None,
    *,
    parent: str = "",
    attributes: Attributes | None = None,
    error: str = "",
) -> str:
    """Add a finished span to the pod's trace, if it has one. Returns a `parent` for the span's children."""
    parent = parent or parent_of(pod)
    if not (tracer and _FORM.fullmatch(parent)):
        return ""
    span = tracer.begin(name, parent, pod, began, attributes or {})
    if not span:
        return ""
    span.end(time.monotonic() if ended is None else ended, error)
    return span.traceparent
