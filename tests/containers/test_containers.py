"""Pods as real containers."""

import ipaddress

from tests.containers.machine import POD_NETWORK
from tests.containers.pods import IDLE, Pod, shell
from tests.support import eventually


def test_containers_of_a_pod_talk_over_localhost_and_share_an_empty_dir(cluster):
    mount = {"volumeMounts": [{"name": "shared", "mountPath": "/shared"}]}
    writer = "echo hello >/shared/index.html; until wget -qO- 127.0.0.1:8080; do sleep 0.1; done; "
    pod = Pod(
        cluster.client,
        shell(writer + IDLE, "writer", **mount),
        shell(f"httpd -p 8080 -h /shared; {IDLE}", "server", **mount),
        volumes=[{"name": "shared", "emptyDir": {}}],
    )
    eventually(lambda: pod.running() and "hello\n" in pod.logs())
    status = pod.phase("Running").status
    assert ipaddress.ip_address(status.pod_ip) in ipaddress.ip_network(POD_NETWORK)
    assert status.container_statuses[0].container_id.startswith("containerd://")
    assert "simulated" not in cluster.berth("get", "pod", pod.name).stdout
    pod.delete()
