"""The three kinds of patch. `kubectl patch --local` runs Kubernetes' own code, and confirms the tables."""

import copy
import json
import shlex

import pytest

from berth.errors import Invalid
from berth.machinery import kinds
from berth_apiserver.merge import patches
from tests.apiserver.gateway.programs import Program

JSON, MERGE, STRATEGIC = patches.types_for(is_custom=False)
POD = kinds.of_manifest("v1", "Pod").message.DESCRIPTOR
TCP, UDP = ({"containerPort": 53, "protocol": protocol} for protocol in ("TCP", "UDP"))


def named(names):
    return [{"name": name} for name in names]


def pod(metadata=None, **spec):
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"} | (metadata or {}), "spec": spec}


def ports(*items):
    return {"containers": [{"name": "a", "ports": list(items)}]}


def gone(name):
    return {"name": name, "$patch": "delete"}


ABC = {"containers": named("abc")}
ORDER = "$setElementOrder/containers"
# A pod's spec, a patch for it, and the outcome.
SPECS = {
    "an item merges by key": (
        {"containers": [{"name": "a", "image": "1", "args": ["x", "y"], "tty": True}, {"name": "b"}]},
        {"containers": [{"name": "a", "image": "2", "args": ["z"], "tty": None}]},
        {"containers": [{"name": "a", "image": "2", "args": ["z"]}, {"name": "b"}]},
    ),
    "a new item goes first": (ABC, {"containers": named("d")}, {"containers": named("dabc")}),
    "the patch's order holds": (ABC, {"containers": named("ca")}, {"containers": named("bca")}),
    "an item is deleted": (ABC, {"containers": [gone("b"), gone("z")]}, {"containers": named("ac")}),
    "a list is replaced": (
        ABC,
        {"containers": [{"$patch": "replace"}, *named("z")]},
        {"containers": named("z")},
    ),
    "an order alone": (ABC, {ORDER: named("cb")}, {"containers": named("acb")}),
    "an order places a new item": (
        ABC,
        {ORDER: named("adc"), "containers": named("d")},
        {"containers": named("adbc")},
    ),
    "an item takes a deleted one's place": (
        ABC,
        {ORDER: named("d"), "containers": [*named("d"), gone("c")]},
        {"containers": named("abd")},
    ),
    "a deletion from no list": (ABC, {"volumes": [gone("v"), *named("w")]}, ABC | {"volumes": named("w")}),
    "a list with no key is replaced": (
        {"tolerations": [{"key": "a"}]},
        {"tolerations": [{"key": "b"}]},
        {"tolerations": [{"key": "b"}]},
    ),
    "a map merges": (
        {"nodeSelector": {"a": "1", "b": "2"}},
        {"nodeSelector": {"a": None, "c": "3"}},
        {"nodeSelector": {"b": "2", "c": "3"}},
    ),
    "a map is replaced": (
        {"nodeSelector": {"a": "1"}},
        {"nodeSelector": {"$patch": "replace", "c": "3"}},
        {"nodeSelector": {"c": "3"}},
    ),
    "a map is emptied": (
        {"nodeSelector": {"a": "1"}},
        {"nodeSelector": {"$patch": "delete"}},
        {"nodeSelector": {}},
    ),
    "nulls in a new map go": ({}, {"nodeSelector": {"a": None, "b": "2"}}, {"nodeSelector": {"b": "2"}}),
    "keys are retained": (
        {"volumes": [{"name": "v", "emptyDir": {}}]},
        {"volumes": [{"$retainKeys": ["name", "secret"], "name": "v", "secret": {"secretName": "s"}}]},
        {"volumes": [{"name": "v", "secret": {"secretName": "s"}}]},
    ),
    "a repeated key's first item changes": (
        ports(TCP, UDP),
        ports({"containerPort": 53, "name": "dns"}),
        ports(TCP | {"name": "dns"}, UDP),
    ),
    "a repeated key's items all go": (
        ports(TCP, UDP),
        ports({"containerPort": 53, "$patch": "delete"}),
        ports(),
    ),
    "a new list may repeat a key": ({"containers": named("a")}, ports(TCP, UDP), ports(TCP, UDP)),
}
LABELLED = pod({"labels": {"a/b": "1"}, "finalizers": ["x", "y"]}, **ABC)


