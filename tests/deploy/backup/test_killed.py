"""SIGKILL at each step of a restore, and of the first start after it. A repeat finishes the job."""

import itertools
import shutil
import signal
import time
from datetime import UTC, datetime

import pytest

from berth import Client, Invalid, api
from berth.machinery import kinds
from berth_apiserver.pki import certificates
from berth_apiserver.store import archive, layout
from berth_cli import main
from berth_deploy import etcd, launcher, processes
from berth_deploy.cluster_spec import ClusterSpec
from berth_deploy.home import AUTHORITIES, Home
from berth_deploy.machines.bundle import Bundle
from berth_deploy.machines.init import prepare
from berth_deploy.machines.machine import ControlPlane
from berth_deploy.restore import restore
from tests.deploy import test_etcd_binary
from tests.deploy.backup import killing
from tests.deploy.backup.test_files import CHECK, FILES, FORMAT, local_backup, volume, write
from tests.manifests import names
from tests.support import Cluster, eventually


@pytest.fixture(scope="module")
def is_killed_after():
    with killing.killer() as run:
        yield run


@pytest.fixture
def home(tmp_path):
    return Home(tmp_path / "home")


def listing(home):
    """Without the hidden drafts that a kill leaves, which nothing reads."""
    return sorted(home.path.rglob("[!.]*"))


def seeded(home):
    with archive.reading(home.seed) as seed:
        return [*seed.stored()]


@pytest.mark.long
def test_a_restore_that_is_killed_is_finished_by_a_repeat(home, is_killed_after, tmp_path):
    stored = volume("pvc-1", local={"path": f"{tmp_path}/original/volumes/node-1/pvc-1"})
    arguments = local_backup(tmp_path, stored, nodes=1), home, print
    restore(*arguments)
    whole = listing(home), seeded(home), home.load().spec
    for changes in itertools.count():
        shutil.rmtree(home.path, ignore_errors=True)
        if not is_killed_after(changes, restore, *arguments):
            break
        if listing(home):
            with pytest.raises(Invalid, match="has not finished"):
                launcher.up(home, ClusterSpec.changed, print)
        # The repeat may be killed too, while it clears the folder.
        is_killed_after(changes // 2, restore, *arguments)
        assert restore(*arguments).emptied == [home.volumes / "node-1/pvc-1"]
        assert (sorted(home.path.rglob("*")), seeded(home), home.load().spec) == whole
        assert home.load().ports != Home(tmp_path / "original").load().ports
    assert changes > 20


def test_other_commands_name_the_cause(home, is_killed_after, tmp_path, monkeypatch, capsys):
    assert is_killed_after(10, restore, local_backup(tmp_path), home, print)
    before = listing(home)
    monkeypatch.setenv("BERTH_HOME", str(home.path))
    for line in (
        "up",
        "down",
        "status",
        "get pods",
        f"backup {tmp_path}/other",
        "init",
        "init cp-1=127.0.0.1",
    ):
        assert main.run(line.split()) == 1
        assert f"`berth restore` into {home.path} has not finished" in capsys.readouterr().err
    assert listing(home) == before


def machine_backup(path, *stored):
    named = dict(FILES)
    for name in AUTHORITIES:
        pair = certificates.new_authority(name, datetime.now(UTC))
        named[f"pki/{name}.crt"] = certificates.pem(pair.certificate)
        named[f"pki/{name}.key"] = certificates.key_pem(pair.key)
    return write(path, files=named, stored=(FORMAT, CHECK, *stored)), named


@pytest.mark.parametrize("machine", ["cp-1", "cp-2"])
@pytest.mark.long
def test_an_init_that_is_killed_is_finished_by_a_repeat(
    home, is_killed_after, tmp_path, monkeypatch, machine
):
    monkeypatch.setenv("BERTH_ETCD", str(test_etcd_binary.etcd(tmp_path / "etcd", "3.5.16")))
    file, named = machine_backup(tmp_path / "file")
    before, given = tmp_path / "before", Bundle(ControlPlane({f"cp-{n}": f"127.0.0.{n}" for n in (1, 2, 3)}))
    restore(file, home, print)
    if machine == "cp-2":
        prepare(home, given, "cp-1", None, False, print)
        given = Bundle.read(home.path.rename(tmp_path / "cp-1") / "pki/bundle.json")
    arguments = home, given, machine, None, False, print
    (note := home.volumes / "cp/pvc-1/note").parent.mkdir(parents=True)
    note.write_text("from before the restore")
    shutil.copytree(home.path, before)
    prepare(*arguments)
    whole = listing(home)
    for changes in itertools.count():
        shutil.rmtree(home.path)
        shutil.copytree(before, home.path)
        assert is_killed_after(changes, prepare, *arguments)
        # From here on the two machines do the same, and a repeat writes all the other files anew.
        is_last = (home.pki / "etcd-1.crt" if machine == "cp-1" else home.machine_file).exists()
        prepare(*arguments)
        assert listing(home) == whole and note in whole and home.seed.exists() == (machine == "cp-1")
        assert (home.pki / "ca.key").read_bytes() == named["pki/ca.key"]
        if is_last:
            break


def cut_power(home, up):
    up.kill()
    # The supervisor first, or it would start the others again.
    while alive := processes.running(home):
        for record in sorted(alive.values(), key=lambda each: each.role != processes.SUPERVISOR):
            record.send(signal.SIGKILL)


@pytest.mark.timeout(240)
@pytest.mark.long
def test_a_first_up_that_is_killed_is_finished_by_a_repeat(home, is_killed_after, tmp_path):
    wanted = [f"map-{number:02}" for number in range(40)]
    maps = (
        api.ConfigMap(metadata={"namespace": "default", "name": name}, data={"text": "x" * 600_000})
        for name in wanted
    )
    stored = (
        (
            layout.key(kinds.of(each), ("default", each.metadata.name)),
            layout.value(0, each.SerializeToString()),
        )
        for each in maps
    )
    file = local_backup(tmp_path, *stored, nodes=0, schedulers=1)
    restore(file, home, print)
    log = home.etcd / "etcd-1/member/wal"

    with Cluster(home.path) as cluster:
        for changes in itertools.count():
            assert is_killed_after(changes, launcher.up, home, ClusterSpec.changed, print)
            if home.log(processes.SUPERVISOR).exists():
                break

        # The moment lasts for a few milliseconds, so look without a pause, and try again if it was missed.
        for _ in range(3):
            shutil.rmtree(log.parent, ignore_errors=True)
            with cluster.popen("up") as up:
                member = eventually(lambda: processes.running(home).get("etcd-1"))
                end = time.monotonic() + 30
                while not log.exists():
                    assert time.monotonic() < end
                member.send(signal.SIGKILL)
                cut_power(home, up)
            if etcd.has_empty_log(home, "etcd-1"):
                break

        with cluster.popen("up") as up:
            eventually(lambda: "filling etcd" in api_log(home), timeout=60)
            cut_power(home, up)
        # The whole pair may be repeated, as by a script.
        restore(file, home, print)

        with cluster.popen("up") as up:
            eventually(lambda: not home.seed.exists(), timeout=60)
            up.kill()
        cluster.berth("up")
        with Client(cluster.connection) as client:
            found = client.list("configmaps", "default", field_selector="metadata.name!=kube-root-ca.crt")
            assert names(found) == wanted


def api_log(home):
    return home.log("apiserver-1").read_text() if home.log("apiserver-1").exists() else ""
