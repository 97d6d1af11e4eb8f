"""Grows every list and map of the API, and checks that cost grows no faster: see docs/performance.md."""
