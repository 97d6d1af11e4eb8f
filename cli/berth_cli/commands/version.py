"""`berth version`."""

from berth_cli import terminal


def version() -> None:
    """Print the version of this command."""
    from importlib import metadata

    terminal.echo([f"Client Version: v{metadata.version('berth-cluster')}"])
