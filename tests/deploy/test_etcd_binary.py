"""The finder runs here with a PATH of small scripts, so that nothing reaches the network."""

import contextlib
import shutil
import subprocess

import pytest

from berth.errors import BerthError, Invalid
from berth_deploy import etcd_binary, programs
from berth_deploy.home import Home


def script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


def etcd(path, version):
    return script(path, f"echo 'etcd Version: {version}'")


@pytest.fixture
def root(tmp_path):
    return tmp_path / "with space"


@pytest.fixture
def find(root):
    def run(**variables):
        environment = {"PATH": str(root / "bin"), "XDG_CACHE_HOME": str(root / "cache"), **variables}
        command = programs.python("-m", "berth_deploy.etcd_binary")
        return subprocess.run(command, env=environment, capture_output=True, text=True)

    return run


def test_the_variable_comes_first_then_path_then_the_cache(root, find):
    cached = etcd(root / "cache/berth/etcd", "3.4.0")
    assert find().stdout == f"{cached}\n"
    on_path = etcd(root / "bin/etcd", "3.10.1")
    assert find().stdout == f"{on_path}\n"
    named = etcd(root / "mine", "3.6.0")
    assert find(BERTH_ETCD=str(named)).stdout == f"{named}\n"


@pytest.mark.parametrize(
    ("version", "why"),
    [("3.3.25", "is etcd 3.3"), ("3.5.0-rc.1", "can lose committed"), ("3.5.2", "can lose committed")],
)
def test_a_bad_etcd_on_path_is_passed_over(root, find, version, why):
    etcd(root / "bin/etcd", version)
    cached = etcd(root / "cache/berth/etcd", "3.5.3")
    found = find()
    assert found.stdout == f"{cached}\n"
    assert why in found.stderr
    later = etcd(root / "later/etcd", "3.5.21")
    assert find(PATH=f"{root}/bin:{root}/later").stdout == f"{later}\n"


@pytest.mark.parametrize(
    ("name", "fault"),
    [
        ("old", "is etcd 3.3: Berth needs 3.4"),
        ("lossy", "is etcd 3.5.1: 3.5.0 to 3.5.2 can lose committed writes"),
        ("other", "is not etcd"),
        ("absent", "cannot be run"),
    ],
)
def test_a_wrong_variable_is_an_error_though_path_has_an_etcd(root, find, name, fault):
    etcd(root / "bin/etcd", "3.5.3")
    etcd(root / "lossy", "3.5.1")
    etcd(root / "old", "3.3.25")
    script(root / "other", "echo hello")
    found = find(BERTH_ETCD=str(root / name))
    assert found.returncode == 1
    assert f"BERTH_ETCD names {root / name}, which {fault}" in found.stderr


def offer_by_apt(root, version):
    """An apt whose lists are stale until they have been updated in a private folder."""
    etcd(root / "package/usr/bin/etcd", version)
    script(
        root / "bin/apt-get",
        """case "$*" in
             *Lists=*update) : > updated ;;
             *Lists=*download*) [ -e updated ] && : > etcd-server_1.deb ;;
             *) echo 'E: Unable to locate package' >&2; exit 100 ;;
           esac""",
    )
    script(root / "bin/dpkg", f'{shutil.which("cp")} -R "{root}/package" "$3"')


def test_it_is_fetched_once_and_leaves_no_scratch(root, find):
    offer_by_apt(root, "3.4.23")
    first, second = find(), find()
    assert first.stdout == second.stdout == f"{root}/cache/berth/etcd\n"
    assert "$ apt-get download etcd-server" in first.stderr
    assert not second.stderr
    assert {path.name for path in (root / "cache/berth").iterdir()} == {"etcd", "etcd.lock"}


def test_when_every_source_fails_it_says_why_and_what_to_run(root, find):
    offer_by_apt(root, "3.3.25")
    script(root / "bin/conda", "echo 'no route' >&2; exit 1")
    found = find()
    assert found.returncode == 1
    assert "No etcd from the system's packages: what it has is etcd 3.3" in found.stderr
    assert "No etcd from conda-forge: no route" in found.stderr
    assert "sudo apt-get install etcd-server" in found.stderr
    assert not (root / "cache/berth/etcd").exists()


@pytest.mark.parametrize(
    ("version", "opens"), [("3.4.9", False), ("3.5.3", True), ("3.6.1", True), ("3.7.0", False)]
)
def test_data_is_opened_only_by_its_own_minor_version_or_the_next(root, monkeypatch, version, opens):
    home = Home(root)
    etcd_binary.adopt(home, etcd(root / "first", "3.5.16"), print)
    (home.etcd / "etcd-1/member").mkdir(parents=True)
    monkeypatch.setenv("BERTH_ETCD", str(etcd(root / "later", version)))
    with contextlib.nullcontext() if opens else pytest.raises(Invalid, match=r"data takes 3\.5 or the next"):
        assert etcd_binary.find(print, etcd_binary.of_data(home)) == root / "later"


def test_data_that_a_refused_etcd_wrote_gets_one_that_can_open_it(root, monkeypatch):
    home = Home(root)
    etcd_binary.adopt(home, etcd(root / "bin/etcd", "3.5.1"), print)
    (home.etcd / "etcd-1/member").mkdir(parents=True)
    of_others = etcd(root / "cache/berth/etcd", "3.4.23")
    offer_by_apt(root, "3.4.23")
    monkeypatch.delenv("BERTH_ETCD", raising=False)
    monkeypatch.setenv("PATH", str(root / "bin"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(root / "cache"))
    with pytest.raises(BerthError, match=r"the latest etcd 3\.5"):
        etcd_binary.find(print, etcd_binary.of_data(home))
    etcd(root / "package/usr/bin/etcd", "3.5.16")
    assert "3.5.16" in etcd_binary.find(print, etcd_binary.of_data(home)).read_text()
    assert "3.4.23" in of_others.read_text()
