"""What a machine is in its cluster, as kept in its folder."""

from __future__ import annotations

import contextlib
import ipaddress
import json
import os
import re
import socket
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from berth.conventions import identities, pod_network
from berth.errors import Invalid
from berth.util import files
from berth_apiserver.rules import formats
from berth_deploy.home import Home, Progress

FORMAT = 1
API_PORT, TOKEN_PORT, GATEWAY_PORT, ETCD_PORT, PEER_PORT = 6460, 6461, 6443, 2379, 2380
# A certificate's common name has room for 64 characters.
_LONGEST_NAME = 64 - len(identities.NODE_PREFIX)
MONITOR_PORTS = {"apiserver": 6470, "scheduler": 6471, "controller": 6472, "agent": 6473, "upkeep": 6474}
_MOST_MACHINES = 5


def format_addresses(addresses: Mapping[str, str]) -> str:
    """The machines as NAME=IP words, the form that `berth init` takes."""
    return " ".join(f"{name}={address}" for name, address in addresses.items())


@dataclass(frozen=True)
class ControlPlane:
    # Each machine's IP address, by its name. The first made the keys.
    addresses: dict[str, str]
    # The user's own etcd. Without one, each machine runs a member.
    etcd_servers: tuple[str, ...] = ()
    # None until `berth init` has chosen it.
    network: pod_network.Settings | None = None
    # Goes up by one with each step of a key rotation.
    key_generation: int = 0

    def __post_init__(self) -> None:
        if not 0 < (count := len(self.addresses)) <= _MOST_MACHINES:
            raise Invalid(f"a control plane has at most {_MOST_MACHINES} machines, not {count}")
        for name, address in self.addresses.items():
            check_name(name)
            if not _is_host_address(address):
                raise Invalid(f"{address[:80]!r} is not the IPv4 address of a machine, as in {name}=10.0.0.1")
        for server in self.etcd_servers:
            if not re.fullmatch(r"[\w.:\[\]-]+", server, re.ASCII):
                raise Invalid(f"--etcd-servers: {server[:80]!r} is not a host and a port")
        if len({*self.addresses.values()}) < count:
            raise Invalid("two machines cannot have the same address")
        if self.network:
            self.network.check(self.addresses)

    @classmethod
    def parse(cls, words: list[str], etcd_servers: tuple[str, ...]) -> ControlPlane:
        addresses = {}
        for word in words:
            name, sign, address = word.partition("=")
            if not sign:
                raise Invalid(f"{word[:80]!r} is not a machine's name and address, as in cp-1=10.0.0.1")
            if name in addresses:
                raise Invalid(f"two machines cannot both be called {name[:80]!r}")
            addresses[name] = address
        if not ((count := len(addresses)) % 2 or etcd_servers):
            raise Invalid(
                f"a control plane has 1, 3 or 5 machines (or 2 or 4, with --etcd-servers), not {count}"
            )
        return cls(addresses, etcd_servers)

    @classmethod
    def of(cls, saved: Mapping[str, Any]) -> ControlPlane:
        addresses = {name: str(address) for name, address in saved["addresses"].items()}
        network = saved.get("network")
        return cls(
            addresses,
            tuple(map(str, saved["etcd_servers"])),
            network and pod_network.Settings(*map(str, network)),
            int(saved.get("key_generation", 0)),
        )

    def __str__(self) -> str:
        return f"{format_addresses(self.addresses)} with {'your' if self.etcd_servers else 'its'} own etcd"

    def servers(self, port: int, first: str) -> tuple[str, ...]:
        """Every machine's `host:port`, starting with the machine `first`."""
        return tuple(f"{self.addresses[name]}:{port}" for name in sorted(self.addresses, key=first.__ne__))

    @property
    def peer_urls(self) -> dict[str, str]:
        return {name: f"https://{address}:{PEER_PORT}" for name, address in self.addresses.items()}


@dataclass(frozen=True)
class Machine:
    name: str
    # The socket through which it runs containers, if it does.
    cri: str = ""
    # None on a machine that is only a node.
    control_plane: ControlPlane | None = None
    # Whether its etcd member joined a cluster that was running, as a new one or in a lost one's place.
    is_replacement: bool = False
    # Whether NodePorts listen on the machine's address. A file without this field loads as False, so that an
    # upgrade never exposes ports that were only on loopback.
    opens_node_ports: bool = True

    def __post_init__(self) -> None:
        check_name(self.name)
        if self.control_plane and self.name not in self.control_plane.addresses:
            names = ", ".join(self.control_plane.addresses)
            raise Invalid(f'"{self.name}" is not a control-plane machine: give one of {names} as --name')

    def save(self, home: Home) -> None:
        files.write(home.machine_file, json.dumps({"format": FORMAT, **asdict(self)}, indent=2) + "\n")


def load(home: Home) -> Machine | None:
    if not home.machine_file.exists():
        return None
    with reading(home.machine_file, home.machine_file.read_bytes()) as saved:
        plane = saved["control_plane"] and ControlPlane.of(saved["control_plane"])
        return Machine(
            saved["name"],
            str(saved["cri"]),
            plane,
            bool(saved["is_replacement"]),
            bool(saved.get("opens_node_ports")),
        )


@contextlib.contextmanager
def reading(source: Path, text: bytes) -> Iterator[Any]:
    """The JSON in a machine's file or a bundle. Errors in the block are reported as a damaged file."""
    try:
        saved = json.loads(text)
        if saved["format"] > FORMAT:
            raise Invalid(f"{source} was written by a newer Berth: upgrade this one")
        yield saved
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        # The original message is left out, since it might quote a private key.
        raise Invalid(f"{source} is damaged, or was not written by `berth init` or `berth join`") from error


@contextlib.contextmanager
def locked_home(home: Home, progress: Progress, keeps_volumes: bool = False) -> Iterator[Machine | None]:
    """Lock the folder, and check that it is a machine's or can become one. Yields the stored machine."""
    with home.wrapping_os_errors():
        home.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        with home.locked(progress):
            home.require_complete()
            if home.settings_file.exists():
                raise Invalid(f"{home.path} holds a cluster of `berth up`: set BERTH_HOME to another folder")
            if home.path.stat().st_uid != os.geteuid():
                raise Invalid(f"{home.path} is another user's: run this as that user")
            if not (stored := load(home)):
                # A failed attempt leaves keys behind, starting with one of these two. They are reused.
                # A killed attempt may leave only the folder, or a hidden temporary file in it.
                names = {each.name for each in home.pki.glob("[!.]*")}
                firsts = {home.encryption_keys.name, "agent.key"}
                kept = [home.pki] if home.pki.is_dir() and (not names or names & firsts) else []
                extra = [home.path / name for name in ("bin", "env", "systemd")]
                home.check_usable(progress, extra, keep=kept + ([home.volumes] if keeps_volumes else []))
            yield stored


def check_name(name: str) -> None:
    if fault := formats.dns_subdomain(name):
        raise Invalid(f"a machine's name: {fault}")
    if len(name) > _LONGEST_NAME:
        raise Invalid(f'"{name}" is too long for a machine\'s name: use at most {_LONGEST_NAME} characters')


def host_name() -> str:
    return socket.gethostname().lower()


def _is_host_address(text: str) -> bool:
    try:
        address = ipaddress.IPv4Address(text)
    except ValueError:
        return False
    return not (address.is_unspecified or address.is_multicast or address.is_reserved)
