"""Finds the node's address on the network of a pod that has one of its own."""

import socket
from collections.abc import Iterable
from ipaddress import IPv4Address, IPv4Interface

import psutil


def interfaces() -> list[IPv4Interface]:
    return [
        IPv4Interface(f"{each.address}/{each.netmask}")
        for addresses in psutil.net_if_addrs().values()
        for each in addresses
        if each.family == socket.AF_INET and each.netmask
    ]


def bridge_to(pod_ip: str, own: Iterable[IPv4Interface]) -> str | None:
    """The machine's address on the pod's network. None if it has none there, or `pod_ip` is its own."""
    try:
        address = IPv4Address(pod_ip)
    except ValueError:
        return None
    near = [each for each in own if address in each.network]
    if not near or address.is_loopback or any(each.ip == address for each in near):
        return None
    return str(max(near, key=lambda each: each.network.prefixlen).ip)
