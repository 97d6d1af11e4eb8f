"""The controller's command line. Every `berth` command loads this, so it imports little until it runs."""

import socket

from berth.component.flags import ConnectionFile, Monitor, Replica


def controller(name: Replica = None, connection: ConnectionFile = None, monitor: Monitor = None) -> None:
    """Run a replica of the controller manager in the foreground. Of all replicas, one leads."""
    from berth import Connection
    from berth.component import service
    from berth_controller.replica import serve

    replica = name or socket.gethostname()
    service.run(lambda: serve(Connection.load(connection), replica), "controller", replica, monitor)
