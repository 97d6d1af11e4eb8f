"""What `berth up --cri` and `berth agent` say to flags that can't work."""

import json

import pytest

from berth_cli import main


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("BERTH_HOME", str(tmp_path / "home"))
    monkeypatch.chdir(tmp_path)
    return tmp_path / "home"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("up --cri absent.sock", "absent.sock does not answer: No such file or directory"),
        ("up --cri unix://.", "does not answer: is it running?"),
        ("up --cri tcp://127.0.0.1:1", "is not the path of a socket"),
        ("agent", "give one of --name, --simulated-nodes and --stop-pods"),
        ("agent --name a", "need --state-dir"),
        ("agent --name a --cri x --simulate", "not with --simulate"),
        ("agent --name a --capacity cpu=x", "--capacity: "),
        ("agent --name a --storage-root /", "cannot hold volumes"),
        ("agent --name a --node-port-address here", "not an IP address"),
        ("agent --simulated-nodes 0", "must be from 1 to"),
    ],
)
def test_the_fault_is_named_and_nothing_is_written(line, message, home, capsys):
    assert main.run(line.split()) == 1
    assert message in capsys.readouterr().err
    assert not home.exists()


def test_containers_are_never_left_running_unseen(plane, tmp_path):
    folder = tmp_path / "state"
    (folder / "containers" / "uid").mkdir(parents=True)
    (folder / "cri.json").write_text(json.dumps({"socket": f"{tmp_path}/gone", "cluster": "c", "node": "a"}))
    for flag, message in (("--name=a", "use that --name and --cri"), ("--stop-pods", "may still run")):
        assert plane.start("agent", "-m", "berth_cli", "agent", flag, "--state-dir", folder).wait() == 1
        assert message in plane.log("agent") and "Traceback" not in plane.log("agent")
