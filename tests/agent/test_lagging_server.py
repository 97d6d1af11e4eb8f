import asyncio
import signal

import psutil
import pytest

from berth import AsyncClient
from berth_deploy.drills import manifests
from berth_deploy.drills.cluster import DrillCluster
from tests.support import etcd_path, eventually_async


@pytest.mark.long
async def test_an_agent_that_restarts_against_a_lagging_server_revives_no_deleted_pod(tmp_path):
    pid_file = tmp_path / "pids"
    with DrillCluster(etcd_path(), simulated_nodes=0, relayed=True) as cluster:
        await cluster.boot()
        async with AsyncClient(cluster.connection.to_each_server()[1]) as client:
            pod = await client.create(manifests.real_pod(pid_file))
            pid = int(await eventually_async(lambda: pid_file.exists() and pid_file.read_text()))

            # The server that an agent tries first goes on believing in the pod.
            cluster.break_link("apiserver-1", cluster.spec.names("etcd"), "blackhole")
            await client.delete("pod", pod.metadata.name, grace_period_seconds=0)
            await eventually_async(lambda: not psutil.pid_exists(pid))
            await eventually_async(lambda: not any((cluster.home.nodes / "node-1" / "pods").iterdir()))
            cluster.send(signal.SIGKILL, "node-1")
            await cluster.restart_ended()

            await client.create(manifests.real_pod(tmp_path / "successor"))
            await eventually_async((tmp_path / "successor").exists)
            assert await asyncio.to_thread(pid_file.read_text) == f"{pid}\n"
