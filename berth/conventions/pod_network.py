"""The cluster's address ranges, and what a node says of its part in the pod network."""

from __future__ import annotations

from collections.abc import Mapping
from ipaddress import IPv4Address, IPv4Network
from typing import NamedTuple

from berth import api
from berth.conventions import services
from berth.errors import Invalid
from berth.machinery import objects

NODE_PREFIX_LENGTH = 24
ROUTINGS = ("vxlan", "routes")
# On a Node: its agent's `NodeNetwork.role`.
ROLE = "berth.dev/pod-network"
CONTAINERS, HOST = "Containers", "Host"
# A node's condition. While it is False, the node gets no pods that need a network of their own.
READY = "PodNetworkReady"


class Settings(NamedTuple):
    pod_cidr: str = "10.244.0.0/16"
    service_cidr: str = str(services.USUAL_CLUSTER_IPS)
    routing: str = ROUTINGS[0]

    def replaced(self, *flags: str | None) -> Settings:
        """With those of the fields that are given."""
        return Settings(*(own if given is None else given for own, given in zip(self, flags, strict=True)))

    def check(self, machines: Mapping[str, str]) -> Settings:
        """Raises Invalid. `machines` are addresses by name, which neither range may hold."""
        pods = parse_range("--pod-cidr", self.pod_cidr, range(8, NODE_PREFIX_LENGTH + 1))
        both = {"--pod-cidr": pods, "--service-cidr": service_range(self.service_cidr)}
        if pods.overlaps(both["--service-cidr"]):
            raise Invalid(f"--pod-cidr {pods} overlaps --service-cidr {self.service_cidr}: change either")
        for flag, taken in both.items():
            for name, address in machines.items():
                if IPv4Address(address) in taken:
                    raise Invalid(
                        f"{flag} {taken} holds {address}, the address of {name}: give another range"
                    )
        if self.routing not in ROUTINGS:
            raise Invalid(f"--pod-routing: {self.routing[:80]!r} is not {' or '.join(ROUTINGS)}")
        return self


def service_range(text: str) -> IPv4Network:
    """Parse --service-cidr. It may be no larger than the loopback range that its addresses map onto."""
    return parse_range("--service-cidr", text, range(services.CLUSTER_IPS.prefixlen, 23))


def parse_range(flag: str, text: str, lengths: range) -> IPv4Network:
    try:
        found = IPv4Network(text)
    except ValueError as error:
        raise Invalid(f"{flag}: {text[:80]!r} is not an IPv4 range, such as 10.244.0.0/16") from error
    if found.prefixlen not in lengths:
        raise Invalid(f"{flag}: {found} must be from /{lengths[0]} to /{lengths[-1]}")
    if (
        found.is_loopback
        or found.is_link_local
        or found.is_multicast
        or found.is_reserved
        or not int(found[0])
    ):
        raise Invalid(f"{flag}: {found} is kept for another use")
    return found


def is_down(node: api.Node) -> bool:
    condition = objects.condition(node, READY)
    return condition is not None and condition.status == "False"
