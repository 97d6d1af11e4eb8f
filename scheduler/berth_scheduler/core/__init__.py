"""Deciding where pods go. Synchronous, with no I/O and no clock of its own."""
