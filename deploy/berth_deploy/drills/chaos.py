"""Faults drawn by chance. They overlap and may take a majority, so only safety is due until they heal."""

from __future__ import annotations

import asyncio
from signal import SIGKILL, SIGSTOP, SIGTERM

from berth_deploy.drills.relay import Damage
from berth_deploy.drills.stage import Stage

_ROLES = ("scheduler", "scheduler", "controller", "apiserver", "apiserver", "etcd", "etcd", "agent")
_SIGNALS = (SIGKILL, SIGTERM, SIGSTOP)
_DAMAGES: tuple[Damage, ...] = ("cut", "blackhole")


def isolate(stage: Stage, name: str, damage: Damage) -> None:
    """Break a process's links to all that it depends on."""
    shape = stage.rig.shape
    role = shape.roles[name]
    servers = [
        each for each in shape.names("etcd" if role in ("etcd", "apiserver") else "apiserver") if each != name
    ]
    stage.break_links(damage, [name], servers)
    if role == "etcd":
        stage.break_links(damage, servers, [name])


async def episode(stage: Stage) -> None:
    chance, shape = stage.chance, stage.rig.shape
    leaders = {role: await stage.leader(role) for role in ("etcd", "scheduler", "controller")}
    if chance.random() < 0.3:
        stage.note(f"compact etcd at revision {await stage.recorder.compact()}")
    if busy := chance.choice((None, "scheduler", "controller")):
        await stage.get_busy(busy)
    for _ in range(chance.randint(1, 4)):
        role = chance.choice(_ROLES)
        name = chance.choice(shape.names(role))
        if chance.random() < 0.7:
            name = leaders.get(role, name)
        number, damage, is_signal = chance.choice(_SIGNALS), chance.choice(_DAMAGES), chance.random() < 0.6
        if not is_signal:
            isolate(stage, name, damage)
        elif name not in stage.rig.harmed:
            stage.send(number, name)
        await asyncio.sleep(chance.choice((0, 0.05, 0.5, 2)))
    await asyncio.sleep(chance.uniform(0, 5))
