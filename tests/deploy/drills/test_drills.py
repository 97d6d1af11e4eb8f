"""A quick few drills, on real clusters. `make drills` runs them all."""

import contextlib
import json
import shutil
import signal

import psutil
import pytest

from berth import AsyncClient
from berth.machinery import kinds, objects
from berth_apiserver.store import commit, layout
from berth_apiserver.store.etcd import Etcd
from berth_apiserver.store.layout import Put
from berth_deploy.drills import faults, manifests, runner
from berth_deploy.drills.history import Invariant
from tests.support import Cluster, etcd_path, eventually


@pytest.fixture
def outsider(tmp_path):
    """The command line, with a BERTH_HOME that must stay untouched and a temporary folder of its own."""
    cluster = Cluster(tmp_path / "home")
    cluster.scratch = tmp_path / "scratch"
    cluster.scratch.mkdir()
    cluster.environment["TMPDIR"] = str(cluster.scratch)
    yield cluster
    assert not cluster.home.exists()


def started_in(folder):
    found = psutil.process_iter(["cwd", "status"])
    return [each for each in found if str(folder) in (each.info["cwd"] or "")]


@pytest.mark.parametrize(
    ("name", "shows"),
    [
        pytest.param(
            "scheduler-freeze", "leads as scheduler", id="a paused leader wakes beside its successor"
        ),
        pytest.param("apiserver-freeze", "a new pod was bound", id="an API server goes silent"),
        pytest.param("compaction", "has listed again", id="a watch resumes from a compacted revision"),
    ],
)
@pytest.mark.long
def test_a_drill_passes_and_leaves_nothing_behind(outsider, name, shows):
    done = outsider.berth("drill", name, "--seed", "7", "-o", "json")
    document = json.loads(done.stdout)
    (drill,) = document["drills"]
    assert (document["passed"], document["seed"], drill["name"], drill["violations"]) == (True, 7, name, [])
    assert drill["medianPauseSeconds"] > 0
    assert all(drill["checked"][count] > 0 for count in ("binds", "acknowledgedWrites", "watchEvents"))
    assert any(shows in entry["text"] for entry in drill["timeline"])
    assert not started_in(outsider.scratch) and not any(outsider.scratch.iterdir())


@pytest.mark.long
def test_a_write_past_the_fence_fails_the_drill():
    async def trespass(harness):
        deposed = harness.state.term("scheduler")
        await faults.DRILLS["scheduler-kill"].act(harness)
        pod = objects.copy(manifests.SMALL)
        pod.spec.scheduler_name = "nobody"
        async with AsyncClient(harness.cluster.connection) as client:
            pod = await client.create(pod)
        pod.spec.node_name = "sim-0030"
        pod.metadata.ClearField("resource_version")
        put = Put(layout.key(kinds.of(pod), ("default", pod.metadata.name)), pod.SerializeToString())
        async with contextlib.aclosing(Etcd(harness.cluster.etcd_connection)) as etcd:
            await commit.commit(etcd, 0, [commit.Write([], [put], term=deposed)])

    report = runner.run("trespass", faults.Drill("", trespass), runner.Options(etcd_path(), 30), print)
    shutil.rmtree(report.logs)
    assert [violation.promise for violation in report.violations] == [Invariant.FENCED]
    assert not report.document()["passed"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_drill_leaves_nothing_behind(outsider, number):
    with outsider.popen("drill", "scheduler-cut") as process:
        eventually(lambda: len(started_in(outsider.scratch)) >= 5)
        process.send_signal(number)
        assert "Traceback" not in process.communicate()[1]
    assert process.returncode
    eventually(lambda: not started_in(outsider.scratch) and not any(outsider.scratch.iterdir()))


def test_drills_are_listed_and_a_wrong_name_is_refused(outsider):
    listed = json.loads(outsider.berth("drill", "--list", "-o", "json").stdout)["drills"]
    assert [each["name"] for each in listed] == [*faults.DRILLS]
    refused = outsider.berth("drill", "chaos", "schedular-kill", check=False)
    assert refused.returncode == 1 and 'did you mean "scheduler-kill"' in refused.stderr
