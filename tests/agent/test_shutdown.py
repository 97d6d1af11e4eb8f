"""`--stop-pods`, and the agent that comes after it."""

import shutil
import signal
import subprocess
import sys

import pytest

from berth import api
from berth.machinery import objects
from tests.agent.bench import need
from tests.agent.builders import is_alive, shell
from tests.agent.nodes import Node
from tests.support import eventually

STUBBORN = shell("trap '' TERM; echo $$$$; exec sleep 300")


@pytest.fixture
def node(plane, client, tmp_path):
    with Node(plane, client, tmp_path / "state") as node:
        yield node


def noting(name, on_term=""):
    """A container that notes its start and its end in the file `notes`."""
    trap = f"trap '{on_term}echo {name} ended >> notes; exit 0' TERM"
    return shell(f"{trap}; echo {name} >> notes; echo $$$$; sleep 300 & wait", name)


def test_pods_get_their_hooks_and_grace_and_only_those_that_may_restart_run_again(node):
    hook = {"lifecycle": {"preStop": {"exec": {"command": ["sh", "-c", "echo hook >> notes"]}}}}
    sidecar = noting("sidecar") | {"restartPolicy": "Always"}
    # Longer than a pod that is hurried would get.
    database = node.run(noting("main", "sleep 2.5; ") | hook, initContainers=[sidecar])
    task, retried = (node.run(noting("main"), restartPolicy=policy) for policy in ("Never", "OnFailure"))
    stubborn = node.run(STUBBORN, terminationGracePeriodSeconds=1)
    pids = [node.pid(name) for name in (database, task, retried, stubborn)]
    notes = {name: node.files(name) / "work/notes" for name in (database, task)}

    node.stop_pods()
    assert not any(map(is_alive, pids))
    assert notes[database].read_text().splitlines()[2:] == ["hook", "main ended", "sidecar ended"]

    node.start()
    failed = node.phase(task, "Failed")
    disruption = objects.condition(failed, "DisruptionTarget")
    assert (failed.status.reason, disruption.status) == ("Terminated", "True")
    assert notes[task].read_text() == "main\nmain ended\n"
    for name in (database, retried):
        entry = node.container(name, lambda entry: entry.ready and entry.restart_count == 1)
        assert entry.shutdown_restart_count == 1


def test_the_record_of_a_pod_is_current_and_an_emptied_one_does_not_hold_up_the_stop(node):
    name = node.run(shell("echo $$$$; exec sleep 300"))
    pid, pod = node.pid(name), node.client.get("pod", name)
    record = node.folder / "supplies" / pod.metadata.uid / "pod"
    # An httpGet hook needs the address in its status.
    eventually(lambda: api.Pod.FromString(record.read_bytes()).status == pod.status)
    node.kill()
    # What a power cut can leave of a file that was not synced.
    record.write_bytes(b"")
    node.stop_pods()
    assert not is_alive(pid)


def test_it_tells_what_it_waits_for_and_a_second_ctrl_c_hurries_it(node):
    hook = {"lifecycle": {"preStop": {"sleep": {"seconds": 250}}}}
    name = node.run(STUBBORN | hook, terminationGracePeriodSeconds=300)
    pid = node.pid(name)
    node.kill()
    command = [sys.executable, "-m", "berth_agent", "--state-dir", node.folder, "--stop-pods"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as stopping:
        assert "Waiting for pods to stop" in stopping.stderr.readline()
        assert f"default/{name} (preStop hook of main), up to " in stopping.stderr.readline()
        stopping.send_signal(signal.SIGINT)
        assert "Ctrl-C again" in stopping.stderr.readline() and is_alive(pid)
        stopping.send_signal(signal.SIGINT)
        assert stopping.wait(30) == 0
    assert not is_alive(pid)


@pytest.mark.parametrize(("medium", "loses_state"), [("", True), ("Memory", False)])
def test_init_containers_run_again_when_what_they_made_is_gone(node, medium, loses_state):
    need(bubblewrap=True)
    mount = {"volumeMounts": [{"name": "conf", "mountPath": "/berth-test"}]}
    inits = [shell(f"echo {name} >> /berth-test/conf", name, **mount) for name in ("first", "second")]
    app = shell("cat /berth-test/conf && exec sleep 300", **mount)
    name = node.run(app, initContainers=inits, volumes=[{"name": "conf", "emptyDir": {"medium": medium}}])
    node.container(name, lambda entry: entry.ready)
    node.stop_pods("--now")
    if loses_state:
        shutil.rmtree(node.folder)
    node.start()
    node.container(name, lambda entry: entry.ready and entry.restart_count == 1)
    assert eventually(lambda: node.logs(name)) == "first\nsecond\n"
