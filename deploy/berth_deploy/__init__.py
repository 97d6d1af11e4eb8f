"""Starts and supervises a local cluster."""
