"""The decisions of `taint` and `drain`."""

import pytest

from berth import BerthError, api
from berth_cli.commands import taint
from berth_cli.maintenance import selection, surging
from berth_cli.maintenance.selection import DrainOptions
from tests.controller.builders import a_pod, deleting
from tests.manifests import message, names, workload


def tainted(words, overwrite=False):
    node = api.Node(spec={"taints": taint.split(["a=1:NoSchedule", "a:NoExecute"])[1].add})
    word = taint.retaint(node, taint.split(words.split())[1], overwrite)
    return word, [f"{each.key}={each.value}:{each.effect}" for each in node.spec.taints]


def test_taints_are_added_replaced_and_removed():
    assert tainted("b:NoSchedule") == ("tainted", ["b=:NoSchedule", "a=1:NoSchedule", "a=:NoExecute"])
    assert tainted("a=2:NoSchedule", overwrite=True) == ("modified", ["a=2:NoSchedule", "a=:NoExecute"])
    assert tainted("a:NoSchedule-") == tainted("a=1:NoSchedule-") == ("untainted", ["a=:NoExecute"])
    assert tainted("a-") == ("untainted", [])
    assert tainted("a- b=:NoExecute") == ("modified", ["b=:NoExecute"])


@pytest.mark.parametrize(
    ("words", "error"),
    [
        ("a=2:NoSchedule", "--overwrite is false"),
        ("b-", 'taint "b" not found'),
        ("a:PreferNoSchedule-", "not found"),
        ("b=1", "invalid taint spec"),
        (":NoSchedule", "invalid taint spec"),
        ("b:Never", "invalid taint effect"),
        ("b=1:NoExecute b=2:NoExecute", "duplicated"),
        ("b:NoExecute b-", "both add and remove"),
        ("b:NoExecute node-1", "nodes come before"),
        ("nodes node-1", "at least one"),
    ],
)
def test_bad_taints_are_refused(words, error):
    with pytest.raises(BerthError, match=error):
        tainted(words)


def test_what_stops_a_drain_and_what_the_flags_make_of_it():
    def of(name, kind, uid="here", **options):
        pod = a_pod(name, None, **options)
        if kind:
            pod.metadata.owner_references.add(kind=kind, uid=uid, controller=True)
        return pod

    scratch, mirror, urgent = of("scratch", "Job"), of("mirror", None), of("urgent", "ReplicaSet")
    scratch.spec.volumes.add().volume_source.empty_dir.SetInParent()
    mirror.metadata.annotations["kubernetes.io/config.mirror"] = "x"
    urgent.spec.priority = 1
    pods = [scratch, mirror, urgent, of("bare", None), of("done", None, phase="Succeeded")]
    pods += [of("daemon", "DaemonSet"), of("stray", "DaemonSet", "gone")]
    assert selection.select(pods, {"here"}, DrainOptions()).refusals == [
        "cannot delete Pods that declare no controller (use --force to override): default/bare",
        "cannot delete DaemonSet-managed Pods (use --ignore-daemonsets to ignore): default/daemon",
        "cannot delete Pods with local storage (use --delete-emptydir-data to override): default/scratch",
        "cannot delete Pods whose DaemonSet is gone (use --force to override): default/stray",
    ]
    flags = DrainOptions(ignore_daemonsets=True, delete_emptydir_data=True, force=True)
    found = selection.select(pods, {"here"}, flags)
    assert names(found.pods) == ["urgent", "bare", "done", "scratch", "stray"]
    assert (len(found.warnings), found.refusals) == (4, [])


def test_a_replacement_counts_once_it_has_been_ready_for_long_enough():
    deployment = message(workload("Deployment", "web"))
    deployment.spec.min_ready_seconds = 10
    old = a_pod("old", None, ready=95)
    pods = [old, a_pod("new", None, ready=100), a_pod("slow", None), deleting(a_pod("going", None, ready=0))]
    assert [surging.spare(deployment, pods, {old.metadata.uid}, 1, now) for now in (101, 110)] == [0, 1]
