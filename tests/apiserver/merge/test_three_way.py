import copy

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from berth import api
from berth.machinery import codec
from berth_apiserver.merge.three_way import three_way

# The message, then last applied, wanted, live and the result.
CASES = {
    "a dropped field goes, and another's stays": (
        api.DeploymentSpec,
        "{paused: true}", "{}", "{paused: true, replicas: 5}", "{replicas: 5}",
    ),
    "the file wins over a later change": (
        api.DeploymentSpec,
        "{replicas: 2}", "{replicas: 2}", "{replicas: 5}", "{replicas: 2}",
    ),
    "false and zero are set": (
        api.DeploymentSpec,
        "{}", "{paused: false, replicas: 0}", "{paused: true, replicas: 5}", "{paused: false, replicas: 0}",
    ),
    "null clears what another set": (
        api.PodSpec,
        "{}", "{hostname: null, nodeSelector: {a: null}, stray: null}",
        "{hostname: h, nodeSelector: {a: x, b: x}}", "{nodeSelector: {b: x}}",
    ),
    "maps merge by key": (
        api.ObjectMeta,
        "{labels: {a: x, b: x}}", "{labels: {a: z}}", "{labels: {a: x, b: x, c: x}}",
        "{labels: {a: z, c: x}}",
    ),
    "a dropped map or list keeps others' entries": (
        api.ObjectMeta,
        "{labels: {a: x}, annotations: {a: x}, finalizers: [a]}", "{}",
        "{labels: {a: x, b: x}, annotations: {a: x}, finalizers: [a, b]}",
        "{labels: {b: x}, finalizers: [b]}",
    ),
    "a dropped message takes its defaults along": (
        api.Container,
        "{livenessProbe: {exec: {}}}", "{}", "{livenessProbe: {exec: {}, periodSeconds: 10}}", "{}",
    ),
    "items merge by key": (
        api.PodSpec,
        "containers: [{name: a, image: old, tty: true}, {name: b}]",
        "containers: [{name: a, image: new}]",
        "containers: [{name: a, image: old, tty: true, stdin: true}, {name: b}, {name: injected}]",
        "containers: [{name: a, image: new, stdin: true}, {name: injected}]",
    ),
    "the file orders its items, and others keep their place": (
        api.ObjectMeta,
        "finalizers: [a, b]", "finalizers: [new, b, a]",
        "finalizers: [first, a, b, last]", "finalizers: [new, first, b, a, last]",
    ),
    "other lists are replaced": (
        api.PodSpec,
        "{}", "tolerations: [{key: a}]", "tolerations: [{key: a, value: x}, {key: b}]",
        "tolerations: [{key: a}]",
    ),
    "ports differ by protocol": (
        api.ServiceSpec,
        "ports: [{port: 53}, {port: 53, protocol: UDP}]",
        "ports: [{port: 53, protocol: UDP}]",
        "ports: [{port: 53, protocol: TCP, nodePort: 1}, {port: 53, protocol: UDP, nodePort: 2}]",
        "ports: [{port: 53, protocol: UDP, nodePort: 2}]",
    ),
    "a port without a protocol is TCP": (
        api.ServiceSpec,
        "ports: [{port: 53}]",
        "ports: [{port: 53, protocol: UDP}, {port: 53}]",
        "ports: [{port: 53, protocol: TCP, nodePort: 1}]",
        "ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP, nodePort: 1}]",
    ),
    "dropping one of two variables of a name keeps the other": (
        api.Container,
        "env: [{name: A, value: a}, {name: A, valueFrom: {}}]", "env: [{name: A, valueFrom: {}}]",
        "env: [{name: A, value: a}, {name: A, valueFrom: {}}]", "env: [{name: A, valueFrom: {}}]",
    ),
    "a probe changes its handler": (
        api.Probe,
        "{httpGet: {port: 80}}", "{tcpSocket: {port: 80}}",
        "{httpGet: {port: 80, scheme: HTTP}, periodSeconds: 10}",
        "{tcpSocket: {port: 80}, periodSeconds: 10}",
    ),
    "a probe that was never applied changes its handler": (
        api.Probe,
        "{}", "{exec: {}}", "{httpGet: {port: 80}}", "{exec: {}}",
    ),
    "a probe keeps its handler's defaults": (
        api.Probe,
        "{}", "{httpGet: {port: web}}", "{httpGet: {port: 80, path: /}}", "{httpGet: {port: web, path: /}}",
    ),
    "a volume has only the source that the file names": (
        api.PodSpec,
        "{}",
        "volumes: [{name: a, emptyDir: {}}, {name: b, configMap: {name: new}}]",
        "volumes: [{name: a, hostPath: {path: /a}}, {name: b, configMap: {name: old, defaultMode: 420}}]",
        "volumes: [{name: a, emptyDir: {}}, {name: b, configMap: {name: new, defaultMode: 420}}]",
    ),
    "a new strategy clears the old one's defaults": (
        api.DeploymentSpec,
        "{}", "strategy: {type: Recreate}",
        "strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 1}}", "strategy: {type: Recreate}",
    ),
    "an empty strategy clears nothing": (
        api.DeploymentSpec,
        "strategy: {}", "strategy: {}", "strategy: {type: Recreate}", "strategy: {type: Recreate}",
    ),
    "a budget's selector is replaced": (
        api.PodDisruptionBudgetSpec,
        "{}", "selector: {matchLabels: {a: x}}", "selector: {matchLabels: {b: x}}",
        "selector: {matchLabels: {a: x}}",
    ),
    "a key dropped from stringData leaves data": (
        api.Secret,
        "stringData: {a: x, b: x}", "stringData: {a: x}",
        "data: {a: eA==, b: eA==, c: eA==}", "{stringData: {a: x}, data: {c: eA==}}",
    ),
    "a dropped service account leaves its older field too": (
        api.PodSpec,
        "{serviceAccountName: a}", "{}", "{serviceAccountName: a, serviceAccount: a}", "{}",
    ),
    "an object keeps its identity": (
        api.Pod,
        "metadata: {name: a, namespace: b, uid: c}", "metadata: {name: a, creationTimestamp: null}",
        "metadata: {name: a, namespace: b, uid: c, creationTimestamp: d}",
        "metadata: {name: a, namespace: b, uid: c, creationTimestamp: d}",
    ),
}  # fmt: skip


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_merge(case):
    *arguments, expected = map(yaml.safe_load, case[1:])
    untouched = copy.deepcopy(arguments)
    assert three_way(case[0].DESCRIPTOR, *arguments) == expected
    assert arguments == untouched


