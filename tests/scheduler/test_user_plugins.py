import sys

import pytest

from berth_scheduler import config
from berth_scheduler.framework.plugin import PluginError
from tests.scheduler.builders import (
    bound,
    delete,
    drain,
    framework_of,
    node,
    pod,
    put,
    reasons,
    scheduler_of,
    shape_of,
    totals,
)
from tests.scheduler.configs import EXAMPLES, load, refusal

IMPORTS = "import numpy as np\nfrom berth_scheduler.framework import *\n"


def only(name, args=None, **multi):
    """A profile whose only scorer, if it has one, is this plugin's."""
    enabled = [{"name": each} for each in ("PrioritySort", "DefaultBinder", "NodeResourcesFit")]
    plugins = {
        "multiPoint": {"disabled": [{"name": "*"}], "enabled": [*enabled, {"name": name, **multi}]},
        "score": {"disabled": [{"name": "NodeResourcesFit"}]},
    }
    return {"plugins": plugins, "pluginConfig": [{"name": name, "args": args}]}


@pytest.fixture
def mine(tmp_path):
    """Makes a profile with the plugin `mine` of this source."""

    def make(source, args=None, **multi):
        (tmp_path / "mine.py").write_text(IMPORTS + source)
        return load(tmp_path, {"pluginFiles": ["mine.py"], "profiles": [only("mine", args, **multi)]})[0]

    return make


def function(decorator, result):
    return f"@{decorator}\ndef mine(pod, node): return {result}\n"


def scorer(result, base="Scorer", reads="NODE", more=""):
    return f"""
class mine({base}):
    reads = Reads.{reads}
    def prepare(self, pod, nodes): return True
    def score(self, need, nodes, rows): return {result}
    {more}
"""


@pytest.mark.parametrize(
    ("result", "reason"),
    [
        ("True", None),
        ("None", None),
        ("np.int64(1) > 0", None),
        ("False", "node(s) didn't satisfy plugin(s) [mine]"),
        ("'too ' + node.labels['size']", "too small"),
    ],
)
def test_a_filters_verdicts(mine, result, reason):
    scheduler = scheduler_of(
        node("a", labels={"size": "small"}), profile=mine(function("node_filter", result))
    )
    assert reasons(scheduler, pod()) == ({"a": {reason}} if reason else {})
    assert drain_one(scheduler) == (None if reason else "a")


def drain_one(scheduler):
    put(scheduler, pod())
    return drain(scheduler)["p"]


def test_a_reason_for_each_node_is_folded_into_one(mine):
    cluster = [node(f"n{number}") for number in range(30)]
    framework = framework_of(
        scheduler_of(*cluster, profile=mine(function("node_filter", "'not ' + node.name")))
    )
    [found] = framework.rejections(shape_of(pod()))
    assert found.rows.sum() == 30
    assert (
        found.plugin.particulars(found.need, found.reason, framework.nodes, framework.nodes.row_of("n7"))
        == "not n7"
    )


def test_what_a_function_sees(mine):
    seen = "node.name, node.allocatable['cpu'], node.requested['cpu'], [p.labels['app'] for p in node.pods]"
    found = mine(function("node_filter", f"str([{seen}, node.node.metadata.uid, pod.requests['cpu']])"))
    resident = bound(pod("q", cpu=1, labels={"app": "db"}), "a")
    assert reasons(scheduler_of(node("a"), node("b"), resident, profile=found), pod(cpu="5m")) == {
        "a": {"['a', 4000, 1000, ['db'], 'a', 5]"},
        "b": {"['b', 4000, 0, [], 'b', 5]"},
    }


def test_looking_up_a_missing_key_changes_nothing(mine):
    lookups = "pod.spec.node_selector['x'] == node.node.metadata.labels['x']"
    scheduler, shape = (
        scheduler_of(node("a"), profile=mine(function("node_filter", lookups))),
        shape_of(pod()),
    )
    assert framework_of(scheduler).choose(shape) == "a"
    assert not shape.spec.node_selector and not scheduler.cache.nodes.node("a").metadata.labels