def relabelled(**metadata):
    return LABELLED | {"metadata": LABELLED["metadata"] | metadata}


def op(name, path, **more):
    return {"op": name, "path": path} | {key.rstrip("_"): value for key, value in more.items()}


CASES = {
    name: (STRATEGIC, pod(**live), {"spec": patch}, pod(**outcome))
    for name, (live, patch, outcome) in SPECS.items()
} | {
    "a set merges": (
        STRATEGIC,
        LABELLED,
        {"metadata": {"finalizers": ["z", "y"]}},
        relabelled(finalizers=["z", "x", "y"]),
    ),
    "a set loses an item": (
        STRATEGIC,
        LABELLED,
        {"metadata": {"$deleteFromPrimitiveList/finalizers": ["x"], "$setElementOrder/finalizers": ["y"]}},
        relabelled(finalizers=["y"]),
    ),
    "a merge patch replaces lists": (
        MERGE,
        LABELLED,
        {"metadata": {"finalizers": ["z"], "labels": {"a/b": None, "c": "2"}, "annotations": {"d": None}}},
        relabelled(finalizers=["z"], labels={"c": "2"}, annotations={}),
    ),
    "operations run in turn": (
        JSON,
        LABELLED,
        [
            op("test", "/metadata/labels/a~1b", value="1"),
            op("copy", "/metadata/finalizers/-", from_="/metadata/labels/a~1b"),
            op("move", "/metadata/finalizers/2", from_="/metadata/finalizers/0"),
            op("add", "/metadata/finalizers/1", value="z"),
            op("replace", "/metadata/finalizers/0", value="w"),
            op("remove", "/metadata/labels/a~1b"),
        ],
        relabelled(finalizers=["w", "z", "1", "x"], labels={}),
    ),
    "an absent member is null, and can be replaced": (
        JSON,
        LABELLED,
        [
            op("test", "/metadata/annotations", value=None),
            op("replace", "/metadata/annotations", value={"a": "1"}),
            op("add", "/metadata/annotations/b", value="2"),
        ],
        relabelled(annotations={"a": "1", "b": "2"}),
    ),
}
cases = pytest.mark.parametrize(("media_type", "live", "patch", "outcome"), CASES.values(), ids=CASES)


@cases
def test_a_patch_gives_its_outcome_and_stays_as_it_was(media_type, live, patch, outcome):
    sent = copy.deepcopy(patch)
    assert patches.apply(media_type, POD, copy.deepcopy(live), sent) == outcome
    assert sent == patch


@pytest.fixture(scope="module")
def kubectl(tmp_path_factory):
    kubeconfig = tmp_path_factory.mktemp("user") / "kubeconfig"
    kubeconfig.touch(0o600)
    return Program("kubectl", kubeconfig, "default")


@pytest.mark.parametrize("name", CASES)
def test_kubernetes_agrees(kubectl, name):
    media_type, live, patch, outcome = CASES[name]
    if name in ("a deletion from no list", "nulls in a new map go"):
        kubectl.require((1, 29), "a fix to its own merging")
    kind = {JSON: "json", MERGE: "merge", STRATEGIC: "strategic"}[media_type]
    printed = kubectl(f"patch --local -f- -ojson --type {kind} -p {shlex.quote(json.dumps(patch))}", live)
    assert json.loads(printed) == outcome


def test_a_budgets_selector_is_replaced_whole():
    budget = kinds.of_manifest("policy/v1", "PodDisruptionBudget").message.DESCRIPTOR
    live, patch = ({"spec": {"selector": {"matchLabels": {key: "1"}}}} for key in "ab")
    assert patches.apply(STRATEGIC, budget, live, patch) == patch


