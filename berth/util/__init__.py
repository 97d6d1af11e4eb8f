"""Helpers that know nothing of Berth."""
