"""A short trace starts its jobs in the same order in the simulator and on a live cluster."""

import csv
from functools import partial

import pytest

from berth import Client, api
from berth.conventions import gangs
from berth.machinery import objects, quantity
from tests.agent.builders import shell
from tests.controller.jobs import job_manifest
from tests.support import eventually, running_cluster

# Submit, run, pods, and each pod's quarters of the only node.
TRACE = {
    "a": (0, 100, 1, 3),
    "b": (10, 50, 2, 2),
    "c": (20, 150, 2, 1),
    "d": (30, 200, 1, 1),
    "e": (40, 30, 1, 2),
    "f": (50, 15, 1, 1),
    "g": (120, 40, 3, 1),
}


def submit(client, name, quarter):
    *_, pods, size = TRACE[name]
    container = shell("exec sleep 300", resources={"requests": {"cpu": f"{size * quarter}m"}})
    spec = {"runtimeClassName": "process", "containers": [container]}
    job = job_manifest(name, "default", spec, parallelism=pods, completions=pods)
    job["spec"]["template"]["metadata"] = {"labels": {gangs.LABEL: name}}
    client.create(api.PodGroup(metadata={"name": name, "namespace": "default"}, spec={"min_member": pods}))
    client.apply([job])


def has_come_to(client, present, running):
    """Whether just these jobs have nodes, and every pod of the others has been tried."""
    pods = client.list("pods", "default")
    names = sorted(pod.metadata.labels[gangs.LABEL] for pod in pods)
    return (
        names == sorted(name for name in present for _ in range(TRACE[name][2]))
        and all(objects.condition(pod, "PodScheduled") for pod in pods)
        and {pod.metadata.labels[gangs.LABEL] for pod in pods if pod.spec.node_name} == running
    )


def follow(client, quarter, starts):
    """The test keeps the trace's clock. A job that starts too early stays started, and fails a step."""
    ends = {start + TRACE[name][1]: name for name, start in starts.items()}
    events, present = {job[0]: name for name, job in TRACE.items()} | ends, set()
    assert len(events) == 2 * len(TRACE)
    for now, name in sorted(events.items()):
        if name in present:
            client.delete("job", name, "default", propagation_policy="Background")
        else:
            submit(client, name, quarter)
        present ^= {name}
        eventually(
            partial(has_come_to, client, present, {each for each in present if starts[each] <= now}), 60
        )


@pytest.mark.long
def test_jobs_start_in_the_same_order(tmp_path):
    trace, dump, times = (tmp_path / name for name in ("trace.csv", "nodes.json", "jobs.csv"))
    with running_cluster(nodes=1) as cluster, Client(cluster.connection) as client:
        quarter = quantity.amount("cpu", client.list("nodes")[0].status.allocatable["cpu"].string) // 4
        rows = [
            f"{name},{at},{run},{pods},{size * quarter}m\n" for name, (at, run, pods, size) in TRACE.items()
        ]
        trace.write_text("".join(["name,submit,run,pods,cpu\n", *rows]))
        dump.write_text(cluster.berth("get", "nodes", "-o", "json").stdout)
        cluster.berth("simulate", "--trace", str(trace), "--cluster", str(dump), "--jobs", str(times))
        starts = {row["name"]: float(row["start"]) for row in csv.DictReader(times.read_text().splitlines())}
        assert sorted(sorted(starts), key=starts.get) == [*"abcdefg"]
        follow(client, quarter, starts)
