"""The command line of every process in a local cluster."""

import os
import sys
from dataclasses import dataclass, field
from pathlib import Path

from berth.client.connection import Connection
from berth.conventions import services
from berth_agent.network.kernel import programs as kernel_programs
from berth_deploy import credentials, etcd, ports
from berth_deploy.cluster_spec import SIMULATED_AGENT
from berth_deploy.home import Home, Settings


@dataclass(frozen=True)
class Program:
    name: str
    role: str
    command: list[str]
    environment: dict[str, str] = field(default_factory=lambda: dict(os.environ))


def python(*arguments: object) -> list[str]:
    """A command for this interpreter. With -P, no file in the current folder can shadow a package."""
    return [sys.executable, "-P", *map(str, arguments)]


def of_cluster(home: Home, settings: Settings, etcd_binary: Path) -> list[Program]:
    return [
        Program(name, role, etcd.command(etcd_binary, home, settings, name), etcd.environment())
        if role == "etcd"
        else Program(name, role, python("-m", f"berth_{role}", *_flags(home, settings, name, role)))
        for name, role in settings.spec.roles.items()
    ]


def api_server_flags(
    home: Home, name: str, address: str, token_address: str, gateway: str, members: Connection
) -> dict[str, object]:
    return {
        "listen": address,
        "token-listen": token_address,
        "gateway-listen": gateway,
        "ca": home.pki / "ca.crt",
        "ca-key": home.pki / "ca.key",
        "certificate": home.pki / f"{name}.crt",
        "key": home.pki / f"{name}.key",
        "renew": home.pki,
        "etcd-servers": ",".join(members.servers),
        "etcd-ca": members.ca,
        "etcd-certificate": members.certificate,
        "etcd-key": members.key,
        "encryption-keys": home.encryption_keys,
        "seed": home.seed,
        "audit-log": home.audit_log(name),
    }


def _flags(home: Home, settings: Settings, name: str, role: str) -> list[object]:
    spec = settings.spec
    flags: list[object] = ["--monitor", settings.address(ports.monitor(name))]
    if role == "apiserver":
        members = credentials.connection(home, settings.addresses("etcd"), "etcd-ca", f"{name}-etcd")
        address, tokens, gateway = map(settings.address, (name, ports.tokens(name), ports.gateway(name)))
        chosen = api_server_flags(home, name, address, tokens, gateway, members)
        flags += [f"--{flag}={value}" for flag, value in chosen.items()]
        if spec.cri and not kernel_programs.missing_packages():
            flags += ["--service-cidr", services.USUAL_CLUSTER_IPS]
        return [*flags, "--toleration-seconds", spec.toleration_seconds]
    flags += ["--connection", home.connection_file(name)]
    if role == "agent":
        flags += ["--node-timeout", spec.node_timeout]
    if name == SIMULATED_AGENT:
        return [*flags, "--simulated-nodes", spec.simulated_nodes]
    flags += ["--name", name]
    if role == "scheduler":
        flags += ["--config", home.scheduler_file]
    if role == "agent":
        flags += ["--state-dir", home.nodes / name, "--storage-root", home.volumes / name]
        flags += ["--cri", spec.cri] if spec.cri else ["--simulate"]
        flags += ["--allow-root"]
        flags += [f"--hide={each}" for each in (home.pki, home.etcd, home.nodes, home.volumes)]
        flags += [] if spec.pressure_checks else ["--no-pressure-checks"]
        flags += ["--capacity", spec.node_capacity] if spec.node_capacity else []
    return flags
