"""Finding, reading and changing the objects that a command names."""
