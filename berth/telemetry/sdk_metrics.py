"""Hands our tallies to OpenTelemetry's readers: Prometheus's text, and OTLP."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterable
from importlib import import_module
from typing import Any

import prometheus_client
from opentelemetry.exporter.prometheus import PrometheusMetricReader
from opentelemetry.sdk.metrics import MeterProvider, export
from opentelemetry.sdk.util.instrumentation import InstrumentationScope

from berth.telemetry import metrics, sdk_resource, settings

_CUMULATIVE = export.AggregationTemporality.CUMULATIVE


class _Producer(export.MetricProducer):
    def __init__(self, read: Callable[[], list[metrics.Reading]]) -> None:
        self._read = read
        self._since = time.time_ns()

    def produce(self, timeout_millis: float = 10_000) -> Iterable[export.ScopeMetrics]:
        converted = [_convert(reading, self._since, time.time_ns()) for reading in self._read()]
        return [export.ScopeMetrics(InstrumentationScope("berth"), converted, "")]


class Exposition:
    """Turns readings into what /metrics serves. Any thread may call `text`."""

    def __init__(self, role: str, name: str) -> None:
        self._readings: list[metrics.Reading] = []
        self._lock = threading.Lock()
        self._registry = prometheus_client.CollectorRegistry()
        producer = _Producer(lambda: self._readings)

        # The Prometheus reader takes no producers, though its base class does.
        class Producing(export.MetricReader):
            def __init__(self, **options: Any) -> None:
                options["metric_producers"] = [producer]
                super().__init__(**options)

        class Reader(PrometheusMetricReader, Producing):
            pass

        reader = Reader(scope_info_enabled=False, registry=self._registry)
        self._provider = MeterProvider([reader], sdk_resource.of(role, name), shutdown_on_exit=False)

    def text(self, readings: list[metrics.Reading]) -> bytes:
        with self._lock:
            self._readings = readings
            return prometheus_client.generate_latest(self._registry)


def push(role: str, name: str, protocol: str, read: Callable[[], list[metrics.Reading]]) -> MeterProvider:
    """Send metrics over OTLP, from a thread that calls `read`, until the provider is shut down."""
    package = "grpc" if protocol == settings.GRPC else "http"
    exporter = import_module(f"opentelemetry.exporter.otlp.proto.{package}.metric_exporter")
    reader = export.PeriodicExportingMetricReader(
        exporter.OTLPMetricExporter(), metric_producers=[_Producer(read)]
    )
    return MeterProvider([reader], sdk_resource.of(role, name), shutdown_on_exit=False)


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
