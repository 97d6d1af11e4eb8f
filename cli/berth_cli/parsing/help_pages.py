"""How `--help` looks. Typer's plain pages cut summaries and show Python types; its Rich ones add 0.15 s."""

import itertools
from typing import Any

from typer.core import TyperArgument, TyperCommand, TyperGroup


class HelpGroup(TyperGroup):
    """Lists the commands under their headings, each with its whole first sentence."""

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        commands: Any = self.commands.values()
        width = max(map(len, self.commands))
        for heading, listed in itertools.groupby(commands, lambda command: command.rich_help_panel):
            with formatter.section(heading):
                formatter.write_dl(
                    [(each.name.ljust(width), each.get_short_help_str(200)) for each in listed]
                )


class HelpCommand(TyperCommand):
    """Shows each argument's metavar just as it is written, brackets included."""

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return ["[OPTIONS]", *(each.metavar or "" for each in self.params if isinstance(each, TyperArgument))]

    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[Any]] = {"Arguments": [], "Options": []}
        for each in self.get_params(ctx):
            if isinstance(each, TyperArgument):
                sections["Arguments"].append((each.metavar, each.help))
            elif record := each.get_help_record(ctx):
                sections["Options"].append(record)
        for heading, rows in sections.items():
            if rows:
                with formatter.section(heading):
                    formatter.write_dl(rows)