def some(**members):
    return st.fixed_dictionaries({}, optional=members)


def few(**members):
    return st.lists(some(**members), max_size=3)


WORD = st.sampled_from(["a", "b", "", None])
PODS = st.fixed_dictionaries(
    {
        "apiVersion": st.just("v1"),
        "kind": st.just("Pod"),
        "metadata": some(
            labels=st.dictionaries(st.sampled_from("ab"), WORD), finalizers=st.lists(WORD, max_size=3)
        ),
        "spec": some(
            priority=st.sampled_from([0, 1, None]),
            tolerations=few(key=WORD),
            volumes=few(name=WORD, emptyDir=some(medium=WORD), configMap=some(name=WORD)),
            containers=few(
                name=WORD,
                env=few(name=WORD, value=WORD),
                ports=few(
                    containerPort=st.integers(0, 1), protocol=st.sampled_from(["TCP", "UDP"]), name=WORD
                ),
            ),
        ),
    }
)
NAMES = st.sampled_from(
    ["metadata", "labels", "finalizers", "spec", "containers", "name", "ports", "protocol"]
)
GARBAGE = st.recursive(
    st.none() | st.integers() | NAMES,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(NAMES, inner, max_size=4),
    max_leaves=10,
)


def stored(manifest):
    return codec.to_manifest(codec.from_manifest(manifest))


def apply(last, wanted, live):
    return stored(three_way(api.Pod.DESCRIPTOR, last, wanted, live))


@settings(derandomize=True, deadline=None)
@given(PODS, PODS)
def test_with_no_other_writer_the_result_is_the_new_file(old, new):
    assert apply(old, new, stored(old)) == stored(new)


@settings(derandomize=True, deadline=None)
@given(PODS | GARBAGE, PODS, PODS)
def test_applying_again_changes_nothing_whatever_was_applied_before(last, wanted, live):
    once = apply(last, wanted, stored(live))
    assert apply(wanted, wanted, once) == once


@pytest.mark.parametrize(
    "last",
    [
        None,
        [1],
        {"spec": "text", "stray": 1},
        {"spec": {"containers": {"name": "b"}, "nodeSelector": ["a"]}},
        {"spec": {"containers": [1, None, {"name": ["b"]}, {"name": "b", "protocol": {"a": 1}}]}},
    ],
)
def test_garbage_in_the_annotation_removes_nothing(last):
    live = {"spec": {"containers": [{"name": "a"}, {"name": "b"}], "nodeSelector": {"a": "x"}}}
    assert three_way(api.Pod.DESCRIPTOR, last, {"spec": {"containers": [{"name": "a"}]}}, live) == live