def nested(depth):
    return {"a": nested(depth - 1)} if depth else {}


def refusal(media_type, patch):
    with pytest.raises(Invalid) as caught:
        patches.apply(media_type, POD, copy.deepcopy(LABELLED), patch)
    assert "hush" not in str(caught.value)
    return caught.value


MANY = [{"name": "a", "env": named(map(str, range(1000)))}, *[{"name": "a", "env": named("x")}] * 1000]


@pytest.mark.parametrize(
    ("media_type", "patch", "words"),
    [
        (MERGE, ["hush"], "must be a JSON object"),
        (MERGE, nested(100), "levels deep"),
        (STRATEGIC, {"$patch": "hush"}, "must be merge, replace or delete"),
        (STRATEGIC, {"$patchy": "hush"}, "unknown directive"),
        (STRATEGIC, {"spec": {"containers": [{"image": "hush"}]}}, 'merge key, "name"'),
        (STRATEGIC, {"spec": {"containers": [{"name": ["hush"]}]}}, 'merge key, "name"'),
        (STRATEGIC, {"spec": {"containers": ["hush"]}}, 'merge key, "name"'),
        (STRATEGIC, {"spec": {ORDER: named("ab"), "containers": named("ba")}}, "in the same order"),
        (STRATEGIC, {"spec": {ORDER: "hush"}}, "must name a list"),
        (STRATEGIC, {"spec": {"$deleteFromPrimitiveList/containers": ["a"]}}, "a list of objects"),
        (STRATEGIC, {"spec": {"$retainKeys": ["a"], "hostname": "hush"}}, '"hostname", which its'),
        (STRATEGIC, {"spec": {"containers": MANY}}, "too large"),
        (JSON, {"op": "add"}, "must be a list"),
        (JSON, [op("hush", "/a")], "operation 1 .* one of add"),
        (JSON, [op("remove", "/a"), op("add", "/a")], 'operation 2 .* lacks "value"'),
        (JSON, [op("remove", "hush")], "must look like"),
        (JSON, [op("remove", "/~2")], "must look like"),
        (JSON, [op("move", "/spec/a", from_="/spec")], "into itself"),
        (JSON, [op("remove", "/a")] * 10_001, "at most 10000"),
        (JSON, [op("copy", f"/spec/{n}", from_="/spec") for n in range(40)], "too large"),
        (JSON, [op("add", "/a", value="x" * 2**20), *[op("copy", "/b", from_="/a")] * 9], "too large"),
        (JSON, [op("copy", "/spec/containers", from_="/spec")] * 99, "levels deep"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_malformed_or_boundless_patch_is_refused(media_type, patch, words):
    error = refusal(media_type, patch)
    assert pytest.RaisesExc(Invalid, match=words).matches(error), error
    assert not error.fields


@pytest.mark.parametrize(
    ("operation", "path"),
    [
        (op("test", "/metadata/labels/a~1b", value="hush"), "/metadata/labels/a~1b"),
        (op("remove", "/spec/nodeName"), "/spec/nodeName"),
        (op("add", "/status/phase", value="hush"), "/status"),
        (op("add", "/spec/containers/4", value="hush"), "/spec/containers/4"),
        (op("replace", "/spec/containers/-", value="hush"), "/spec/containers/-"),
        (op("remove", "/spec/containers/01"), "/spec/containers/01"),
        (op("add", "/kind/a", value="hush"), "/kind/a"),
        (op("copy", "/a", from_="/b"), "/b"),
        (op("replace", "", value="hush"), "/"),
    ],
)
def test_a_json_patch_that_does_not_fit_names_the_path(operation, path):
    assert [fault.path for fault in refusal(JSON, [operation]).fields] == [path]


def test_true_is_not_one():
    assert refusal(JSON, [op("add", "/a", value=[1]), op("test", "/a", value=[True])]).fields
