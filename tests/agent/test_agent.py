"""Real agents against the real API server. Pods name their node, so no scheduler is needed."""

import psutil
import pytest

from berth import Client, Invalid, Unavailable, api
from berth.conventions import placement
from berth.machinery import objects
from tests.agent.builders import asking, is_alive, manifest, shell
from tests.agent.nodes import Node, logs
from tests.support import eventually

OWN_PLANE = True
# Prints its process id, and ends with the code that is written to the file `code`.
UNTIL_TOLD = shell("echo $$$$; until [ -s code ]; do sleep 0.02; done; read code < code; exit $code")


@pytest.fixture(scope="module")
def node(plane, tmp_path_factory):
    """Shared by the tests that leave its agent alone."""
    flags = "--simulate", "--capacity", "cpu=2,example.com/gpu=1", "--labels", "disk=ssd"
    with (
        Client(plane.connection) as client,
        Node(plane, client, tmp_path_factory.mktemp("n"), *flags) as node,
    ):
        yield node


@pytest.fixture
def own_node(plane, client, tmp_path):
    with Node(plane, client, tmp_path, "--capacity", "cpu=2") as node:
        yield node


def live(client, prefix):
    return [
        each for each in client.list("leases", "kube-node-lease") if each.metadata.name.startswith(prefix)
    ]


def test_a_node_registers_and_holds_a_lease(node, client):
    eventually(lambda: live(client, node.name))
    stored = client.get("node", node.name)
    assert {"cpu": "2", "pods": "110", "example.com/gpu": "1"}.items() <= {
        name: amount.string for name, amount in stored.status.allocatable.items()
    }.items()
    assert placement.amounts(stored.status.capacity)["memory"] == psutil.virtual_memory().total
    assert stored.metadata.labels["kubernetes.io/hostname"] == node.name
    assert stored.metadata.labels["disk"] == "ssd"
    assert objects.condition(stored, "Ready").status == "True"
    assert placement.runtimes(stored) == {"process", "simulated"}


def test_a_process_pod_runs_its_init_container_sidecar_and_work(node):
    sidecar = shell("exec sleep 300", "side", restartPolicy="Always")
    name = node.run(
        shell("cat note; echo $(WHO)", env=[{"name": "WHO", "value": "world"}]),
        initContainers=[sidecar, shell("echo hello > note; echo prepared", "init")],
        restartPolicy="Never",
    )
    pod = node.phase(name, "Succeeded")
    assert [each.state.terminated.exit_code for each in pod.status.init_container_statuses] == [143, 0]
    assert node.logs(name) == "hello\nworld\n"
    assert node.logs(name, tail=1) == "world\n"
    assert node.logs(name, container="init") == "prepared\n"
    eventually(lambda: node.events(name) == {"Started", "Killing"})


def test_a_crashing_container_backs_off_and_shows_its_last_output(node):
    name = node.run(shell("echo x >> runs; cat runs; exit 3"))
    entry = node.container(name, lambda entry: entry.state.waiting.reason == "CrashLoopBackOff")
    assert (entry.restart_count, entry.last_state.terminated.exit_code) == (1, 3)
    assert node.logs(name) == node.logs(name, previous=True) == "x\nx\n"
    eventually(lambda: "BackOff" in node.events(name))


def test_previous_logs_are_those_of_the_run_before(node):
    name = node.run(shell("[ -e ran ] && echo second && exec sleep 300; touch ran; echo first"))
    node.container(name, lambda entry: entry.restart_count == 1 and entry.ready)
    assert node.logs(name, previous=True, follow=True) == "first\n"
    eventually(lambda: node.logs(name) == "second\n")
    fresh = node.run(UNTIL_TOLD)
    node.pid(fresh)
    with pytest.raises(Invalid, match='previous terminated container "main"'):
        node.logs(fresh, previous=True)


def test_a_container_that_cannot_be_configured_waits_and_logs_say_so(node):
    name = node.run(shell("true", envFrom=[{"secretRef": {"name": "absent"}}]))
    node.container(name, lambda entry: entry.state.waiting.reason == "CreateContainerConfigError")
    with pytest.raises(Invalid, match="has not started: CreateContainerConfigError"):
        node.logs(name)
    with pytest.raises(Invalid, match='no container "other"'):
        node.logs(name, container="other")


def test_a_deleted_pod_gets_sigterm_and_its_last_words_are_followed(node, client):
    name = node.run(shell("trap 'echo bye; exit' TERM; echo $$$$; sleep 300 & wait"))
    pid, files = node.pid(name), node.files(name)
    following = client.logs(name, follow=True)
    assert next(following) == b"%d\n" % pid
    client.delete("pod", name)
    assert b"".join(following) == b"bye\n"
    node.gone(name)
    assert not is_alive(pid)
    eventually(lambda: not files.exists())


