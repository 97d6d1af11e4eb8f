"""Following a control plane that changes, and refusing one of a release that is too far away."""

import pytest

from berth import api
from berth.client import discovery
from berth.client.connection import Connection
from berth.conventions import releases

CLUSTER = api.ClusterInfo(
    servers=["c:1", "b:1"], token_servers=["c:2", "b:2"], gateways=["c:3", "b:3"], ca=b"new"
)


def saved(folder, *servers, token=""):
    (folder / "ca.crt").write_text("old")
    own = {"token": token} if token else {"certificate": folder / "user.crt", "key": folder / "user.key"}
    (folder / "client.json").write_text(Connection(servers, folder / "ca.crt", **own).dumps(folder))
    return Connection.load(folder / "client.json")


@pytest.mark.parametrize(
    ("before", "token", "after"),
    [
        (("a:1", "b:1"), "", ("b:1", "c:1")),
        (("b:2",), "secret", ("b:2", "c:2")),
        (("tunnel:1",), "", ("tunnel:1",)),
    ],
)
def test_a_client_saves_the_servers_of_its_own_sort_unless_it_goes_another_way(
    tmp_path, before, token, after
):
    discovery.learn(connection := saved(tmp_path, *before, token=token), CLUSTER)
    assert (connection.current().servers, connection.current().token) == (after, token)
    assert connection.ca.read_text() == "new"


def test_a_server_that_a_program_chose_stays_chosen(tmp_path):
    connection = saved(tmp_path, "a:1", "b:1")
    discovery.learn(connection, CLUSTER)
    assert [each.current().servers for each in connection.to_each_server()] == [("a:1",), ("b:1",)]


def test_the_control_planes_own_files_are_left_alone(tmp_path):
    connection = saved(tmp_path, "a:1", "b:1")
    (tmp_path / "ca.key").touch()
    discovery.learn(connection, CLUSTER)
    assert (connection.current(), connection.ca.read_text()) == (connection, "old")


@pytest.mark.parametrize(
    ("ours", "theirs", "work_together"),
    [
        ("0.2.0", "", True),
        ("0.2.0", "v0.3.9", True),
        ("0.10.1", "0.9.0+local", True),
        ("0.3.0", "", False),
        ("0.2.0", "0.4.0", False),
        ("1.2.0", "0.2.0", False),
        ("0.2.0", "what", False),
    ],
)
def test_releases_work_together_up_to_one_minor_version_apart(ours, theirs, work_together):
    assert (releases.skew(ours, theirs, "it") == "") == work_together


def test_a_file_keeps_its_mode_and_a_read_only_one_its_text(tmp_path):
    connection = saved(tmp_path, "a:1", "b:1")
    connection.ca.chmod(0o444)
    (file := tmp_path / "client.json").chmod(0o640)
    discovery.learn(connection, CLUSTER)
    assert (connection.ca.read_text(), file.stat().st_mode & 0o777) == ("old", 0o640)
    assert "c:1" in connection.current().servers
