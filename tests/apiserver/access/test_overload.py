"""One greedy or stalled client harms only itself."""

import asyncio
import contextlib
import itertools
import json
import time
from pathlib import Path

import pytest

from berth import Client, Invalid, Overloaded, api
from berth.client.connection import MAX_MESSAGE_BYTES
from berth.client.operations import Call
from berth.component import election
from berth.errors import Expired
from berth.machinery import kinds
from berth_apiserver.access import users
from berth_apiserver.flowcontrol import fairness, throttle
from berth_apiserver.flowcontrol.limits import LIMITS, Limits, PriorityLevel, Traffic
from berth_apiserver.handlers import reads
from berth_apiserver.store.cache import Transition
from berth_apiserver.store.watchers import Watchers
from berth_deploy.home import Home
from tests.apiserver.access import people
from tests.manifests import plain, pod
from tests.rest import Rest
from tests.support import eventually

PODS = api.WatchRequest(selections=[api.Selection(kind="pods")])


def test_each_user_and_each_kind_of_traffic_has_its_own_allowance():
    limits, alice = Limits(), users.named("alice", [])
    shares = [limits.open(alice, Traffic.CALLS) for _ in range(LIMITS[PriorityLevel.USERS][Traffic.CALLS])]
    with pytest.raises(Overloaded, match="128 calls"):
        limits.open(alice, Traffic.CALLS)
    limits.open(alice, Traffic.HEARTBEATS)
    limits.open(users.named("bob", []), Traffic.CALLS)
    shares[0].take(Traffic.BYTES, LIMITS[PriorityLevel.USERS][Traffic.BYTES])
    with pytest.raises(Overloaded, match="bytes"):
        shares[1].take(Traffic.BYTES, 1)
    shares[0].release()
    limits.open(alice, Traffic.CALLS).take(Traffic.BYTES, 1)


async def test_refusals_are_quick_until_a_user_ignores_them():
    held = throttle.RejectionThrottle()
    calls = [asyncio.create_task(held.delay(user)) for user in ["alice"] * 2 * throttle.BURST + ["bob"]]
    await asyncio.sleep(0)
    assert all(each.done() for each in (*calls[: throttle.BURST], calls[-1])) and not calls[-2].done()
    for each in calls[:-2]:
        each.cancel()
    await calls[-2]


async def test_priority_levels_take_turns_and_so_do_the_users_in_one():
    order = []

    async def work(level, user):
        fairness.set_flow(level, user)
        await fairness.pause()
        order.append(user)

    flows = (
        [(PriorityLevel.USERS, "greedy")] * 4
        + [(PriorityLevel.USERS, "modest")]
        + [(PriorityLevel.CONTROL_PLANE, "scheduler")] * 2
    )
    await asyncio.gather(*itertools.starmap(work, flows))
    assert order == ["greedy", "scheduler", "modest", "scheduler", "greedy", "greedy", "greedy"]


def test_a_user_gets_a_cooldown_after_long_steps_in_a_row():
    cooldowns = fairness.Cooldowns()
    cooldowns.note_long_step("greedy", began=0, now=1)
    assert cooldowns.seconds_left("greedy", 1) == 0
    cooldowns.note_long_step("greedy", began=1, now=1.5)
    assert [cooldowns.seconds_left(user, 1.5) for user in ("greedy", "modest")] == [0.5, 0]
    cooldowns.note_long_step("greedy", began=10, now=11)
    assert cooldowns.seconds_left("greedy", 11) == 0


async def test_a_wait_in_steps_lets_others_on_though_one_turn_outlasts_it():
    waiting, had = asyncio.create_task(fairness.wait_in_steps(1e-9, 20)), 0
    while not waiting.done():
        await asyncio.sleep(0)
        had += 1
    assert had >= 20


async def test_a_listing_that_is_not_read_is_let_go(monkeypatch):
    monkeypatch.setattr(reads, "STALL_SECONDS", 0.01)
    listing = ["an old state"]
    with pytest.raises(Expired), reads._unless_stalled(listing):
        while listing:
            await asyncio.sleep(0.01)


