"""Merging a manifest or a patch into a stored object. `walk` is the one place that knows how fields merge."""
