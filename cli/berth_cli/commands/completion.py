"""`berth completion`."""

from typing import Annotated, Literal

import typer

from berth_cli import terminal

# The shell calls `berth` again with this set.
VARIABLE = "_BERTH_COMPLETE"


def completion(
    shell: Annotated[
        Literal["bash", "zsh", "fish"], typer.Argument(metavar="(bash | zsh | fish)", help="Your shell.")
    ],
) -> None:
    """Print a script that completes commands, flags, types and names on Tab.

    Add `source <(berth completion bash)` to ~/.bashrc, the same with zsh to ~/.zshrc, or
    `berth completion fish | source` to fish's config.fish.
    """
    from typer.completion import get_completion_script  # type: ignore[attr-defined]

    terminal.write(get_completion_script(prog_name="berth", complete_var=VARIABLE, shell=shell) + "\n")
