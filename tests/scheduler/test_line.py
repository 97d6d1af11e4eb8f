"""What `berth queue`, `berth usage` and `berth why` say of the line."""

import json
from datetime import datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st

from berth import api
from berth.client.watching import Change
from berth.machinery import objects
from berth_scheduler.core import Scheduler, why
from berth_scheduler.core.why import turns
from berth_scheduler.plugins import DEFAULT_PROFILE
from berth_scheduler.service.why import _encode
from tests.scheduler.builders import bound, node
from tests.scheduler.queue_builders import Cluster, flavor, job, jobs, pod_group, team

# A cluster's first `run` is at this time.
NOW = 1100
ONLY_B = why.Audience(frozenset("b"))
NAMESPACES = [api.Namespace(metadata={"name": name, "uid": name}) for name in "abc"]


def batch(name, cpu=1, limit=None, **more):
    return job(name, cpu, restart_policy="Never", active_deadline_seconds=limit, **more)


def running(name, cpu=1, limit=None, on="n", **more):
    return bound(batch(name, cpu, limit, started=1000, **more), on)


def owned(pod, kind, name):
    pod.metadata.owner_references.add(kind=kind, name=name, uid=name, controller=True)
    return pod


def listing(cluster, audience=why.EVERYONE, **request):
    return why.finish(cluster.core.jobs(api.QueueRequest(**request), audience))


def column(found, *keys):
    return {
        each["name"]: each[keys[0]] if len(keys) == 1 else (*map(each.get, keys),) for each in found["jobs"]
    }


def seconds(stamp):
    return stamp and datetime.fromisoformat(stamp).timestamp()


def starts(cluster):
    found = listing(cluster)["jobs"]
    return {each["name"]: seconds(each["estimatedStart"]) for each in found if each["waitingPods"]}


def explain(cluster, pod, audience=why.EVERYONE):
    return why.finish(
        cluster.core.explain(cluster.pods[pod] if isinstance(pod, str) else pod, None, audience)
    )


def with_head():
    """Room is held for all of the node from 1,500 on. One CPU is free until then."""
    cluster = Cluster(node("n"), *NAMESPACES, running("c-run", 3, 500), batch("a-big", 4, 200, created=1))
    return cluster.run().put(batch("b-small", 1, 900, created=2), batch("b-wide", 2, 50, created=3)).run()


def test_a_row_is_a_gang_or_a_controller_and_services_show_only_while_they_wait():
    array = [owned(batch(f"a-array-{index}", 2), "Job", "array") for index in range(3)]
    gang = [owned(batch(f"a-gang-{index}", 9, gang="a-mpi"), "Job", f"part-{index}") for index in range(2)]
    hashed = {"pod-template-hash": "7f"}
    web = [owned(job(f"a-web-{index}", "10m", labels=hashed), "ReplicaSet", "web-7f") for index in range(2)]
    gated = batch("a-gated", scheduling_gates=[{"name": "example.com/wait"}])
    cluster = Cluster(node("n", 5), pod_group("a-mpi", 2), *web, *array, *gang, gated, job("a-db", 7)).run()
    found = listing(cluster)
    assert column(found, "kind", "state", "position", "runningPods", "waitingPods", "requests") == {
        "array": ("Job", "Running", 1, 2, 1, {"cpu": "6"}),
        "a-mpi": ("PodGroup", "Waiting", 2, 0, 2, {"cpu": "18"}),
        "a-db": ("Pod", "Waiting", 3, 0, 1, {"cpu": "7"}),
        "a-gated": ("Pod", "Held", None, 0, 1, {"cpu": "1"}),
    }
    assert column(found, "reason")["a-gated"] == "Gated"
    assert "too large" in column(found, "message")["a-mpi"]
    assert found["omitted"] == {"services": 1, "waiting": 0, "running": 0}
    assert column(listing(cluster, services=True), "kind", "service")["web"] == ("Deployment", True)
    assert listing(cluster, limit=1)["omitted"]["waiting"] == 3
    assert why.finish(cluster.core.census()) == {("", "waiting"): 4, ("", "running"): 0}


def test_the_line_says_who_waits_for_whom_and_until_when():
    cluster = with_head()
    assert column(listing(cluster), "position", "reason", "message") == {
        "a-big": (1, "Reserved", "room is held for it on n until about 00:25:00 UTC"),
        "b-small": (2, "RoomHeld", "room is held for a/a-big until about 00:25:00 UTC"),
        "b-wide": (3, "Behind", "behind a/a-big"),
        "c-run": (None, "", ""),
    }
    assert starts(cluster) == {"a-big": 1500, "b-small": 1700, "b-wide": 1700}
    assert cluster.core.reservation_age() == 100


