"""The `berth` command: its subcommands, and how any of them ends.

Only the command that is run is imported and built. `--help` loads them all, so a command's module imports
gRPC, YAML and NumPy only inside its functions.
"""

from __future__ import annotations

import os
import pkgutil
from collections.abc import Container

import typer
from typer.core import TyperGroup, TyperOption

from berth.component import flags as service_flags
from berth.errors import BerthError
from berth_cli import terminal
from berth_cli.commands import completion
from berth_cli.parsing import arguments, help_pages

# By their headings in `--help`: MODULE:FUNCTION in `commands`, or one word if both have the same name.
_COMMANDS = {
    "A local cluster": [
        "cluster:up",
        "cluster:down",
        "cluster:reset",
        "cluster:status",
        "dashboard",
        "drill",
    ],
    "Objects": ["apply", "get", "describe", "delete", "label", "wait", "explain"],
    "Workloads": ["scale", "rollout", "set_image:set_", "logs", "exec_", "port_forward", "top"],
    "Sharing": ["queue", "usage"],
    "Placement": ["why", "plan", "capacity", "simulate", "rebalance"],
    "Nodes": ["taint", "cordon", "cordon:uncordon", "drain"],
    "Access": ["users:user", "auth", "kubeconfig", "rotate"],
    "Real machines": [
        *("machines:init", "machines:token", "machines:join", "machines:control_plane"),
        *("services:apiserver", "services:scheduler", "services:controller", "services:agent"),
        "services:upkeep",
    ],
    "Other": ["backup", "backup:restore", "cluster_info", "completion", "version"],
}
_OF_PLUGIN = ("why", "plan", "capacity", "rebalance", "queue")


def load(only: Container[str] | None = None) -> TyperGroup:
    """The command line, with all of its commands or `only` some."""
    app = typer.Typer(
        cls=help_pages.HelpGroup,
        help="Run a Berth cluster, and work with its objects as kubectl would.",
        epilog="Start with `berth up`. BERTH_HOME names the cluster's folder, which by default is ~/.berth.",
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    for heading, entries in _COMMANDS.items():
        for module, _, function in (entry.rpartition(":") for entry in entries):
            name = function.strip("_").replace("_", "-")
            if only is None or name in only:
                command = pkgutil.resolve_name(f"berth_cli.commands.{module or function}:{function}")
                settings = service_flags.settings(command) if module == "services" else None
                app.command(
                    name, cls=help_pages.HelpCommand, rich_help_panel=heading, context_settings=settings
                )(command)
    return typer.main.get_group(app)


def flags(group: TyperGroup) -> dict[str, arguments.Flags]:
    """Each command's flags, as declared."""
    found = {}
    for name, command in group.commands.items():
        options = [each for each in command.params if isinstance(each, TyperOption)]
        found[name] = arguments.Flags(
            valued={flag for each in options if not each.is_flag for flag in each.opts},
            switches={flag: each.secondary_opts for each in options if each.is_flag for flag in each.opts},
        )
    return found


def run(words: list[str], as_plugin: bool = False) -> int:
    """Run a command line, and return its exit status. Typer ends Ctrl-C and a closed pipe quietly."""
    program = "kubectl berth" if as_plugin else "berth"
    if as_plugin:
        group = load(only=_OF_PLUGIN)
        group.help, group.epilog = "Ask Berth about the cluster of kubectl's current context.", None
    elif not (group := load(only=words[:1])).commands:
        group = load()
    if completion.VARIABLE in os.environ:
        # Teaches Typer the shells, as its own --install-completion flag would.
        typer.main.get_install_completion_arguments()
    try:
        words = arguments.normalize(words, flags(group))
        defaults = {name: {"kubeconfig": ""} for name in _OF_PLUGIN if as_plugin}
        return int(group.main(words, program, standalone_mode=False, default_map=defaults) or 0)
    except typer.TyperException as error:
        command = f"{program} {words[0]}" if words[0] in group.commands else program
        # Typer lists an argument's choices a line each.
        message = error.format_message().replace("\n\t", " ")
        terminal.note(f"error: {message}\nSee '{command} --help' for usage.")
    except UnicodeEncodeError as error:
        terminal.note(f'error: "{error.object}" is not valid UTF-8')
    except (BerthError, OSError) as error:
        terminal.note(f"error: {error}")
    return 1
