"""Kubernetes' REST API, translated onto the same reads, writes and gate as gRPC."""