def test_a_tenant_sees_true_positions_but_no_name_of_another_namespace():
    cluster = with_head()
    found = listing(cluster, ONLY_B)
    assert column(found, "position") == {"b-small": 2, "b-wide": 3}
    assert listing(cluster, ONLY_B, namespace="a")["jobs"] == []
    cluster.put(running("c-idle", 0, priority=-1))
    urgent = batch("b-urgent", 4, priority=5)
    answers = [explain(cluster, each, ONLY_B) for each in ("b-small", "b-wide", urgent)]
    assert "room is held for a job of another namespace" in answers[0]["wait"]["message"]
    assert answers[2]["preemption"]["victims"] == ["a pod of another namespace"]
    assert explain(cluster, urgent)["preemption"]["victims"] == ["c/c-run"]
    text = json.dumps([found, answers])
    assert "a-big" not in text and "c-run" not in text


def test_why_never_says_that_a_pod_fits_the_room_that_is_held():
    cluster = with_head()
    answer = explain(cluster, "b-small")
    assert (answer["state"], answer["selected"], answer["wait"]["job"]) == ("WaitsForTurn", None, "a/a-big")
    assert seconds(answer["wait"]["until"]) == 1500
    assert explain(cluster, batch("b-new"))["state"] == "WaitsForTurn"
    assert explain(cluster, batch("b-brief", limit=60))["state"] == "Fits"
    assert explain(cluster, "a-big")["wait"]["nodes"] == ["n"]
    cluster.put(
        pod_group("b-pair", 2), *(batch(f"b-{each}", "500m", gang="b-pair", created=4) for each in "xy")
    ).run()
    assert explain(cluster, "b-x")["wait"]["reason"] == "RoomHeld"


def test_a_scheduler_that_only_listed_the_cluster_gives_the_leaders_answers():
    cluster = with_head()
    core = Scheduler([DEFAULT_PROFILE], wall_clock=lambda: cluster.now)
    core.observe(Change("ADDED", obj) for obj in (*cluster.others.values(), *cluster.pods.values()))
    why.finish(core.review())
    for name in ("a-big", "b-small", "b-wide"):
        offline, live = why.finish(core.explain(cluster.pods[name])), explain(cluster, name)
        assert (offline["state"], offline["wait"]) == (live["state"], live["wait"])


@pytest.mark.parametrize(("cpu", "obstacle"), [(5, "too large"), (2, "pods that never end")])
def test_why_says_why_no_room_is_held(cpu, obstacle):
    cluster = Cluster(node("n"), bound(job("a-service", 3), "n"), batch("b-big", cpu)).run()
    assert obstacle in explain(cluster, "b-big")["wait"]["message"]


def test_quota_is_explained_with_figures_and_delays_the_estimate():
    queues = flavor(), *team("a", 2, cohort=""), *team("b", 1, cohort="")
    cluster = Cluster(node("n", 8), *queues, running("a-run", 2, 500), batch("a-next", 2)).run()
    answer = explain(cluster, "a-next")
    assert "over quota" in answer["wait"]["message"]
    assert "the queue uses 2, and its nominal quota is 2" in answer["nodes"][0]["failures"][0]["particulars"]
    assert starts(cluster) == {"a-next": 1500}
    cluster.put(batch("b-large", 2), batch("c-lost", queue="none")).run()
    found = listing(cluster)
    assert column(found, "reason", "clusterQueue")["b-large"] == ("OverQuota", "b")
    assert column(found, "localQueue", "message")["c-lost"] == ("none", 'LocalQueue "none" not found')
    quotas = [{"flavor": "any", "resource": "cpu", "used": "2", "nominal": "2"}]
    assert listing(cluster, queue="a")["queues"] == [
        {"name": "a", "cohort": "", "waitingJobs": 1, "runningJobs": 1, "quotas": quotas}
    ]
    assert [*column(listing(cluster, queue="a"), "state")] == ["a-next", "a-run"]
    assert [each["name"] for each in listing(cluster, ONLY_B)["queues"]] == ["b"]


def test_an_estimate_leaves_the_head_its_quota_on_other_nodes_too():
    nodes = node("m"), node("n")
    cluster = Cluster(*nodes, flavor(), *team("a", 4), running("a-run", 2, 500), running("a-brief", 1, 200))
    cluster.put(batch("a-big", 4, 100, created=1), batch("a-long", 2, 900, created=2)).run()
    assert starts(cluster) == {"a-big": 1500, "a-long": 1600}


