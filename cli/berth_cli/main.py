"""The `berth` command: its subcommands, and how any of them ends.

Every command's module is imported at each start, so none imports gRPC or YAML before it needs them.
"""

from __future__ import annotations

import os
from typing import Any

import typer
from typer.core import TyperGroup, TyperOption

from berth.component import flags as service_flags
from berth.errors import BerthError
from berth_cli import terminal
from berth_cli.commands import (
    apply,
    auth,
    backup,
    capacity,
    cluster,
    cluster_info,
    completion,
    cordon,
    dashboard,
    delete,
    describe,
    drain,
    drill,
    exec_,
    explain,
    get,
    kubeconfig,
    label,
    logs,
    machines,
    plan,
    rebalance,
    rollout,
    scale,
    services,
    set_image,
    taint,
    top,
    users,
    version,
    wait,
    why,
)
from berth_cli.parsing import arguments, help_pages

app = typer.Typer(
    cls=help_pages.HelpGroup,
    help="Run a Berth cluster, and work with its objects as kubectl would.",
    epilog="Start with `berth up`. BERTH_HOME names the cluster's folder, which by default is ~/.berth.",
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
_COMMANDS: dict[str, list[Any]] = {
    "A local cluster": [
        cluster.up,
        cluster.down,
        cluster.reset,
        cluster.status,
        dashboard.dashboard,
        drill.drill,
    ],
    "Objects": [
        apply.apply,
        get.get,
        describe.describe,
        delete.delete,
        label.label,
        wait.wait,
        explain.explain,
    ],
    "Workloads": [scale.scale, rollout.rollout, set_image.set_, logs.logs, exec_.exec_, top.top],
    "Placement": [why.why, plan.plan, capacity.capacity, rebalance.rebalance],
    "Nodes": [taint.taint, cordon.cordon, cordon.uncordon, drain.drain],
    "Access": [users.user, auth.auth, kubeconfig.kubeconfig],
    "Real machines": [machines.init, machines.token, machines.join, *services.ALL],
    "Other": [
        backup.backup,
        backup.restore,
        cluster_info.cluster_info,
        completion.completion,
        version.version,
    ],
}
for heading, commands in _COMMANDS.items():
    for command in commands:
        app.command(
            command.__name__.strip("_").replace("_", "-"),
            cls=help_pages.HelpCommand,
            rich_help_panel=heading,
            context_settings=service_flags.settings(command) if command in services.ALL else None,
        )(command)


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


def run(words: list[str]) -> int:
    """Run a command line, and return its exit status. Typer ends Ctrl-C and a closed pipe quietly."""
    group = typer.main.get_group(app)
    if completion.VARIABLE in os.environ:
        # Teaches Typer the shells, as its own --install-completion flag would.
        typer.main.get_install_completion_arguments()
    try:
        words = arguments.normalize(words, flags(group))
        return int(group.main(words, prog_name="berth", standalone_mode=False) or 0)
    except typer.TyperException as error:
        command = f"berth {words[0]}" if words[0] in group.commands else "berth"
        # Typer lists an argument's choices a line each.
        message = error.format_message().replace("\n\t", " ")
        terminal.note(f"error: {message}\nSee '{command} --help' for usage.")
    except UnicodeEncodeError as error:
        terminal.note(f'error: "{error.object}" is not valid UTF-8')
    except (BerthError, OSError) as error:
        terminal.note(f"error: {error}")
    return 1
