"""The drills. Each breaks something, and says what must happen meanwhile. The stage heals and checks."""

from __future__ import annotations

import asyncio
import os
import time
from collections.abc import Awaitable, Callable
from functools import partial
from signal import SIGKILL, SIGSTOP, SIGTERM, Signals
from typing import NamedTuple

from berth import AsyncClient, Unavailable
from berth.component import election
from berth.conventions import gangs
from berth_deploy import programs
from berth_deploy.drills import chaos, healing
from berth_deploy.drills.history import Broken, Promise
from berth_deploy.drills.relay import Damage
from berth_deploy.drills.stage import Stage

# A fault lasts at least this long, so that whatever rests on the broken part has to do without it.
_PAST_THE_LEASE = election.LEASE_SECONDS + 1
_FAST_SECONDS = 1
# Fifteen transactions.
_LARGE_GANG = 1500


class Drill(NamedTuple):
    summary: str
    act: Callable[[Stage], Awaitable[None]]
    needs_relay: bool = False
    # Whether its rounds follow each other for the whole `--duration`.
    is_open_ended: bool = False
    fewest_nodes: int = 0


async def _outlast(stage: Stage, seconds: float = _PAST_THE_LEASE) -> None:
    await asyncio.gather(stage.resumes(), asyncio.sleep(seconds))


async def _signal_leader(role: str, number: Signals, stage: Stage) -> None:
    name = await stage.leader(role)
    await stage.get_busy(role)
    stage.send(number, name)
    await stage.resumes(deposed=role)


async def _cut_off_leader(damage: Damage, stage: Stage) -> None:
    name = await stage.leader("scheduler")
    await stage.get_busy("scheduler")
    stage.break_links(damage, [name], stage.api_servers)
    await stage.resumes(deposed="scheduler")


async def _kill_in_mid_gang(stage: Stage) -> None:
    leader, placed = await stage.leader("scheduler"), stage.world.placed_of
    large, small = (f"{size}-gang-{len(stage.report.rounds)}" for size in ("large", "small"))
    await stage.load.gang(large, _LARGE_GANG)
    await stage.until(lambda: placed(large), Promise.GOES_ON, "the gang was not placed")
    stage.send(SIGKILL, leader)
    term = stage.world.term("scheduler")
    await stage.until(lambda: stage.world.term("scheduler") != term, Promise.GOES_ON, "the term goes on")
    stage.note(f"{placed(large):,} of the gang's {_LARGE_GANG:,} pods are bound")
    await stage.load.gang(small, gangs.TOGETHER_PODS)
    await stage.resumes(deposed="scheduler")
    for name, size in ((large, _LARGE_GANG), (small, gangs.TOGETHER_PODS)):
        whole = partial(lambda name, size: placed(name) == size, name, size)
        await stage.until(whole, Promise.GANGS, f"{name} is not whole")
    stage.note("both gangs are whole")


def _busy_api_server(stage: Stage) -> str:
    """The one that the leaders and the load use. A fault of it moves them all to the other."""
    stage.api_servers.reverse()
    return stage.api_servers[-1]


async def _signal_api_server(number: Signals, stage: Stage) -> None:
    stage.send(number, _busy_api_server(stage))
    await _outlast(stage)


async def _signal_spare_api_server(number: Signals, stage: Stage) -> None:
    stage.send(number, stage.api_servers[-1])
    await _outlast(stage)


async def _cut_off_api_server(damage: Damage, stage: Stage) -> None:
    stage.break_links(damage, [_busy_api_server(stage)], stage.rig.shape.names("etcd"))
    await _outlast(stage)


async def _kill_etcd_leader(stage: Stage) -> None:
    stage.send(SIGKILL, await stage.leader("etcd"))
    await stage.resumes()


async def _isolate_etcd_members(stage: Stage) -> None:
    # Each in turn, so that the leader and the API servers' own member are among them.
    for member in stage.rig.shape.names("etcd"):
        chaos.isolate(stage, member, "blackhole")
        await asyncio.gather(stage.next_bind(stage.now()), asyncio.sleep(_PAST_THE_LEASE))
        await stage.next_bind(stage.now())
        await stage.heal()
        await asyncio.sleep(1)


async def _lose_quorum(stage: Stage) -> None:
    stage.send(SIGKILL, *stage.chance.sample(stage.rig.shape.names("etcd"), 2))
    await asyncio.sleep(_PAST_THE_LEASE)
    async with AsyncClient(stage.rig.connection, retry_for=0) as client:
        asked, outcome = time.monotonic(), "was answered"
        try:
            await client.list("pods")
        except Unavailable as error:
            outcome = f"failed: {error}"
    seconds = time.monotonic() - asked
    stage.note(f"after {seconds:.3f} s, a call {outcome}")
    if seconds > _FAST_SECONDS or "no quorum" not in outcome:
        raise Broken(Promise.FAILS_FAST, f"after {seconds:.3f} s, a call {outcome}")
    await stage.heal()
    await stage.resumes()


async def _kill_both_leaders(stage: Stage) -> None:
    names = await stage.leader("scheduler"), await stage.leader("etcd")
    await stage.get_busy("scheduler")
    stage.send(SIGKILL, *names)
    await stage.resumes(deposed="scheduler")


