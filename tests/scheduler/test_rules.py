"""What holds under every `schedulerName`: the operator's rules, and who has which GPU."""

import json
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from berth_scheduler import config
from berth_scheduler.core.cycle import SchedulingCycle
from berth_scheduler.core.why.capacity import count_copies
from tests.scheduler.builders import annotations_of, bound, drain, node, pod, put
from tests.scheduler.configs import EXAMPLES, load

NAMES = ["default-scheduler", "classic", "load-aware", "gpu", "edge", "multi-cloud"]
GPU, FRACTION, DEVICES = "nvidia.com/gpu", "berth.dev/gpu-fraction", "berth.dev/gpu-devices"
RACKS = {
    "plugins": {"filter": {"enabled": [{"name": "Racks"}]}},
    "pluginConfig": [{"name": "Racks", "args": {"racks": {"payments": ["r1"]}}}],
}
UNRACKED = {"nodeSelectorTerms": [{"matchExpressions": [{"key": "rack", "operator": "DoesNotExist"}]}]}
ADDED_AFFINITY = {
    "name": "NodeAffinity",
    "args": {"addedAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": UNRACKED}},
}


def serving(profiles, *existing):
    scheduler = SchedulingCycle(profiles, seed=0)
    put(scheduler, *existing)
    return scheduler


def let_into_the_rack(profiles):
    """The names that get a pod onto a rack which is not its own. Elsewhere all of them must get it a node."""
    names = [each.scheduler_name for each in profiles]
    scheduler = serving(
        profiles, node("r", labels={"rack": "r1"}), *(pod(n, scheduler_name=n) for n in names)
    )
    inside = {name for name, where in drain(scheduler).items() if where}
    put(scheduler, node("shared"))
    assert drain(scheduler) == dict.fromkeys({*names} - inside, "shared")
    return inside


def with_racks(folder, *profiles):
    return load(folder, {"pluginFiles": [str(EXAMPLES / "racks.py")], "profiles": [*profiles]})


def test_no_shipped_profile_gets_round_the_example():
    assert not let_into_the_rack(config.load(EXAMPLES / "racks-config.yaml"))


def test_nor_round_the_args_of_a_built_in_plugin(tmp_path):
    assert not let_into_the_rack(load(tmp_path, {"profiles": [{"pluginConfig": [ADDED_AFFINITY]}]}))


def test_nor_round_a_policy(tmp_path):
    absent = {"name": "NoRack", "argument": {"labelsPresence": {"labels": ["rack"], "presence": False}}}
    (path := tmp_path / "policy.json").write_text(json.dumps({"kind": "Policy", "predicates": [absent]}))
    assert not let_into_the_rack(config.load(path))


@pytest.mark.parametrize(
    ("others", "exempt"),
    [
        ([{"schedulerName": name} for name in NAMES[1:]], set()),
        ([{"schedulerName": "gpu", "plugins": {"score": {"disabled": [{"name": "*"}]}}}], set()),
        ([{"schedulerName": "gpu", "plugins": {"filter": {"disabled": [{"name": "Racks"}]}}}], {"gpu"}),
        ([{"schedulerName": "own"}], {"own"}),
    ],
)
def test_only_the_operator_can_exempt_a_profile(tmp_path, others, exempt):
    assert let_into_the_rack(with_racks(tmp_path, *others, {"schedulerName": NAMES[0], **RACKS})) == exempt


def test_without_a_default_profile_the_first_one_sets_the_rules(tmp_path):
    assert not let_into_the_rack(with_racks(tmp_path, {"schedulerName": "own", **RACKS}))


@pytest.mark.parametrize("name", NAMES)
def test_no_name_preempts_once_preemption_is_off(tmp_path, name):
    off = {"postFilter": {"disabled": [{"name": "*"}]}}
    full = node("n"), pod("low", cpu=4, node_name="n"), pod(cpu=4, priority=1, scheduler_name=name)
    scheduler = serving(load(tmp_path, {"profiles": [{"plugins": off}]}), *full)
    assert drain(scheduler) == {"p": None} and not scheduler.queue.entries["p"].nomination


