"""`berth up --cri` on a runtime that has no CNI configuration. `make test-machines` has several machines."""

import os
import signal

import psutil

from tests.agent.network.builders import policy, service
from tests.agent.runtimes.cri.machine import Cluster, Machine, lack
from tests.agent.runtimes.cri.pods import IDLE, Pod, once, shell
from tests.support import cannot_run, eventually

SERVE = f"mkdir /www; echo hello >/www/index.html; httpd -p 8080 -h /www; {IDLE}"
PROCESS = {"name": "main", "command": ["busybox", "httpd", "-fp", "127.0.0.1:8081", "-h", "/etc"]}


def test_names_services_and_policies_work_and_down_takes_them_off_the_machine(tmp_path):
    if reason := lack():
        cannot_run(reason)
    with Machine(has_own_cni=False) as machine:
        with Cluster(machine, tmp_path / "home", "--nodes", "2") as cluster:
            client = cluster.client
            client.apply([service(ports=[{"port": 80, "targetPort": 8080}])])
            client.apply(
                [service("host", selector={"app": "host"}, ports=[{"port": 80, "targetPort": 8081}])]
            )
            Pod(client, shell(SERVE), labels={"app": "web"}, nodeName="node-1").running()
            process = Pod(client, PROCESS, labels={"app": "host"}, runtimeClassName="process")
            caller = Pod(client, shell(), nodeName="node-2")
            caller.running()

            def reaches(url):
                return [*client.exec(caller.name, ["timeout", "1", "wget", "-qO-", url])][-1].exit_code == 0

            eventually(lambda: reaches("web") and reaches("host.default/passwd"))
            assert once(client, "wget -qO- $WEB_SERVICE_HOST:$WEB_SERVICE_PORT").output() == "hello\n"

            client.apply([policy("closed")])
            eventually(lambda: not reaches("web"))
            assert 'NetworkPolicy "closed" selects the pod' in process.phase("Failed").status.message
            before = machine.run("nft", "-a", "list", "ruleset")
            [agent] = (
                each
                for each in psutil.process_iter(["cmdline"])
                if f"{tmp_path}/home/nodes/node-1" in (each.info["cmdline"] or ())
            )
            os.kill(agent.pid, signal.SIGKILL)
            while machine.run("nft", "-a", "list", "ruleset") == before:
                assert not reaches("web")
            assert not reaches("web")
            client.delete("networkpolicy", "closed")
            eventually(lambda: reaches("web"))
        assert "berth" not in machine.run("nft", "list", "tables") + " ".join(os.listdir(machine.folder))
        assert "proto 196" not in machine.run("ip", "route", "show", "table", "all")