@pytest.mark.parametrize(("decorator", "result"), [("node_filter", True), ("node_score", 50)])
def test_a_function_is_asked_again_only_about_nodes_that_changed(mine, decorator, result):
    found = mine("asked = []\n" + function(decorator, f"asked.append(node.name) or {result}"))
    asked = next(m.asked for m in reversed(sys.modules.values()) if m.__name__.startswith("berth_plugin_"))
    scheduler, shape = scheduler_of(*[node(f"n{n}") for n in range(20)], profile=found), shape_of(pod())
    framework_of(scheduler).choose(shape)
    assert len(asked) == 20
    put(scheduler, node("n3", labels={"a": "b"}), bound(pod("q"), "n5"))
    delete(scheduler, node("n9"))
    framework_of(scheduler).choose(shape)
    list(framework_of(scheduler).rejections(shape))
    assert sorted(asked[20:]) == ["n3", "n5"]


def test_parts_share_a_name_and_args_and_a_score_may_rely_on_the_filter(mine):
    source = """
@node_filter(name="mine")
def has(pod, node, label): return label in node.labels
@node_score(name="mine")
def rate(pod, node, label, factor=1): return int(node.labels[label]) * factor
"""
    found = mine(source, {"label": "speed", "factor": 2.5}, weight=3)
    assert totals(scheduler_of(node("a", labels={"speed": "5"}), node("b"), profile=found), pod()) == {
        "a": 36
    }


@pytest.mark.parametrize(
    ("source", "complaint"),
    [
        (function("node_filter", "node.labels['x']"), "KeyError: 'x'"),
        (function("node_filter", "0"), "must return True, None, False or a reason, not 0"),
        (function("node_filter", "node.labels.clear()"), "AttributeError"),
        (function("node_score", "1 / 0"), "ZeroDivisionError"),
        (function("node_score", "101"), "from 0 to 100, not 101"),
        (function("node_score", "'5'"), "must return a number"),
        (function("node_score", "float('nan')"), "must return a number"),
        (scorer("-nodes.resource('cpu').free[rows]"), "from 0 to 100, not -4000"),
        (scorer("np.nan", reads="CLUSTER"), "NaN"),
        (scorer("np.zeros(1)", reads="USAGE"), "must have the shape of `rows`"),
        (scorer("None"), "must be numbers"),
        (scorer("np.inf", "RelativeScorer"), "NaN or infinite"),
        (
            scorer(
                "nodes.resource('cpu').free[rows]",
                "RelativeScorer",
                more="def normalize(self, need, raw): return raw",
            ),
            "not 4000",
        ),
    ],
)
def test_a_wrong_answer_fails_the_attempt_naming_the_plugin(mine, source, complaint):
    with pytest.raises(PluginError, match="plugin mine failed") as caught:
        totals(scheduler_of(node("a"), node("b", cpu=8), profile=mine(source)), pod())
    assert complaint in str(caught.value)


def test_a_relative_scorer_may_use_any_scale(mine):
    found = mine(scorer("nodes.resource('cpu').free[rows]", "RelativeScorer", "USAGE"))
    scheduler = scheduler_of(node("a", cpu=2), node("b", cpu=8), profile=found)
    assert totals(scheduler, pod()) == {"a": 25, "b": 100}
    put(scheduler, bound(pod("q", cpu=4), "b"))
    assert totals(scheduler, pod()) == {"a": 50, "b": 100}


def test_one_class_may_act_at_several_points(mine):
    found = mine("""
class mine(PreEnqueue, Permit, PostBind):
    def hold(self, pod): return None
    def permit(self, pod, node, nodes): return None
    async def post_bind(self, pod, node, client, fence): pass
""")
    assert found.pre_enqueue == found.permit == found.post_bind != []


@pytest.mark.parametrize(
    ("source", "args", "complaint"),
    [
        ("x = 1 / 0", None, "mine.py, line 3: ZeroDivisionError"),
        ("def (", None, "SyntaxError: invalid syntax (mine.py, line 3)"),
        ("raise SystemExit(3)", None, "pluginFiles[0]: cannot import"),
        ("def mine(pod, node): pass", None, "defines no plugin"),
        ("@node_filter\ndef NodePorts(pod, node): pass", None, "the name of a built-in plugin"),
        ("@node_filter\ndef mine(pod): pass", None, "called as mine(pod, node)"),
        ("@node_filter\ndef mine(pod, node, rack): pass", None, "missing a required argument: 'rack'"),
        (
            "@node_filter\ndef mine(pod, node, rack): pass",
            {"rak": 1},
            "args.rak: mine takes no such argument (did",
        ),
        ("class mine(Filter): pass", None, "abstract"),
        ("@queue_order\ndef mine(pod): return 0", None, "has PrioritySort, mine: add disabled"),
    ],
)
def test_a_broken_plugin_is_refused_at_the_start(mine, source, args, complaint):
    assert complaint in refusal(mine, source, args)


