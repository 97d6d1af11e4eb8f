"""`berth simulate`, in this process."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks import simulate as check
from berth_cli import main

# Number, submit, run, processors and limit.
SWF = [(1, 0, 100, 3, 200), (2, 10, 50, 2, 40), (3, 20, 10, 1, -1), (4, 30, 10, 5, 60), (5, 40, -1, 1, 60)]


@pytest.fixture
def simulate(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    rows = (
        f"{n} {at} 0 {run} {cpus} -1 -1 {cpus} {limit} -1 1 {n % 2}{' -1' * 6}\n"
        for n, at, run, cpus, limit in SWF
    )
    Path("t.swf").write_text("".join(["; MaxProcs: 4\n", *rows]))
    Path("t.csv").write_text("name,user,submit,run,gpus\nbig,ann,0,60,32\nsmall,bob,5,10,1\n")

    def run(line, status=0):
        assert main.run(["simulate", *line.split()]) == status
        return capsys.readouterr()

    return run


def test_an_swf_trace_runs_on_its_own_processors(simulate):
    out, err = simulate("--trace t.swf --jobs jobs.csv -o json")
    (run,) = json.loads(out)["runs"]
    assert (run["config"], run["jobs"], run["finished"], run["maxWaitSeconds"]) == ("default", 4, 3, 90)
    assert "1 row left out" in err
    jobs, processors = check.read_swf(Path("t.swf"))
    runs = check.read_runs(Path("jobs.csv"))
    assert runs == [("1", 0, 100), ("2", 100, 140), ("3", 20, 30)]
    assert not [*check.faults(jobs, runs, processors)]


def test_the_text_compares_configurations_and_tells_of_jobs_that_fell_short(simulate):
    for name in ("pack.yaml", "spread.yaml"):
        Path(name).write_text(
            "{apiVersion: kubescheduler.config.k8s.io/v1, kind: KubeSchedulerConfiguration}"
        )
    out, _ = simulate("--trace t.swf --config pack.yaml --config spread.yaml")
    assert "spread.yaml: 1 job never finished. The first is 4: gang" in out
    assert "pack.yaml: 1 job ended at the time limit" in out and "By user:" in out


def test_a_large_job_takes_whole_nodes_and_a_users_quota_holds(simulate):
    flags = "--trace t.csv --nodes 4 --node-size gpu=8 -o json"
    assert json.loads(simulate(flags).out)["runs"][0]["maxWaitSeconds"] == 55
    Path("quota.yaml").write_text(
        "{apiVersion: v1, kind: ResourceQuota, metadata: {name: q, namespace: ann},"
        " spec: {hard: {requests.nvidia.com/gpu: 16}}}"
    )
    (never,) = json.loads(simulate(f"{flags} -f quota.yaml").out)["runs"][0]["unfinished"]
    assert never["name"] == "big" and "exceeded quota" in never["reason"]
    assert not json.loads(simulate(f"{flags} -f quota.yaml --one-namespace").out)["runs"][0]["unfinished"]


def test_a_dump_has_the_nodes_and_only_its_pods_that_stay_take_room(simulate):
    def resident(name, **meta):
        spec = {"nodeName": "n", "containers": [{"name": "c", "resources": {"requests": {"cpu": 1}}}]}
        return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, **meta}, "spec": spec}

    room = {"allocatable": {"cpu": 5, "pods": 10}}
    node = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": "n"}, "status": room}
    items = [node, resident("stays"), resident("goes", deletionTimestamp="2030-01-01T00:00:00Z")]
    Path("dump.json").write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": items}))
    simulate("--trace t.swf --cluster dump.json --jobs jobs.csv")
    assert check.read_runs(Path("jobs.csv")) == [("1", 0, 100), ("2", 100, 140), ("3", 20, 30)]


@pytest.mark.parametrize(
    ("flags", "error"),
    [
        ("--trace t.csv", "t.csv has no nodes to run on"),
        ("--trace t.csv --nodes 2", "has no nodes to run on"),
        ("--trace t.csv --nodes 2 --node-size cpu=4", "ask for nvidia.com/gpu"),
        ("--trace t.csv --nodes 2 --node-size gpus=4", '"gpus=4" is not like'),
        ("--trace t.csv --nodes 2 --node-size gpu=many", "is not a quantity"),
        ("--trace t.swf --nodes 999999999", "at most 200,000 nodes"),
        ("--trace t.swf --jobs t.swf", "another flag names that file"),
        ("--trace t.swf --jobs out --report out", "another flag names that file"),
        ("--trace t.swf --jobs no/such.csv", "its folder is missing"),
        ("--trace t.swf --report .", "it is a folder"),
    ],
)
def test_bad_flags_are_refused_before_anything_is_written(simulate, flags, error):
    out, err = simulate(flags, status=1)
    assert error in err and not out and {each.name for each in Path().iterdir()} == {"t.swf", "t.csv"}


@pytest.mark.parametrize("stream", ["stdout", "stderr"])
def test_output_to_a_redirected_stream_keeps_what_the_file_holds(simulate, stream):
    log = Path("log")
    log.write_text("earlier\n")
    command = [sys.executable, "-m", "berth_cli", "simulate", "--trace", "t.swf", "--jobs", f"/dev/{stream}"]
    with log.open("a") as file:
        subprocess.run(command, stdout=file, stderr=file, check=True)
    text = log.read_text()
    assert text.startswith("earlier\n")
    assert text.index("Replayed 4 jobs") < text.index("name,submit,start")
