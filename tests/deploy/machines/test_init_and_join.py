"""`berth init` and `berth join`, with loopback addresses for machines. Services run by their units."""

import contextlib
import json
import random
import re
import shlex
import shutil
import stat
import subprocess
import urllib.request

import pyrage
import pytest
import yaml

from berth import Client, api
from berth.client.connection import Connection
from berth.conventions import identities
from berth_cli import main
from berth_deploy import keyring
from berth_deploy.home import Home
from berth_deploy.machines import bundle
from berth_deploy.upkeep.backups import Backups
from tests import support
from tests.deploy.machines import systemctl
from tests.deploy.machines.network import CHECKOUT
from tests.support import eventually, require

THREE = ["cp-1=127.0.0.1", "cp-2=127.0.0.2", "cp-3=127.0.0.3"]
NO_CA = "sha256:" + "0" * 64


def berth(home, *words):
    """Run a command in this process. Returns its exit status."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BERTH_HOME", str(home))
        patch.setenv("BERTH_ETCD", str(support.etcd_path()))
        return main.run([*map(str, words)])


@pytest.fixture
def refused(capsys):
    def check(home, *words, saying):
        before = contents(home)
        capsys.readouterr()
        assert berth(home, *words) == 1
        assert saying in " ".join(capsys.readouterr().err.split())
        assert contents(home) == before

    return check


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def keys(home):
    return [(home / "pki" / name).read_bytes() for name in keyring.REQUIRED]


def own_address():
    """The ports are fixed, so each cluster has an address that no other test or Service has."""
    return f"127.{random.randrange(1, 96)}.{random.randrange(256)}.{random.randrange(1, 255)}"


@contextlib.contextmanager
def running(home, *names):
    """A machine's services, or some of them."""
    with (home / "env/local").open("a") as local:
        for port, role in enumerate(("APISERVER", "SCHEDULER", "CONTROLLER", "AGENT", "UPKEEP"), 6470):
            print(f"BERTH_{role}_MONITOR={own_address()}:{port}", file=local)
        print("BERTH_AGENT_PRESSURE_CHECKS=false", file=local)
    (home / "logs").mkdir(exist_ok=True)
    with contextlib.ExitStack() as stack:
        support.homes_in_use.append(home)
        stack.callback(support.homes_in_use.remove, home)
        for name in names or ["berth.target"]:
            for unit in systemctl.services(home / "systemd" / name):
                stack.callback(stack.enter_context(systemctl.spawn(unit, home / "logs")).kill)
        yield


def connect(home):
    return Client(Connection.load(home / "client.json"), retry_for=60)


def node(client, name):
    return eventually(lambda: client.list("nodes", field_selector=f"metadata.name={name}"), 60)[0]


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    """A control plane of one machine, running."""
    home = tmp_path_factory.mktemp("cp-1")
    assert berth(home, "init", f"cp-1={own_address()}") == 0
    with running(home), connect(home) as client:
        node(client, "cp-1")
        yield home


@pytest.fixture
def line(first, capsys):
    """The words of a join line, after `berth`."""
    capsys.readouterr()
    assert berth(first, "token", "create") == 0
    return shlex.split(capsys.readouterr().out)[1:]


def test_a_control_plane_node_is_marked_and_there_is_a_default_class(first):
    with connect(first) as client:
        found = node(client, "cp-1")
        assert identities.CONTROL_PLANE_LABEL in found.metadata.labels
        assert (identities.CONTROL_PLANE_LABEL, "NoSchedule") in [
            (t.key, t.effect) for t in found.spec.taints
        ]
        assert eventually(lambda: client.list("StorageClass"))[0].metadata.name == "standard"


def test_a_node_joins_and_runs_a_pod_that_sees_none_of_its_files(first, line, tmp_path):
    assert berth(tmp_path, *line, "--name", "node-1") == 0
    key = (tmp_path / "pki/agent.key").read_bytes()
    assert berth(tmp_path, *line) == berth(tmp_path, "init") == 0
    assert [path.read_bytes() for path in tmp_path.rglob("*.key")] == [key]
    assert not any(line[3].encode() in text for text in contents(tmp_path).values())

    look = ["sh", "-c", 'test ! -e "$0/pki"', str(tmp_path)] if shutil.which("bwrap") else ["true"]
    spec = {"runtime_class_name": "process", "restart_policy": "Never"}
    pod = api.Pod(metadata={"name": "look"}, spec={**spec, "containers": [{"name": "main", "command": look}]})
    with running(tmp_path), connect(first) as client:
        assert identities.CONTROL_PLANE_LABEL not in node(client, "node-1").metadata.labels
        client.create(pod)
        eventually(lambda: client.get("pod", "look", "default").status.phase == "Succeeded")
        assert client.get("pod", "look", "default").spec.node_name == "node-1"


