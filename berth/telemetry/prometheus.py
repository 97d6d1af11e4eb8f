"""The text of /metrics, written by Prometheus's client library."""

import itertools
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from prometheus_client import generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric

from berth.telemetry import metrics, settings

_TYPES: dict[str, Any] = {
    "counter": CounterMetricFamily,
    "gauge": GaugeMetricFamily,
    "histogram": HistogramMetricFamily,
}


class Page(NamedTuple):
    role: str
    name: str
    readings: list[metrics.Reading]

    def text(self) -> bytes:
        return generate_latest(self)

    def collect(self) -> Iterator[Metric]:
        # OpenTelemetry's conventions name this metric, and turn attributes into labels in this way.
        target = Metric("target", "Target metadata", "info")
        attributes = settings.resource(self.role, self.name).attributes
        labels = {re.sub(r"^\d|[^a-zA-Z0-9]+", "_", key): str(value) for key, value in attributes.items()}
        target.add_sample("target_info", labels, 1)
        yield target
        for family, series in self.readings:
            metric = _TYPES[family.kind](family.name, family.meaning, labels=family.labels)
            for values, value in series.items():
                if isinstance(value, metrics.Buckets):
                    bounds = (*map(str, value.bounds), "+Inf")
                    buckets = [*zip(bounds, itertools.accumulate(value.counts), strict=True)]
                    metric.add_metric(values, buckets, value.total)
                else:
                    metric.add_metric(values, value)
            yield metric
