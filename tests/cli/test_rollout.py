"""What `rollout` and `set image` decide. tests/e2e/test_workloads.py runs them against a cluster."""

from datetime import UTC, datetime

import pytest

from berth import BerthError, api
from berth.conventions import revisions
from berth.machinery import objects
from berth_cli import main
from berth_cli.commands import rollout, set_image
from berth_cli.output import rollout_progress
from tests.manifests import message, pod, workload


def a(kind, image="app:1", **status):
    manifest = workload(kind, "web", replicas=3, containers=[{"name": "app", "image": image}])
    if kind == "DaemonSet":
        del manifest["spec"]["replicas"]
    if kind in ("DaemonSet", "StatefulSet"):
        manifest["spec"]["updateStrategy"] = {"type": "RollingUpdate"}
    return message(manifest | {"status": status})


def records(kind, *images):
    found = {}
    for number, image in enumerate(images, 1):
        record = a("ReplicaSet", image)
        if kind != "Deployment":
            record = api.ControllerRevision(data=revisions.as_data(record.spec.template))
        record.metadata.annotations[revisions.CHANGE_CAUSE] = f"to {image}"
        found[number] = record
    return found


@pytest.mark.parametrize(
    ("kind", "status", "words", "done"),
    [
        ("Deployment", {"updatedReplicas": 1}, "1 out of 3 new replicas have been updated", False),
        (
            "Deployment",
            {"updatedReplicas": 3, "replicas": 4},
            "1 old replicas are pending termination",
            False,
        ),
        ("Deployment", {"updatedReplicas": 3, "availableReplicas": 2}, "2 of 3 updated replicas are", False),
        ("Deployment", {"updatedReplicas": 3, "availableReplicas": 3}, "successfully rolled out", True),
        ("DaemonSet", {"desiredNumberScheduled": 2}, "0 out of 2 new pods have been updated", False),
        ("DaemonSet", {"desiredNumberScheduled": 2, "updatedNumberScheduled": 2}, "0 of 2 updated", False),
        ("DaemonSet", {}, 'daemon set "web" successfully rolled out', True),
        ("StatefulSet", {"readyReplicas": 1}, "Waiting for 2 pods to be ready", False),
        ("StatefulSet", {"readyReplicas": 3, "replicas": 4}, "1 pods to be deleted", False),
        ("StatefulSet", {"readyReplicas": 3, "updatedReplicas": 2}, "2 out of 3 new pods", False),
        ("StatefulSet", {"readyReplicas": 3, "updatedReplicas": 3}, "roll out complete", True),
    ],
)
def test_status_lines(kind, status, words, done):
    obj = a(kind, **status)
    progress = rollout_progress.of(obj)
    assert words in progress.line and progress.done == done
    obj.metadata.generation = 1
    assert "to be observed" in rollout_progress.of(obj).line


def test_status_fails_past_the_deadline_and_with_on_delete():
    late, manual = a("Deployment"), a("DaemonSet")
    objects.set_condition(late, "Progressing", "False", 0, "ProgressDeadlineExceeded")
    manual.spec.update_strategy.type = "OnDelete"
    for obj, words in (
        (late, "exceeded its progress deadline"),
        (manual, "only available for RollingUpdate"),
    ):
        with pytest.raises(BerthError, match=words):
            rollout_progress.of(obj)


@pytest.mark.parametrize("kind", ["Deployment", "DaemonSet", "StatefulSet"])
@pytest.mark.parametrize(
    ("present", "revision", "result", "word"),
    [
        ("c", None, "b", "rolled back"),
        ("not-yet-recorded", None, "c", "rolled back"),
        ("c", 1, "a", "rolled back"),
        ("c", 3, "c", "skipped rollback"),
    ],
)
def test_undo(kind, present, revision, result, word):
    obj = a(kind, present)
    assert rollout.undo(obj, records(kind, "a", "b", "c"), revision).startswith(word)
    assert obj.spec.template == a(kind, result).spec.template


def test_an_undo_brings_a_deployments_change_cause_back():
    obj = a("Deployment", "b")
    obj.metadata.annotations.update({revisions.CHANGE_CAUSE: "to b", revisions.REVISION: "2", "new": "x"})
    rollout.undo(obj, records("Deployment", "a", "b"), None)
    assert obj.metadata.annotations == {revisions.CHANGE_CAUSE: "to a", revisions.REVISION: "2"}


def paused():
    rollout.set_paused(obj := a("Deployment"), True)
    return obj


@pytest.mark.parametrize(
    ("action", "words"),
    [
        (lambda: rollout.undo(a("DaemonSet"), records("DaemonSet", "app:1"), None), "no earlier revision"),
        (lambda: rollout.undo(a("DaemonSet"), records("DaemonSet", "a", "b"), 7), "its history has 1, 2"),
        (lambda: rollout.undo(a("DaemonSet"), {1: api.ControllerRevision()}, 1), "holds no pod template"),
        (lambda: rollout.undo(paused(), {}, None), "cannot roll back a paused"),
        (lambda: rollout.restart(paused(), datetime.now(UTC)), "cannot restart a paused"),
        (lambda: rollout.set_paused(paused(), True), "already paused"),
        (lambda: rollout.set_paused(a("StatefulSet"), True), "only a Deployment"),
        (lambda: set_image.set_images(a("Deployment"), {"db": "x"}), 'named "db": it has app'),
        (lambda: set_image.set_images(api.Service(), {"*": "x"}), "no containers"),
    ],
)
def test_refusals(action, words):
    with pytest.raises(BerthError, match=words):
        action()


def test_a_named_container_wins_over_the_star():
    obj = message(pod("p", initContainers=[{"name": "init", "image": "a"}]))
    assert set_image.set_images(obj, {"app": "x", "*": "y"}) == "image updated"
    assert (obj.spec.containers[0].image, obj.spec.init_containers[0].image) == ("x", "y")
    assert set_image.set_images(obj, {"app": "x"}) == "image unchanged"


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("rollout stop deploy/web", "'stop' is not one of"),
        ("rollout status", "name a workload"),
        ("rollout status pod/web", "pods have no rollout"),
        ("rollout undo deploy/web --revision=1", "--revision is for rollout status and history"),
        ("rollout status deploy/web --timeout=5", "not a duration"),
        ("set env deploy/web a=b", "'env' is not one of"),
        ("set image deploy/web", "at least one image update"),
        ("set image deploy/web app=", "is not CONTAINER=IMAGE"),
        ("set image app=x deploy/web", "objects come before images"),
    ],
)
def test_a_wrong_command_line_is_explained(line, words, capsys):
    assert main.run(line.split()) == 1
    assert words in capsys.readouterr().err
