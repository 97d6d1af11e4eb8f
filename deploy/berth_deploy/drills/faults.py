"""The drills. Each breaks something, and says what must happen meanwhile. The harness heals and checks."""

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
from berth_deploy.drills import borrowing, chaos, healing, neighbour
from berth_deploy.drills.harness import Harness
from berth_deploy.drills.history import DrillFailed, Invariant
from berth_deploy.drills.relay import LinkFault

# A fault lasts at least this long, so that the leases that depend on the broken part run out.
_PAST_THE_LEASE = election.LEASE_SECONDS + 1
_FAST_SECONDS = 1
# Large enough that binding the gang takes fifteen etcd transactions.
_LARGE_GANG = 1500


class Drill(NamedTuple):
    summary: str
    act: Callable[[Harness], Awaitable[None]]
    needs_relay: bool = False
    # Whether its rounds follow each other for the whole `--duration`.
    is_open_ended: bool = False
    fewest_nodes: int = 0


async def _hold_fault(harness: Harness) -> None:
    await asyncio.gather(harness.resumes(), asyncio.sleep(_PAST_THE_LEASE))


async def _signal_leader(role: str, number: Signals, harness: Harness) -> None:
    name = await harness.leader(role)
    await harness.start_large_job(role)
    harness.send(number, name)
    await harness.resumes(deposed=role)


async def _cut_off_leader(fault: LinkFault, harness: Harness) -> None:
    name = await harness.leader("scheduler")
    await harness.start_large_job("scheduler")
    harness.break_links(fault, [name], harness.api_servers)
    await harness.resumes(deposed="scheduler")


async def _kill_in_mid_gang(harness: Harness) -> None:
    leader, placed = await harness.leader("scheduler"), harness.state.placed_of
    large, small = (f"{size}-gang-{len(harness.report.rounds)}" for size in ("large", "small"))
    await harness.load.gang(large, _LARGE_GANG)
    await harness.until(lambda: placed(large), "the gang was not placed")
    harness.send(SIGKILL, leader)
    term = harness.state.term("scheduler")
    await harness.until(lambda: harness.state.term("scheduler") != term, "the term goes on")
    harness.note(f"{placed(large):,} of the gang's {_LARGE_GANG:,} pods are bound")
    await harness.load.gang(small, gangs.TOGETHER_PODS)
    await harness.resumes(deposed="scheduler")
    for name, size in ((large, _LARGE_GANG), (small, gangs.TOGETHER_PODS)):
        whole = partial(lambda name, size: placed(name) == size, name, size)
        await harness.until(whole, f"{name} is not whole", Invariant.GANGS)
    harness.note("both gangs are whole")


def _busy_api_server(harness: Harness) -> str:
    """The API server that the leaders and the load use. When it fails, they all move to the other."""
    harness.api_servers.reverse()
    return harness.api_servers[-1]


async def _signal_api_server(is_busy: bool, number: Signals, harness: Harness) -> None:
    harness.send(number, _busy_api_server(harness) if is_busy else harness.api_servers[-1])
    await _hold_fault(harness)


async def _cut_off_api_server(fault: LinkFault, harness: Harness) -> None:
    harness.break_links(fault, [_busy_api_server(harness)], harness.spec.names("etcd"))
    await _hold_fault(harness)


async def _kill_etcd_leader(harness: Harness) -> None:
    harness.send(SIGKILL, await harness.leader("etcd"))
    await harness.resumes()


async def _isolate_etcd_members(harness: Harness) -> None:
    # Each in turn, so that the leader and the API servers' own member are among them.
    for member in harness.spec.names("etcd"):
        chaos.isolate(harness, member, "blackhole")
        await asyncio.gather(harness.next_bind(harness.now()), asyncio.sleep(_PAST_THE_LEASE))
        await harness.next_bind(harness.now())
        await harness.heal()
        await asyncio.sleep(1)


async def _lose_quorum(harness: Harness) -> None:
    harness.send(SIGKILL, *harness.rng.sample(harness.spec.names("etcd"), 2))
    await asyncio.sleep(_PAST_THE_LEASE)
    async with AsyncClient(harness.cluster.connection, retry_for=0) as client:
        asked, outcome = time.monotonic(), "was answered"
        try:
            await client.list("pods")
        except Unavailable as error:
            outcome = f"failed: {error}"
    seconds = time.monotonic() - asked
    harness.note(f"after {seconds:.3f} s, a call {outcome}")
    if seconds > _FAST_SECONDS or "no quorum" not in outcome:
        raise DrillFailed(Invariant.FAILS_FAST, f"after {seconds:.3f} s, a call {outcome}")
    await harness.heal()
    await harness.resumes()


async def _kill_both_leaders(harness: Harness) -> None:
    names = await harness.leader("scheduler"), await harness.leader("etcd")
    await harness.start_large_job("scheduler")
    harness.send(SIGKILL, *names)
    await harness.resumes(deposed="scheduler")


async def _kill_agents(harness: Harness) -> None:
    harness.send(SIGKILL, *harness.spec.names("agent"))
    await _hold_fault(harness)


