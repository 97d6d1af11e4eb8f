"""What API servers do for a cluster over the years: defragmenting etcd, and keeping releases apart."""

import os
import re

import pytest

from berth import Client, api
from berth_deploy import scheduler_config
from berth_deploy.home import Home
from berth_deploy.members import EtcdMembers
from tests.support import ControlPlane, eventually

LATER = """
import runpy
from berth.conventions import releases
releases.VERSION = "7.0.0"
runpy.run_module("{}", run_name="__main__")
"""


@pytest.mark.parametrize("name", ["apiserver-2", "scheduler-1", "controller-1", "node-1"])
def test_a_process_of_a_distant_release_refuses_to_start(plane, name):
    python, *_, option, package = (command := plane._programs[name].command)[:4]
    assert option == "-m"
    process = plane.run("later", [python, "-c", LATER.format(package), *command[4:]])
    assert process.wait(60) == 1
    assert re.search(r"runs Berth 0\.\d+\.\d+, and this is 7\.0\.0", plane.log("later").splitlines()[-1])


@pytest.fixture(scope="module")
def plane():
    with ControlPlane(api_servers=2, etcd_only=True, schedulers=1, controllers=1, nodes=1) as plane:
        scheduler_config.install(Home(plane.home), scheduler_config.checked(""), print)
        plane.restart("apiserver-1")
        yield plane


@pytest.mark.long
@pytest.mark.timeout(200)
def test_each_member_is_defragmented_once_after_much_was_deleted():
    with (
        ControlPlane(api_servers=2, etcds=3, api_server_flags=["--compact-seconds=2"]) as plane,
        Client(plane.connection) as client,
        EtcdMembers(Home(plane.home), plane.settings) as members,
    ):

        def sizes():
            # etcd counts pages as free only at a later commit.
            client.apply(
                [
                    {
                        "apiVersion": "v1",
                        "kind": "Namespace",
                        "metadata": {"name": "n", "labels": {"n": os.urandom(4).hex()}},
                    }
                ]
            )
            return [each.dbSize >> 20 for each in members.statuses().values()]

        for n in range(130):
            client.create(api.ConfigMap(metadata={"name": f"c{n}"}, binary_data={"b": os.urandom(1_000_000)}))
        assert min(sizes()) > 110
        for n in range(1, 130):
            client.delete("configmap", f"c{n}")
        eventually(lambda: max(sizes()) < 20, 120)
        logs = plane.log("apiserver-1") + plane.log("apiserver-2")
        assert sorted(re.findall(r"defragmenting etcd at (\S+):", logs)) == sorted(
            plane.settings.addresses("etcd")
        )
        assert len(client.get("configmap", "c0").binary_data["b"]) == 1_000_000
