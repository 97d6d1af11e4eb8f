"""Nodes' health, and what becomes of their pods."""

ALL = ()
