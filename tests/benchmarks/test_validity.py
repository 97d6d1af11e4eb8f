"""The check on a benchmark's placements finds each kind of fault, and none in a valid placement."""

import pytest

from benchmarks import validity, workloads
from benchmarks.workloads import HOST, ZONE
from berth.machinery import codec

# Each has 32 CPUs, 128Gi and room for 110 pods. Nodes 0 and 3 share a zone.
NODES = [codec.from_manifest(each) for each in workloads.nodes(4)]


def term(key):
    return {"labelSelector": {"matchLabels": {"app": "web"}}, "topologyKey": key}


def required(side, key):
    return {"affinity": {side: {"requiredDuringSchedulingIgnoredDuringExecution": [term(key)]}}}


APART = required("podAntiAffinity", HOST)
TOGETHER = required("podAffinity", ZONE)
SPREAD = {"topologySpreadConstraints": [{"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule", **term(ZONE)}]}
GPU = {"containers": [{"name": "app", "resources": {"requests": {"example.com/gpu": "1"}}}]}


@pytest.mark.parametrize(
    ("spec", "valid", "faulty", "fault"),
    [
        ({}, [3], [4], "pod-0 is on no node"),
        ({"cpu": "16"}, [0, 0, 1], [0, 0, 0], "node-00000 has too little cpu"),
        ({"memory": "64Gi"}, [0, 0, 1], [0, 0, 0], "node-00000 has too little memory"),
        ({}, [0] * 110, [0] * 111, "node-00000 has too little pods"),
        (GPU, [None], [0], "node-00000 has too little example.com/gpu"),
        (APART, [0, 3], [0, 1, 1], f"the pods of web are not apart by {HOST}"),
        (TOGETHER, [0, 3], [0, 1], f"the pods of web are not together by {ZONE}"),
        (SPREAD, [0, 1, 2, 3], [0, 1, 3], f"the pods of web are not spread by {ZONE}"),
    ],
)
def test_finds_the_fault_only_where_it_is(spec, valid, faulty, fault):
    def faults(numbers):
        names = ("" if number is None else f"node-{number:05}" for number in numbers)
        pods = [workloads.pod(f"pod-{n}", nodeName=name, **spec) for n, name in enumerate(names)]
        return validity.faults(NODES, [*map(codec.from_manifest, pods)])

    assert faults(valid) == []
    assert faults(faulty) == [fault]
