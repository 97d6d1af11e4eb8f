"""What a local cluster's processes are doing now."""

from __future__ import annotations

from typing import Any

from berth import Client
from berth.client.connection import Connection
from berth.errors import BerthError
from berth_deploy import elections, processes, targets
from berth_deploy.home import Home, Settings
from berth_deploy.machines import health, machine
from berth_deploy.members import EtcdMembers
from berth_deploy.processes import SUPERVISOR


def report(home: Home) -> dict[str, Any]:
    """The document that `berth status -o json` prints. Its `warnings` say what is amiss."""
    if this := machine.load(home):
        return health.report(home, this)
    settings = home.load()
    alive = processes.running(home)
    if not settings or not alive:
        return {"home": str(home.path), "running": False, "processes": [], "warnings": []}

    leaders, warnings = _leaders(home, settings)
    if SUPERVISOR not in alive:
        warnings.append("the supervisor is not running, so nothing is restarted: `berth up` starts another")
    records = processes.records(home)

    def row(name: str, role: str) -> dict[str, Any]:
        record = records.get(name)
        return {
            "name": name,
            "role": role,
            "pid": alive[name].pid if name in alive else None,
            "leader": name in leaders and name in alive,
            "state": "running" if name in alive else "restarting" if SUPERVISOR in alive else "stopped",
            "restarts": record.restarts if record else 0,
            "address": settings.address(name) if name in settings.ports else None,
            "monitor": targets.monitor_address(settings, name),
            "log": str(home.log(name)),
        }

    return {
        "home": str(home.path),
        "running": True,
        "processes": [row(name, role) for name, role in settings.spec.roles.items()],
        "supervisor": {"pid": row(SUPERVISOR, SUPERVISOR)["pid"], "log": str(home.log(SUPERVISOR))},
        "warnings": warnings,
    }


def _leaders(home: Home, settings: Settings) -> tuple[set[str], list[str]]:
    """The processes that lead, and a warning for each part that cannot tell."""
    leaders: set[str] = set()
    warnings = []
    try:
        with EtcdMembers(home, settings) as members:
            leaders |= {name for name, leads in members.leadership().items() if leads}
            if leaders and (warning := members.lack_of_room()):
                warnings.append(warning)
        if not leaders:
            warnings.append("etcd has no leader")
    except BerthError as error:
        warnings.append(f"cannot ask etcd for its leader: {error}")
    try:
        with Client(Connection.load(home.client_file), timeout=2, retry_for=0) as client:
            leaders |= {lease.spec.holder_identity for lease in elections.held(client).values()}
    except BerthError:
        warnings.append("no API server answers, so the leading scheduler and controller are not known")
    return leaders, warnings
