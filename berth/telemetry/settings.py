"""What the standard OTEL_* variables ask for. The SDK itself reads the rest of them."""

from __future__ import annotations

import logging
from collections.abc import Mapping
from typing import Any, Literal

log = logging.getLogger(__name__)

GRPC, HTTP = "grpc", "http/protobuf"
_GRPC_PORT = ":4317"


def protocol(signal: Literal["TRACES", "METRICS"], environment: Mapping[str, str]) -> str | None:
    """How to send a signal, or None if it is not to be sent.

    As the standard has it, a wrong setting is a warning and stops nothing else.
    """

    def setting(name: str) -> str:
        own, shared = f"OTEL_EXPORTER_OTLP_{signal}_{name}", f"OTEL_EXPORTER_OTLP_{name}"
        return (environment.get(own) or environment.get(shared, "")).strip()

    if environment.get("OTEL_SDK_DISABLED", "").strip().lower() == "true":
        return None
    exporter, endpoint = environment.get(f"OTEL_{signal}_EXPORTER", "").strip().lower(), setting("ENDPOINT")
    # Metrics go only when asked for by name: many who take traces refuse them.
    if exporter == "none" or not (exporter or (endpoint and signal == "TRACES")):
        return None
    if exporter not in ("", "otlp"):
        log.warning("ignoring OTEL_%s_EXPORTER: Berth knows otlp and none, not %.80r", signal, exporter)
        return None
    chosen = setting("PROTOCOL") or (GRPC if endpoint.rstrip("/").endswith(_GRPC_PORT) else HTTP)
    if chosen not in (GRPC, HTTP):
        log.warning("sending no %s: the OTLP protocol must be %s or %s", signal.lower(), GRPC, HTTP)
        return None
    return chosen


def resource(role: str, name: str) -> Any:
    """This process's OpenTelemetry Resource. OTEL_SERVICE_NAME and OTEL_RESOURCE_ATTRIBUTES override it."""
    from opentelemetry.sdk.resources import OTELResourceDetector, Resource

    ours = {"service.name": f"berth-{role}", "service.instance.id": name, "berth.role": role}
    return Resource.create(ours).merge(OTELResourceDetector().detect())
