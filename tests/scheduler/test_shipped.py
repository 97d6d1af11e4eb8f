"""The profiles that ship beside the default one."""

from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks import profiles as scenarios
from berth import api
from berth.machinery import objects
from berth_scheduler.plugins import DEFAULT_PROFILE
from berth_scheduler.plugins.gpu import devices
from berth_scheduler.shipped import SHIPPED, edge, load_aware, multi_cloud
from tests.scheduler.builders import annotations_of, bound, delete, drain, node, pod, put, scheduler_of
from tests.scheduler.configs import load, refusal


def asking(profile, name="p", annotations=None, **fields):
    made = pod(name, scheduler_name=profile, **fields)
    made.metadata.annotations.update(annotations or {})
    return made


def on(profile, *existing):
    return scheduler_of(*existing, profile=SHIPPED[profile])


def failure(scheduler, name="p"):
    assert drain(scheduler) == {name: None}
    return scheduler.queue.entries[name].failure.message


def gpu_node(name, count=2, **fields):
    return node(name, extended={devices.RESOURCE: count}, **{"cpu": 32, **fields})


def gpu_pod(name, share, **fields):
    if isinstance(share, int):
        return asking("gpu", name, extended={devices.RESOURCE: share}, **fields)
    return asking("gpu", name, {devices.FRACTION: str(share)}, **fields)


def test_a_fraction_must_fit_one_device_and_is_freed_with_its_pod():
    first = gpu_pod("a", 0.6)
    scheduler = on("gpu", gpu_node("n"), first, gpu_pod("b", 0.6), gpu_pod("p", 0.6))
    assert drain(scheduler) == {"a": "n", "b": "n", "p": None}
    given = [annotations_of(scheduler, name)[devices.DEVICES] for name in "ab"]
    assert sorted(given) == ["0", "1"]
    # A change to a pod whose bind is under way keeps its device.
    put(scheduler, gpu_pod("b", 0.6, labels={"x": "y"}))
    delete(scheduler, first)
    assert drain(scheduler) == {"p": "n"} and annotations_of(scheduler, "p") == {devices.DEVICES: given[0]}


def test_a_new_leader_reads_the_devices_from_the_pods():
    there = [bound(gpu_pod(name, 0.3), "n") for name in "ab"]
    for device, each in enumerate(there):
        each.metadata.annotations[devices.DEVICES] = str(device)
    assert "no GPU with enough free" in failure(on("gpu", gpu_node("n"), *there, gpu_pod("p", 1)))


def test_fractions_share_a_device_so_that_whole_ones_stay_whole():
    pods = [gpu_pod("whole", 1), *(gpu_pod(f"part-{n}", 0.25) for n in range(4)), gpu_pod("pair", 2)]
    assert all(drain(on("gpu", gpu_node("a"), gpu_node("b"), *pods)).values())


@pytest.mark.parametrize("text", ["0", "1.5", "-0.5", "half", "0.0001", "nan", ""])
def test_a_fraction_that_cannot_be_read_is_named(text):
    assert "gpu-fraction must be from 0.001 to 1" in failure(on("gpu", gpu_node("n"), gpu_pod("p", text)))


@given(st.lists(st.sampled_from([0.1, 0.25, 0.46, 0.81, 1, 2, 4]), max_size=25))
def test_no_device_is_overbooked(shares):
    pods = [gpu_pod(str(n), share, cpu=1) for n, share in enumerate(shares)]
    scheduler, booked = (
        on("gpu", gpu_node("a", 1), gpu_node("b", 2), gpu_node("c", 4), node("d"), *pods),
        Counter(),
    )
    for name, where in drain(scheduler).items():
        given = annotations_of(scheduler, name)[devices.DEVICES].split(",") if where else []
        assert len(given) == (max(shares[int(name)], 1) if where else 0)
        booked.update({(where, each): round(1000 * min(shares[int(name)], 1)) for each in given})
    assert max(booked.values(), default=0) <= 1000


def site(name, point=None, cpu=4):
    made = node(name, cpu=cpu, labels={edge.SITE_LABEL: name})
    made.metadata.annotations.update({edge.COORDINATES: point} if point else {})
    return made


SITES = [site("paris", "48.9/2.4"), site("berlin", "52.5/13.4"), site("tokyo", "35.7/139.7"), site("lost")]


@pytest.mark.parametrize(
    ("users", "limit", "where"),
    [
        ("berlin", "", "berlin"),
        ("paris=3, berlin", "", "paris"),
        ("34.7/135.5", "10ms", "tokyo"),
        ("lost", "1ms", "lost"),
        ("paris,berlin", "10ms", None),
        ("atlantis", "500ms", None),
    ],
)
def test_a_pod_goes_near_its_users_and_within_its_limit(users, limit, where):
    asked = asking("edge", annotations={edge.USERS: users, edge.MAX_LATENCY: limit})
    assert drain(on("edge", *SITES, asked)) == {"p": where}


