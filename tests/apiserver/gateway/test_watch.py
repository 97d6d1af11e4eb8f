"""Watches, as Kubernetes' clients use them."""

import itertools

import pytest

from tests.manifests import pod
from tests.rest import Rest
from tests.support import ControlPlane


@pytest.fixture(scope="module")
def plane():
    with ControlPlane(api_servers=2) as plane:
        yield plane


@pytest.fixture
def watch(namespace):
    return f"/api/v1/namespaces/{namespace}/pods?watch=true"


def told(events):
    return [(each["type"], each["object"]["metadata"]["name"]) for each in events]


def version(event):
    return event["object"]["metadata"]["resourceVersion"]


def test_a_watch_cut_anywhere_in_a_batch_resumes_on_any_server_and_misses_nothing(
    plane, client, namespace, watch
):
    start = client.list("pods").version
    names = [f"p{n:02}" for n in range(12)]
    created = client.apply(pod(name, namespace) for name in names)
    assert len({result.version // 10**4 for result in created}) == 1, "they must share one etcd revision"
    Rest(plane.connection)("DELETE", watch.partition("?")[0])
    seen, last = [], start
    for server in itertools.islice(itertools.cycle((0, 1)), 8):
        with Rest(plane.connection, server).watch(f"{watch}&resourceVersion={last}") as events:
            seen += itertools.islice(events, 3)
        last = version(seen[-1])
    assert told(seen) == [(type, name) for type in ("ADDED", "DELETED") for name in names]


def test_without_a_version_it_begins_with_what_exists_and_ends_at_its_timeout(
    plane, client, namespace, watch
):
    client.apply([pod("a", namespace), pod("b", namespace)])
    with Rest(plane.connection).watch(f"{watch}&fieldSelector=metadata.name%3Db&timeoutSeconds=1") as events:
        assert told(events) == [("ADDED", "b")]


def test_a_bookmark_marks_the_end_of_what_existed(plane, client, namespace, watch):
    client.apply([pod("a", namespace)])
    with Rest(plane.connection).watch(f"{watch}&sendInitialEvents=true&allowWatchBookmarks=true") as events:
        first, mark = itertools.islice(events, 2)
    assert (first["type"], mark["type"], mark["object"]["kind"]) == ("ADDED", "BOOKMARK", "Pod")
    assert mark["object"]["metadata"]["annotations"] == {"k8s.io/initial-events-end": "true"}


def test_a_bookmark_carries_a_quiet_watch_past_others_changes(plane, client, namespace, watch):
    start = client.list("pods").version
    (other,) = client.apply([pod(namespace, "default")])
    with Rest(plane.connection).watch(f"{watch}&resourceVersion={start}&allowWatchBookmarks=true") as events:
        mark = next(events)
    assert mark["type"] == "BOOKMARK" and int(version(mark)) >= other.version


def test_an_expired_version_is_410(plane, watch):
    rest = Rest(plane.connection)
    with rest.watch(f"{watch}&resourceVersion=1") as events:
        (only,) = events
    assert (only["type"], only["object"]["code"], only["object"]["reason"]) == ("ERROR", 410, "Expired")
    assert rest("GET", "/api/v1/pods?resourceVersion=1&resourceVersionMatch=Exact").code == 410


def test_a_table_watch_names_its_columns_once(plane, client, namespace, watch):
    client.apply([pod("a", namespace), pod("b", namespace)])
    with Rest(plane.connection).watch(watch, Accept="application/json;as=Table;v=v1;g=meta.k8s.io") as events:
        tables = [each["object"] for each in itertools.islice(events, 2)]
    assert [(bool(each["columnDefinitions"]), each["rows"][0]["cells"][0]) for each in tables] == [
        (True, "a"),
        (False, "b"),
    ]
