"""Reading kube-scheduler's log, and comparing what it says with a recorded answer."""

import json

import pytest

from benchmarks import answers


def line(msg, **fields):
    return json.dumps({"msg": msg, "pod": {"name": "candidate", "namespace": "default"}, **fields}) + "\n"


def scored(node, **scores):
    lines = [line("Plugin scored node for pod", plugin=k, node=node, score=v) for k, v in scores.items()]
    return "".join(lines) + line(
        "Calculated node's final score for pod", node=node, score=sum(scores.values())
    )


def evicted(name):
    return line("Preemptor Pod preempted victim Pod", victim={"name": name, "namespace": "shop"}, node="a")


def failed(message):
    return line("Unable to schedule pod; no fit; waiting", err=message)


BIND = line("Attempting to bind pod to node", node={"name": "a"})
FULL = "0/2 nodes are available: 2 Insufficient cpu."
LOST = '0/2 nodes are available: persistentvolume "pv-0" not found.'
SCORED = {
    "feasible": ["a", "b"],
    "scores": {"a": {"Fit": 60, "Taints": 300}, "b": {"Fit": 40, "Taints": 0}},
    "totals": {"a": 360, "b": 40},
}
NO_FIT = {"feasible": [], "message": FULL, "preemption": None}
PREEMPTS = NO_FIT | {"preemption": {"node": "a", "victims": ["shop/x", "shop/y"]}}


@pytest.mark.parametrize(
    ("log", "answer"),
    [
        (scored("b", Fit=40, Taints=0) + scored("a", Fit=60, Taints=300) + BIND, SCORED),
        ("plain text\n" + line("Attempting to schedule pod") + BIND, {"feasible": ["a"]}),
        (line("AssumePodVolumes", node={"name": "b"}), {"feasible": ["b"]}),
        (failed(f"{FULL} preemption: 0/2 nodes are available."), NO_FIT),
        (failed(f"{FULL} no new claims to deallocate, preemption: not eligible."), NO_FIT),
        (failed(f"{LOST} not found"), NO_FIT | {"message": LOST}),
        (evicted("y") + evicted("x") + failed(FULL), PREEMPTS),
        (failed(FULL) + BIND, NO_FIT),
        ("", None),
        (scored("a", Fit=60), None),
        (evicted("x"), None),
        (BIND[:-9], None),
    ],
)
def test_reads_the_first_whole_decision(log, answer):
    assert answers.read(log) == answer


@pytest.mark.parametrize(
    ("recorded", "answer", "found"),
    [
        *((each, each, []) for each in (SCORED, NO_FIT, PREEMPTS)),
        (SCORED, NO_FIT, ['feasible: recorded ["a", "b"], got []']),
        (
            SCORED,
            SCORED | {"scores": {"a": {"Fit": 61, "Taints": 300}, "b": {"Fit": 40, "Taints": 0, "New": 1}}},
            ["scores.a.Fit: recorded 60, got 61", "scores.b.New: recorded null, got 1"],
        ),
        (SCORED, SCORED | {"totals": {"a": 360, "b": 41}}, ["totals.b: recorded 40, got 41"]),
        (NO_FIT, NO_FIT | {"message": "No."}, [f'message: recorded "{FULL}", got "No."']),
        (NO_FIT, PREEMPTS, ['preemption: recorded null, got {"node": "a", "victims": ["shop/x", "shop/y"]}']),
        (
            PREEMPTS,
            NO_FIT | {"preemption": {"node": "b", "victims": ["shop/x"]}},
            [
                'preemption.node: recorded "a", got "b"',
                'preemption.victims: recorded ["shop/x", "shop/y"], got ["shop/x"]',
            ],
        ),
    ],
)
def test_names_each_difference(recorded, answer, found):
    assert answers.differences(recorded, answer) == found
