"""Kubernetes' REST API, translated onto the same filters and handlers as gRPC."""
