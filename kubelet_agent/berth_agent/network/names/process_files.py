"""The /etc/hosts and /etc/resolv.conf of process pods. Pods that need the same share a file.

Only root can serve DNS on the port that resolv.conf implies. Without that, Services go into the hosts files.
"""

import hashlib
import logging
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from berth import api
from berth.util import files
from berth_agent.network.catalog import Name
from berth_agent.network.names import resolvers
from berth_agent.network.names.hosts_file import HostsFile
from berth_agent.network.names.zone import DOMAIN, Record

HOSTS, RESOLV_CONF = "/etc/hosts", "/etc/resolv.conf"

log = logging.getLogger(__name__)


class _Hosts(NamedTuple):
    """What tells one hosts file from another."""

    # The namespace whose Services also get short names. Empty for a file with no Services.
    namespace: str
    aliases: tuple[str, ...]


class ProcessFiles:
    def __init__(self, folder: Path, cluster_dns: str | None) -> None:
        self._folder, self._cluster_dns = folder.resolve() / "names", cluster_dns
        self._records: dict[Name, Collection[Record]] = {}
        self._open: dict[_Hosts, HostsFile] = {}
        self._of_node = _node_lines()
        self._is_swept = False

    def mounts(self, pod: api.Pod) -> dict[str, Path]:
        """The files to mount, by their path in the pod. Raises OSError."""
        found, spec = {}, pod.spec
        if hosts := self._hosts_of(pod):
            found[HOSTS] = self._provide(hosts).path
        has_cluster_dns = self._cluster_dns and resolvers.wants_cluster_names(spec)
        if has_cluster_dns or spec.HasField("dns_config"):
            text = str(resolvers.of_pod(pod, resolvers.of_node(host_network=True), self._cluster_dns))
            if not (path := found.setdefault(RESOLV_CONF, self._path("resolv", text))).exists():
                files.write(path, text, durable=False)
                path.chmod(0o644)
        return found

    def put(self, name: Name, records: Iterable[Record]) -> None:
        old, new = self._records.pop(name, ()), {each for each in records if each.type in ("A", "AAAA")}
        if new:
            self._records[name] = new
        for hosts, file in [*self._open.items()] if new != old else ():
            try:
                file.change(self._lines(hosts, set(old) - new), self._lines(hosts, new.difference(old)))
            except OSError as error:
                log.error("cannot update %s: %s", file.path, error)
                # `sync` opens it again.
                del self._open[hosts]

    def sync(self, pods: Iterable[api.Pod]) -> None:
        """Keep up the files of these pods, which may be an earlier agent's, and delete the others."""
        if (of_node := _node_lines()) != self._of_node:
            self._of_node, self._open = of_node, {}
        wanted = set(filter(None, map(self._hosts_of, pods)))
        if wanted == self._open.keys() and self._is_swept:
            return
        try:
            self._open = {hosts: self._provide(hosts) for hosts in wanted}
            for path in set(self._folder.glob("hosts-*")) - {each.path for each in self._open.values()}:
                path.unlink()
            self._is_swept = True
        except OSError as error:
            log.error("cannot update the files in %s: %s", self._folder, error)

    def _hosts_of(self, pod: api.Pod) -> _Hosts | None:
        has_services = not self._cluster_dns and resolvers.wants_cluster_names(pod.spec)
        aliases = tuple(" ".join((each.ip, *each.hostnames)) for each in pod.spec.host_aliases)
        return _Hosts(pod.metadata.namespace * has_services, aliases) if has_services or aliases else None

    def _provide(self, hosts: _Hosts) -> HostsFile:
        if hosts not in self._open:
            records = (record for each in self._records.values() for record in each)
            lines = [*self._of_node, *hosts.aliases, *self._lines(hosts, records)]
            self._open[hosts] = HostsFile(self._path("hosts", repr(hosts)), lines)
        return self._open[hosts]

    def _path(self, kind: str, contents: str) -> Path:
        self._folder.mkdir(mode=0o700, exist_ok=True)
        return self._folder / f"{kind}-{hashlib.blake2b(contents.encode(), digest_size=10).hexdigest()}"

    def _lines(self, hosts: _Hosts, records: Iterable[Record]) -> Iterator[str]:
        """Hosts lines with every short form of a name that the DNS search path would complete.

        Names that the node's hosts file or the pod's hostAliases already define are left out.
        """
        taken = {name for line in (*self._of_node, *hosts.aliases) for name in line.split()[1:]}
        endings = f".{DOMAIN}", f".svc.{DOMAIN}", f".{hosts.namespace}.svc.{DOMAIN}"
        for name, _, ip in records if hosts.namespace else ():
            forms = dict.fromkeys((name, f"{name}.", *map(name.removesuffix, endings)))
            yield " ".join((ip, *(each for each in forms if each not in taken)))


def _node_lines() -> list[str]:
    lines = (line.partition("#")[0].split() for line in resolvers.read(HOSTS).splitlines())
    return [" ".join(words) for words in lines if words]
