"""Preparing real machines: `berth init` and `berth join`."""
