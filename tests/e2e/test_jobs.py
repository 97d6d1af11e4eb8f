"""Jobs of real processes, on a whole cluster."""

from pathlib import Path

import pytest

from berth import Client, api
from tests.agent.builders import shell
from tests.controller.jobs import job_manifest
from tests.support import eventually, running_cluster

EXAMPLE = Path(__file__).parents[2] / "examples" / "job.yaml"


@pytest.fixture(scope="module")
def cluster():
    with running_cluster(nodes=1) as cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    with Client(cluster.connection) as client:
        yield client


def start(client, namespace, script, **spec):
    pod_spec = {"runtimeClassName": "process", "containers": [shell(script)]}
    client.apply([job_manifest("work", namespace, pod_spec, **spec)])


def reason(client, namespace, type):
    conditions = client.get("job", "work", namespace).status.conditions
    return next((each.reason for each in conditions if each.type == type), None)


def test_the_example_completes(cluster, client):
    cluster.berth("apply", "-f", str(EXAMPLE))
    cluster.berth("wait", "--for=condition=complete", "job/squares")
    assert "squared is" in cluster.berth("logs", "job/squares").stdout
    assert client.get("job", "squares").status.completed_indexes == "0-4"
    outputs = sorted(b"".join(client.logs(pod.metadata.name)) for pod in client.list("pods", "default"))
    assert outputs == [b"%d squared is %d\n" % (n, n * n) for n in range(5)]


def test_a_job_fails_and_stops_its_other_pod(client, namespace):
    script = "[ $JOB_COMPLETION_INDEX = 0 ] && exit 3; exec sleep 300"
    start(client, namespace, script, completionMode="Indexed", completions=2, parallelism=2, backoffLimit=0)
    assert eventually(lambda: reason(client, namespace, "Failed")) == "BackoffLimitExceeded"
    (pod,) = eventually(lambda: len(pods := client.list("pods", namespace)) == 1 and pods)
    assert (pod.status.container_statuses[0].state.terminated.exit_code, pod.metadata.finalizers) == (3, [])
    assert client.get("job", "work", namespace).status.failed == 2


def test_an_expired_job_takes_its_pods_along(client, namespace):
    start(client, namespace, "exec sleep 300", activeDeadlineSeconds=1, ttlSecondsAfterFinished=0)
    eventually(lambda: client.list("events", namespace, field_selector="reason=DeadlineExceeded"))
    eventually(lambda: not client.list("jobs", namespace) and not client.list("pods", namespace))


@pytest.mark.parametrize("cascade", ["Background", "Foreground", "Orphan"])
def test_a_deleted_job_lets_go_of_its_running_pods(client, namespace, cascade):
    start(client, namespace, "exec sleep 300")
    eventually(lambda: client.get("job", "work", namespace).status.ready)
    client.delete_many(
        [api.Deletion(kind="Job", namespace=namespace, name="work", propagation_policy=cascade)]
    )
    left = [[]] if cascade == "Orphan" else []
    eventually(lambda: [pod.metadata.finalizers for pod in client.list("pods", namespace)] == left)
    eventually(lambda: not client.list("jobs", namespace))