def test_followed_logs_carry_on_after_an_agents_restart_and_do_not_look_whole_without_it(plane, node):
    name = node.run(shell("i=0; while echo $((i += 1)); do sleep 0.05; done"))
    node.phase(name, "Running")
    with Client(plane.connection, retry_for=8) as client:
        following = client.logs(name, follow=True)
        seen = next(following)
        node.kill()
        node.start()
        seen += b"".join(next(following) for _ in range(5))
        assert [*map(int, seen.split())] == [*range(1, seen.count(b"\n") + 1)]
        client._retry_for = 0
        node.kill()
        with pytest.raises(Unavailable, match="went away"):
            list(following)
    node.start()


def test_a_shortened_grace_period_is_honoured(node, client):
    name = node.run(shell("trap '' TERM; echo $$$$; sleep 300"), terminationGracePeriodSeconds=300)
    pid = node.pid(name)
    client.delete("pod", name)
    eventually(lambda: "Killing" in node.events(name))
    assert is_alive(pid)
    client.delete("pod", name, grace_period_seconds=1)
    node.gone(name)
    assert not is_alive(pid)


def test_a_pod_that_does_not_fit_is_refused(node, client):
    name = node.add(asking(cpu="3"))
    status = node.phase(name, "Failed").status
    assert status.reason == "OutOfcpu"
    assert status.message.startswith(
        "Pod was rejected: Node didn't have enough resource: cpu, requested: 3000"
    )
    eventually(lambda: node.events(name) == {"OutOfcpu"})


def test_room_is_free_by_the_time_a_pod_is_seen_to_end_or_is_forced_out(node, client):
    whole = {"resources": {"requests": {"cpu": "2"}}}
    for _ in range(5):
        name = node.run(shell("true", **whole), restartPolicy="Never")
        assert node.until(name, objects.is_finished).status.phase == "Succeeded"
    stubborn = node.run(shell("trap '' TERM; echo $$$$; sleep 300", **whole))
    pid = node.pid(stubborn)
    client.delete("pod", stubborn, grace_period_seconds=0)
    successor = node.run(shell("true", **whole), restartPolicy="Never")
    assert node.until(successor, objects.is_finished).status.phase == "Succeeded"
    eventually(lambda: not is_alive(pid))


def test_an_image_pod_never_runs_its_command_on_the_host(node, own_node, client, tmp_path):
    script = f"touch {tmp_path}/ran"
    action = {"exec": {"command": ["sh", "-c", script]}}
    probes = dict.fromkeys(["startupProbe", "livenessProbe", "readinessProbe"], action)
    container = shell(script, image="busybox", lifecycle={"postStart": action, "preStop": action}, **probes)
    init = [shell(script, "init", image="busybox")]
    simulated, refused = node.add(container, initContainers=init), own_node.add(container)
    assert node.container(simulated, lambda entry: entry.ready).container_id.startswith("simulated://")
    assert "simulated" in node.logs(simulated)
    with pytest.raises(Invalid, match="it is simulated"):
        node.exec(simulated, script)
    assert own_node.phase(refused, "Failed").status.reason == "UnsupportedRuntime"
    with pytest.raises(Invalid, match="has ended"):
        node.exec(refused, script)
    assert not node.files(simulated).exists()
    client.delete("pod", simulated)
    node.gone(simulated)
    assert not (tmp_path / "ran").exists()


def test_a_new_image_restarts_a_container_but_not_a_process(node, client):
    def change_image(name, image):
        pod = node.phase(name, "Running")
        pod.spec.containers[0].image = image
        client.update(pod)

    process, simulated = node.run(UNTIL_TOLD), node.add(restartPolicy="Never")
    pid = node.pid(process)
    for name in (process, simulated):
        change_image(name, "newer")
    entry = node.container(simulated, lambda entry: entry.restart_count == 1 and entry.ready)
    assert (entry.image, entry.last_state.HasField("terminated")) == ("newer", True)
    assert node.container(process, lambda entry: entry.image == "newer").restart_count == 0
    assert is_alive(pid)

    node.kill()
    change_image(simulated, "newest")
    node.start()
    node.container(simulated, lambda entry: (entry.restart_count, entry.image) == (2, "newest"))