def test_a_pod_in_a_strict_queue_is_behind_the_first_even_if_it_fits():
    queue = team("a", 9, queueing_strategy="StrictFIFO")
    waiting = batch("a-first", 9, created=1), batch("a-second", created=2)
    cluster = Cluster(node("n"), flavor(), *queue, running("a-run", 1, 500), *waiting).run()
    for pod in ("a-second", batch("a-new")):
        answer = explain(cluster, pod)
        assert (answer["state"], answer["wait"]["reason"]) == ("WaitsForTurn", "Behind")
        assert answer["wait"]["job"] == "a/a-first"
    assert starts(cluster) == {"a-first": None, "a-second": None}


def test_starts_are_unknown_until_a_job_of_the_user_has_finished():
    cluster = Cluster(node("n", 2), running("a-1"), running("a-2"), batch("b-next", 2), running("c-0", 0, 50))
    assert starts(cluster.run()) == {"b-next": None}
    assert listing(cluster)["jobs"][0]["message"].endswith("at the latest")
    done = objects.copy(cluster.pods["a-1"])
    done.status.phase = "Succeeded"
    # It took 100 s, which the other has outrun.
    assert starts(cluster.put(done)) == {"b-next": 1200}
    assert seconds(explain(cluster, "b-next")["wait"]["until"]) == 1200


def test_estimates_let_namespaces_alternate_as_their_shares_change():
    waiting = [
        pod for prefix in "ab" for pod in jobs(prefix, 2, restart_policy="Never", active_deadline_seconds=10)
    ]
    cluster = Cluster(node("n", 2), running("c-run", 2, 500), *waiting).run()
    assert starts(cluster) == {"a0": 1500, "b0": 1500, "a1": 1510, "b1": 1510}


@given(st.lists(st.tuples(st.integers(1, 4), st.integers(1, 4)), min_size=1, max_size=6))
def test_where_jobs_run_to_their_limits_the_head_starts_when_it_was_said_to(sizes):
    pods = [batch(f"a{at}", cpu, 100 * turns_, created=at) for at, (cpu, turns_) in enumerate(sizes)]
    cluster = Cluster(node("n"), running("a-run", 3, 300), *pods).run()
    said, began = starts(cluster), {"a-run": 1000}
    assert None not in said.values()
    while cluster.pods:
        for name in cluster.bound:
            pod = objects.copy(cluster.pods[name])
            pod.status.start_time.seconds = began.setdefault(name, cluster.now)
            cluster.put(pod)
            if began[name] + pod.spec.active_deadline_seconds <= cluster.now + 100:
                cluster.delete(name)
        cluster.run()
    assert all(began[name] == said[name] for name in [*said][:1])


def test_asking_changes_nothing():
    cluster = with_head()
    assert listing(cluster) == listing(cluster)
    assert cluster.delete("c-run").run().bound == {"a-big": "n"}


def test_usage_outlives_pods_and_a_straddling_hour_counts_in_proportion():
    gpu = {"nvidia.com/gpu": 1}
    cluster = Cluster(
        node("n", extended=gpu), running("a-run", 2, memory="1Gi", extended=gpu), running("b-run")
    )
    cluster.now = 3500
    cluster.run()
    cluster.now = 3600 + 5400
    cluster.delete("a-run", "b-run")

    def hours(audience=why.EVERYONE, **request):
        rows = why.finish(cluster.core.accounting(api.AccountingRequest(**request), audience))["rows"]
        return {row["namespace"]: (row["cpuHours"], row["gpuHours"], row["memoryGiBHours"]) for row in rows}

    assert hours() == {"a": (3, 1.5, 1.5), "b": (1.5, 0, 0)}
    assert hours(namespace="a", since=5400, until=8100) == {"a": (1.5, 0.75, 0.75)}
    assert hours(ONLY_B) == {"b": (1.5, 0, 0)}
    assert hours(until=3600) == hours(queue="other") == hours(ONLY_B, namespace="a") == {}


def test_long_lists_are_sorted_and_encoded_in_steps():
    numbers = [each * 7919 % 5000 for each in range(5000)]
    assert why.finish(turns.in_order(numbers, int)) == [*range(5000)]
    answer = {"none": [], "many": numbers, "text": "é"}
    assert json.loads(b"".join(why.finish(_encode(answer)))) == answer
