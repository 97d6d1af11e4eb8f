"""The upkeep service's command line. `berth --help` loads it, so it imports little until it runs."""

from pathlib import Path
from typing import Annotated

import typer

from berth.client import connection
from berth.component.flags import Monitor


def upkeep(
    backup_dir: Annotated[Path, typer.Option(metavar="DIR", help="Where backups go.")],
    backup_seconds: Annotated[
        int, typer.Option(metavar="SECONDS", min=0, max=2**31, help="Between backups. 0: take none.")
    ] = 3600,
    backup_days: Annotated[
        int,
        typer.Option(metavar="N", min=0, help="Besides the last 24 backups, keep one a day for this long."),
    ] = 14,
    backup_recipients: Annotated[
        str, typer.Option(metavar="KEY,...", help="Encrypt backups to these public keys of age.")
    ] = "",
    etcd_hang_seconds: Annotated[
        int, typer.Option(metavar="SECONDS", min=1, help="Restart an etcd that falls silent for this long.")
    ] = 120,
    monitor: Monitor = None,
) -> None:
    """Look after the control-plane machine in BERTH_HOME, in the foreground.

    It takes backups, promotes a new etcd member, and follows changes to the machines and the keys.
    """
    from berth.component import service
    from berth_deploy import age
    from berth_deploy.home import Home
    from berth_deploy.upkeep.backups import Backups
    from berth_deploy.upkeep.service import Upkeep

    home = Home(connection.home())
    keys = age.recipients("--backup-recipients", filter(None, backup_recipients.split(",")))
    work = Upkeep(home, Backups(home, backup_dir, backup_seconds, backup_days, keys), etcd_hang_seconds)
    service.run(work.run, "upkeep", work.name, monitor)
