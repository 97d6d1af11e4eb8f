"""Metrics, traces, health and logs of a service's process. Private to Berth.

OpenTelemetry takes 140 ms to import, so `otlp` and `prometheus` are loaded only when first needed.
"""
