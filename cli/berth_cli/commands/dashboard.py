"""`berth dashboard`."""

from typing import Annotated

from typer import Option

from berth_cli.resources import session


def dashboard(
    namespace: Annotated[
        str, Option("-n", "--namespace", metavar="NAME", help="Follow only this namespace's pods.")
    ] = "",
    port: Annotated[
        int, Option(metavar="N", min=0, max=65535, help="The port on 127.0.0.1; 0 for a free one.")
    ] = 0,
    browser: Annotated[bool, Option("--open/--no-open", help="Open a browser, if there is one.")] = True,
) -> None:
    """Show the cluster on a live, read-only page, until Ctrl-C.

    The page is served on this machine only, and shows what your own credential may see.
    """
    from berth_cli.dashboard import launch

    with session.connect() as client:
        user = client.review().user
    launch.run(user, namespace, port, browser)
