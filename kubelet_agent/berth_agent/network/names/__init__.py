"""How pods find each other by name."""
