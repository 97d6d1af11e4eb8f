import pytest

from berth import api
from berth_agent.node import nodes
from berth_agent.runtime import CannotStart
from berth_agent.volumes import environment
from berth_agent.volumes.object_cache import SetupError
from tests.agent.builders import pod

NODE = nodes.describe("n", "127.0.0.9", {"cpu": "4", "memory": "1Gi"}, {}, ["process"])
STORED = {
    ("ConfigMap", "c"): api.ConfigMap(data={"A": "config", "B": "$(A)"}),
    ("ConfigMap", "empty"): api.ConfigMap(data=dict.fromkeys(map(str, range(1000)), "")),
    ("Secret", "s"): api.Secret(data={"A": b"secret"}),
    ("Secret", "binary"): api.Secret(data={"bytes": b"private\xff", "nul": b"private\0"}),
}


def resolve(**fields):
    metadata = {"namespace": "shop", "labels": {"app": "shop"}}
    subject = pod("web", {"name": "main", **fields}, metadata=metadata, nodeName="n")
    container, from_node = subject.spec.containers[0], {"PORT": "80"}
    return environment.resolve(subject, container, NODE, "10.0.0.2", from_node, lambda *key: STORED.get(key))


def taken(**source):
    return [{"name": "X", "valueFrom": source}]


@pytest.mark.parametrize(
    ("word", "expanded"),
    [
        ("$(A)-$(A):$(PORT)", "1-1:80"),
        ("$(B)", "1$(C)"),
        ("$$(A)", "$(A)"),
        ("$$$(A)", "$1"),
        ("$(MISSING) $(PATH) $A $(A $", "$(MISSING) $(PATH) $A $(A $"),
        ("$(echo $(A)) $(A)", "$(echo $(A)) 1"),
        ("$(kill $$) $(A $$", "$(kill $$) $(A $"),
        pytest.param("$(" * 200_000, "$(" * 200_000, id="many unclosed"),
    ],
)
def test_references_expand_to_variables_declared_earlier(word, expanded):
    values = {"A": "1", "B": "$(A)$(C)", "C": "3", "X": word}
    assert resolve(env=[{"name": name, "value": value} for name, value in values.items()])["X"] == expanded


@pytest.mark.parametrize(
    ("source", "value"),
    [
        ({"fieldRef": {"fieldPath": "metadata.name"}}, "web"),
        ({"fieldRef": {"fieldPath": "spec.nodeName"}}, "n"),
        ({"fieldRef": {"fieldPath": "status.podIP"}}, "10.0.0.2"),
        ({"fieldRef": {"fieldPath": "status.hostIP"}}, "127.0.0.9"),
        ({"fieldRef": {"fieldPath": "metadata.labels['app']"}}, "shop"),
        ({"fieldRef": {"fieldPath": "metadata.annotations['none']"}}, ""),
        ({"resourceFieldRef": {"resource": "requests.cpu"}}, "1"),
        ({"resourceFieldRef": {"resource": "requests.cpu", "divisor": "1m"}}, "250"),
        ({"resourceFieldRef": {"resource": "requests.memory"}}, "0"),
        ({"resourceFieldRef": {"resource": "limits.memory", "divisor": "1Mi"}}, "2"),
        ({"resourceFieldRef": {"resource": "limits.cpu"}}, "4"),
        ({"configMapKeyRef": {"name": "c", "key": "B"}}, "$(A)"),
        ({"secretKeyRef": {"name": "s", "key": "A"}}, "secret"),
        ({"secretKeyRef": {"name": "s", "key": "none", "optional": True}}, None),
        ({"configMapKeyRef": {"name": "none", "key": "A", "optional": True}}, None),
    ],
)
def test_each_source_of_a_value(source, value):
    resources = {"requests": {"cpu": "250m"}, "limits": {"memory": "1025Ki"}}
    assert resolve(env=taken(**source), resources=resources).get("X") == value


def test_later_sources_win():
    sources = [
        {"configMapRef": {"name": "c"}},
        {"secretRef": {"name": "s"}},
        {"configMapRef": {"name": "c"}, "prefix": "C_"},
        {"secretRef": {"name": "none", "optional": True}},
    ]
    env = [{"name": "B", "value": "$(C_A)"}, {"name": "PORT", "value": "1"}]
    expected = {"A": "secret", "B": "config", "C_A": "config", "C_B": "$(A)", "PORT": "1"}
    assert resolve(envFrom=sources, env=env) == expected


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"envFrom": [{"configMapRef": {"name": "none"}}]}, 'configmap "none" not found'),
        ({"env": taken(secretKeyRef={"name": "s", "key": "k"})}, "couldn't find key k in Secret shop/s"),
        ({"env": taken(secretKeyRef={"name": "binary", "key": "bytes"})}, "not text"),
        ({"env": taken(secretKeyRef={"name": "binary", "key": "nul"})}, "not text"),
        ({"env": taken(resourceFieldRef={"resource": "limits.cpu", "containerName": "x"})}, "no container"),
        ({"env": [{"name": "X", "value": "$(X)$(X)"}] * 64}, "expand to more than"),
        (
            {"envFrom": [{"prefix": f"P{n}", "configMapRef": {"name": "empty"}} for n in range(100)]},
            "more than",
        ),
    ],
)
def test_what_cannot_be_resolved_is_named(fields, message):
    with pytest.raises((SetupError, CannotStart), match=message) as error:
        resolve(**fields)
    assert "private" not in str(error.value)
