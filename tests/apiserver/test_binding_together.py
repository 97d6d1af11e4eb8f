import pytest

from berth import Invalid, NotFound, api
from tests.manifests import message, pod


@pytest.fixture
def bindings(client, namespace):
    client.create_many(message(pod(f"p{n}", namespace)) for n in range(100))
    return [api.PodBinding(namespace=namespace, name=f"p{n}", node="n") for n in range(100)]


def test_the_most_pods_share_one_transaction_and_a_repeat_succeeds(client, namespace, bindings):
    results = client.bind_many(bindings, together=True)
    stored = [int(client.get("pod", each.name, namespace).metadata.resource_version) for each in bindings]
    assert [each.version for each in results] == stored == [*range(stored[0], stored[0] + 100)]
    assert {each.outcome for each in client.bind_many(bindings, together=True)} == {"unchanged"}


def test_one_failure_withholds_the_rest(client, namespace, bindings):
    client.delete("pod", "p7", namespace)
    results = client.bind_many(bindings, together=True)
    assert isinstance(results.pop(7).error, NotFound) and {each.outcome for each in results} == {"withheld"}
    assert not any(each.spec.node_name for each in client.list("pods", namespace))


def test_too_many_or_too_large_are_refused(client, namespace, bindings):
    with pytest.raises(Invalid, match="at most 100 pods"):
        client.bind_many([*bindings, bindings[0]], together=True)
    for each in bindings:
        each.annotations["long"] = "x" * 11_000
    with pytest.raises(Invalid, match="at most 1,000,000 bytes"):
        client.bind_many(bindings, together=True)


def test_a_bind_adds_valid_annotations(client, namespace, bindings):
    bindings[0].annotations["example.com/device"], bindings[1].annotations["no good"] = "3", "x"
    good, bad = client.bind_many(bindings[:2])
    assert client.get("pod", "p0", namespace).metadata.annotations["example.com/device"] == "3"
    assert not good.error and "metadata.annotations" in str(bad.error)
