"""Replacing lost members of a real etcd."""

import shutil
from contextlib import suppress
from dataclasses import replace

import pytest
from aetcd import rpc

from berth import BerthError, Unavailable
from berth_deploy import etcd
from berth_deploy.home import Home
from berth_deploy.machines import etcd_calls
from tests.support import ControlPlane, eventually


def ask(connection, call):
    """None while it has no leader."""
    with suppress(Unavailable):
        return etcd_calls._ask_any(connection, call)


def names(connection):
    listed = ask(
        connection, lambda link: rpc.ClusterStub(link).MemberList(rpc.MemberListRequest(), timeout=3)
    )
    return sorted(member.name for member in listed.members)


def lose_two(plane):
    """Returns a connection to the three that are left, once they have stored a key."""
    for name in ("etcd-4", "etcd-5"):
        plane.kill(name)
        shutil.rmtree(Home(plane.home).etcd / name)
    left = replace(plane.etcd_connection, servers=plane.settings.addresses("etcd")[:3])
    put = rpc.PutRequest(key=b"kept", value=b"yes")
    eventually(lambda: ask(left, lambda link: rpc.KVStub(link).Put(put, timeout=3)))
    return left


def test_two_of_five_are_replaced_one_after_the_other():
    with ControlPlane(etcds=5, etcd_only=True) as plane:
        left = lose_two(plane)
        for name in ("etcd-4", "etcd-5"):
            for _ in range(2):
                etcd_calls.replace_member(left, etcd.peer_url(plane.settings, name), print)
            plane._programs[name].command.append("--initial-cluster-state=existing")
            plane.restart(name)
        eventually(lambda: names(left) == [*plane.settings.spec.names("etcd")])
        for name in ("etcd-1", "etcd-2"):
            plane.kill(name)
        newest = replace(left, servers=(plane.settings.address("etcd-5"),))
        read = rpc.RangeRequest(key=b"kept")
        assert (
            eventually(lambda: ask(newest, lambda link: rpc.KVStub(link).Range(read, timeout=3))).count == 1
        )


def test_an_etcd_that_would_not_take_the_new_member_keeps_the_old_one():
    plane = ControlPlane(etcds=5, etcd_only=True)
    for name in plane.settings.spec.names("etcd"):
        plane._programs[name].command.append("--strict-reconfig-check=true")
    with plane:
        left = lose_two(plane)
        with pytest.raises(BerthError, match="Nothing was changed"):
            others = replace(left, servers=(*left.servers, plane.settings.address("etcd-5")))
            etcd_calls.replace_member(others, etcd.peer_url(plane.settings, "etcd-4"), print)
        assert len(names(left)) == 5
