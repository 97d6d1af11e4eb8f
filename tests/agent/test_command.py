import pytest

from berth_agent import command
from berth_agent.runtime import CannotStart
from tests.agent.builders import pod


def resolve(**fields):
    container = {"name": "main", "command": ["run"], **fields}
    subject = pod("web", container, metadata={"labels": {"app": "shop"}}, nodeName="n")
    return command.resolve(subject, subject.spec.containers[0], "127.0.0.9", {"PATH": "/bin"})


@pytest.mark.parametrize(
    ("word", "expanded"),
    [
        ("$(A)-$(A)", "1-1"),
        ("$(B)", "1$(C)"),
        ("$$(A)", "$(A)"),
        ("$$$(A)", "$1"),
        ("$(MISSING) $(PATH) $A $(A $", "$(MISSING) $(PATH) $A $(A $"),
        ("$(echo $(A))", "$(echo 1)"),
    ],
)
def test_references_expand_to_variables_declared_earlier(word, expanded):
    env = [{"name": "A", "value": "1"}, {"name": "B", "value": "$(A)$(C)"}, {"name": "C", "value": "3"}]
    assert resolve(args=[word], env=env).argv == ["run", expanded]


@pytest.mark.parametrize(
    ("path", "value"),
    [
        ("metadata.name", "web"),
        ("spec.nodeName", "n"),
        ("status.podIP", "127.0.0.9"),
        ("metadata.labels['app']", "shop"),
        ("metadata.annotations['none']", ""),
    ],
)
def test_field_references(path, value):
    assert resolve(env=[{"name": "X", "valueFrom": {"fieldRef": {"fieldPath": path}}}]).env["X"] == value


def test_optional_references_are_left_out():
    reference = {"secretKeyRef": {"name": "s", "key": "k", "optional": True}}
    resolved = resolve(
        env=[{"name": "X", "valueFrom": reference}],
        envFrom=[{"configMapRef": {"name": "c", "optional": True}}],
    )
    assert resolved.env == {"PATH": "/bin", "HOSTNAME": "web"}


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"command": []}, "needs a command"),
        ({"env": [{"name": "X", "valueFrom": {"secretKeyRef": {"name": "s", "key": "k"}}}]}, "secretKeyRef"),
        ({"envFrom": [{"configMapRef": {"name": "c"}}]}, "envFrom"),
        ({"env": [{"name": "X", "value": "$(X)$(X)"}] * 64}, "expand to more than"),
    ],
)
def test_what_cannot_be_resolved_is_not_run(fields, message):
    with pytest.raises(CannotStart, match=message):
        resolve(**fields)
