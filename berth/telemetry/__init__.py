"""Metrics, traces, health and logs of a service's process. Private to Berth.

`metrics`, `traces`, `health` and `logs` import nothing heavy. OpenTelemetry is loaded when first needed.
"""
