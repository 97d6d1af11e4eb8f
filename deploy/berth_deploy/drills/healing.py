"""The drills of what the controllers do, and must not do, about nodes and rollouts."""

from __future__ import annotations

import asyncio
import contextlib
from collections.abc import AsyncIterator
from signal import SIGKILL

from berth import api
from berth.machinery import objects
from berth_deploy.drills import manifests
from berth_deploy.drills.history import Broken, Promise
from berth_deploy.drills.relay import Damage
from berth_deploy.drills.stage import Stage

# A silent node has its evicting taint by then.
_PAST_THE_TIMEOUT = 5
_ROLLOUT_PODS = 400
_CANARIES = 200


def _ready(stage: Stage, app: str) -> list[api.Pod]:
    pods = stage.world.pods_of(app)
    return [pod for pod in pods if objects.ready_since(pod) is not None and not objects.is_deleting(pod)]


async def _deploy(stage: Stage, app: str, replicas: int, **pod_spec: object) -> list[api.Pod]:
    await stage.load.apply("Deployment", app, replicas, **pod_spec)
    await stage.until(
        lambda: len(stage.world.pods_of(app)) == replicas == len(_ready(stage, app)),
        Promise.CONVERGES,
        f"{app} does not have {replicas} pods",
        poll=0.05,
    )
    return _ready(stage, app)


@contextlib.asynccontextmanager
async def _evicting_nothing(stage: Stage) -> AsyncIterator[None]:
    """Pods that any NoExecute taint would evict at once must outlast the block, and its aftermath."""
    impatient = [{"operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 0}]
    before = {pod.metadata.uid for pod in await _deploy(stage, "canary", _CANARIES, tolerations=impatient)}
    yield
    await asyncio.sleep(stage.rig.shape.node_timeout + _PAST_THE_TIMEOUT)
    kept = {pod.metadata.uid for pod in stage.world.pods_of("canary") if not objects.is_deleting(pod)}
    if evicted := before - kept:
        raise Broken(Promise.NO_EVICTION, f"{len(evicted)} of {_CANARIES} pods were evicted")
    stage.note(f"none of {_CANARIES} pods that tolerate no taint was evicted")


async def cut_off_agents(damage: Damage, stage: Stage) -> None:
    async with _evicting_nothing(stage):
        stage.break_links(damage, stage.rig.shape.names("agent"), stage.api_servers)
        await asyncio.gather(stage.resumes(), asyncio.sleep(stage.rig.shape.node_timeout + _PAST_THE_TIMEOUT))
        await stage.heal()


async def outage(stage: Stage) -> None:
    async with _evicting_nothing(stage):
        lapses = stage.lapses
        stage.send(SIGKILL, *stage.api_servers)
        await asyncio.sleep(stage.rig.shape.node_timeout + _PAST_THE_TIMEOUT)
        stage.note(f"the leases of {stage.lapses - lapses:,} nodes have run out")
        await stage.heal()
        await stage.resumes()


async def lose_node(stage: Stage) -> None:
    (node,) = stage.rig.shape.real_node_names
    await _deploy(stage, "tenant", 0)
    (tenant,) = await _deploy(stage, "tenant", 1, **manifests.restless(node, seconds=2))
    if tenant.spec.node_name != node:
        raise Broken(Promise.CONVERGES, f"a pod that prefers {node} is on {tenant.spec.node_name}")
    stage.send(SIGKILL, node)
    await stage.resumes()
    moved = await stage.until(
        lambda: next((pod for pod in _ready(stage, "tenant") if pod.spec.node_name != node), None),
        Promise.HEALS,
        f"the pod of {node} runs nowhere else",
    )
    stage.note(f"the pod of {node}, which tolerated 2 s of its silence, now runs on {moved.spec.node_name}")


async def fail_over_in_rollout(stage: Stage) -> None:
    def template(step: int) -> dict[str, int]:
        return {"terminationGracePeriodSeconds": 2 * len(stage.report.rounds) + step}

    def updated() -> int:
        wanted = template(1)["terminationGracePeriodSeconds"]
        return sum(pod.spec.termination_grace_period_seconds == wanted for pod in _ready(stage, "rolling"))

    def check() -> None:
        # The defaults: a quarter more, and a quarter fewer.
        ready = len(_ready(stage, "rolling"))
        alive = sum(not objects.is_deleting(pod) for pod in stage.world.pods_of("rolling"))
        if ready < 0.75 * _ROLLOUT_PODS or alive > 1.25 * _ROLLOUT_PODS:
            counts = f"{ready} ready pods of {alive}, for {_ROLLOUT_PODS} replicas"
            raise Broken(Promise.AVAILABLE, f"revision {stage.world.revision}: {counts}")

    await _deploy(stage, "rolling", 0, **template(0))
    await _deploy(stage, "rolling", _ROLLOUT_PODS, **template(0))
    leader = await stage.leader("controller")
    stage.recorder.observers.append(check)
    await stage.load.apply("Deployment", "rolling", _ROLLOUT_PODS, **template(1))
    begun = await stage.until(updated, Promise.CONVERGES, "the rollout has not begun")
    stage.note(f"the rollout has replaced {begun} of {_ROLLOUT_PODS} pods")
    stage.send(SIGKILL, leader)
    await stage.resumes(deposed="controller")
    await stage.until(lambda: updated() == _ROLLOUT_PODS, Promise.CONVERGES, "the rollout has not ended")
    stage.recorder.observers.remove(check)
    stage.note("the rollout has ended, and was within its bounds at every revision")
