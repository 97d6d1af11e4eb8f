"""Clients, leaders and API servers that outlive a restore."""

import contextlib
import itertools
import queue
import shutil

import pytest

from berth import Client, Expired, Fenced, Unavailable, api
from berth_deploy import backup, restore
from berth_deploy.home import Home
from tests.manifests import message, plain
from tests.support import ControlPlane, eventually


def create(client, name, **options):
    made = client.create(message(plain("ConfigMap", name, "default")), **options)
    return int(made.metadata.resource_version)


@contextlib.contextmanager
def leading(client):
    candidacy = api.Candidacy(election="test", identity="me", lease_seconds=300)
    beats = queue.Queue()
    beats.put(candidacy)
    with contextlib.closing(client._stream("Campaign", iter(beats.get, None), 60)) as standings:
        try:
            yield api.Fence(election="test", term=next(each.term for each in standings if each.term))
        finally:
            beats.put(None)


def empty_etcd(plane):
    plane.kill("etcd-1")
    shutil.rmtree(plane.home / "etcd/etcd-1")
    plane.restart("etcd-1")


def bring_back(plane, file, folder):
    restore.restore(file, Home(folder), print)
    shutil.move(Home(folder).seed, Home(plane.home).seed)
    plane.restart("apiserver-1")


def test_after_each_restore_of_one_file_clients_relist_and_old_terms_are_refused(tmp_path):
    with ControlPlane() as plane, Client(plane.connection) as client:
        # Like a control-plane machine's, this folder is not one that `berth up` runs.
        Home(plane.home).settings_file.unlink()
        create(client, "kept")
        with leading(client):
            backup.take(Home(plane.home), tmp_path / "file")
        changes = client.watch("configmaps", "default", timeout=100)

        def told(count):
            return [(each.type, each.object.metadata.name) for each in itertools.islice(changes, count)]

        assert told(1) == [("ADDED", "kept")]
        for round in ("first", "second"):
            with leading(client) as old:
                seen = create(client, "lost", fence=old)
                assert told(1) == [("ADDED", "lost")]
                plane.kill("apiserver-1")
            empty_etcd(plane)
            bring_back(plane, tmp_path / "file", tmp_path / round)

            assert told(2) == [("DELETED", "lost"), ("MODIFIED", "kept")]
            assert seen < int(client.get("configmap", "kept").metadata.resource_version) < 2**63
            with pytest.raises(Expired):
                next(client.watch("configmaps", version=seen))
            assert not client.list("leases")
            with leading(client) as new:
                assert new.term > seen
                with pytest.raises(Fenced):
                    create(client, "late", fence=old)
            # Long before its lease would run out.
            eventually(lambda: not client.list("leases"))


def test_a_server_whose_etcd_was_emptied_neither_serves_nor_founds_a_cluster(tmp_path):
    with ControlPlane(api_servers=2) as plane:
        Home(plane.home).settings_file.unlink()
        backup.take(Home(plane.home), tmp_path / "file")
        plane.kill("apiserver-1")
        empty_etcd(plane)
        eventually(lambda: "and has been at" in plane.log("apiserver-2"))
        survivor = Client(plane.connection.to_each_server()[1], retry_for=0)
        with survivor, pytest.raises(Unavailable, match="berth restore"):
            survivor.list("pods")
        bring_back(plane, tmp_path / "file", tmp_path / "home")
        assert plane.processes["apiserver-2"].wait(30) == 1
        assert "start it again" in plane.log("apiserver-2")
