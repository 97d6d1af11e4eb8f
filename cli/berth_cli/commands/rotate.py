"""`berth rotate`."""

from typing import Annotated, Literal

from typer import Argument, Option

from berth.client import connection
from berth.errors import Invalid
from berth_cli import terminal
from berth_cli.parsing import options
from berth_deploy.home import Home


def rotate(
    what: Annotated[
        Literal["ca", "secrets-key"], Argument(metavar="ca|secrets-key", help="What to replace.")
    ],
    grace: Annotated[
        str, Option(metavar="DURATION", help="For secrets-key: how long pods have to read their new tokens.")
    ] = "2m",
) -> None:
    """Replace the cluster's CAs, or the key of its Secrets and tokens, while it runs.

    Run it where the control plane runs. The servers restart, one at a time. If it is cut short, the cluster
    works as it is: run it again.
    """
    from berth_deploy import keyring, rotation

    if not 0 <= (seconds := options.seconds(grace)) <= 24 * 3600:
        raise Invalid("--grace must be from 0s to 24h")
    chosen = keyring.CA if what == "ca" else keyring.SECRETS_KEY
    rotation.rotate(Home(connection.home()), chosen, seconds, terminal.note)
    terminal.echo([f"The old {'CAs are' if what == 'ca' else 'key is'} no longer valid."])
