"""A pod's hostname and /etc/hosts."""

from berth import api
from berth_agent.network.names import resolvers
from berth_agent.network.names.zone import DOMAIN

_LONGEST_LABEL = 63
_LOOPBACK = "127.0.0.1\tlocalhost\n::1\tlocalhost ip6-localhost ip6-loopback\n"


def _host_names(pod: api.Pod) -> list[str]:
    """The full one first, if it has one."""
    spec = pod.spec
    if spec.hostname_override:
        return [spec.hostname_override]
    short = (spec.hostname or pod.metadata.name)[:_LONGEST_LABEL].rstrip("-.")
    if spec.subdomain:
        return [f"{short}.{spec.subdomain}.{pod.metadata.namespace}.svc.{DOMAIN}", short]
    return [short]


def hostname(pod: api.Pod) -> str:
    """Empty for a pod that has the node's."""
    return "" if pod.spec.host_network else _host_names(pod)[0 if pod.spec.set_hostname_as_fqdn else -1]


def hosts(pod: api.Pod, ip: str) -> str:
    """The text of its /etc/hosts."""
    entries = [(each.ip, *each.hostnames) for each in pod.spec.host_aliases]
    if pod.spec.host_network:
        start = resolvers.read("/etc/hosts").rstrip("\n") + "\n"
    else:
        start, entries = _LOOPBACK, [(ip, *_host_names(pod)), *entries]
    return start + "".join("\t".join(entry) + "\n" for entry in entries)
