"""The systemd units that a machine needs, and the variables with which each runs."""

import importlib.resources
import re
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

import psutil

from berth.client.connection import Connection
from berth.conventions import identities
from berth.errors import Invalid, Unavailable
from berth.util import files
from berth_agent.options import NODE_ADDRESS
from berth_deploy import etcd, ports, programs
from berth_deploy.cluster_spec import ClusterSpec
from berth_deploy.home import Home
from berth_deploy.machines.machine import (
    API_PORT,
    ETCD_PORT,
    GATEWAY_PORT,
    MONITOR_PORTS,
    TOKEN_PORT,
    ControlPlane,
    Machine,
)

# The paths in the packaged unit files, which are replaced with this machine's.
_USUAL_HOME, _USUAL_PYTHON = "/var/lib/berth", "/opt/berth/bin/python"
_LOCAL = """\
# Your own variables, for all of this machine's services. They win over the other files here,
# which Berth writes anew. Every flag has one: BERTH_AGENT_CAPACITY is `berth agent --capacity`.
"""


def check_paths(home: Home, cri: str | None) -> None:
    """Allow only characters that have no special meaning in a unit file or in a list of values."""
    for what, path in (("BERTH_HOME", home.path), ("Berth's Python", sys.executable), ("--cri", cri or "")):
        if not re.fullmatch(r"[\w./+@-]*", str(path), re.ASCII):
            raise Invalid(
                f"{what} is {str(path)!r}: on a machine, it may have only letters, digits and _./+@-"
            )


def folder(home: Home) -> Path:
    return home.path / "systemd"


def etcd_copy(home: Home) -> Path:
    return home.path / "bin" / "etcd"


def write(home: Home, machine: Machine, peers: Mapping[str, str] | None = None) -> None:
    """Write the units and their environment files. The connection files must exist already.

    `peers` are the URLs of etcd's members, where those may differ from the control plane's list.
    """
    settings = home.path / "env"
    for each in (settings, folder(home), home.nodes, home.volumes):
        each.mkdir(mode=0o700, exist_ok=True)
    # A process pod that runs as another user has to get through to its own folder.
    for each in (home.path, home.nodes):
        each.chmod(each.stat().st_mode | 0o011)
    wanted = {"agent": _variables("agent", _agent(home, machine))}
    if machine.control_plane:
        # Create it now, because the agent can hide only existing folders from pods.
        home.backups.mkdir(mode=0o700, exist_ok=True)
        wanted |= _control_plane(home, machine, machine.control_plane, peers)
    for service, variables in wanted.items():
        files.write(settings / service, "".join(f"{name}={value}\n" for name, value in variables.items()))
    if not (settings / "local").exists():
        files.write(settings / "local", _LOCAL)

    paths = {_USUAL_HOME: str(home.path), _USUAL_PYTHON: sys.executable}
    for unit in (
        "berth.target",
        "berth.slice",
        *(f"berth-{service}.service" for service in (*wanted, "pods")),
    ):
        text = (importlib.resources.files("berth_deploy") / "systemd" / unit).read_text()
        files.write(folder(home) / unit, re.sub("|".join(paths), lambda usual: paths[usual[0]], text))
        (folder(home) / unit).chmod(0o644)


def reserved(memory: int, has_control_plane: bool) -> str:
    """The agent's --reserved: resources withheld from pods, on a machine with this much memory."""
    mebibytes = 256 + min(memory // 20 >> 20, 4096) + 1024 * has_control_plane
    return f"cpu={500 if has_control_plane else 100}m,memory={min(mebibytes, memory >> 21)}Mi"


def systemctl(*words: str) -> str:
    """Raises Unavailable if it fails."""
    try:
        done = subprocess.run(["systemctl", *words], stdin=subprocess.DEVNULL, capture_output=True, text=True)
    except OSError as error:
        raise Unavailable(f"cannot run systemctl: {error.strerror}") from error
    if done.returncode:
        raise Unavailable(f"systemctl {' '.join(words)}: {done.stderr.strip()}")
    return done.stdout


def _agent(home: Home, machine: Machine) -> dict[str, object]:
    flags: dict[str, object] = {
        "name": machine.name,
        "connection": home.connection_file("agent"),
        "state-dir": home.nodes / machine.name,
        "storage-root": home.volumes / machine.name,
        "hide": f"{home.path}:{home.backups}" if machine.control_plane else home.path,
        "reserved": reserved(psutil.virtual_memory().total, bool(machine.control_plane)),
    }
    if machine.opens_node_ports:
        flags["node-port-address"] = NODE_ADDRESS
    if machine.cri:
        flags["cri"] = machine.cri
    if machine.control_plane:
        flags["labels"] = f"{identities.CONTROL_PLANE_LABEL}="
        flags["taints"] = f"{identities.CONTROL_PLANE_LABEL}:NoSchedule"
    return flags


def _control_plane(
    home: Home, machine: Machine, plane: ControlPlane, peers: Mapping[str, str] | None
) -> dict[str, Mapping[str, object]]:
    name, ip = machine.name, plane.addresses[machine.name]
    members = Connection.load(home.connection_file("apiserver-1"))
    address, tokens, gateway = (f"{ip}:{port}" for port in (API_PORT, TOKEN_PORT, GATEWAY_PORT))
    flags = programs.api_server_flags(home, "apiserver-1", address, tokens, gateway, members)
    flags |= {"advertise": home.client_file, "etcd-follow": home.connection_file("apiserver-1")}
    assert plane.network
    # On loopback, agents do not use nftables, so Services must keep to loopback addresses.
    if not ip.startswith("127."):
        flags["service-cidr"] = plane.network.service_cidr
    wanted = {"apiserver": _variables("apiserver", flags), "defaults": {"BERTH_HOME": home.path}}
    wanted["upkeep"] = {"BERTH_HOME": home.path, **_variables("upkeep", {"backup-dir": home.backups})}
    network = dict(zip(("pod-cidr", "service-cidr", "pod-routing"), plane.network, strict=True))
    for role, more in ("scheduler", {}), ("controller", network):
        wanted[role] = _variables(
            role, {"name": name, "connection": home.connection_file(f"{role}-1"), **more}
        )
    if not plane.etcd_servers:
        flags = etcd.flags(
            home,
            "etcd-1",
            name,
            f"{ip}:{ETCD_PORT}",
            peers or plane.peer_urls,
            ClusterSpec().etcd_quota_bytes,
        )
        flags["initial-cluster-state"] = "existing" if machine.is_replacement else "new"
        wanted["etcd"] = _prefixed("etcd", flags) | etcd.variables()
    return wanted


def _variables(role: str, flags: Mapping[str, object]) -> Mapping[str, object]:
    return _prefixed(f"berth-{role}", {**flags, "monitor": f"{ports.HOST}:{MONITOR_PORTS[role]}"})


def _prefixed(prefix: str, flags: Mapping[str, object]) -> dict[str, object]:
    return {f"{prefix}-{flag}".upper().replace("-", "_"): value for flag, value in flags.items()}
