"""Manifests from YAML and JSON files, as plain values that remember where they were written."""

from berth.manifests.documents import Document, parse
from berth.manifests.files import load

__all__ = ["Document", "load", "parse"]
