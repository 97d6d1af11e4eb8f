"""The configuration with which a container runtime puts pods on Berth's network."""

import json
import os
from ipaddress import IPv4Network
from pathlib import Path
from typing import NamedTuple

from berth.util import files

_FILE = "10-berth.conflist"
_PLUGINS = ("ptp", "host-local", "portmap")


class Folders(NamedTuple):
    """Where the runtime looks. It may not say where its plugins are."""

    configuration: Path = Path("/etc/cni/net.d")
    plugins: tuple[Path, ...] = ()

    @property
    def our_file(self) -> Path:
        return self.configuration / _FILE

    def operators_file(self) -> Path | None:
        """Another CNI configuration that wins over ours, if any. A runtime uses only the first by name."""
        found = (
            each for each in self.configuration.glob("*") if each.suffix in (".conf", ".conflist", ".json")
        )
        first = min(found, default=self.our_file)
        return None if first == self.our_file else first

    def missing_plugins(self) -> list[str]:
        return [
            name for name in _PLUGINS if self.plugins and not any((at / name).exists() for at in self.plugins)
        ]


def write(path: Path, pods: IPv4Network, mtu: int) -> None:
    """With `ptp` and no bridge, every packet is routed. So all pass the rules, and no pod can forge ARP."""
    # In /run, since no pod keeps its address through a reboot.
    addresses = {"type": "host-local", "subnet": str(pods), "dataDir": "/run/berth-cni"}
    plugins = [
        {"type": "ptp", "mtu": mtu, "ipam": addresses | {"routes": [{"dst": "0.0.0.0/0"}]}},
        {"type": "portmap", "capabilities": {"portMappings": True}},
    ]
    text = json.dumps({"cniVersion": "0.4.0", "name": "berth", "plugins": plugins}, indent=2) + "\n"
    if not path.exists() or path.read_text() != text:
        os.makedirs(path.parent, exist_ok=True)
        files.write(path, text)
