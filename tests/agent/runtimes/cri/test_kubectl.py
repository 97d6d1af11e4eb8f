"""The real kubectl, on a container with a network of its own."""

import pytest

from tests.agent.runtimes.cri.machine import IMAGE
from tests.apiserver.gateway import habits
from tests.apiserver.gateway.programs import Program


@pytest.fixture
def kubectl(machine, cluster, namespace, tmp_path):
    path = tmp_path / "kubeconfig"
    path.touch(0o600)
    path.write_text(cluster.berth("kubeconfig").stdout)
    return Program("kubectl", path, namespace, wrapper=machine.enter)


def test_kubectl_habits(machine, kubectl, tmp_path):
    habits.start(kubectl, {}, {"image": IMAGE, "env": [{"name": "PORT", "value": "80"}]})
    habits.check_exec(kubectl)
    habits.check_cp(kubectl, tmp_path)
    habits.check_attach(kubectl)
    # The server listens only on the container's own loopback.
    with kubectl.running("port-forward app :80") as process:
        habits.check_forwarding(process, machine.call)
    habits.check_logs(kubectl)
    habits.check_top(kubectl)
    habits.check_api_access(kubectl)


def test_last_words(kubectl):
    habits.check_last_words(kubectl, {"image": IMAGE}, "/dev/termination-log")


def test_run_attaches_to_a_containers_input(kubectl):
    kubectl.require((1, 31), "WebSockets")
    output, _ = kubectl.warns(
        f"run cat -i --rm --quiet --restart=Never --image={IMAGE} --command -- cat", [1]
    )
    assert output == "[1]"
