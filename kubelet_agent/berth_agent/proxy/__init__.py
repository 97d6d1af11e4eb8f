"""This node's share of Services: it carries their connections, and tells pods where to find them."""

from __future__ import annotations

from collections.abc import Callable, Mapping

from berth import AsyncClient, api


class Proxy:
    def __init__(self, client: AsyncClient, node: str, ip: str, node_port_address: str) -> None:
        """Node ports listen on `node_port_address`."""

    async def run(self) -> None:
        """Run until cancelled."""

    def variables(self, pod: api.Pod, pod_ip: str, changed: Callable[[], None]) -> Mapping[str, str]:
        """See `supplies.NodeVariables`."""
        return {}
