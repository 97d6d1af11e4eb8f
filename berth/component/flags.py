"""What the four services' command lines have in common."""

import gc
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, TypeAlias

import typer

from berth.errors import BerthError, Invalid


def address(flag: str, text: str) -> str:
    """A checked `host:port`."""
    host, _, port = text.rpartition(":")
    is_host = host.isprintable() and not {*host} & {*" /,"} and (":" in host) == host.startswith("[")
    if not (host and is_host and port.isascii() and port.isdigit() and 0 < int(port[:6]) < 65536):
        raise Invalid(f"{flag}: {text[:80]!r} is not a host and a port, as in 10.0.0.1:6460")
    return text


ConnectionFile: TypeAlias = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="API servers and certificates. Default: the cluster in BERTH_HOME."),
]
Monitor: TypeAlias = Annotated[
    str | None,
    typer.Option(
        metavar="HOST:PORT",
        help="Serve /metrics, /healthz and /readyz here, over plain HTTP.",
        callback=lambda text: text and address("--monitor", text),
    ),
]
Replica: TypeAlias = Annotated[
    str | None, typer.Option(metavar="NAME", help="This replica's own name. Default: the machine's.")
]
PodCidr: TypeAlias = Annotated[
    str | None, typer.Option(metavar="RANGE", help="Each node gets a /24 of this. Default: 10.244.0.0/16.")
]
ServiceCidr: TypeAlias = Annotated[
    str | None, typer.Option(metavar="RANGE", help="Services' routed addresses. Default: 10.96.0.0/12.")
]
PodRouting: TypeAlias = Annotated[
    str | None, typer.Option(metavar="vxlan|routes", help="How nodes are connected. Default: vxlan.")
]


def settings(service: Callable[..., None]) -> dict[str, Any]:
    """Makes every flag a variable too: `berth agent --state-dir` is BERTH_AGENT_STATE_DIR."""
    return {"auto_envvar_prefix": f"BERTH_{service.__name__.upper()}"}


def run_alone(service: Callable[..., None]) -> None:
    """`berth SERVICE`, without loading the rest of the command line."""
    # Imports make no garbage, and looking for some takes a tenth of their time.
    gc.set_threshold(1_000_000)
    app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
    app.command(context_settings=settings(service))(service)
    try:
        app(prog_name=f"berth {service.__name__}")
    except BerthError as error:
        sys.exit(f"error: {error}")
