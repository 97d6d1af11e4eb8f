"""The node as a whole: its registration, lease, use, pressure and evictions."""