async def _compact_under_watchers(harness: Harness) -> None:
    server, leader = harness.api_servers[-1], await harness.leader("scheduler")
    harness.send(SIGSTOP, next(name for name in harness.spec.names("scheduler") if name != leader))
    # Cut the links, because a watch notices a compaction only when it reconnects.
    harness.break_links("cut", [server], harness.spec.names("etcd"))
    listings = len(harness.watchers[server].segments)
    await _hold_fault(harness)
    harness.note(f"compact etcd at revision {await harness.recorder.compact()}")
    await harness.heal()
    await harness.until(
        lambda: len(harness.watchers[server].segments) > listings,
        "nobody was told to relist",
        Invariant.WATCHES,
    )
    harness.note(f"the watcher on {server} has listed again")


async def _restart_in_turn(harness: Harness) -> None:
    for name in harness.spec.roles:
        harness.send(SIGTERM, name)
        await harness.cluster.ended(name)
        await harness.next_bind(harness.now())
        await harness.cluster.heal()


async def _kill_everything(harness: Harness) -> None:
    await harness.start_large_job("scheduler")
    harness.send(SIGKILL, *harness.spec.roles)
    await harness.heal()
    await harness.resumes()


async def _saturate(harness: Harness) -> None:
    async def leaders() -> object:
        return dict(harness.state.leaders), await harness.leader("etcd")

    names = [f"burner-{number}" for number in range(2 * len(os.sched_getaffinity(0)))]
    before, expired_leases = await leaders(), harness.expired_leases
    spin = programs.python("-c", "while True: pass")
    for name in names:
        harness.cluster.start_extra(programs.Program(name, "burner", spin))
    harness.record_fault(f"keep every core busy with {len(names)} spinning processes")
    while time.monotonic() < harness.deadline:
        await asyncio.sleep(1)
        if (now := await leaders()) != before:
            raise DrillFailed(Invariant.STEADY, f"the leaders were {before}, and are {now}")
        if expired := harness.expired_leases - expired_leases:
            raise DrillFailed(Invariant.STEADY, f"the leases of {expired} nodes ran out")
    for name in names:
        harness.cluster.send(SIGKILL, name)


_HOW = {"kill": (SIGKILL, "kill -9"), "stop": (SIGTERM, "SIGTERM to"), "freeze": (SIGSTOP, "Freeze and wake")}
_LINK_VERBS: dict[LinkFault, str] = {"cut": "Cut", "blackhole": "Black-hole"}

DRILLS = {
    **{
        f"{role}-{name}": Drill(f"{verb} the leading {role} in {work}", partial(_signal_leader, role, number))
        for role, work in (("scheduler", "mid-batch"), ("controller", "mid-scale-up"))
        for name, (number, verb) in _HOW.items()
    },
    **{
        f"{which}-{name}": Drill(
            f"{_HOW[name][1]} {whose}", partial(_signal_api_server, is_busy, _HOW[name][0])
        )
        for which, whose, is_busy in (
            ("apiserver", "the leaders' own API server", True),
            ("spare-apiserver", "the other API server", False),
        )
        for name in ("kill", "freeze")
    },
    "gang-failover": Drill("kill -9 the leading scheduler in mid-gang", _kill_in_mid_gang),
    "queue-failover": Drill(
        "kill -9 the leading scheduler as queues borrow and reclaim", borrowing.fail_over
    ),
    "etcd-leader-kill": Drill("kill -9 etcd's leader", _kill_etcd_leader),
    "etcd-isolate": Drill("Black-hole each etcd member from its peers", _isolate_etcd_members, True),
    "etcd-quorum": Drill("kill -9 two etcd members, and bring them back", _lose_quorum),
    "both-leaders-kill": Drill("kill -9 the leading scheduler and etcd's leader", _kill_both_leaders),
    **{
        f"{which}-{fault}": Drill(f"{verb} the links {between}", partial(act, fault), True)
        for which, between, act in (
            ("scheduler", "from the leading scheduler to all API servers", _cut_off_leader),
            ("apiserver", "from the leaders' API server to etcd", _cut_off_api_server),
            ("agent", "from the agents to all API servers", healing.cut_off_agents),
        )
        for fault, verb in _LINK_VERBS.items()
    },
    "compaction": Drill("Compact etcd under stalled watchers", _compact_under_watchers, True),
    "agent-kill": Drill("kill -9 the agents, and start them again", _kill_agents),
    "node-loss": Drill("Lose a node until its pods run elsewhere", healing.lose_node),
    "rollout-failover": Drill("kill -9 the leading controller in mid-rollout", healing.fail_over_in_rollout),
    "control-plane-outage": Drill(
        "kill -9 all API servers for longer than the node timeout", healing.outage, fewest_nodes=5000
    ),
    "noisy-neighbour": Drill(
        "One user applies heavy objects while another deploys", neighbour.disturb, fewest_nodes=1000
    ),
    "rolling-restart": Drill("Restart every process in turn", _restart_in_turn),
    "all-kill": Drill("kill -9 every process at once", _kill_everything),
    "saturation": Drill("No fault, but every core is busy for the duration", _saturate, is_open_ended=True),
    "chaos": Drill("A seeded mix of overlapping faults for the duration", chaos.episode, True, True),
}
