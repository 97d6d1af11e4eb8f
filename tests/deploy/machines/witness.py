"""The drills' load and checker, as a program for a machine beside the cluster.

Whenever its folder has a file `ask`, with etcd's addresses, it writes its findings to `answer`.
"""

import asyncio
import itertools
import json
import random
import sys
import time
from dataclasses import replace
from pathlib import Path

from berth import AsyncClient, Connection
from berth.util import files
from berth_agent.node_flags import simulated_name
from berth_deploy.drills import client_checks
from berth_deploy.drills.load import Load
from berth_deploy.drills.manifests import POOL_NODES
from berth_deploy.drills.recorder import Recorder
from berth_deploy.drills.watcher import Watcher


async def findings(recorder, load, watcher, etcd, since):
    checker = recorder.checker
    async with asyncio.timeout(60):
        await recorder.wait_for_revision(max(each.revision or 0 for each in load.results))
        await recorder.wait_for_revision(max(max(each.start, each.reached) for each in watcher.segments))
    found = [
        *checker.violations,
        *client_checks.check_results(load.results, checker.effects),
        *client_checks.check_watcher(watcher.name, watcher.segments, checker.pod_changes),
    ]
    await recorder.check_contents(etcd)
    binds = [since, *(each.at for each in recorder.writes["scheduler"] if each.at > since), time.monotonic()]
    return {
        "violations": [*map(str, found)],
        "writes": len(load.results),
        "binds": len(binds) - 2,
        "longestGap": max(later - earlier for earlier, later in itertools.pairwise(binds)),
    }


async def main(folder, *members):
    # `pki` is a link to a control-plane machine's folder, so it follows rotations.
    etcd = replace(Connection.load(folder / "pki/apiserver-1.json"), servers=members, source=None)
    recorder, watcher = Recorder(etcd, lambda *_: None), Watcher("the watcher", Connection.load())
    async with AsyncClient(retry_for=None) as client, asyncio.TaskGroup() as tasks:
        load = Load(client, random.Random(1), recorder.wait_for_revision)
        tasks.create_task(recorder.run())
        tasks.create_task(watcher.run())
        await load.prepare([simulated_name(n + 1) for n in range(POOL_NODES)], folder / "real/pids")
        tasks.create_task(load.run())
        await asyncio.sleep(1)
        since = time.monotonic()
        while True:
            if (ask := folder / "ask").exists():
                async with load.paused():
                    running = replace(etcd, servers=tuple(ask.read_text().split()))
                    said = await findings(recorder, load, watcher, running, since)
                ask.unlink()
                files.write(folder / "answer", json.dumps(said))
                since = time.monotonic()
            await asyncio.sleep(0.2)


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1]), *sys.argv[2:]))