def test_a_join_that_is_refused_can_be_tried_again(first, line, tmp_path, refused):
    refused(tmp_path, *line[:-1], NO_CA, "--name", "node-2", saying="so the token was not sent")
    assert berth(tmp_path, *line[:3], line[3][:-4] + "AAAA", *line[4:], "--name", "node-2") == 1
    assert berth(tmp_path, *line, "--name", "cp-1") == 1
    assert not Home(tmp_path).machine_file.exists()
    assert berth(tmp_path, *line, "--name", "node-2") == 0
    refused(tmp_path, *line, "--name", "node-3", saying="is already the node node-2")
    refused(tmp_path, "init", *THREE, saying="is already node-2, a node")


@pytest.fixture
def prepared(tmp_path):
    """The first of three machines, never started."""
    assert berth(tmp_path / "cp-1", "init", *THREE) == 0
    return tmp_path / "cp-1"


def test_the_others_share_the_first_machines_keys_and_a_repeat_changes_nothing(prepared, tmp_path):
    second = tmp_path / "cp-2"
    take = ("init", "--from", bundle.path(Home(prepared)), "--name", "cp-2")
    assert berth(second, *take) == 0
    assert keys(second) == keys(prepared)
    assert Connection.load(second / "client.json").servers[0] == "127.0.0.2:6460"
    (second / "env/local").write_text("OTEL_SERVICE_NAME=mine\n")
    before = contents(tmp_path)
    assert berth(second, *take) == berth(second, "init") == berth(prepared, "init", *THREE) == 0
    assert contents(tmp_path) == before
    for private in ("pki", "etcd", "env", "logs"):
        assert stat.S_IMODE((second / private).stat().st_mode) == 0o700


def test_a_prepared_machine_is_never_made_into_another(prepared, tmp_path, refused):
    assert berth(tmp_path / "other", "init", *THREE) == 0
    refused(prepared, "init", "--from", bundle.path(Home(tmp_path / "other")), saying="is not the bundle's")
    refused(prepared, "init", THREE[0], saying="cannot be changed")
    refused(prepared, "init", "--name", "cp-2", saying="cannot be changed")
    refused(
        prepared, "join", "127.0.0.1", "--token", "t", "--ca-fingerprint", NO_CA, saying="control plane's"
    )
    (prepared / "etcd/etcd-1/member/wal").mkdir(parents=True)
    refused(prepared, "init", "--replace", "--from", bundle.path(Home(prepared)), saying="has some")
    for command in ("up", "down"):
        refused(prepared, command, saying="whose services systemd runs")


@pytest.mark.parametrize("lost", keyring.REQUIRED)
def test_a_lost_key_is_not_made_anew_but_comes_back_from_a_bundle(prepared, refused, lost):
    before = keys(prepared)
    (prepared / "pki" / lost).unlink()
    refused(prepared, "init", *THREE, saying="is missing")
    assert berth(prepared, "init", "--from", bundle.path(Home(prepared))) == 0
    assert keys(prepared) == before


@pytest.mark.parametrize(
    ("words", "saying"),
    [
        ("init", "list the control-plane machines"),
        ("init a=127.0.0.1 b=127.0.0.2", "1, 3 or 5 machines"),
        ("init a=127.0.0.1 a=127.0.0.2 c=127.0.0.3", "both be called 'a'"),
        ("init a=127.0.0.1 b=127.0.0.1 c=127.0.0.3", "the same address"),
        ("init 127.0.0.1", "not a machine's name and address"),
        ("init a=0.0.0.0", "not the IPv4 address of a machine"),
        ("init ../a=127.0.0.1", "not a valid name"),
        (f"init {'a' * 53}=127.0.0.1", "at most 52 characters"),
        ("init a=192.0.2.1", "does not have its address"),
        (f"init {' '.join(THREE)} --name cp-2", "only the first machine"),
        ("init a=127.0.0.1 --replace", "--replace needs --from"),
        ("init a=127.0.0.1 --add 127.0.0.2", "--add needs --from"),
        ("init --replace --add 127.0.0.2", "either --add or --replace"),
        ("control-plane remove a", "not the folder of a control-plane machine"),
        ("rotate secrets-key --grace=-1s", "from 0s to 24h"),
        ("rotate ca", "no cluster is running"),
        ("backup x --recipient AGE-SECRET-KEY-1", "takes a public key of age"),
        ("init a=127.0.0.1 --etcd-servers 127.0.0.1:1", "go together"),
        ("init a=127.0.0.1 --cri '/a b'", "only letters, digits"),
        ("init a=10.244.3.1", "--pod-cidr 10.244.0.0/16 holds 10.244.3.1, the address of a"),
        ("init a=10.100.0.1", "--service-cidr 10.96.0.0/12 holds 10.100.0.1"),
        ("init a=127.0.0.1 --pod-cidr 10.96.0.0/16", "overlaps --service-cidr"),
        ("init a=127.0.0.1 --pod-cidr 10.244.0.1/16", "is not an IPv4 range"),
        ("init a=127.0.0.1 --service-cidr 10.0.0.0/8", "must be from /12 to /22"),
        ("init a=127.0.0.1 --pod-routing bgp", "is not vxlan or routes"),
        ("init --from /dev/null", "is empty"),
        ("init --from /dev/zero", "over 1 MiB"),
        (f"init --from {shlex.quote(__file__)}", "is damaged"),
        ("join 127.0.0.1 --token t --ca-fingerprint abc", "64 hex digits"),
        (f"join 127.0.0.1:6460 --token t --ca-fingerprint {NO_CA}", "is not a server"),
        (f"join 127.0.0.1 --token '' --ca-fingerprint {NO_CA}", "--token is not"),
        ("token create --ttl 25h", "from 1s to 24h"),
        ("agent --name a --taints a=b", "--taints: 'a=b' is not"),
    ],
)
def test_bad_input_writes_nothing(tmp_path, refused, words, saying):
    refused(tmp_path, *shlex.split(words), saying=saying)


