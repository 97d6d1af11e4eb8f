"""Sends spans and metrics over OTLP with OpenTelemetry's SDK, each from a thread of its own."""

import math
import os
import time
from collections.abc import Callable, Iterable, Mapping
from importlib import import_module
from typing import Any

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.sdk.metrics import MeterProvider, export
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from berth import api
from berth.telemetry import metrics, settings

# The default rate limit on traces, unless OTEL_TRACES_SAMPLER is set. It covers every pod of a quiet cluster,
# and a sample under load.
BURST, PER_SECOND = 100, 10
_W3C = TraceContextTextMapPropagator()
_CUMULATIVE = export.AggregationTemporality.CUMULATIVE


class Span:
    def __init__(self, span: trace.Span, offset: int) -> None:
        self._span, self._offset = span, offset

    @property
    def traceparent(self) -> str:
        carrier: dict[str, str] = {}
        _W3C.inject(carrier, trace.set_span_in_context(self._span, Context()))
        return carrier["traceparent"]

    def end(self, at: float, error: str = "") -> None:
        """`at` is by `time.monotonic`. `error` is a short reason of Berth's, never text from an object."""
        if error:
            self._span.set_status(trace.StatusCode.ERROR, error)
        self._span.end(self._offset + int(at * 1e9))


class Tracer:
    def __init__(self, role: str, name: str, protocol: str) -> None:
        self._provider = TracerProvider(resource=settings.resource(role, name), shutdown_on_exit=False)
        self._provider.add_span_processor(
            BatchSpanProcessor(_exporters(protocol, "trace").OTLPSpanExporter())
        )
        self._tracer = self._provider.get_tracer("berth")
        self._rationed = not os.environ.get("OTEL_TRACES_SAMPLER")
        self._tokens, self._filled_at = float(BURST), -math.inf

    def may_begin(self) -> bool:
        """Whether the rate limit allows one more pod's trace. Asking uses up that allowance."""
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
        self, name: str, parent: str, pod: api.Pod, at: float, attributes: Mapping[str, Any]
    ) -> Span | None:
        """None if the sampler declines. A `parent` that is no traceparent starts a new trace."""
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


class _Producer(export.MetricProducer):
    def __init__(self, read: Callable[[], list[metrics.Reading]]) -> None:
        self._read = read
        self._since = time.time_ns()

    def produce(self, timeout_millis: float = 10_000) -> Iterable[export.ScopeMetrics]:
        converted = [_convert(reading, self._since, time.time_ns()) for reading in self._read()]
        return [export.ScopeMetrics(InstrumentationScope("berth"), converted, "")]


def push_metrics(
    role: str, name: str, protocol: str, read: Callable[[], list[metrics.Reading]]
) -> MeterProvider:
    """Send metrics over OTLP, from a thread that calls `read`, until the provider is shut down."""
    exporter = _exporters(protocol, "metric").OTLPMetricExporter()
    reader = export.PeriodicExportingMetricReader(exporter, metric_producers=[_Producer(read)])
    return MeterProvider([reader], settings.resource(role, name), shutdown_on_exit=False)


def _convert(reading: metrics.Reading, since: int, now: int) -> export.Metric:
    family, series = reading
    points: list[Any] = []
    for values, value in series.items():
        labels = dict(zip(family.labels, values, strict=True))
        if isinstance(value, metrics.Buckets):
            summary = sum(value.counts), value.total, value.counts, value.bounds
            points.append(export.HistogramDataPoint(labels, since, now, *summary, min=None, max=None))
        else:
            points.append(export.NumberDataPoint(labels, since, now, value))
    data: export.DataT
    if family.kind == "histogram":
        data = export.Histogram(points, _CUMULATIVE)
    elif family.kind == "counter":
        data = export.Sum(points, _CUMULATIVE, is_monotonic=True)
    else:
        data = export.Gauge(points)
    return export.Metric(family.name, family.meaning, "", data)


def _exporters(protocol: str, signal: str) -> Any:
    package = "grpc" if protocol == settings.GRPC else "http"
    return import_module(f"opentelemetry.exporter.otlp.proto.{package}.{signal}_exporter")
