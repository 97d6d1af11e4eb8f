import pytest

from berth import api, objects
from berth_controller.plan import BURST, Plan
from berth_controller.reconcilers.workloads import deployment, replicaset
from tests.controller.builders import NOW, a_pod, a_set, deleted, deleting, run, stored
from tests.manifests import message, names, workload


@pytest.mark.parametrize(("replicas", "created"), [(1, 0), (3, 2), (10_000, BURST)])
def test_a_set_makes_what_it_lacks_and_counts_no_ended_pod(replicas, created):
    rs = a_set(replicas)
    plan = run(replicaset, rs, a_pod("a", rs), a_pod("b", rs, "Failed"), deleting(a_pod("c", rs)))
    assert (len(plan.create), plan.delete) == (created, [])
    assert all(objects.controller_of(new).uid == rs.metadata.uid for new in plan.create)


def test_scaling_down_takes_the_least_useful_pods_first():
    rs = a_set(1)
    cheap = a_pod("cheap", rs, node="c", ready=0)
    cheap.metadata.annotations["controller.kubernetes.io/pod-deletion-cost"] = "-1"
    pods = [
        a_pod("oldest", rs, node="a", ready=0, created=1),
        a_pod("crowding", rs, node="a", ready=0, created=2),
        a_pod("newest", rs, node="b", ready=0, created=3),
        cheap,
        a_pod("unready", rs),
        a_pod("starting", rs, "Pending"),
        a_pod("unplaced", rs, "Pending", node=""),
    ]
    assert deleted(run(replicaset, rs, *pods)) == [
        "unplaced",
        "starting",
        "unready",
        "cheap",
        "crowding",
        "newest",
    ]


def test_a_set_adopts_and_releases_before_it_counts():
    rs, rival = a_set(5), a_set(1)
    pods = [a_pod("orphan", None), a_pod("stray", rs, app="db"), a_pod("theirs", rival)]
    pods += [
        a_pod("other", None, app="db"),
        a_pod("far", None, namespace="far"),
        deleting(a_pod("going", None)),
    ]
    plan = run(replicaset, rs, *pods)
    assert {obj.metadata.name: len(obj.metadata.owner_references) for obj in plan.update} == {
        "orphan": 1,
        "stray": 0,
    }
    assert not plan.create


def test_refused_pods_are_replaced_ever_more_slowly_and_few_are_kept():
    rs = a_set(1)
    waits = []
    for attempts in (1, 3, 20):
        failed = [
            a_pod(f"{i}-{j}", rs, "Failed", created=int(NOW) - i) for i in range(attempts) for j in "ab"
        ]
        plan = run(replicaset, rs, *failed)
        assert not plan.create and len(failed) - len(plan.delete) == min(attempts, 7)
        assert run(replicaset, rs, *failed, now=plan.again_at).create
        waits.append(plan.again_at - NOW)
    assert waits == [1, 4, 64]


def test_a_pod_is_available_after_min_ready_seconds():
    rs = a_set(3)
    rs.spec.min_ready_seconds = 10
    plan = run(replicaset, rs, a_pod("a", rs, ready=NOW - 10), a_pod("b", rs, ready=NOW - 4), a_pod("c", rs))
    status = plan.update_status[0].status
    assert (status.replicas, status.ready_replicas, status.available_replicas) == (3, 2, 1)
    assert plan.again_at == NOW + 6


def a_deployment():
    obj = stored(message(workload("Deployment", "web", replicas=4)))
    obj.spec.strategy.rolling_update.max_unavailable.CopyFrom(api.IntOrString(type=1, str_val="25%"))
    return obj


def replicas(plan):
    return {obj.metadata.name: obj.spec.replicas for obj in plan.update}


def test_a_new_template_gets_a_new_set_and_an_old_one_gets_its_own_back():
    web = a_deployment()
    first = stored(run(deployment, web).create[0])
    web.spec.template.spec.containers[0].image = "app:2"
    second = stored(run(deployment, web, first).create[0])
    assert replicas(run(deployment, web, first, second)) == {first.metadata.name: 0}

    first.spec.replicas = 0
    web.spec.template.spec.containers[0].image = "app:1"
    plan = run(deployment, web, first, second)
    assert not plan.create
    assert replicas(plan) == {first.metadata.name: 4, second.metadata.name: 0}
    assert plan.update[0].metadata.annotations["deployment.kubernetes.io/revision"] == "3"


def test_a_paused_deployment_scales_but_keeps_its_template():
    web = a_deployment()
    first = stored(run(deployment, web).create[0])
    web.spec.paused, web.spec.replicas, web.spec.template.spec.containers[0].image = True, 9, "app:2"
    plan = run(deployment, web, first)
    assert (plan.create, replicas(plan)) == ([], {first.metadata.name: 9})


def test_a_taken_name_makes_a_deployment_choose_another():
    web = a_deployment()
    taken = run(deployment, web).create[0].metadata.name
    squatter = stored(message(workload("ReplicaSet", taken)))
    plan = run(deployment, web, squatter)
    assert not plan.create
    web.status.CopyFrom(plan.update_status[0].status)
    assert names(run(deployment, web, squatter).create) not in ([], [taken])


@pytest.mark.parametrize(("available", "verdict"), [(2, "False"), (3, "True")])
def test_a_deployment_is_available_within_its_tolerance(available, verdict):
    web = a_deployment()
    owned = stored(run(deployment, web).create[0])
    owned.status.available_replicas = available
    (reported,) = run(deployment, web, owned).update_status
    assert objects.condition(reported, "Available").status == verdict
    web.status.CopyFrom(reported.status)
    assert run(deployment, web, owned, now=NOW + 60) == Plan()
