"""Queues in the files and dumps that `plan`, `why` and `capacity` read."""

import pytest

from berth.conventions import gangs, queues
from tests.controller.test_queues import IN_MAIN, kueue, with_meta
from tests.simulator.test_plan import EXAMPLES, berth, node, plan, pod, spec, workload  # noqa: F401

# ruff: noqa: F811
GROUP = {
    "coveredResources": ["cpu"],
    "flavors": [{"name": "any", "resources": [{"name": "cpu", "nominalQuota": 3}]}],
}
QUEUES = [
    kueue("ResourceFlavor", "any"),
    kueue("ClusterQueue", "all", namespaceSelector={}, resourceGroups=[GROUP]),
    kueue("LocalQueue", "main", clusterQueue="all"),
]
JOB = with_meta(
    workload("Job", "batch", spec(restartPolicy="Never"), parallelism=5, suspend=True), labels=IN_MAIN
)
REAL_NODE = node("a", 20)
REAL_NODE["status"]["nodeInfo"] = {"kubeletVersion": "v1.34.1"}


def counts(found):
    return len(found["placed"]), len(found["pending"])


@pytest.mark.parametrize("in_dump", [True, False])
def test_quota_holds_in_plan_and_capacity(berth, in_dump):
    cluster, files = [node("a", 20), *QUEUES * in_dump], [JOB, *QUEUES * (not in_dump)]
    assert counts(berth("plan", "--cluster", cluster, "-f", files, "-o", "json")) == (3, 2)
    assert berth("capacity", "--cluster", cluster, "-f", files, "-o", "json")["count"] == 3


def test_the_example_lends_all_but_one_cpu(plan):
    web = with_meta(workload("Deployment", "web", replicas=9), namespace="vision")
    assert counts(plan([node("a", 20)], "-f", EXAMPLES / "queues.yaml", "-f", [web])) == (7, 2)


@pytest.mark.parametrize(("members", "expected"), [(2, (0, 2)), (3, (3, 0))])
def test_a_group_in_kueues_style_is_a_gang(plan, members, expected):
    meta = {"labels": IN_MAIN | {gangs.KUEUE_LABEL: "g"}, "annotations": {gangs.KUEUE_SIZE: "3"}}
    pods = [with_meta(pod(f"p{number}"), **meta) for number in range(members)]
    assert counts(plan([node("a", 20), *QUEUES], "-f", pods)) == expected


def test_under_kueue_a_jobs_pods_count_without_the_label_and_other_pods_are_free(plan):
    running = [
        with_meta(pod("admitted", nodeName="a"), labels={"kueue.x-k8s.io/local-queue-name": "main"}),
        pod("owned", "Job", nodeName="a"),
        with_meta(JOB, name="owner"),
    ]
    found = plan([REAL_NODE, *QUEUES, *running], "-f", [JOB, pod("free", cpu=5)])
    assert counts(found) == (2, 4)
    assert "default/free" in found["placed"]


@pytest.mark.parametrize(
    ("dumped", "gap"),
    [
        ([], "no localqueues"),
        (QUEUES[1:], "no resourceflavors"),
        ([kueue("ResourceFlavor", "any", topologyName="racks"), *QUEUES[1:]], "spec.topologyName"),
    ],
)
def test_what_a_dump_lacks_of_a_queue_is_a_gap(plan, dumped, gap):
    found = plan([node("a"), *dumped], "-f", [with_meta(pod("p"), labels={queues.LABEL: "main"})])
    assert gap in " ".join(found["gaps"])
