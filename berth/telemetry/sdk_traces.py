"""Spans made by OpenTelemetry's SDK, and sent over OTLP from a thread of its own."""

from __future__ import annotations

import math
import os
import time
from importlib import import_module

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from berth import api
from berth.telemetry import sdk_resource, settings, traces

# Unless a sampler is named: every pod of a quiet cluster, and a few of a flood.
BURST, PER_SECOND = 100, 10
_W3C = TraceContextTextMapPropagator()


class Span:
    def __init__(self, span: trace.Span, offset: int) -> None:
        self._span, self._offset = span, offset

    @property
    def traceparent(self) -> str:
        carrier: dict[str, str] = {}
        _W3C.inject(carrier, trace.set_span_in_context(self._span, Context()))
        return carrier["traceparent"]

    def end(self, at: float, error: str = "") -> None:
        if error:
            self._span.set_status(trace.StatusCode.ERROR, error)
        self._span.end(self._offset + int(at * 1e9))


class Tracer:
    def __init__(self, role: str, name: str, protocol: str) -> None:
        package = "grpc" if protocol == settings.GRPC else "http"
        exporter = import_module(f"opentelemetry.exporter.otlp.proto.{package}.trace_exporter")
        self._provider = TracerProvider(resource=sdk_resource.of(role, name), shutdown_on_exit=False)
        self._provider.add_span_processor(BatchSpanProcessor(exporter.OTLPSpanExporter()))
        self._tracer = self._provider.get_tracer("berth")
        self._rationed = not os.environ.get("OTEL_TRACES_SAMPLER")
        self._tokens, self._filled_at = float(BURST), -math.inf

    def may_begin(self) -> bool:
        if not self._rationed:
            return True
        now = time.monotonic()
        self._tokens = min(BURST, self._tokens + (now - self._filled_at) * PER_SECOND)
        self._filled_at = now
        if self._tokens < 1:
            return False
        self._tokens -= 1
        return True

    def begin(
        self, name: str, parent: str, pod: api.Pod, at: float, attributes: traces.Attributes
    ) -> Span | None:
        context = _W3C.extract({"traceparent": parent}, Context()) if parent else Context()
        offset = time.time_ns() - time.monotonic_ns()
        span = self._tracer.start_span(name, context, start_time=offset + int(at * 1e9))
        if not span.get_span_context().trace_flags.sampled:
            return None
        meta = pod.metadata
        span.set_attributes(
            {"k8s.namespace.name": meta.namespace, "k8s.pod.name": meta.name, "k8s.pod.uid": meta.uid}
        )
        span.set_attributes(attributes)
        return Span(span, offset)

    def shutdown(self) -> None:
        self._provider.shutdown()
