"""Random faults. They overlap and may break etcd's quorum, so only safety is checked until they heal."""

import asyncio
from signal import SIGKILL, SIGSTOP, SIGTERM

from berth_deploy.drills.harness import Harness
from berth_deploy.drills.relay import LinkFault

_ROLES = ("scheduler", "scheduler", "controller", "apiserver", "apiserver", "etcd", "etcd", "agent")
_SIGNALS = (SIGKILL, SIGTERM, SIGSTOP)
_LINK_FAULTS: tuple[LinkFault, ...] = ("cut", "blackhole")


def isolate(harness: Harness, name: str, fault: LinkFault) -> None:
    """Break a process's links to all that it depends on."""
    spec = harness.spec
    role = spec.roles[name]
    servers = [
        each for each in spec.names("etcd" if role in ("etcd", "apiserver") else "apiserver") if each != name
    ]
    harness.break_links(fault, [name], servers)
    if role == "etcd":
        harness.break_links(fault, servers, [name])


async def episode(harness: Harness) -> None:
    rng, spec = harness.rng, harness.spec
    leaders = {role: await harness.leader(role) for role in ("etcd", "scheduler", "controller")}
    if rng.random() < 0.3:
        harness.note(f"compact etcd at revision {await harness.recorder.compact()}")
    if busy := rng.choice((None, "scheduler", "controller")):
        await harness.start_large_job(busy)
    for _ in range(rng.randint(1, 4)):
        role = rng.choice(_ROLES)
        name = rng.choice(spec.names(role))
        if rng.random() < 0.7:
            name = leaders.get(role, name)
        number, fault, is_signal = rng.choice(_SIGNALS), rng.choice(_LINK_FAULTS), rng.random() < 0.6
        if not is_signal:
            isolate(harness, name, fault)
        elif name not in harness.cluster.signalled:
            harness.send(number, name)
        await asyncio.sleep(rng.choice((0, 0.05, 0.5, 2)))
    await asyncio.sleep(rng.uniform(0, 5))
