"""`berth backup` and `berth restore`."""

from pathlib import Path
from typing import Annotated

import typer

from berth.client import connection
from berth.errors import Invalid
from berth_cli import terminal
from berth_deploy.home import Home

_MOST_NAMES = 5


def _path(text: str) -> Path:
    if text in ("", "-"):
        raise Invalid("a backup is a file of its own: give its name")
    return Path(text)


def backup(
    file: Annotated[str, typer.Argument(metavar="FILE", help="A new file, or an older backup.")],
    recipient: Annotated[
        list[str] | None, typer.Option(metavar="KEY", help="Encrypt it to this public key of age.")
    ] = None,
) -> None:
    """Save the cluster's objects and keys, as they are at one moment.

    Run it where the control plane runs. Whoever reads the file owns the cluster, so only you may.
    It holds no volume data and no logs.
    """
    from berth_deploy import age
    from berth_deploy.backup import take

    count = take(Home(connection.home()), _path(file), age.recipients("--recipient", recipient or ()))
    care = "It is encrypted." if recipient else "It holds the cluster's keys: keep it secret."
    terminal.echo([f"Saved {count:,} objects in {file}. {care}"])


def restore(
    file: Annotated[str, typer.Argument(metavar="FILE", help="What `berth backup` wrote.")],
    identity: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The private key, if the backup is encrypted.")
    ] = None,
) -> None:
    """Fill an empty BERTH_HOME from a backup.

    `berth up` or `berth init` then starts from it. Credentials that were revoked since are valid again.
    If it is cut short, run it again.
    """
    from berth_deploy import restore as restoring

    home = Home(connection.home())
    done = restoring.restore(_path(file), home, terminal.note, identity)
    if done.emptied:
        terminal.note(
            f"Warning: a backup holds no volume data, so {len(done.emptied)} volume(s) in {home.volumes} "
            "are empty. Copy their data there before you start the cluster"
        )
    if done.shared:
        names = ", ".join(done.shared[:_MOST_NAMES]) + (", ..." if done.shared[_MOST_NAMES:] else "")
        terminal.note(f"Warning: if the original cluster still runs, both will use the data of {names}")
        if done.is_beside_original:
            terminal.note("In this copy their reclaim policy is Retain, so that it never deletes that data")
    terminal.echo(
        [
            f"Restored {done.objects:,} objects, as of {done.taken}, into {home.path}.",
            f"`berth {'up' if done.is_local else 'init'}` carries on from there.",
        ]
    )
