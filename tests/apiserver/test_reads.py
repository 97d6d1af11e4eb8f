import itertools

import pytest

from berth import Expired, Invalid, NotFound, UnknownKind, api
from berth.client.operations import Call
from berth.machinery import kinds
from tests.manifests import message, names, plain, pod


def page(client, namespace, token=""):
    selection = api.Selection(kind="pods", namespace=namespace)
    chunks = client._call(Call("List", api.ListRequest(selection=selection, limit=2, continue_token=token)))
    return [kinds.unpack(obj) for chunk in chunks for obj in chunk.objects], chunks[-1].continue_token


def take(changes, count):
    return [(change.type, change.object.metadata.name) for change in itertools.islice(changes, count)]


def raw_events(client, selections, version, count):
    batches = client._stream("Watch", api.WatchRequest(selections=selections, version=version), 20)
    events = (event for batch in batches for event in batch.events)
    return [(event.type, kinds.unpack(event.object)) for event in itertools.islice(events, count)]


def test_missing_things_are_named(client):
    with pytest.raises(NotFound, match=r'deployments\.apps "web" not found'):
        client.get("deploy", "web")
    with pytest.raises(UnknownKind, match='did you mean "pods"'):
        client.list("podss")
    with pytest.raises(UnknownKind):
        client.list("é" * 50_000)
    with pytest.raises(Invalid, match="cannot be selected by"):
        client.list("pods", field_selector="spec.colour=red")


@pytest.mark.parametrize(
    ("labels", "fields", "expected"),
    [
        ("", "", "abc"),
        ("tier=web", "", "ab"),
        ("tier notin (web)", "", "c"),
        ("", "spec.nodeName=n1", "a"),
        ("", "spec.nodeName=", "bc"),
        ("", "metadata.name=b", "b"),
        ("tier", "spec.nodeName!=n1,status.phase=Pending", "b"),
    ],
)
def test_selectors(client, namespace, labels, fields, expected):
    web = {"tier": "web"}
    client.apply([pod("c", namespace), pod("b", namespace, web), pod("a", namespace, web, nodeName="n1")])
    assert names(client.list("pods", namespace, label_selector=labels, field_selector=fields)) == list(
        expected
    )


def test_all_pages_show_the_first_pages_moment(client, namespace):
    client.apply(pod(name, namespace) for name in "abcde")
    before = client.list("pods", namespace)
    found, token = page(client, namespace)
    client.delete("pod", "c", namespace)
    client.apply([pod("d", namespace, {"changed": "yes"}), pod("f", namespace)])
    while token:
        more, token = page(client, namespace, token)
        found += more
    assert found == before
    with pytest.raises(Invalid, match="continue token"):
        page(client, namespace, "nonsense")


def test_a_watch_gives_what_exists_and_then_changes(client, namespace):
    client.apply([pod("a", namespace, {"seen": "yes"}), pod("b", namespace)])
    changes = client.watch("pods", namespace, label_selector="seen", timeout=20)
    assert take(changes, 1) == [("ADDED", "a")]
    client.apply([pod("b", namespace, {"seen": "yes"}), pod("a", namespace)])
    client.apply([pod("b", namespace, {"seen": "again"})])
    client.delete("pod", "b", namespace)
    assert take(changes, 4) == [("ADDED", "b"), ("DELETED", "a"), ("MODIFIED", "b"), ("DELETED", "b")]


def test_a_watch_ends_at_its_timeout(client, namespace):
    client.apply([pod("a", namespace)])
    assert take(client.watch("pods", namespace, timeout=1), 5) == [("ADDED", "a")]
    assert take(client.watch("pods", namespace, timeout=1e-6), 5) == []


def test_a_watch_starts_from_an_objects_own_version(client, namespace):
    first, _ = client.apply([pod("a", namespace), pod("b", namespace)])
    version = first.object.metadata.resource_version
    assert take(client.watch("pods", namespace, version=version, timeout=20), 1) == [("ADDED", "b")]
    with pytest.raises(Invalid, match="not a resourceVersion"):
        next(client.watch("pods", version="latest"))


def test_one_stream_carries_several_kinds_in_commit_order(client, namespace):
    start = client.list("ns").version
    manifests = [
        each for i in range(300) for each in (plain("Node", f"{namespace}-{i}"), pod(f"p{i}", namespace))
    ]
    written = [result.object for result in client.apply(manifests)]
    selections = [api.Selection(kind="pods"), api.Selection(kind="nodes"), api.Selection(kind="po")]
    assert [obj for _, obj in raw_events(client, selections, start, 600)] == written


def test_a_watch_resumes_in_the_middle_of_a_transaction(client, namespace):
    created = client.create_many(message(pod(name, namespace)) for name in "abcd")
    assert created[3].version - created[0].version == 3
    deletions = [api.Deletion(kind="pod", namespace=namespace, name=name) for name in "axb"]
    deleted = client.delete_many(deletions)
    changes = list(
        itertools.islice(client.watch("pods", namespace, version=created[1].version, timeout=20), 4)
    )
    assert take(changes, 4) == [("ADDED", "c"), ("ADDED", "d"), ("DELETED", "a"), ("DELETED", "b")]
    promised = [result.version for result in (*created[2:], deleted[0], deleted[2])]
    assert [int(change.object.metadata.resource_version) for change in changes] == promised


def test_a_nodes_watch_sees_a_pod_arrive_when_it_is_bound(client, namespace):
    start = client.list("ns").version
    client.apply(pod(name, namespace) for name in "ab")
    client.bind_many(api.PodBinding(namespace=namespace, name=n, node=f"{namespace}-{n}") for n in "ab")
    selection = api.Selection(kind="pods", field_selector=f"spec.nodeName={namespace}-b")
    ((type, obj),) = raw_events(client, [selection], start, 1)
    assert (type, obj.metadata.name) == (api.WatchEvent.ADDED, "b")


@pytest.mark.parametrize("version", [1, 2**63])
def test_a_version_that_is_not_kept_is_refused(client, version):
    with pytest.raises(Expired):
        next(client.watch("pods", version=version))