@pytest.mark.parametrize(
    ("file", "text", "saying"),
    [
        ("cluster.json", "{}", "holds a cluster of `berth up`"),
        ("pki/ca.crt", "another program's", "has pki, which Berth would write to"),
        ("machine.json", json.dumps({"format": 2}), "written by a newer Berth"),
        ("machine.json", "[]", "is damaged"),
    ],
)
def test_a_folder_that_is_something_else_is_left_alone(tmp_path, refused, file, text, saying):
    (tmp_path / file).parent.mkdir(exist_ok=True)
    (tmp_path / file).write_text(text)
    refused(tmp_path, "init", *THREE, saying=saying)


def test_the_users_own_etcd_is_used_if_it_is_empty(tmp_path, refused):
    with support.ControlPlane(etcd_only=True) as theirs:

        def flags(etcd):
            files = ("--etcd-ca", etcd.ca, "--etcd-certificate", etcd.certificate, "--etcd-key", etcd.key)
            return ("--etcd-servers", f"https://{theirs.etcd_connection.servers[0]}", *files)

        home, second, etcd = tmp_path / "a", tmp_path / "b", theirs.etcd_connection
        init = ("init", f"a={own_address()}", f"b={own_address()}")
        refused(home, *init, *flags(theirs.connection), saying="no etcd member did as asked")
        refused(home, *init, *flags(etcd)[:-1], etcd.ca, saying="must be PEM files")
        assert berth(home, *init, *flags(etcd)) == 0
        assert berth(second, "init", "--from", bundle.path(Home(home)), "--name", "b") == 0
        assert not (second / "systemd/berth-etcd.service").exists()
        with running(second, "berth-apiserver"), connect(home) as client:
            assert client.get("namespace", "default").metadata.uid
        assert berth(home, *init, *flags(etcd)) == 0
        refused(tmp_path / "c", *init, *flags(etcd), saying="that etcd has data")


def test_systemd_accepts_the_units(prepared):
    require("systemd-analyze")
    units = sorted((prepared / "systemd").iterdir())
    assert len(units) == 10
    checked = subprocess.run(["systemd-analyze", "verify", *units], capture_output=True, text=True)
    assert (checked.returncode, [line for line in checked.stderr.splitlines() if "berth" in line]) == (0, [])


def test_a_timed_backup_is_encrypted_and_restores_only_with_its_key(first, tmp_path, refused):
    identity, other = (pyrage.x25519.Identity.generate() for _ in range(2))
    (folder := tmp_path / "backups").mkdir()
    (mine := folder / "cp-1_by-hand.backup").touch()
    timer = Backups(Home(first), folder, 3600, 14, [identity.to_public()])
    for _ in range(2):
        timer.take_if_due("cp-1")
    [backup] = {*folder.iterdir()} - {mine}
    assert mine.exists() and b"berth backup" not in backup.read_bytes()

    home, key = tmp_path / "restored", tmp_path / "key"
    refused(home, "restore", backup, saying="is encrypted")
    for text, saying in (other, "is not encrypted to the key"), (identity.to_public(), "is not a key file"):
        key.write_text(str(text))
        refused(home, "restore", backup, "--identity", key, saying=saying)
    key.write_bytes(f"\ufeff# public key: {identity.to_public()}\r\n{identity}\r\n".encode())
    (short := tmp_path / "short").write_bytes(backup.read_bytes()[:-1])
    refused(home, "restore", short, "--identity", key, saying="is damaged")
    assert berth(home, "restore", backup, "--identity", key) == 0
    assert (home / "pki/ca.key").read_bytes() == (first / "pki/ca.key").read_bytes()


def test_upkeep_backs_up_by_itself_and_has_the_metrics_that_its_alerts_read(first):
    [address] = re.findall(r"BERTH_UPKEEP_MONITOR=(.*)", (first / "env/local").read_text())

    def page():
        with contextlib.suppress(OSError), urllib.request.urlopen(f"http://{address}/metrics") as reply:
            text = reply.read().decode()
            return "berth_backup_timestamp_seconds 0.0" not in text and text

    text = eventually(page, 90)
    assert [*Home(first).backups.glob("cp-1_*.backup")]
    groups = yaml.safe_load((CHECKOUT / "deploy/monitoring/alerts.yml").read_text())["groups"]
    [rules] = (each["rules"] for each in groups if each["name"] == "berth-upkeep")
    read = {name for rule in rules for name in re.findall(r"berth_\w+", rule["expr"])}
    assert read and read <= {*re.findall(r"(?m)^\w+", text)}
