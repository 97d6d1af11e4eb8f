"""Changing etcd's members: the decisions, and replacements in a real etcd."""

import shutil
from contextlib import suppress
from dataclasses import replace
from types import SimpleNamespace

import pytest
from aetcd import rpc

from berth import Invalid, Unavailable
from berth_deploy import etcd
from berth_deploy.home import Home
from berth_deploy.machines import etcd_calls, members
from berth_deploy.machines.members import Member
from tests.support import ControlPlane, eventually


def described(letters):
    """Upper case is up, and `l` is a learner."""
    return [
        Member(
            n,
            f"m{n}",
            f"url{n}",
            letter in "lL",
            status=SimpleNamespace(leader=1) if letter.isupper() else None,
        )
        for n, letter in enumerate(letters)
    ]


@pytest.mark.parametrize(
    ("letters", "has_quorum"),
    [
        ("V", True),
        ("Vl", True),
        ("Vv", False),
        ("VVv", True),
        ("VvL", False),
        ("VVvv", False),
        ("VVVvv", True),
        ("", False),
    ],
)
def test_only_voters_make_a_quorum(letters, has_quorum):
    assert members.has_quorum(described(letters)) == has_quorum


@pytest.mark.parametrize(("letters", "saying"), [("VVVl", "one new member at a time"), ("Vvv", "are down")])
def test_no_member_is_admitted_beside_a_learner_or_without_a_quorum(letters, saying):
    with pytest.raises(Invalid, match=saying):
        members.check_admission(described(letters), "url2")


def ask(connection, call):
    """None while it has no leader."""
    with suppress(Unavailable):
        return etcd_calls.ask_any(connection, call)


def lose_two(plane):
    """Returns a connection to the three that are left, once they have stored a key."""
    eventually(lambda: sum(each.is_up for each in members.listed(plane.etcd_connection)) == 5)
    for name in ("etcd-4", "etcd-5"):
        plane.kill(name)
        shutil.rmtree(Home(plane.home).etcd / name)
    left = replace(plane.etcd_connection, servers=plane.settings.addresses("etcd")[:3])
    put = rpc.PutRequest(key=b"kept", value=b"yes")
    eventually(lambda: ask(left, lambda link: rpc.KVStub(link).Put(put, timeout=3)))
    return left


@pytest.mark.long
def test_two_of_five_are_replaced_one_after_the_other():
    with ControlPlane(etcds=5, etcd_only=True) as plane:
        left = lose_two(plane)
        with pytest.raises(Invalid, match="would have no quorum"):
            members.remove(left, etcd.peer_url(plane.settings, "etcd-1"))
        for name in ("etcd-4", "etcd-5"):
            url = etcd.peer_url(plane.settings, name)
            first, again = ([it for it in members.admit(left, url) if it.peer_url == url] for _ in range(2))
            assert first == again and first[0].is_learner
            plane._programs[name].command.append("--initial-cluster-state=existing")
            plane.restart(name)

            def has_joined(name=name, id=first[0].id):
                # As systemd would, should it ask a member that has yet to hear of it.
                if plane.processes[name].poll() is not None:
                    plane.restart(name, wait=False)
                with suppress(Unavailable):
                    members.promote(left, id)
                return any(it.name == name and it.state == "voter" for it in members.listed(left))

            eventually(has_joined, 60)
        for name in ("etcd-1", "etcd-2"):
            plane.kill(name)
        newest = replace(left, servers=(plane.settings.address("etcd-5"),))
        read = rpc.RangeRequest(key=b"kept")
        assert (
            eventually(lambda: ask(newest, lambda link: rpc.KVStub(link).Range(read, timeout=3))).count == 1
        )


@pytest.mark.long
def test_an_etcd_that_would_not_take_the_new_member_keeps_the_old_one():
    plane = ControlPlane(etcds=5, etcd_only=True)
    for name in plane.settings.spec.names("etcd"):
        plane._programs[name].command.append("--strict-reconfig-check=true")
    with plane:
        left = lose_two(plane)
        others = replace(left, servers=(*left.servers, plane.settings.address("etcd-5")))
        with pytest.raises(Invalid, match="Nothing was changed"):
            members.admit(others, etcd.peer_url(plane.settings, "etcd-4"))
        assert [bool(each.name) for each in members.listed(left)] == [True] * 5
