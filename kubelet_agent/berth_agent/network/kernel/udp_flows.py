"""Deletes UDP flows that lead to no endpoint. A client that keeps sending would keep one alive for ever."""

import contextlib
import re
from collections.abc import Collection, Iterator, Mapping

from berth.conventions.services import Address
from berth_agent.network.kernel import programs
from berth_agent.network.kernel.base_rules import ANY

# Captures a conntrack entry's original destination and the source of its replies.
_FLOW = re.compile(r" dst=(\S+) sport=\d+ dport=(\d+) .*?src=(\S+) dst=\S+ sport=(\d+) ")


def stale(
    listing: str, backends: Mapping[Address, Collection[Address]], own_ips: Collection[str]
) -> Iterator[tuple[Address, Address]]:
    """Yield (frontend, backend) for each flow whose backend has gone. Node ports are open at `own_ips`."""
    for ip, port, answerer, its_port in dict.fromkeys(_FLOW.findall(listing)):
        asked, answering = Address(ip, int(port)), Address(answerer, int(its_port))
        wanted = backends.get(Address(ANY, asked.port) if ip in own_ips else asked)
        if wanted is not None and answering not in wanted:
            yield asked, answering


async def clear(backends: Mapping[Address, Collection[Address]], own_ips: Collection[str]) -> None:
    listing = await programs.run("conntrack", "-L", "-p", "udp", "-f", "ipv4")
    for asked, answering in stale(listing, backends, own_ips):
        flow = f"--orig-dst {asked.ip} --orig-port-dst {asked.port}"
        flow += f" --reply-src {answering.ip} --reply-port-src {answering.port}"
        # It fails if the flow has just ended.
        with contextlib.suppress(programs.Failed):
            await programs.run("conntrack", "-D", "-p", "udp", *flow.split())
