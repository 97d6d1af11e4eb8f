"""Rules of kube-scheduler that the recorded cases happen not to show."""

import pytest

from berth_scheduler.plugins.allocation import LeastAllocated
from berth_scheduler.plugins.resources_fit import ResourcesFit
from tests.scheduler.builders import container, node, pod, put, quantities, scheduler_of
from tests.scheduler.probe import objections, passing, scores, table_of
from tests.scheduler.test_preemption import NO_VICTIMS, choice, remedy, running
from tests.scheduler.test_volumes import bound_claim, csi_node, using, volume


@pytest.mark.parametrize(
    ("requests", "allocatable", "fits"),
    [
        (["0.2Gi"] * 5, "1Gi", True),
        (["0.2Gi"] * 5 + ["1m"], "1Gi", False),
        (["500m", "500m"], "1", True),
        # Each quantity is stored in whole thousandths.
        (["499100u", "500100u"], "1", False),
    ],
)
def test_bytes_are_rounded_up_once_for_the_whole_pod(requests, allocatable, fits):
    candidate = pod(containers=[container(memory=each) for each in requests])
    assert bool(passing(ResourcesFit(), candidate, table_of(node("n", memory=allocatable)))) is fits


@pytest.mark.parametrize(
    ("own", "memories", "left"),
    [
        ({}, ["100Mi", None], 70),
        ({"cpu": 1}, ["100Mi", None], 90),
        ({"cpu": 1}, [None, None], 60),
        ({"memory": "500Mi"}, ["100Mi", None], 50),
    ],
)
def test_what_a_placed_pod_with_requests_of_its_own_is_presumed_to_use(own, memories, left):
    containers = [container(memory=each) for each in memories]
    placed = pod("r", node_name="n", containers=containers, resources={"requests": quantities(own)})
    assert scores(LeastAllocated({"memory": 1}), pod(memory=0), node("n", memory="1000Mi"), placed) == [left]


def test_the_order_of_a_nodes_shortages():
    candidate = pod(cpu=9, memory="9Gi", extended={"a.example/gpu": 1, "ephemeral-storage": 1})
    assert [*objections(ResourcesFit(), candidate, table_of(node("n", pods=0)))["n"]] == [
        "Too many pods",
        *(f"Insufficient {name}" for name in ("cpu", "memory", "ephemeral-storage", "a.example/gpu")),
    ]


@pytest.mark.parametrize(
    ("other", "reasons"),
    [
        (running("other", "b", 1, 9), f"2 {NO_VICTIMS}"),
        (
            running("other", "b", 1, 0),
            f"1 {NO_VICTIMS}, 1 node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod "
            "access mode already in-use by another pod",
        ),
    ],
)
def test_every_node_is_a_candidate_when_a_claim_for_one_pod_is_taken(other, reasons):
    volumes = using("data").spec.volumes
    holder = running("holder", "a", 1, 9, volumes=volumes)
    scheduler = scheduler_of(node("a"), node("b"), holder, other)
    put(scheduler, bound_claim(modes=["ReadWriteOncePod"]), volume())
    found = remedy(scheduler, pod(priority=5, volumes=volumes))
    assert found.remark == f"preemption: 0/2 nodes are available: {reasons}."


@pytest.mark.parametrize(("limit", "victims"), [(1, ["other", "sharer"]), (2, ["sharer"])])
def test_a_node_over_its_attach_limit_must_get_under_it_if_the_shared_volume_leaves(limit, victims):
    def disk(name):
        return using({"gce_persistent_disk": {"pd_name": name, "read_only": True}}).spec.volumes

    scheduler = scheduler_of(
        node("a"),
        csi_node("a", limit, "pd.csi.storage.gke.io"),
        running("other", "a", 1, 2, volumes=disk("own")),
        running("sharer", "a", 3, 1, volumes=disk("shared")),
    )
    assert choice(scheduler, pod(cpu=2, priority=9, volumes=disk("shared"))) == ("a", victims)
