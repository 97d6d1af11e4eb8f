"""`berth rotate` on a local cluster, and what its users are left with."""

import shutil
import ssl
import urllib.request
from dataclasses import replace

import pytest

from berth import Client, Unauthenticated, api
from berth.client.connection import Connection
from berth.conventions import accounts
from tests.support import Cluster, eventually

pytestmark = [pytest.mark.long, pytest.mark.timeout(300)]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    with Cluster(tmp_path_factory.mktemp("rotated")) as cluster:
        cluster.berth("up", "--nodes", "1")
        yield cluster


def test_users_with_credentials_outlast_two_rotations_and_the_old_admin_does_not(cluster, tmp_path):
    cluster.berth("user", "add", "alice", "--dir", str(alice := tmp_path / "alice"))
    shutil.copytree(cluster.home / "pki", tmp_path / "old/pki")
    shutil.copy(cluster.home / "client.json", tmp_path / "old")
    for _ in range(2):
        cluster.berth("rotate", "ca")

    theirs = Connection.load(alice / "client.json")
    context = ssl.create_default_context(cafile=theirs.ca)
    context.load_cert_chain(theirs.certificate, theirs.key)
    with urllib.request.urlopen(f"https://{theirs.gateways[0]}/api", context=context) as reply:
        assert reply.status == 200

    before = theirs.pems()
    assert "alice" in Cluster(alice).berth("auth", "whoami").stdout
    ca, key, certificate = theirs.pems()
    assert (ca, key) == (cluster.connection.pems()[0], before[1]) and certificate != before[2]
    with Client(theirs) as client:
        assert not client.review().renewal_due
    with Client(Connection.load(tmp_path / "old/client.json")) as thief, pytest.raises(Unauthenticated):
        thief.list("secrets")


def test_secrets_outlast_their_key_and_pods_get_new_tokens(cluster):
    command = ["sleep", "1000"]
    spec = {"runtime_class_name": "process", "containers": [{"name": "main", "command": command}]}

    def token():
        read = cluster.berth("exec", "reader", "--", "cat", f"{accounts.FOLDER}/token", check=False)
        return read.stdout

    def user_of(token):
        to = cluster.connection
        with Client(replace(to, servers=to.token_servers, certificate=None, key=None, token=token)) as client:
            return client.review().user

    with Client(cluster.connection) as client:
        client.create(api.Secret(metadata={"name": "kept"}, data={"word": b"sesame"}))
        client.create(api.Pod(metadata={"name": "reader"}, spec=spec))
        old = eventually(token)
        cluster.berth("rotate", "secrets-key", "--grace", "0s")
        assert client.get("secret", "kept").data["word"] == b"sesame"
    with pytest.raises(Unauthenticated):
        user_of(old)
    eventually(lambda: token() not in ("", old), 60)
    assert user_of(token()) == "system:serviceaccount:default:default"


def test_a_backup_of_a_rotated_cluster_lets_the_same_users_in(cluster, tmp_path):
    cluster.berth("backup", str(tmp_path / "backup"))
    with Cluster(tmp_path / "copy") as copy:
        copy.berth("restore", str(tmp_path / "backup"))
        copy.berth("up")
        assert "kept" in copy.berth("get", "secrets").stdout
        retired = "pki/retired-ca.crt"
        assert (copy.home / retired).read_bytes() == (cluster.home / retired).read_bytes()