def test_a_missing_file_is_refused(tmp_path):
    found = refusal(load, tmp_path, "pluginFiles:\n- gone.py")
    assert f"config.yaml:4: pluginFiles[0]: cannot read {tmp_path}/gone.py" in found


def test_profiles_must_agree_on_the_queue_sort(tmp_path):
    (tmp_path / "mine.py").write_text(IMPORTS + "@queue_order\ndef mine(pod): return 0")
    sorting = {"queueSort": {"disabled": [{"name": "*"}], "enabled": [{"name": "mine"}]}}
    profiles = [{"schedulerName": "a"}, {"schedulerName": "b", "plugins": sorting}]
    found = refusal(load, tmp_path, {"pluginFiles": ["mine.py"], "profiles": profiles})
    assert "profiles[1].plugins.queueSort: all profiles share one queue" in found


@pytest.mark.parametrize(("name", "reason"), [("Never", "never"), ("too_far", "far")])
def test_an_installed_package_is_imported_only_when_named(tmp_path, monkeypatch, name, reason):
    (tmp_path / "acme_plugins.py").write_text(
        IMPORTS + function("node_filter", "'never'") + "@node_filter\ndef too_far(pod, node): return 'far'"
    )
    info = tmp_path / "acme_plugins-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: acme-plugins\nVersion: 1.0\n")
    entries = "Never = acme_plugins:mine\ntoo_far = acme_plugins\nBroken = acme_missing:plugin\n"
    (info / "entry_points.txt").write_text(f"[berth.plugins]\n{entries}")
    monkeypatch.syspath_prepend(tmp_path)

    found = load(tmp_path, {"profiles": [only(name)]})[0]
    assert found.filters[-1].name == name
    assert reasons(scheduler_of(node("a"), profile=found), pod()) == {"a": {reason}}
    assert "cannot import acme_missing:plugin" in refusal(load, tmp_path, {"profiles": [only("Broken")]})
    assert 'did you mean "Never"' in refusal(load, tmp_path, {"profiles": [only("Nevr")]})


def test_the_rack_example_keeps_other_pods_off_the_lines_racks():
    cluster = [node(rack, labels={"rack": rack}) for rack in ("r1", "r2", "r3")]
    scheduler = scheduler_of(*cluster, profile=config.load(EXAMPLES / "racks-config.yaml")[0])
    assert [*totals(scheduler, pod())] == ["r3"]
    assert len((EXAMPLES / "racks.py").read_text().splitlines()) < 25


def test_the_business_priority_example_orders_the_queue():
    waiting = [
        pod("none", priority=100),
        pod("batch", labels={"tier": "batch"}),
        pod("revenue", labels={"tier": "revenue"}),
        pod("urgent", labels={"tier": "revenue"}, priority=5),
    ]
    found = config.load(EXAMPLES / "business-priority-config.yaml")[0]
    assert [*drain(scheduler_of(node("a"), *waiting, profile=found))] == [
        "urgent",
        "revenue",
        "batch",
        "none",
    ]


def test_the_fast_example_spares_gpu_nodes():
    cluster = node("gpu", cpu=4, extended={"example.com/gpu": 1}), node("plain", cpu=2)
    scheduler = scheduler_of(*cluster, profile=config.load(EXAMPLES / "spare-gpus-config.yaml")[0])
    assert reasons(scheduler, pod(cpu=3))["gpu"] == {"node(s) kept their CPU for idle GPUs"}
    assert [*totals(scheduler, pod(cpu=3, extended={"example.com/gpu": 1}))] == ["gpu"]
    assert framework_of(scheduler).choose(shape_of(pod(cpu=1))) == "plain"


def test_a_file_that_no_profile_uses_is_refused(tmp_path):
    files = {"pluginFiles": [str(EXAMPLES / "racks.py")]}
    configured = {"pluginConfig": [{"name": "Racks", "args": {"racks": {}}}]}
    for body in (files, files | {"profiles": [configured]}):
        assert "pluginFiles[0]: no profile enables Racks" in refusal(load, tmp_path, body)
    assert load(tmp_path, files | {"profiles": [{"plugins": {"filter": {"disabled": [{"name": "Racks"}]}}}]})


def test_a_plugin_file_is_not_taken_for_a_configuration():
    assert "lists it in pluginFiles" in refusal(config.load, EXAMPLES / "racks.py")
