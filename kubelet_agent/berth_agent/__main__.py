"""`berth agent`, without loading the rest of the command line."""

import sys

import typer

from berth.errors import BerthError
from berth_agent.flags import agent

if __name__ == "__main__":
    app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
    app.command()(agent)
    try:
        app(prog_name="berth agent")
    except BerthError as error:
        sys.exit(f"error: {error}")
