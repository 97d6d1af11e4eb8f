"""The process as a whole: who gets in, replicas, restarts, and whose etcd it accepts."""

import dataclasses
import itertools
import signal

import grpc
import pytest
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha import reflection_pb2, reflection_pb2_grpc

from berth import Client, Unavailable, api
from berth.client import wire
from berth.client.connection import channel_options
from berth_apiserver.store import commit, layout
from berth_apiserver.store.etcd import Etcd
from berth_apiserver.store.layout import Check, Put
from tests.manifests import names, pod
from tests.support import ControlPlane, eventually


@pytest.fixture(scope="module")
def plane():
    with ControlPlane(api_servers=2) as plane:
        yield plane


def at(plane, server, **options):
    return Client(plane.connection.to_each_server()[server], **options)


def channel(connection, *pems):
    return grpc.secure_channel(connection.servers[0], grpc.ssl_channel_credentials(*pems), channel_options())


def answers(opened):
    """Whether anything at all comes back."""
    calls = [
        lambda: wire.stubs(opened)["Get"](api.GetRequest(kind="ns", name="default"), timeout=5),
        lambda: health_pb2_grpc.HealthStub(opened).Check(health_pb2.HealthCheckRequest(), timeout=5),
    ]
    got = []
    with opened:
        for call in calls:
            try:
                got.append(bool(call()))
            except grpc.RpcError as error:
                got.append(error.code() != grpc.StatusCode.UNAVAILABLE)
    return got


def test_only_certificates_from_the_clusters_ca_get_in(plane):
    connection = plane.connection
    ca, key, certificate = connection.pems()
    _, other_key, other_certificate = plane.etcd_connection.pems()
    assert answers(channel(connection, ca, key, certificate)) == [True, True]
    assert answers(channel(connection, ca)) == [False, False]
    assert answers(channel(connection, ca, other_key, other_certificate)) == [False, False]
    assert answers(grpc.insecure_channel(connection.servers[0], channel_options())) == [False, False]


async def test_etcd_takes_no_certificate_of_the_clusters_ca(plane):
    admin = plane.connection
    etcd = Etcd(dataclasses.replace(plane.etcd_connection, certificate=admin.certificate, key=admin.key))
    with pytest.raises(Unavailable):
        await etcd.revision()
    await etcd.aclose()


def test_reflection_describes_the_services_and_the_objects(plane):
    asked = [{"list_services": ""}, {"file_containing_symbol": "berth.v1.Pod"}]
    with channel(plane.connection, *plane.connection.pems()) as opened:
        requests = (reflection_pb2.ServerReflectionRequest(**each) for each in asked)
        services, files = reflection_pb2_grpc.ServerReflectionStub(opened).ServerReflectionInfo(requests)
    assert {"berth.v1.Cluster", "grpc.health.v1.Health"} < {
        s.name for s in services.list_services_response.service
    }
    described = FileDescriptorProto.FromString(files.file_descriptor_response.file_descriptor_proto[0])
    assert "Pod" in [message.name for message in described.message_type]


def test_a_read_on_one_server_sees_every_write_on_another(plane, namespace):
    with at(plane, 0) as writer, at(plane, 1) as reader:
        for count in range(30):
            (written,) = writer.apply([pod("web", namespace, {"n": str(count)})])
            assert reader.get("pod", "web", namespace) == written.object


def test_versions_are_the_same_after_a_restart(plane, client, namespace):
    client.apply(pod(f"p{i}", namespace) for i in range(2500))
    before = client.list("pods", namespace)
    plane.restart("apiserver-2")
    with at(plane, 1) as restarted:
        assert restarted.list("pods", namespace) == before


def test_a_watch_mends_a_gap_with_just_the_difference(plane, namespace):
    with at(plane, 0) as writer, at(plane, 1) as reader:
        writer.apply(pod(name, namespace) for name in ("kept", "gone", "reborn"))
        changes = reader.watch("pods", namespace, timeout=60)
        assert len(list(itertools.islice(changes, 3))) == 3
        plane.kill("apiserver-2")
        writer.delete_many(api.Deletion(kind="po", namespace=namespace, name=n) for n in ("gone", "reborn"))
        writer.apply([pod("reborn", namespace)])
        plane.restart("apiserver-2")
        seen = [(change.type, change.object.metadata.name) for change in itertools.islice(changes, 3)]
    assert seen == [("DELETED", "gone"), ("DELETED", "reborn"), ("ADDED", "reborn")]


async def test_a_server_that_slept_through_a_compaction_catches_up(plane, namespace):
    with at(plane, 0) as writer, at(plane, 1) as reader:
        writer.apply([pod("old", namespace)])
        changes = reader.watch("pods", namespace, timeout=60)
        next(changes)
        sleeper = plane.processes["apiserver-2"]
        sleeper.send_signal(signal.SIGSTOP)
        try:
            plane.restart("etcd-1")
            writer.delete("pod", "old", namespace)
            (last,) = writer.apply([pod("new", namespace)])
            etcd = Etcd(plane.etcd_connection)
            await etcd.compact(layout.revision_of(last.version, 0))
            await etcd.aclose()
        finally:
            sleeper.send_signal(signal.SIGCONT)
        assert [change.type for change in itertools.islice(changes, 2)] == ["DELETED", "ADDED"]
        assert names(reader.list("pods", namespace)) == ["new"]


async def test_a_write_that_spans_keys_is_whole_or_absent_and_fails_alone(plane):
    def write(name, holds):
        keys = [b"/berth/test/%b%d" % (name, i) for i in range(32)]
        return commit.Write([Check(keys[0], 0 if holds else 7)], [Put(key, b"x") for key in keys])

    etcd = Etcd(plane.etcd_connection)
    versions = await commit.commit(etcd, 0, [write(b"a", True), write(b"b", False), write(b"c", True)])
    stored = [await etcd.get(b"/berth/test/" + name) is not None for name in (b"a31", b"b0", b"b31", b"c0")]
    await etcd.aclose()
    assert (versions[1], versions[2] - versions[0]) == (0, 64)
    assert stored == [True, False, False, True]


@pytest.mark.parametrize(
    ("key", "value", "says"),
    [
        (b"/registry/pods", b"x", "another program's keys"),
        (layout.FORMAT_KEY, b'{"format":9,"epoch":0}', "upgrade"),
    ],
)
async def test_an_etcd_that_is_not_ours_is_left_untouched(key, value, says):
    with ControlPlane(etcd_only=True) as plane:
        etcd = Etcd(plane.etcd_connection)
        revision, _ = await etcd.transact([([], [Put(key, value)])])
        assert plane.restart("apiserver-1", wait=False).wait(30) == 1
        assert await etcd.revision() == revision
        await etcd.aclose()
        assert says in plane.log("apiserver-1") and "Traceback" not in plane.log("apiserver-1")


def test_without_etcd_a_server_says_that_it_is_unhealthy():
    with ControlPlane() as plane, channel(plane.connection, *plane.connection.pems()) as opened:

        def status():
            return health_pb2_grpc.HealthStub(opened).Check(health_pb2.HealthCheckRequest()).status

        eventually(lambda: status() == health_pb2.HealthCheckResponse.SERVING)
        plane.kill("etcd-1")
        eventually(lambda: status() == health_pb2.HealthCheckResponse.NOT_SERVING)
        with at(plane, 0, retry_for=0) as client, pytest.raises(Unavailable, match="etcd"):
            client.list("pods")
        plane.processes["apiserver-1"].terminate()
        assert plane.processes["apiserver-1"].wait(10) == 0
