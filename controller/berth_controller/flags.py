"""The controller's command line. Every `berth` command loads this, so it imports little until it runs."""

import socket

from berth.component.flags import ConnectionFile, Monitor, PodCidr, PodRouting, Replica, ServiceCidr


def controller(
    name: Replica = None,
    connection: ConnectionFile = None,
    monitor: Monitor = None,
    pod_cidr: PodCidr = None,
    service_cidr: ServiceCidr = None,
    pod_routing: PodRouting = None,
) -> None:
    """Run a replica of the controller manager in the foreground. Of all replicas, one leads."""
    from berth import Connection
    from berth.component import service
    from berth.conventions import pod_network
    from berth_controller.replica import serve

    replica = name or socket.gethostname()
    network = pod_network.Settings().replaced(pod_cidr, service_cidr, pod_routing).check({})
    service.run(lambda: serve(Connection.load(connection), replica, network), "controller", replica, monitor)
