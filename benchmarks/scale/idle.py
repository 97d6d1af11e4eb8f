"""What a cluster costs when it does nothing, and how soon it and its command line are there."""

import asyncio
import statistics
import time

from benchmarks import peer
from benchmarks.report import Table, progress
from benchmarks.scale.cluster import Cluster, simulating

_STARTS, _COMMANDS = 3, 5
_BLINK_SECONDS = 0.3


class _TimedPeer(peer.Kubernetes):
    async def _start(self, cleanup):
        began = time.perf_counter()
        await super()._start(cleanup)
        self.seconds = time.perf_counter() - began


def measure(flags):
    table = Table("Idle and starting", "Figure")
    _rest(table, flags)
    _start(table)
    return [table]


def _rest(table, flags):
    with Cluster(simulating(flags)) as cluster:
        cluster.settle()
        revision, cpu = cluster.etcd().header.revision, sum(cluster.cpu_seconds().values())
        time.sleep(flags.idle_seconds)
        writes, cpu = cluster.etcd().header.revision - revision, sum(cluster.cpu_seconds().values()) - cpu
        assert len(cluster.client.list("leases", "kube-node-lease")) == flags.nodes, "nodes are not live"
    table.at_most(f"etcd revisions in {flags.idle_seconds:g} s, with {flags.nodes:,} idle nodes", writes, 0)
    table.add("CPU of all its processes meanwhile, % of a core", 100 * cpu / flags.idle_seconds)
    table.add(f"`berth up --simulated-nodes {flags.nodes}`, s", cluster.up_seconds)


def _start(table):
    """Medians. The two take turns, after one turn each that warms the disk cache and compiles bytecode."""
    if complaint := peer.missing():
        progress(complaint)
    ours, theirs, commands = [], [], []
    for _ in range(1 + _STARTS):
        with Cluster() as cluster:
            ours.append(cluster.up_seconds)
            cluster.settle()
            commands.append(statistics.median(cluster.berth("get", "pods")[0] for _ in range(_COMMANDS)))
        if not complaint:
            theirs.append(asyncio.run(_peer_seconds()))
    title, up = "`berth up` of a new default cluster, s", statistics.median(ours[1:])
    if complaint:
        table.add(title, up)
    else:
        alone = statistics.median(theirs[1:])
        table.add("kube-apiserver alone, on a running etcd, until ready, s", alone)
        table.at_most(title, up, alone, "that")
    table.at_most("`berth get pods`, s", statistics.median(commands[1:]), _BLINK_SECONDS)


async def _peer_seconds():
    async with _TimedPeer() as system:
        return system.seconds
