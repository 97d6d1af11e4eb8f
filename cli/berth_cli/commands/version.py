"""`berth version`."""

from berth.conventions import releases
from berth_cli import terminal


def version() -> None:
    """Print the version of this command."""
    terminal.echo([f"Client Version: v{releases.VERSION}"])