def test_a_pod_follows_its_peers_and_spills_to_the_nearest_site():
    db = bound(pod("db", cpu=2, labels={"app": "db"}), "berlin")
    pods = [asking("edge", name, {edge.TALKS_TO: "app=db"}, cpu=2) for name in "ab"]
    assert drain(on("edge", *SITES, db, *pods)) == {"a": "berlin", "b": "paris"}


@pytest.mark.parametrize(
    "annotations",
    [
        {edge.USERS: "paris=0"},
        {edge.USERS: "91/0"},
        {edge.TALKS_TO: "a in"},
        {edge.MAX_LATENCY: "5ms"},
        {edge.MAX_LATENCY: "5"},
    ],
)
def test_an_annotation_that_cannot_be_read_is_named(annotations):
    assert f"annotation {next(iter(annotations))}" in failure(
        on("edge", *SITES, asking("edge", "p", annotations))
    )


def test_a_configured_profile_starts_from_the_shipped_one_and_a_link_beats_distance(tmp_path):
    def body(*links):
        config = {"name": "NetworkLatency", "args": {"links": [*links]}}
        return {"profiles": [{"schedulerName": "edge", "pluginConfig": [config]}]}

    link = {"between": ["tokyo", "office"], "latency": "2ms"}
    scheduler = scheduler_of(
        *SITES, asking("edge", "p", {edge.USERS: "office"}), profile=load(tmp_path, body(link))[0]
    )
    assert drain(scheduler) == {"p": "tokyo"}
    assert "args.links[1].between: entry 0" in refusal(load, tmp_path, body(link, link))


@pytest.mark.parametrize("name", SHIPPED)
def test_naming_a_shipped_profile_changes_nothing_in_it(tmp_path, name):
    found = load(tmp_path, {"profiles": [{"schedulerName": name}]})[0]
    assert (found.weights, {*found.filters}) == (SHIPPED[name].weights, {*SHIPPED[name].filters})
    assert ([*found.annotate], [*found.monitors]) == ([*SHIPPED[name].annotate], [*SHIPPED[name].monitors])


def priced(name, price, provider="a", region="east"):
    labels = {
        multi_cloud.PRICE_LABEL: price,
        multi_cloud.PROVIDER_LABEL: provider,
        multi_cloud.REGION_LABEL: region,
    }
    return node(name, cpu=2, labels=labels)


def test_the_cheapest_is_filled_first_however_small_its_edge():
    nodes = [
        priced("unpriced", "nan"),
        priced("dear", "9"),
        priced("next", "0.1001"),
        priced("cheap", "0.1"),
        priced("free", "0"),
    ]
    placed = drain(on("multi-cloud", *nodes[:4], *(asking("multi-cloud", str(n), cpu=1) for n in range(8))))
    assert [*placed.values()] == [name for name in ("cheap", "next", "dear", "unpriced") for _ in range(2)]
    assert drain(on("multi-cloud", *nodes, asking("multi-cloud"))) == {"p": "free"}


def test_data_counts_over_price_and_its_provider_comes_next():
    nodes = [priced("cheap", "1", "b", "west"), priced("kin", "5"), priced("home", "9", "a", "west")]
    pods = [asking("multi-cloud", str(n), {multi_cloud.DATA: "a/west"}, cpu=2) for n in range(3)]
    assert [*drain(on("multi-cloud", *nodes, *pods)).values()] == ["home", "kin", "cheap"]


def test_pods_go_by_what_their_workload_really_uses_and_do_not_herd():
    hog = bound(asking("load-aware", "hog", cpu="10m", labels={"app": "hog"}), "a")
    hog.status.start_time.seconds = 1
    scheduler = on("load-aware", node("a"), node("b"), node("c"), hog)
    nodes = scheduler.cache.nodes
    usage = api.NodeUsage(cpu_millis=1100, containers=[{"pod_uid": "hog", "cpu_millis": 1000}])
    nodes.index(load_aware.Load).review(nodes.row_of("a"), usage, warm_before=1)
    nodes.index(load_aware.Load).learn()
    put(scheduler, *(asking("load-aware", str(n), cpu="10m", labels={"app": "hog"}) for n in range(5)))
    assert Counter(drain(scheduler).values()) == {"a": 1, "b": 2, "c": 2}


def test_a_node_that_flapped_scores_lower_until_that_has_faded():
    shaky, scheduler = node("shaky"), on("load-aware", node("steady"))
    nodes = scheduler.cache.nodes

    def score(now):
        put(scheduler, shaky)
        nodes.index(load_aware.ReadinessFlaps).review([shaky], now, half_life=100)
        return load_aware.Steadiness().score(True, nodes, nodes.row_of("shaky"))

    seen = []
    for now, status in ((10, "True"), (1000, "False"), (1000, "False"), (1001, "True")):
        objects.set_condition(shaky, "Ready", status, now)
        seen.append(score(now))
    assert [*seen, score(1101), score(2000)] == [100, 50, 50, 25, 50, 100]


@pytest.mark.parametrize("name", scenarios.SCENARIOS)
def test_each_profile_beats_the_default_on_its_own_aim(name):
    default, own = (
        next(iter(scenarios.SCENARIOS[name](each, 1).values())) for each in (DEFAULT_PROFILE, SHIPPED[name])
    )
    assert own < 0.95 * default