def test_a_restarted_agent_carries_on_where_the_killed_one_was(own_node, client):
    node = own_node
    big = {**UNTIL_TOLD, "resources": {"requests": {"cpu": "2"}}}
    stays, ends, vanishes = (node.run(each, restartPolicy="Never") for each in (big, UNTIL_TOLD, UNTIL_TOLD))
    pids = {name: node.pid(name) for name in (stays, ends, vanishes)}
    before, files = client.get("pod", stays), node.files(vanishes)
    node.kill()

    (node.files(ends) / "work" / "code").write_text("7\n")
    eventually(lambda: not is_alive(pids[ends]))
    client.delete("pod", vanishes, grace_period_seconds=0)
    latecomer = node.run(shell("true", resources={"requests": {"cpu": "1"}}))
    stored = client.get("node", node.name)
    stored.metadata.labels["team"] = "a"
    stored.spec.taints.add(key="busy", effect="NoSchedule")
    client.update(stored)
    node.start("--capacity", "cpu=1", "--labels", "disk=hdd")

    assert node.phase(ends, "Failed").status.container_statuses[0].state.terminated.exit_code == 7
    assert node.phase(latecomer, "Failed").status.reason == "OutOfcpu"
    eventually(lambda: not is_alive(pids[vanishes]) and not files.exists())
    assert node.pid(stays) == pids[stays] and is_alive(pids[stays])
    assert client.get("pod", stays) == before
    stored = client.get("node", node.name)
    assert (stored.metadata.labels["team"], stored.metadata.labels["disk"]) == ("a", "hdd")
    assert (stored.spec.taints[0].key, stored.status.allocatable["cpu"].string) == ("busy", "1")


def test_an_agent_killed_while_it_starts_pods_doubles_none(own_node, client):
    node = own_node
    names = [node.run(shell("echo $$$$ >> pids; exec sleep 300"), restartPolicy="Never") for _ in range(8)]
    eventually(lambda: any(node.folder.glob("pods/*/runs/main/0")))
    node.start()
    for name in names:
        assert node.container(name, lambda entry: entry.ready).restart_count == 0
        pids = node.files(name) / "work" / "pids"
        assert len(eventually(lambda pids=pids: pids.read_text().split())) == 1


def test_a_lease_that_ran_out_is_taken_again(plane, client, tmp_path):
    with Node(plane, client, tmp_path, "--node-timeout", "2") as node:
        eventually(lambda: live(client, node.name))
        agent = psutil.Process(plane.processes[node.name].pid)
        agent.suspend()
        eventually(lambda: not live(client, node.name))
        agent.resume()
        assert eventually(lambda: live(client, node.name))


def test_a_simulated_fleet_acts_pods_out_and_a_restart_writes_nothing(plane, client, namespace):
    def start():
        flags = "--connection", str(plane.connection_file), "--simulated-nodes", "1001"
        plane.start("fleet", "-m", "berth_agent", *flags)

    def fleet():
        return client.list("nodes", label_selector="topology.kubernetes.io/zone")

    def pods(phase):
        return client.list("pods", namespace, field_selector=f"status.phase={phase}")

    def run_job(name):
        metadata = {"annotations": {"berth.dev/simulated-seconds": "0.1"}}
        client.apply(manifest(name, metadata=metadata, nodeName="sim-1001", restartPolicy="Never"), namespace)
        eventually(lambda: client.get("pod", name, namespace).status.phase == "Succeeded")

    start()
    init = [{"name": "init", "image": "example"}]
    client.apply(
        [manifest(f"p{n}", nodeName=f"sim-{n:04}", initContainers=init) for n in range(1, 101)], namespace
    )
    eventually(lambda: len(pods("Running")) == 100 and len(live(client, "sim-")) == 1001)
    run_job("first")
    assert len({node.metadata.labels["topology.kubernetes.io/zone"] for node in fleet()}) == 3
    assert all(objects.condition(pod, "Ready").status == "True" for pod in pods("Running"))
    assert "simulated" in logs(client, "p1", namespace=namespace)
    assert [each.simulated for each in client.usage(node.metadata.name for node in fleet())] == [True] * 1001

    before = fleet(), pods("Running")
    start()
    run_job("second")
    assert (fleet(), pods("Running")) == before

    client.delete_many(api.Deletion(kind="Pod", namespace=namespace, name=f"p{n}") for n in range(1, 101))
    eventually(lambda: len(client.list("pods", namespace)) == 2)
    assert not client.list("events", namespace)


def test_a_second_agent_waits_for_a_nodes_name_and_the_first_gives_way_when_it_returns(
    plane, client, tmp_path
):
    def cpus():
        return client.get("node", first.name).status.capacity["cpu"].string

    with Node(plane, client, tmp_path / "a", "--node-timeout", "2", "--capacity", "cpu=1") as first:
        eventually(lambda: client.list("leases", field_selector=f"metadata.name={first.name}"))
        held = plane.processes[first.name]
        where = ["--connection", plane.connection_file, "--state-dir", tmp_path / "b", "--capacity", "cpu=2"]
        plane.start("second", "-m", "berth_agent", "--name", first.name, *map(str, where))
        try:
            eventually(lambda: "is held by another agent" in plane.log("second"))
            assert cpus() == "1"
            psutil.Process(held.pid).suspend()
            eventually(
                lambda: cpus() == "2" and client.list("leases", field_selector=f"metadata.name={first.name}")
            )
            psutil.Process(held.pid).resume()
            assert held.wait(20) == 1
            assert "is held by another agent" in plane.log(first.name)
        finally:
            plane.kill("second")
