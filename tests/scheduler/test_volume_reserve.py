import pytest

from berth.conventions import volumes
from berth.machinery import objects
from berth_scheduler.config.arguments import ARGS
from berth_scheduler.plugins.volumes.cache import Pick, VolumeCache
from berth_scheduler.plugins.volumes.progress import Progress, progress
from tests.scheduler.builders import delete, drain, node, put, scheduler_of
from tests.scheduler.probe import table_of
from tests.scheduler.test_volumes import bound_claim, claim, reserved_for, storage_class, using, volume

NODES = [node(name, labels={volumes.HOSTNAME: name}) for name in "abcdef"]
MAKING = storage_class("example.com/maker")


def on(name):
    return f"{volumes.HOSTNAME} In {name}"


def picks(scheduler):
    bookings = scheduler.cache.nodes.index(VolumeCache).bookings
    return {uid: [pick.volume for pick in booking.picks] for uid, booking in bookings.items()}


def selected(name):
    return claim(meta={"annotations": {volumes.SELECTED_NODE: name}})


def test_a_picked_volume_is_offered_to_no_other_pod_until_it_is_given_back():
    first = using("x", name="p")
    scheduler = scheduler_of(
        *NODES, storage_class(), volume(), claim("x"), claim("y"), first, using("y", name="q")
    )
    placed = drain(scheduler)
    assert placed["p"] and not placed["q"] and picks(scheduler) == {"p": ["pv"]}
    delete(scheduler, first)
    assert drain(scheduler, now=5)["q"] and picks(scheduler) == {"q": ["pv"]}
    scheduler.forget_unconfirmed()
    assert picks(scheduler) == {}


@pytest.mark.parametrize("supply", [[MAKING], [storage_class(), *(volume(n, on(n)) for n in "abc")]])
def test_pods_that_share_a_waiting_claim_go_to_one_node(supply):
    scheduler = scheduler_of(*NODES, *supply, claim(), *(using("data", "data", name=name) for name in "pqr"))
    assert len({*drain(scheduler).values()}) == 1
    assert picks(scheduler)["p"] == picks(scheduler)["r"]


def test_each_claim_gets_its_own_smallest_volume():
    volume_cache = [volume(f"v{size}", size=f"{size}Gi") for size in (9, 3, 2)]
    scheduler = scheduler_of(
        *NODES, storage_class(), *volume_cache, claim("x", "2Gi"), claim("y"), using("x", "y")
    )
    drain(scheduler)
    assert picks(scheduler) == {"p": ["v2", "v3"]}


@pytest.mark.parametrize(("failed", "placed"), [("abcd", {"e", "f"}), ("abcde", {None})])
def test_nodes_where_provisioning_failed_are_left_alone_for_a_while(failed, placed):
    wanted = claim()
    for name in failed:
        wanted = volumes.provisioning_failed(wanted, name, 0)
    scheduler = scheduler_of(*NODES, MAKING, wanted, using("data"))
    assert drain(scheduler)["p"] in placed
    put(scheduler, claim())
    drain(scheduler, now=5)
    assert picks(scheduler) == {"p": [""]}


def test_the_timeout_is_configured():
    scheduler = scheduler_of(*NODES, MAKING, claim(), waiter := using("data"))
    chosen, nodes = drain(scheduler)["p"], scheduler.cache.nodes
    *_, reserve = ARGS["VolumeBinding"].read({"bindTimeoutSeconds": 7}).parts()
    reserve.reserve(objects.copy(waiter), chosen, nodes)
    assert nodes.index(VolumeCache).bookings["p"].timeout_seconds == 7


@pytest.mark.parametrize(
    ("picked", "existing", "ordered", "expected"),
    [
        ("", [claim()], False, Progress(write=selected("a"))),
        ("", [selected("a")], True, Progress()),
        ("", [claim()], True, "failed on node a"),
        ("", [selected("b")], False, "failed on node a"),
        ("", [], False, "was deleted"),
        ("", [bound_claim(), volume(reach=on("a"))], True, Progress(done=True)),
        ("", [bound_claim(), volume(reach=on("b"))], True, "not to be had"),
        ("pv", [claim(), volume()], False, Progress(write=volumes.with_claim_ref(volume(), claim()))),
        ("pv", [claim(), volume(claim_ref=reserved_for("data", "data"))], False, Progress()),
        ("pv", [claim(), volume(claim_ref=reserved_for("rival", "rival"))], False, "no longer free"),
    ],
)
def test_progress(picked, existing, ordered, expected):
    found = progress(Pick(objects.reference(claim()), "a", picked), table_of(*NODES, *existing), ordered)
    assert expected in found.failure if isinstance(expected, str) else found == expected
