"""Tells Prometheus where a local cluster's processes are, since their ports are picked at random."""

import json

from berth.util import files
from berth_deploy import ports
from berth_deploy.home import Home, Settings

FILE = "prometheus-targets.json"


def monitor_address(settings: Settings, process: str) -> str | None:
    """Where a process serves its metrics and health. etcd has no such place."""
    return settings.address(port) if (port := ports.monitor(process)) in settings.ports else None


def write(home: Home, settings: Settings) -> None:
    """In the form of Prometheus's `file_sd_configs`."""
    groups = [
        {"targets": [address], "labels": {"job": f"berth-{role}", "instance": name}}
        for name, role in settings.spec.roles.items()
        if (address := monitor_address(settings, name))
    ]
    files.write(home.path / FILE, json.dumps(groups, indent=2) + "\n", durable=False)
