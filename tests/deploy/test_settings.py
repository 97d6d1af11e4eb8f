import json
import socket
import stat

import pytest

from berth import BerthError
from berth.errors import Invalid
from berth_deploy import ports
from berth_deploy.cluster_spec import ClusterSpec
from berth_deploy.home import FORMAT, Home


def test_flags_change_only_what_they_name():
    stored = ClusterSpec().changed(ha=True, nodes=5, node_capacity="cpu=2")
    assert stored.changed() == stored
    assert stored.changed(nodes=0) == ClusterSpec(3, 2, 3, 2, nodes=0, node_capacity="cpu=2")
    assert stored.changed(node_capacity="").node_capacity == ""


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"nodes": -1}, "--nodes must be from 0 to 100"),
        ({"simulated_nodes": 10**9}, "--simulated-nodes must be from 0"),
        ({"node_capacity": "cpu"}, "'cpu' is not a resource and an amount"),
        ({"node_capacity": "cpu=1,memroy=1Gi"}, "'memroy=1Gi' is not a resource"),
        ({"node_capacity": "memory=1GB"}, 'memory: "1GB" is not a quantity'),
        ({"node_capacity": "cpu=-1"}, "cpu must not be negative"),
    ],
)
def test_bad_flags_are_named(flags, message):
    with pytest.raises(Invalid, match=message):
        ClusterSpec().changed(**flags)


def test_ports_are_kept_unless_a_stranger_has_taken_them():
    kept = ports.choose(ClusterSpec(), {})
    assert ports.choose(ClusterSpec(), kept) == kept
    with socket.create_server((ports.HOST, kept["apiserver-1"])):
        assert ports.choose(ClusterSpec(), kept, running=["apiserver-1"]) == kept
        chosen = ports.choose(ClusterSpec(), kept)
    assert [name for name in kept if chosen[name] != kept[name]] == ["apiserver-1"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (json.dumps({"format": FORMAT + 1}), "written by a newer Berth"),
        (json.dumps({"format": FORMAT, "shape": {}, "ports": {}}), "is damaged"),
        ("[]", "is damaged"),
        ("", "is damaged"),
    ],
)
def test_unreadable_settings_are_refused(tmp_path, text, message):
    Home(tmp_path).settings_file.write_text(text)
    with pytest.raises(Invalid, match=message):
        Home(tmp_path).load()


@pytest.mark.parametrize(("contents", "mode"), [([], 0o700), (["notes.txt"], 0o755)])
def test_only_an_empty_folder_is_made_private(tmp_path, contents, mode):
    tmp_path.chmod(0o755)
    for name in contents:
        (tmp_path / name).touch()
    Home(tmp_path).check_usable(print)
    assert stat.S_IMODE(tmp_path.stat().st_mode) == mode


def test_a_folder_whose_files_are_in_the_way_is_refused(tmp_path):
    (tmp_path / "logs").mkdir()
    with pytest.raises(Invalid, match="has logs, which Berth would write to"):
        Home(tmp_path).check_usable(print)


def test_ports_come_from_the_range_that_is_asked_for(monkeypatch):
    monkeypatch.setenv("BERTH_PORTS", "11000-11099")
    assert {*ports.choose(ClusterSpec(), {}).values()} < {*range(11_000, 11_100)}
    for text, says in (
        ("11000-11001", "from 11000 to 11001"),
        ("9-1", "must be a range"),
        ("many", "must be a range"),
    ):
        monkeypatch.setenv("BERTH_PORTS", text)
        with pytest.raises(BerthError, match=says):
            ports.choose(ClusterSpec(), {})
