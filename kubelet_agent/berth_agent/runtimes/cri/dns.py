"""A pod's hostname, /etc/hosts and DNS settings."""

import contextlib
from pathlib import Path

from berth import api
from berth_agent.runtimes.cri.v1 import cri_pb2 as pb

_LONGEST_LABEL = 63
_MOST_SERVERS = 3
_LOOPBACK = "127.0.0.1\tlocalhost\n::1\tlocalhost ip6-localhost ip6-loopback\n"


def _read(path: str) -> str:
    with contextlib.suppress(OSError):
        return Path(path).read_text(errors="replace")
    return ""


def node_resolver(*, host_network: bool) -> str:
    """The text of the node's resolv.conf. systemd's stub is on a loopback that only the node has."""
    text = _read("/etc/resolv.conf")
    if not host_network and "127.0.0.53" in text:
        return _read("/run/systemd/resolve/resolv.conf") or text
    return text


def dns(spec: api.PodSpec, resolver: str) -> pb.DNSConfig:
    """There is no cluster DNS, so every policy but None starts from the node's, as the kubelet's would."""
    servers: list[str] = []
    searches: list[str] = []
    options: list[str] = []
    for line in resolver.splitlines() if spec.dns_policy != "None" else ():
        match line.split():
            case ["nameserver", server, *_]:
                servers.append(server)
            case ["search" | "domain", *domains]:
                searches = [domain.rstrip(".") for domain in domains if domain != "."]
            case ["options", *more]:
                options += more
    own = spec.dns_config
    options += (f"{each.name}:{each.value}" if each.value else each.name for each in own.options)
    return pb.DNSConfig(
        servers=[*dict.fromkeys((*servers, *own.nameservers))][:_MOST_SERVERS],
        searches=dict.fromkeys((*searches, *own.searches)),
        options={option.partition(":")[0]: option for option in options}.values(),
    )


def _host_names(pod: api.Pod) -> list[str]:
    """The full one first, if it has one."""
    spec = pod.spec
    if spec.hostname_override:
        return [spec.hostname_override]
    short = (spec.hostname or pod.metadata.name)[:_LONGEST_LABEL].rstrip("-.")
    if spec.subdomain:
        return [f"{short}.{spec.subdomain}.{pod.metadata.namespace}.svc.cluster.local", short]
    return [short]


def hostname(pod: api.Pod) -> str:
    """Empty for a pod that has the node's."""
    return "" if pod.spec.host_network else _host_names(pod)[0 if pod.spec.set_hostname_as_fqdn else -1]


def hosts(pod: api.Pod, ip: str) -> str:
    """The text of its /etc/hosts."""
    entries = [(each.ip, *each.hostnames) for each in pod.spec.host_aliases]
    if pod.spec.host_network:
        start = _read("/etc/hosts").rstrip("\n") + "\n"
    else:
        start, entries = _LOOPBACK, [(ip, *_host_names(pod)), *entries]
    return start + "".join("\t".join(entry) + "\n" for entry in entries)