def test_a_watch_too_many_is_refused_until_one_ends(login):
    viewer = login(None, "view")
    with contextlib.ExitStack() as stack:
        for _ in range(LIMITS[PriorityLevel.USERS][Traffic.STREAMS]):
            next(last := stack.enter_context(contextlib.closing(viewer._stream("Watch", PODS))))
        with pytest.raises(Overloaded, match="128 watches"):
            next(viewer._stream("Watch", PODS))
        refused = Rest(viewer.connection)("GET", "/api/v1/pods?watch=true")
        assert (refused.code, refused.headers["Retry-After"]) == (429, "1")
        assert viewer.list("namespaces")
        last.close()
        with Client(viewer.connection) as patient:
            assert next(patient.watch("namespaces"))


def test_a_gateway_watch_whose_client_has_gone_no_longer_counts(login):
    viewer = Rest(login(None, "view").connection)
    for _ in range(LIMITS[PriorityLevel.USERS][Traffic.STREAMS] + 10):
        with viewer.watch("/api/v1/pods?watch=true"):
            pass


def test_neither_a_request_nor_its_answer_can_be_vast(client, namespace):
    with pytest.raises(Invalid, match="too large"):
        client._call(Call("Apply", api.ApplyRequest(manifests=["x" * MAX_MESSAGE_BYTES])))
    client.apply([plain("ConfigMap", "large", namespace, data={"k": "x" * 1_000_000})])
    deletions = [api.Deletion(kind="cm", namespace=namespace, name="large")] * 200
    request = api.DeleteRequest(options=api.WriteOptions(dry_run=True), deletions=deletions)
    held = client.get("cm", "large", namespace)
    held.metadata.finalizers.append("example.com/keep")
    client.update(held)
    reply = client._call(Call("Delete", request))
    assert all(result.outcome for result in reply.results) and reply.ByteSize() < 2 * MAX_MESSAGE_BYTES


@pytest.mark.long
def test_leaders_stay_and_pods_are_placed_under_a_flood_and_a_stalled_watch(plane, client, login, namespace):
    for role in ("scheduler", "controller"):
        own = Home(plane.home).pki / f"{role}.json"
        identity = f"system:kube-{role}" + "-manager" * (role == "controller")
        own.write_text(people.connection(plane, client, identity).dumps(own.parent))
        plane.start(role, "-m", f"berth_{role}", "--connection", own)
    plane.start("agent", "-m", "berth_agent", "--simulated-nodes=3", "--node-timeout=5")
    client.apply(plain("ConfigMap", f"c{n}", namespace, data={"k": "x" * 500}) for n in range(2000))

    def leases():
        return {each.metadata.name: each.metadata.uid for each in client.list("leases")}

    before = eventually(lambda: len(found := leases()) == 5 and found)
    selections = [api.Selection(kind=kind) for kind in ("pods", "configmaps")]
    stalled = login(None, "view")._stream("Watch", api.WatchRequest(selections=selections))
    next(stalled)
    greedy = plane.home / "greedy.json"
    greedy.write_text(login(None, "edit", namespace=namespace).connection.dumps(plane.home))
    plane.start("flood", Path(__file__).with_name("flood.py"), greedy, namespace, 1000)
    eventually(lambda: "Overloaded" in plane.log("flood"))

    end = time.monotonic() + 2 * election.LEASE_SECONDS
    for wave in itertools.takewhile(lambda wave: wave < 2 or time.monotonic() < end, itertools.count()):
        # Far more, in all, than the stalled watch's connection will buffer.
        client.apply([plain("ConfigMap", "churn", namespace, data={"k": f"{wave:x>1000000}"})])
        client.apply([pod(f"wave-{wave}", "default")])
        eventually(lambda: not client.list("pods", field_selector="status.phase!=Running"))
    assert leases() == before
    assert json.loads(plane.log("flood").splitlines()[-1]).keys() >= {"done", "handshakes"}
    plane.kill("flood")
    stalled.close()


def test_a_stalled_watcher_of_a_quiet_kind_is_cut_off_once_the_history_has_moved_on():
    watchers, kind = Watchers(), kinds.find("configmaps")
    with watchers.open([(kind, None)]) as stalled:
        watchers.deliver([Transition(7, kind, ("a", "b"), None, None)], floor=0)
        watchers.cut_behind(6)
        assert stalled.pending and not stalled.cut_off
        watchers.cut_behind(7)
        assert stalled.cut_off and not stalled.pending