async def _kill_agents(stage: Stage) -> None:
    stage.send(SIGKILL, *stage.rig.shape.names("agent"))
    await _outlast(stage)


async def _compact_under_watchers(stage: Stage) -> None:
    server, leader = stage.api_servers[-1], await stage.leader("scheduler")
    stage.send(SIGSTOP, next(name for name in stage.rig.shape.names("scheduler") if name != leader))
    # Only a watch that has to be opened again meets the compaction.
    stage.break_links("cut", [server], stage.rig.shape.names("etcd"))
    listings = len(stage.watchers[server].stretches)
    await _outlast(stage)
    stage.note(f"compact etcd at revision {await stage.recorder.compact()}")
    await stage.heal()
    await stage.until(
        lambda: len(stage.watchers[server].stretches) > listings, Promise.WATCHES, "nobody was told to relist"
    )
    stage.note(f"the watcher on {server} has listed again")


async def _restart_in_turn(stage: Stage) -> None:
    for name in stage.rig.shape.roles:
        stage.send(SIGTERM, name)
        await stage.rig.ended(name)
        await stage.next_bind(stage.now())
        await stage.rig.heal()


async def _kill_everything(stage: Stage) -> None:
    await stage.get_busy("scheduler")
    stage.send(SIGKILL, *stage.rig.shape.roles)
    await stage.heal()
    await stage.resumes()


async def _saturate(stage: Stage) -> None:
    async def leaders() -> object:
        return dict(stage.world.leaders), await stage.leader("etcd")

    names = [f"burner-{number}" for number in range(2 * len(os.sched_getaffinity(0)))]
    before, lapses = await leaders(), stage.lapses
    for name in names:
        stage.rig.run_beside(programs.Program(name, "burner", programs.python("-c", "while True: pass")))
    stage.strike(f"keep every core busy with {len(names)} spinning processes")
    while time.monotonic() < stage.closing_time:
        await asyncio.sleep(1)
        if (now := await leaders()) != before:
            raise Broken(Promise.STEADY, f"the leaders were {before}, and are {now}")
        if stage.lapses > lapses:
            raise Broken(Promise.STEADY, f"the leases of {stage.lapses - lapses} nodes ran out")
    for name in names:
        stage.rig.send(SIGKILL, name)


_HOW = {"kill": (SIGKILL, "kill -9"), "stop": (SIGTERM, "SIGTERM to"), "freeze": (SIGSTOP, "Freeze and wake")}
_DAMAGE: dict[Damage, str] = {"cut": "Cut", "blackhole": "Black-hole"}

DRILLS = {
    **{
        f"{role}-{name}": Drill(f"{verb} the leading {role} in {work}", partial(_signal_leader, role, number))
        for role, work in (("scheduler", "mid-batch"), ("controller", "mid-scale-up"))
        for name, (number, verb) in _HOW.items()
    },
    **{
        f"{which}-{name}": Drill(f"{_HOW[name][1]} {whose}", partial(act, _HOW[name][0]))
        for which, whose, act in (
            ("apiserver", "the leaders' own API server", _signal_api_server),
            ("spare-apiserver", "the other API server", _signal_spare_api_server),
        )
        for name in ("kill", "freeze")
    },
    "gang-failover": Drill("kill -9 the leading scheduler in mid-gang", _kill_in_mid_gang),
    "etcd-leader-kill": Drill("kill -9 etcd's leader", _kill_etcd_leader),
    "etcd-isolate": Drill("Black-hole each etcd member from its peers", _isolate_etcd_members, True),
    "etcd-quorum": Drill("kill -9 two etcd members, and bring them back", _lose_quorum),
    "both-leaders-kill": Drill("kill -9 the leading scheduler and etcd's leader", _kill_both_leaders),
    **{
        f"{which}-{damage}": Drill(f"{verb} the links {between}", partial(act, damage), True)
        for which, between, act in (
            ("scheduler", "from the leading scheduler to all API servers", _cut_off_leader),
            ("apiserver", "from the leaders' API server to etcd", _cut_off_api_server),
            ("agent", "from the agents to all API servers", healing.cut_off_agents),
        )
        for damage, verb in _DAMAGE.items()
    },
    "compaction": Drill("Compact etcd under stalled watchers", _compact_under_watchers, True),
    "agent-kill": Drill("kill -9 the agents, and start them again", _kill_agents),
    "node-loss": Drill("Lose a node until its pods run elsewhere", healing.lose_node),
    "rollout-failover": Drill("kill -9 the leading controller in mid-rollout", healing.fail_over_in_rollout),
    "control-plane-outage": Drill(
        "kill -9 all API servers for longer than the node timeout", healing.outage, fewest_nodes=5000
    ),
    "rolling-restart": Drill("Restart every process in turn", _restart_in_turn),
    "all-kill": Drill("kill -9 every process at once", _kill_everything),
    "saturation": Drill("No fault, but every core is busy for the duration", _saturate, is_open_ended=True),
    "chaos": Drill("A seeded mix of overlapping faults for the duration", chaos.episode, True, True),
}
