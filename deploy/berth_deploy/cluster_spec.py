"""A local cluster's spec: how many of each process it has, their names, and the settings of `berth up`."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

from berth.conventions import node_health
from berth.errors import Invalid
from berth.machinery import quantity
from berth_agent import node_flags

# Each real node is a process of some tens of megabytes.
MAX_NODES = 100
# The one agent that runs all simulated nodes.
SIMULATED_AGENT = "simulated-nodes"
_QUOTAS = range(4 << 20, (100 << 30) + 1)


@dataclass(frozen=True)
class ClusterSpec:
    etcds: int = 1
    api_servers: int = 1
    schedulers: int = 2
    controllers: int = 1
    nodes: int = 3
    simulated_nodes: int = 0
    node_capacity: str = ""
    etcd_quota: str = "8Gi"
    node_timeout: int = node_health.DEFAULT_TIMEOUT_SECONDS
    toleration_seconds: int = node_health.DEFAULT_TOLERATION_SECONDS
    pressure_checks: bool = False
    # The socket through which the real nodes run containers. Without one they simulate.
    cri: str = ""

    def __post_init__(self) -> None:
        for flag, number, allowed in (
            ("--nodes", self.nodes, range(MAX_NODES + 1)),
            ("--simulated-nodes", self.simulated_nodes, range(node_flags.MAX_SIMULATED_NODES + 1)),
            ("--node-timeout", self.node_timeout, node_health.TIMEOUTS),
            ("--toleration-seconds", self.toleration_seconds, range(2**31)),
        ):
            if number not in allowed:
                raise Invalid(f"{flag} must be from {allowed[0]} to {allowed[-1]}, not {number}")
        node_flags.capacity("--node-capacity", self.node_capacity)
        if self.etcd_quota_bytes not in _QUOTAS:
            raise Invalid(f"--etcd-quota must be from 4Mi to 100Gi, not {self.etcd_quota[:80]}")

    @property
    def etcd_quota_bytes(self) -> int:
        try:
            return quantity.amount("storage", self.etcd_quota)
        except Invalid as error:
            raise Invalid(f"--etcd-quota: {error}") from error

    def changed(self, ha: bool = False, **flags: Any) -> ClusterSpec:
        """A copy with the flags of `berth up` applied. A flag that is None changes nothing."""
        given = {name: value for name, value in flags.items() if value is not None}
        replicas: dict[str, Any] = (
            {"etcds": 3, "api_servers": 2, "schedulers": 3, "controllers": 2} if ha else {}
        )
        return replace(self, **(replicas | given))

    def names(self, role: str) -> list[str]:
        """The processes that have this role."""
        if role == "agent":
            return self.real_node_names + ([SIMULATED_AGENT] if self.simulated_nodes else [])
        count = self.api_servers if role == "apiserver" else getattr(self, f"{role}s")
        return [f"{role}-{number}" for number in range(1, count + 1)]

    @property
    def roles(self) -> dict[str, str]:
        """Every process's role, by name. A process needs only those before it."""
        order = ("etcd", "apiserver", "scheduler", "controller", "agent")
        return {name: role for role in order for name in self.names(role)}

    @property
    def real_node_names(self) -> list[str]:
        return [f"node-{number}" for number in range(1, self.nodes + 1)]

    @property
    def agents(self) -> dict[str, str]:
        """The process that runs each node, by the node's name."""
        simulated = {
            node_flags.simulated_name(number): SIMULATED_AGENT
            for number in range(1, self.simulated_nodes + 1)
        }
        return {name: name for name in self.real_node_names} | simulated
