"""How a process names itself to OpenTelemetry."""

from opentelemetry.sdk.resources import OTELResourceDetector, Resource


def of(role: str, name: str) -> Resource:
    """OTEL_SERVICE_NAME and OTEL_RESOURCE_ATTRIBUTES have the last word."""
    ours = {"service.name": f"berth-{role}", "service.instance.id": name, "berth.role": role}
    return Resource.create(ours).merge(OTELResourceDetector().detect())
