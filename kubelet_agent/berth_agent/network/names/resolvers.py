"""What a pod's resolv.conf says."""

import contextlib
from pathlib import Path
from typing import NamedTuple

from berth import api
from berth_agent.network.names.zone import DOMAIN

# The C library's limit, and Kubernetes'.
_MOST_SERVERS, _MOST_SEARCHES = 3, 32


class Resolver(NamedTuple):
    servers: list[str]
    searches: list[str]
    options: list[str]

    @classmethod
    def parse(cls, text: str) -> "Resolver":
        found = cls([], [], [])
        for line in text.splitlines():
            match line.split():
                case ["nameserver", server, *_]:
                    found.servers.append(server)
                case ["search" | "domain", *domains]:
                    found.searches[:] = [domain.rstrip(".") for domain in domains if domain != "."]
                case ["options", *more]:
                    found.options.extend(more)
        return found

    def __str__(self) -> str:
        lines = [("nameserver", [each]) for each in self.servers] + [("search", self.searches)]
        return "".join(
            f"{key} {' '.join(words)}\n" for key, words in (*lines, ("options", self.options)) if words
        )


def read(path: str) -> str:
    with contextlib.suppress(OSError):
        return Path(path).read_text(errors="replace")
    return ""


def of_node(*, host_network: bool) -> Resolver:
    """The node's resolver settings.

    A pod with its own network cannot reach systemd-resolved on loopback, so it gets the upstream servers.
    """
    text = read("/etc/resolv.conf")
    if not host_network and "127.0.0.53" in text:
        text = read("/run/systemd/resolve/resolv.conf") or text
    return Resolver.parse(text)


def wants_cluster_names(spec: api.PodSpec) -> bool:
    policy = spec.dns_policy or "ClusterFirst"
    return policy == "ClusterFirstWithHostNet" or (policy == "ClusterFirst" and not spec.host_network)


def of_pod(pod: api.Pod, node: Resolver, cluster_dns: str | None) -> Resolver:
    """As in the kubelet, a pod on a node with no cluster DNS gets the node's resolvers."""
    spec, own, base = pod.spec, pod.spec.dns_config, node
    if spec.dns_policy == "None":
        base = Resolver([], [], [])
    elif cluster_dns and wants_cluster_names(spec):
        searches = [f"{pod.metadata.namespace}.svc.{DOMAIN}", f"svc.{DOMAIN}", DOMAIN]
        base = Resolver([cluster_dns], searches + node.searches, ["ndots:5"])
    options = (
        *base.options,
        *(f"{each.name}:{each.value}" if each.value else each.name for each in own.options),
    )
    return Resolver(
        [*dict.fromkeys((*base.servers, *own.nameservers))][:_MOST_SERVERS],
        [*dict.fromkeys((*base.searches, *own.searches))][:_MOST_SEARCHES],
        [*{option.partition(":")[0]: option for option in options}.values()],
    )
