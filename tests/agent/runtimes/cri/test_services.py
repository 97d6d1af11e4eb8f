"""Containers with networks of their own, behind a Service and in front of it."""

from contextlib import suppress
from subprocess import CalledProcessError

from berth.conventions import services
from tests.agent.network.builders import policy, service
from tests.agent.runtimes.cri.pods import IDLE, Pod, once, shell
from tests.support import eventually


def test_a_container_backs_a_service_and_another_reaches_it(machine, cluster):
    client = cluster.client
    client.apply([service(ports=[{"port": 80, "targetPort": "http"}])])
    script = f"mkdir /www; echo hello >/www/index.html; httpd -p 8080 -h /www; {IDLE}"
    probed = {"ports": [{"name": "http", "containerPort": 8080}]}
    probed["readinessProbe"] = {"tcpSocket": {"port": "http"}, "periodSeconds": 1}
    Pod(client, shell(script, **probed), labels={"app": "web"}, nodeName="node-1")
    ((_, address),) = services.addresses(client.get("service", "web"))

    def from_host():
        with suppress(CalledProcessError):
            return machine.run("busybox", "wget", "-Y", "off", "-qO-", f"http://{address}")

    assert eventually(from_host, timeout=60) == "hello\n"
    fetch = "wget -qO- $WEB_SERVICE_HOST:$WEB_SERVICE_PORT"
    assert once(client, fetch, nodeName="node-1").output() == "hello\n"
    assert once(client, "wget -qO- web.default", nodeName="node-1").output() == "hello\n"


def test_a_policy_is_not_left_unenforced_on_the_operators_own_network(client):
    client.apply([policy("closed", podSelector={"matchLabels": {"app": "secret"}})])
    status = Pod(client, shell(), labels={"app": "secret"}).phase("Failed").status
    assert (status.reason, "not on Berth's own pod network" in status.message) == ("UnsupportedSetting", True)
