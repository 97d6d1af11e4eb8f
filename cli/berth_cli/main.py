"""The `berth` command."""

import sys

import typer

from berth.errors import BerthError
from berth_cli.commands import cluster

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)
for command in (cluster.up, cluster.down, cluster.status):
    app.command()(command)


def main() -> None:
    try:
        app(prog_name="berth")
    except BerthError as error:
        sys.exit(f"error: {error}")
