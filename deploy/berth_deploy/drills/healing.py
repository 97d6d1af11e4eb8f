"""The drills of what the controllers do, and must not do, about nodes and rollouts."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import AsyncIterator
from signal import SIGKILL

from berth import api
from berth.conventions import node_health
from berth.machinery import objects
from berth_deploy.drills import manifests
from berth_deploy.drills.harness import Harness
from berth_deploy.drills.history import DrillFailed, Invariant
from berth_deploy.drills.relay import LinkFault

# Long enough for a node without heartbeats to get its NoExecute taint.
_PAST_THE_TIMEOUT = node_health.DEFAULT_TIMEOUT_SECONDS + 5
_ROLLOUT_PODS = 400
_CANARIES = 200


def _ready(harness: Harness, app: str) -> list[api.Pod]:
    pods = harness.state.pods_of(app)
    return [pod for pod in pods if objects.ready_since(pod) is not None and not objects.is_deleting(pod)]


async def _deploy(harness: Harness, app: str, replicas: int, **pod_spec: object) -> list[api.Pod]:
    await harness.load.apply("Deployment", app, replicas, **pod_spec)
    await harness.until(
        lambda: len(harness.state.pods_of(app)) == replicas == len(_ready(harness, app)),
        f"{app} does not have {replicas} pods",
        Invariant.CONVERGES,
        poll=0.05,
    )
    return _ready(harness, app)


@contextlib.asynccontextmanager
async def _evicting_nothing(harness: Harness) -> AsyncIterator[None]:
    """Pods that any NoExecute taint would evict at once must survive the block, and a while after."""
    tolerations = [{"operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 0}]
    canaries = await _deploy(harness, "canary", _CANARIES, tolerations=tolerations)
    yield
    await asyncio.sleep(_PAST_THE_TIMEOUT)
    kept = {pod.metadata.uid for pod in harness.state.pods_of("canary") if not objects.is_deleting(pod)}
    if evicted := {pod.metadata.uid for pod in canaries} - kept:
        raise DrillFailed(Invariant.NO_EVICTION, f"{len(evicted)} of {_CANARIES} pods were evicted")
    harness.note(f"none of {_CANARIES} pods that tolerate no taint was evicted")


async def cut_off_agents(fault: LinkFault, harness: Harness) -> None:
    async with _evicting_nothing(harness):
        harness.break_links(fault, harness.spec.names("agent"), harness.api_servers)
        await asyncio.gather(harness.resumes(), asyncio.sleep(_PAST_THE_TIMEOUT))
        await harness.heal()


async def outage(harness: Harness) -> None:
    async with _evicting_nothing(harness):
        expired_leases = harness.expired_leases
        harness.send(SIGKILL, *harness.api_servers)
        await asyncio.sleep(_PAST_THE_TIMEOUT)
        harness.note(f"the leases of {harness.expired_leases - expired_leases:,} nodes have run out")
        await harness.heal()
        await harness.resumes()


async def lose_node(harness: Harness) -> None:
    (node,) = harness.spec.real_node_names
    await _deploy(harness, "tenant", 0)
    (resident,) = await _deploy(harness, "tenant", 1, **manifests.prefers_node(node, seconds=2))
    if resident.spec.node_name != node:
        raise DrillFailed(Invariant.CONVERGES, f"a pod that prefers {node} is on {resident.spec.node_name}")
    harness.send(SIGKILL, node)
    await harness.resumes()
    moved = await harness.until(
        lambda: next((pod for pod in _ready(harness, "tenant") if pod.spec.node_name != node), None),
        f"the pod of {node} runs nowhere else",
        Invariant.HEALS,
    )
    harness.note(f"the pod of {node}, which tolerated 2 s of its silence, now runs on {moved.spec.node_name}")


async def fail_over_in_rollout(harness: Harness) -> None:
    def template(step: int) -> dict[str, int]:
        return {"terminationGracePeriodSeconds": 2 * len(harness.report.rounds) + step}

    def updated() -> int:
        wanted = template(1)["terminationGracePeriodSeconds"]
        return sum(pod.spec.termination_grace_period_seconds == wanted for pod in _ready(harness, "rolling"))

    def check() -> None:
        # The defaults: a quarter more, and a quarter fewer.
        ready = len(_ready(harness, "rolling"))
        alive = sum(not objects.is_deleting(pod) for pod in harness.state.pods_of("rolling"))
        if ready < 0.75 * _ROLLOUT_PODS or alive > 1.25 * _ROLLOUT_PODS:
            counts = f"{ready} ready pods of {alive}, for {_ROLLOUT_PODS} replicas"
            raise DrillFailed(Invariant.AVAILABLE, f"revision {harness.state.revision}: {counts}")

    await _deploy(harness, "rolling", 0, **template(0))
    await _deploy(harness, "rolling", _ROLLOUT_PODS, **template(0))
    leader = await harness.leader("controller")
    harness.recorder.observers.append(check)
    await harness.load.apply("Deployment", "rolling", _ROLLOUT_PODS, **template(1))
    begun = await harness.until(updated, "the rollout has not begun", Invariant.CONVERGES)
    harness.note(f"the rollout has replaced {begun} of {_ROLLOUT_PODS} pods")
    harness.send(SIGKILL, leader)
    await harness.resumes(deposed="controller")
    await harness.until(lambda: updated() == _ROLLOUT_PODS, "the rollout has not ended", Invariant.CONVERGES)
    harness.recorder.observers.remove(check)
    harness.note("the rollout has ended, and was within its bounds at every revision")