def test_hooks_hold_under_every_name(tmp_path):
    (tmp_path / "veto.py").write_text(
        "import dataclasses\nfrom berth_scheduler.framework import Permit\n"
        "@dataclasses.dataclass\nclass Veto(Permit):\n    def permit(self, pod, node, nodes): return 'no'\n"
    )
    vetoing = {"plugins": {"permit": {"enabled": [{"name": "Veto"}]}}}
    profiles = load(tmp_path, {"pluginFiles": ["veto.py"], "profiles": [vetoing]})
    scheduler = serving(profiles, node("n"), *(pod(name, scheduler_name=name) for name in NAMES))
    assert drain(scheduler) == dict.fromkeys(NAMES)


def gpu_pod(name, profile, share):
    made = pod(name, extended={GPU: share} if isinstance(share, int) else None, scheduler_name=profile)
    made.metadata.annotations.update({} if isinstance(share, int) else {FRACTION: str(share)})
    # As in a copy of a pod that ran before.
    made.metadata.annotations[DEVICES] = "0"
    return made


@pytest.fixture(scope="module")
def profiles(tmp_path_factory):
    listed = [{"name": name} for name in ("PrioritySort", "NodeResourcesFit", "DefaultBinder")]
    bare = {
        "schedulerName": "bare",
        "plugins": {"multiPoint": {"enabled": listed, "disabled": [{"name": "*"}]}},
    }
    return load(tmp_path_factory.mktemp("gpus"), {"profiles": [{"schedulerName": NAMES[0]}, bare]})


@pytest.mark.parametrize("name", [*NAMES, "bare"])
def test_a_gpu_that_is_shared_out_is_not_given_whole(profiles, name):
    pods = gpu_pod("part", "gpu", 0.25), gpu_pod("both", name, 2), gpu_pod("one", name, 1)
    scheduler = serving(profiles, node("n", extended={GPU: 2}), *pods)
    assert drain(scheduler) == {"part": "n", "both": None, "one": "n"}
    assert {annotations_of(scheduler, each)[DEVICES] for each in ("part", "one")} == {"0", "1"}


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    st.lists(
        st.tuples(st.sampled_from([*NAMES, "bare"]), st.sampled_from([0.3, 0.6, 1.0, 1, 2])), max_size=12
    )
)
def test_no_mix_of_profiles_overbooks_a_device(profiles, asks):
    pods = [gpu_pod(str(index), *ask) for index, ask in enumerate(asks)]
    scheduler, booked = serving(profiles, node("n", extended={GPU: 4}), *pods), Counter()
    for name in [name for name, where in drain(scheduler).items() if where]:
        share, devices = asks[int(name)][1], annotations_of(scheduler, name)[DEVICES].split(",")
        assert len(devices) == max(share, 1) and {*devices} <= {*"0123"}
        booked.update(dict.fromkeys(devices, round(1000 * min(share, 1))))
    assert max(booked.values(), default=0) <= 1000


@pytest.mark.parametrize("share", [1, 0.25])
def test_capacity_leaves_out_a_gpu_in_use(profiles, share):
    scheduler = serving(profiles, node("n", extended={GPU: 4}), bound(gpu_pod("there", "gpu", share), "n"))
    assert count_copies(scheduler, gpu_pod("p", NAMES[0], 1), print)["count"] == 3


def test_a_node_that_reports_many_gpus_has_all_of_them_used(profiles):
    pods = [gpu_pod(str(index), NAMES[0], 1) for index in range(41)]
    scheduler = serving(profiles, node("n", extended={GPU: 40}), *pods)
    assert [*drain(scheduler).values()] == ["n"] * 40 + [None]
    assert len({annotations_of(scheduler, str(index))[DEVICES] for index in range(40)}) == 40
