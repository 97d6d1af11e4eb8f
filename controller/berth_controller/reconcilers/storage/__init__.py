"""Volumes and claims."""

ALL = ()
