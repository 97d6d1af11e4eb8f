"""`why` on a live cluster: through the API server, to the leading scheduler."""

import json
import os
import signal

import pytest

from berth import Client, Invalid, NotFound
from tests.manifests import message, names, pod
from tests.support import eventually, running_cluster


@pytest.fixture(scope="module")
def cluster():
    with running_cluster(schedulers=2) as cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    with Client(cluster.connection) as client:
        yield client


def placed(client, name):
    return eventually(lambda: client.get("pod", name).spec.node_name)


def test_a_manifest_is_answered_and_not_stored(cluster, client):
    manifest = pod("maybe", nodeSelector={"kubernetes.io/hostname": "node-2"})
    answer = json.loads(cluster.berth("why", "-f", "-", "-o", "json", input=json.dumps(manifest)).stdout)
    assert (answer["selected"], [node["feasible"] for node in answer["nodes"]]) == (
        "node-2",
        [False, True, False],
    )
    assert "maybe" not in names(client.list("pods"))


def test_an_answer_reflects_the_write_just_before_it(client):
    for round in range(10):
        node = client.get("node", "node-3")
        node.metadata.labels["round"] = str(round)
        client.update(node)
        assert client.why(message(pod("maybe", nodeSelector={"round": str(round)})))["selected"] == "node-3"


def test_a_bad_question_is_refused(client):
    with pytest.raises(NotFound):
        client.why("absent")
    with pytest.raises(Invalid, match="restartPolicy"):
        client.why(message(pod("odd", restartPolicy="Maybe")))


def test_a_pod_that_came_with_its_node_says_so(client):
    client.apply([pod("pinned", nodeName="node-1")])
    eventually(lambda: client.get("pod", "pinned").status.phase == "Running")
    assert client.why("pinned")["state"] == "Pinned"


def test_a_placement_is_remembered_until_its_leader_goes(cluster, client):
    client.apply([pod("web")])
    node = placed(client, "web")
    answer = client.why("web")
    assert (answer["state"], answer["asOf"], answer["selected"]) == ("Placed", "placement", node)
    assert max(each["total"] for each in answer["nodes"]) == next(
        each["total"] for each in answer["nodes"] if each["name"] == node
    )

    processes = json.loads(cluster.berth("status", "-o", "json").stdout)["processes"]
    os.kill(next(p["pid"] for p in processes if p["role"] == "scheduler" and p["leader"]), signal.SIGKILL)
    answer = client.why("web")
    assert (answer["state"], answer["asOf"], answer["selected"]) == ("Placed", "now", node)
