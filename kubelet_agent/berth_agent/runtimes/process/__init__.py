"""Process pods. The shim loads this package with only the standard library, so it imports nothing."""
