import asyncio
import signal

import psutil

from berth import AsyncClient
from berth_deploy.drills import manifests
from berth_deploy.drills.rig import Rig
from tests.support import etcd_path, eventually_async


async def test_an_agent_that_restarts_against_a_lagging_server_revives_no_deleted_pod(tmp_path):
    pid_file = tmp_path / "pids"
    with Rig(etcd_path(), simulated_nodes=0, relayed=True) as rig:
        await rig.boot()
        async with AsyncClient(rig.connection.to_each_server()[1]) as client:
            pod = await client.create(manifests.real_pod(pid_file))
            pid = int(await eventually_async(lambda: pid_file.exists() and pid_file.read_text()))

            # The server that an agent tries first goes on believing in the pod.
            rig.break_link("apiserver-1", rig.shape.names("etcd"), "blackhole")
            await client.delete("pod", pod.metadata.name, grace_period_seconds=0)
            await eventually_async(lambda: not psutil.pid_exists(pid))
            await eventually_async(lambda: not any((rig.home.nodes / "node-1" / "pods").iterdir()))
            rig.send(signal.SIGKILL, "node-1")
            await rig.restart_ended()

            await client.create(manifests.real_pod(tmp_path / "successor"))
            await eventually_async((tmp_path / "successor").exists)
            assert await asyncio.to_thread(pid_file.read_text) == f"{pid}\n"
