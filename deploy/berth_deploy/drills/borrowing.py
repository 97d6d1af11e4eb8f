"""The drill of queues: two borrow from a third, which takes its quota back, and a leader dies in each step.

Amounts are in pods, which are all of one size. The checker judges each bind and each victim.
"""

from __future__ import annotations

import asyncio
from collections.abc import Iterator
from signal import SIGKILL
from typing import Any

from berth.conventions import gangs
from berth_deploy.drills import manifests
from berth_deploy.drills.harness import Harness
from berth_deploy.drills.history import DrillFailed, Invariant

_POD_MILLICORES = 10
# Each name is a ClusterQueue's and its namespace's. Once all are busy, each has just its nominal quota.
_NOMINAL = {"lender": 300, "singles": 100, "gangs": 20}
_LENDING_LIMIT, _GANGS_BORROWING_LIMIT = 250, 30
_LIMITS = {"lender": {"lendingLimit": _LENDING_LIMIT}, "gangs": {"borrowingLimit": _GANGS_BORROWING_LIMIT}}
_GANG_PODS = 5
_GANGS = [f"team-{number}" for number in range(12)]
# More pods than either queue's quota and borrowing allow.
_SINGLES_WANTED, _LENDER_WANTED = 400, 320
_QUIET_SECONDS = 2


def _manifest(version: str, kind: str, name: str, namespace: str = "", **fields: Any) -> dict[str, Any]:
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name, "namespace": namespace}, **fields}


def queues() -> Iterator[dict[str, Any]]:
    kueue = "kueue.x-k8s.io/v1beta2"
    yield _manifest(kueue, "ResourceFlavor", "any")
    for name, nominal in _NOMINAL.items():
        amounts = {"nominalQuota": nominal, **_LIMITS.get(name, {})}
        quota = {"name": "cpu"} | {field: f"{pods * _POD_MILLICORES}m" for field, pods in amounts.items()}
        spec = {
            "namespaceSelector": {},
            "cohortName": "drill",
            "preemption": {"reclaimWithinCohort": "Any"},
            "resourceGroups": [
                {"coveredResources": ["cpu"], "flavors": [{"name": "any", "resources": [quota]}]}
            ],
        }
        yield _manifest("v1", "Namespace", name)
        yield _manifest(kueue, "ClusterQueue", name, spec=spec)
        yield _manifest(kueue, "LocalQueue", "default", name, spec={"clusterQueue": name})
    for name in _GANGS:
        yield _manifest(
            "scheduling.x-k8s.io/v1alpha1", "PodGroup", name, "gangs", spec={"minMember": _GANG_PODS}
        )


async def _scale(harness: Harness, app: str, replicas: int) -> None:
    manifest = manifests.workload("ReplicaSet", app, replicas)
    template = manifest["spec"]["template"]
    template["spec"] = manifests.pod_spec(f"{_POD_MILLICORES}m")
    manifest["metadata"]["namespace"] = "gangs" if app in _GANGS else app
    if app in _GANGS:
        template["metadata"]["labels"] = {"app": app, gangs.LABEL: app}
    await harness.load.apply_manifest(manifest)


def _running(harness: Harness) -> dict[str, int]:
    return {name: harness.state.staying[name, "any", "cpu"] // _POD_MILLICORES for name in _NOMINAL}


async def _wait_for_pod_counts(harness: Harness, wanted: dict[str, int], promise: Invariant) -> None:
    try:
        await harness.until(lambda: _running(harness) == wanted, "", promise)
    except DrillFailed:
        raise DrillFailed(promise, f"the queues' pods stay at {_running(harness)}, not {wanted}") from None


async def _kill_leader(harness: Harness) -> None:
    term = harness.state.term("scheduler")
    harness.send(SIGKILL, await harness.leader("scheduler"))
    await harness.until(lambda: harness.state.term("scheduler") != term, "the term goes on")
    harness.note(f"the queues' pods: {_running(harness)}")


async def _borrow(harness: Harness) -> None:
    for name in _GANGS:
        await _scale(harness, name, _GANG_PODS)
    wanted = {"lender": 0, "singles": 0, "gangs": _NOMINAL["gangs"] + _GANGS_BORROWING_LIMIT}
    await _wait_for_pod_counts(harness, wanted, Invariant.GOES_ON)
    await _scale(harness, "singles", _SINGLES_WANTED)
    await harness.until(lambda: _running(harness)["singles"] > _NOMINAL["singles"], "nothing is borrowed")
    await _kill_leader(harness)
    await harness.resumes(deposed="scheduler")
    wanted["singles"] = _NOMINAL["singles"] + _LENDING_LIMIT - _GANGS_BORROWING_LIMIT
    await _wait_for_pod_counts(harness, wanted, Invariant.GOES_ON)
    harness.note(f"all {_LENDING_LIMIT} that may be lent are borrowed")


async def _reclaim(harness: Harness) -> None:
    checker = harness.recorder.checker
    before = checker.victims
    await _scale(harness, "lender", _LENDER_WANTED)
    await harness.until(lambda: checker.victims > before, "nothing is reclaimed", Invariant.RECLAIMS)
    await _kill_leader(harness)
    await _wait_for_pod_counts(harness, _NOMINAL, Invariant.RECLAIMS)
    settled = checker.victims
    # Every queue still has pods waiting, and may preempt.
    await asyncio.sleep(_QUIET_SECONDS)
    if checker.victims != settled or settled - before > _LENDING_LIMIT + _GANG_PODS:
        counts = f"{settled - before} pods were preempted, and then {checker.victims - settled} more"
        raise DrillFailed(Invariant.RECLAIMS, f"{counts}, though {_LENDING_LIMIT} were lent")
    for name in _GANGS:
        if (left := harness.state.staying_of(name)) not in (0, _GANG_PODS):
            raise DrillFailed(Invariant.GANGS, f"{left} of the {_GANG_PODS} pods of {name} were left running")
    harness.note(f"each queue has its nominal quota, after {settled - before} preemptions")


async def fail_over(harness: Harness) -> None:
    for manifest in queues():
        await harness.load.apply_manifest(manifest)
    await _borrow(harness)
    await _reclaim(harness)
    for app in ("lender", "singles", *_GANGS):
        await _scale(harness, app, 0)
