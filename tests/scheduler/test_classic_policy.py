from pathlib import Path

import pytest

from berth import Invalid
from berth_scheduler import classic, config
from berth_scheduler.config.policy import from_policy
from tests.scheduler.builders import drain, put, scheduler_of
from tests.scheduler.classic_builders import entry, node, pod, rejections, scores, taints, under

EXAMPLE = Path(__file__).parents[2] / "examples" / "classic-policy.json"
RATIO = "priorities[0].argument.requestedToCapacityRatioArguments"


def ratio(**arguments):
    return {"priorities": [entry("Ratio", requestedToCapacityRatioArguments=arguments)]}


@pytest.mark.parametrize("version", [None, "v1", "kubescheduler.config.k8s.io/v1"])
def test_absent_lists_are_the_defaults(version):
    policy = {"kind": "Policy", "apiVersion": version, "alwaysCheckAllPredicates": True, "extenders": [{}]}
    nodes = [node("a"), node("tainted", taints=taints("NoSchedule"))]
    for profile in (from_policy(policy), classic.profile()):
        assert scores(scheduler_of(*nodes, profile=profile), pod(requests={"cpu": 5, "memory": "2Gi"})) == {
            "LeastRequestedPriority": [6],
            "BalancedResourceAllocation": [7],
            "SelectorSpreadPriority": [10],
            "NodePreferAvoidPodsPriority": [100_000],
            "TaintTolerationPriority": [10],
        }


def test_empty_lists_are_none():
    scheduler, asking = under([node("a", taints=taints("NoSchedule"))]), pod(requests={"cpu": 99})
    assert not rejections(scheduler, asking)
    assert not scores(scheduler, asking)


def test_a_priority_listed_twice_has_its_last_weight():
    listed = [{"name": "EqualPriority", "weight": weight} for weight in (2, 5)]
    assert scores(under([node("a")], priorities=listed), pod()) == {"EqualPriority": [5]}


def test_the_classic_profile_holds_gated_pods_and_serves_by_priority():
    scheduler = scheduler_of(node("a"), profile=classic.profile())
    put(
        scheduler,
        pod("gated", schedulerName="classic", schedulingGates=[{"name": "wait"}]),
        pod("low", schedulerName="classic"),
        pod("high", schedulerName="classic", priority=5),
    )
    assert list(drain(scheduler).items()) == [("high", "a"), ("low", "a")]


def test_preemption_frees_what_a_classic_predicate_counts():
    def holding(name, **spec):
        return pod(name, volumes=[{"name": "data", "gcePersistentDisk": {"pdName": name}}], **spec)

    objects = [node("a", room={"attachable-volumes-gce-pd": 1}), holding("low", on="a")]
    scheduler = under([*objects, holding("high", priority=5)], [entry("MaxGCEPDVolumeCount")])
    assert drain(scheduler) == {"high": None}
    assert scheduler.cache.nodes.nominations.node_of("high") == "a"


def test_the_example_becomes_the_default_scheduler():
    nodes = [node("plain"), node("fast", {"ssd": ""}), node("old", {"ssd": "", "retiring": "soon"})]
    scheduler = scheduler_of(*nodes, pod(), profile=config.load(EXAMPLE)[0])
    assert list(rejections(scheduler, pod())) == ["old"]
    assert drain(scheduler) == {"p": "fast"}


@pytest.mark.parametrize(
    ("policy", "path", "message"),
    [
        ([], "", "must be a mapping"),
        ({"kind": "policy"}, "kind", 'did you mean "Policy"'),
        ({"apiVersion": "v2"}, "apiVersion", "must be v1 or"),
        ({"predicate": []}, "predicate", 'did you mean "predicates"'),
        ({"predicates": {}}, "predicates", "must be a list"),
        ({"predicates": [{}] * 1001}, "predicates", "at most 1000"),
        ({"predicates": ["HostName"]}, "predicates[0]", "must be a mapping"),
        ({"predicates": [None]}, "predicates[0]", "must be a mapping"),
        ({"predicates": [{}]}, "predicates[0].name", "is required"),
        ({"predicates": [{"name": 3}]}, "predicates[0].name", "must be a string"),
        (
            {"predicates": [entry("HostName"), entry("PodFitResource")]},
            "predicates[1].name",
            "PodFitsResources",
        ),
        ({"predicates": [{"name": "HostName", "weight": 1}]}, "predicates[0].weight", "unknown field"),
        ({"predicates": [{"name": "X", "argument": {}}]}, "predicates[0].argument", "exactly one"),
        (
            {"predicates": [entry("X", labelsPresence={}, serviceAffinity={})]},
            "predicates[0].argument",
            "one of",
        ),
        (
            {"predicates": [entry("X", labelsPresence={"presence": "true"})]},
            "predicates[0].argument.labelsPresence.presence",
            "true or false",
        ),
        ({"priorities": [entry("LeastRequested")]}, "priorities[0].name", '"LeastRequestedPriority"?'),
        ({"priorities": [entry("\x1b[2J")]}, "priorities[0].name", "printable"),
        (
            {"priorities": [entry("X", labelPreference={})]},
            "priorities[0].argument.labelPreference.label",
            "required",
        ),
        *[
            ({"priorities": [{"name": "EqualPriority", "weight": weight}]}, "priorities[0].weight", "must be")
            for weight in (0, -1, 1.5, "1", True, 2**31, float("nan"))
        ],
        (ratio(), f"{RATIO}.shape", "at least one"),
        (ratio(shape=[{"score": 11}]), f"{RATIO}.shape[0].score", "0 to 10"),
        (ratio(shape=[{"utilization": 5}] * 2), f"{RATIO}.shape[1].utilization", "greater"),
        (ratio(shape=[{}], resources=[{}]), f"{RATIO}.resources[0].name", "is required"),
        ({"hardPodAffinitySymmetricWeight": 101}, "hardPodAffinitySymmetricWeight", "0 to 100"),
        ({"alwaysCheckAllPredicates": 1}, "alwaysCheckAllPredicates", "true or false"),
    ],
)
def test_a_bad_entry_is_named(policy, path, message):
    with pytest.raises(Invalid) as caught:
        from_policy(policy)
    [fault] = caught.value.fields
    assert fault.path == path
    assert message in fault.message


def test_all_bad_entries_are_named_at_once():
    with pytest.raises(Invalid) as caught:
        from_policy({"predicates": [entry("A"), entry("HostName"), entry("B")], "priorities": [{}]})
    paths = [fault.path for fault in caught.value.fields]
    assert paths == ["predicates[0].name", "predicates[2].name", "priorities[0].name"]


def test_a_name_in_the_wrong_list_is_sent_to_the_right_one():
    with pytest.raises(Invalid, match=r"EqualPriority is a priority: .*; .*HostName is a predicate: "):
        from_policy({"predicates": [{"name": "EqualPriority"}], "priorities": [{"name": "HostName"}]})
