from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from berth import api
from berth.api import Deployment, ReplicaSet
from berth.conventions import revisions
from berth.machinery import objects
from berth_controller.reconcilers.workloads import rollout
from berth_controller.reconcilers.workloads.rollout import Counts, Limits
from tests.controller.workloads import Workloads, app, image, is_ready
from tests.manifests import message, names, workload


def rolling(replicas, surge, unavailable, **spec):
    strategy = {"rollingUpdate": {"maxSurge": surge, "maxUnavailable": unavailable}}
    return Workloads(app("Deployment", replicas=replicas, strategy=strategy, **spec)).run()


def images(cluster):
    return Counter(map(image, cluster.pods()))


def condition(cluster, type):
    found = objects.condition(cluster.one(Deployment), type)
    return found and (found.status, found.reason)


def history(cluster):
    return {revisions.number(each): image(each.spec.template) for each in cluster.all(ReplicaSet)}


@pytest.mark.parametrize(
    ("replicas", "surge", "unavailable", "limits"),
    [(10, "25%", "25%", (13, 8)), (3, 0, "10%", (3, 2)), (2, 1, 5, (3, 0)), (0, 3, 1, (0, 0))],
)
def test_surge_rounds_up_and_unavailability_down(replicas, surge, unavailable, limits):
    assert Limits.of(rolling(replicas, surge, unavailable).one(Deployment).spec)[1:] == limits


@given(st.integers(1, 6), st.integers(0, 3), st.integers(0, 3), st.randoms(use_true_random=True))
def test_rollouts_keep_their_limits_in_any_order_of_events(replicas, surge, unavailable, random):
    surge = surge or int(not unavailable)
    cluster = rolling(replicas, surge, unavailable)

    def check():
        assert len(cluster.pods()) <= replicas + surge
        assert sum(map(is_ready, cluster.pods())) >= replicas - unavailable

    cluster.check = check
    for wanted in [*random.choices(["app:1", "app:2", "app:3", "unready"], k=3), "last"]:
        cluster.edit(
            cluster.one(Deployment),
            lambda it, to=wanted: setattr(it.spec.template.spec.containers[0], "image", to),
        )
        for _ in range(random.randrange(40)):
            if cluster.due and random.random() < 0.7:
                cluster.step(random.choice([*cluster.due]))
            else:
                cluster.act_on(random.choice(cluster.all(api.Pod))) if cluster.all(api.Pod) else None
    assert images(cluster.run()) == {"last": replicas}
    assert condition(cluster, "Progressing") == ("True", "NewReplicaSetAvailable")


def test_a_stuck_rollout_is_scaled_in_proportion():
    cluster = rolling(10, 3, 2)
    cluster.set(Deployment, "unready")
    assert images(cluster.run()) == {"app:1": 8, "unready": 5}
    cluster.set(Deployment, replicas=15)
    assert images(cluster.run()) == {"app:1": 11, "unready": 7}
    cluster.set(Deployment, replicas=0)
    assert not images(cluster.run())


def test_scaling_in_proportion_survives_being_half_done():
    assert rollout.rescale([Counts(11, ceiling=18), Counts(5, ceiling=13)], Limits(15, 18, 13)) == [11, 7]


def test_recreate_waits_until_the_last_old_pod_is_gone():
    cluster = Workloads(app("Deployment", replicas=2, strategy={"type": "Recreate"})).run()
    cluster.set(Deployment, "app:2")
    first, second = cluster.all(api.Pod)
    cluster.store.remove(first)
    cluster.settle()
    assert not images(cluster)
    cluster.store.remove(second)
    cluster.settle()
    assert images(cluster) == {"app:2": 2}


def test_a_paused_deployment_scales_but_keeps_its_template():
    cluster = rolling(2, 1, 0, progressDeadlineSeconds=5)
    cluster.set(Deployment, "app:2", paused=True, replicas=3)
    assert images(cluster.run(10)) == {"app:1": 3}
    assert condition(cluster, "Progressing") == ("Unknown", "DeploymentPaused")
    cluster.set(Deployment, paused=False)
    assert condition(cluster, "Progressing")[0] == "True"
    assert images(cluster.run()) == {"app:2": 3}


def test_each_new_pod_must_stay_ready_before_an_old_one_goes():
    cluster = rolling(2, 1, 0, minReadySeconds=10).run(10)
    cluster.set(Deployment, "app:2")
    assert images(cluster.run(9)) == {"app:1": 2, "app:2": 1}
    assert images(cluster.run(1)) == {"app:1": 1, "app:2": 2}


def test_the_deadline_counts_from_the_last_progress_and_an_undo_clears_it():
    cluster = rolling(3, 2, 0, progressDeadlineSeconds=10)
    cluster.set(Deployment, "unready")
    cluster.run(8).report(cluster.pods()[-1])
    assert condition(cluster.run(10), "Progressing") == ("True", "ReplicaSetUpdated")
    assert condition(cluster.run(1), "Progressing") == ("False", "ProgressDeadlineExceeded")
    assert condition(cluster, "Available") == ("True", "MinimumReplicasAvailable")
    cluster.set(Deployment, "app:1")
    assert condition(cluster, "Progressing")[0] == "True"


def test_losing_pods_after_a_rollout_ends_availability_but_misses_no_deadline():
    cluster = rolling(3, 1, 1, progressDeadlineSeconds=5)
    for verdict in ("True", "False"):
        cluster.report(next(filter(is_ready, cluster.pods())), ready=False)
        assert condition(cluster.run(10), "Available")[0] == verdict
    assert condition(cluster, "Progressing") == ("True", "NewReplicaSetAvailable")


def test_history_is_numbered_reused_and_limited():
    cluster = rolling(1, 1, 0, revisionHistoryLimit=2)
    for wanted in ("app:2", "app:3", "app:4", "app:2"):
        cluster.set(Deployment, wanted)
        cluster.run()
    assert history(cluster) == {3: "app:3", 4: "app:4", 5: "app:2"}
    deployment = cluster.one(Deployment)
    assert (revisions.number(deployment), deployment.metadata.generation) == (5, 5)


def test_the_change_cause_goes_to_the_latest_set_only():
    cluster = rolling(1, 1, 0)
    cluster.set(Deployment, "app:2")
    cluster.edit(
        cluster.one(Deployment), lambda it: it.metadata.annotations.update({revisions.CHANGE_CAUSE: "x"})
    )
    causes = [each.metadata.annotations.get(revisions.CHANGE_CAUSE) for each in cluster.run().all(ReplicaSet)]
    assert causes == [None, "x"]


def test_a_taken_name_makes_a_deployment_choose_another():
    (taken,) = names(Workloads(app("Deployment")).run().all(ReplicaSet))
    cluster = Workloads(workload("ReplicaSet", taken, replicas=0), app("Deployment")).run()
    assert (cluster.one(Deployment).status.collision_count, images(cluster)) == (1, {"app:1": 1})


def test_a_set_that_was_there_first_is_adopted_and_rolled():
    cluster = Workloads(app("ReplicaSet", replicas=2)).run()
    cluster.store.create(
        message(app("Deployment", {"containers": [{"name": "app", "image": "app:2"}]}, replicas=2))
    )
    assert images(cluster.run()) == {"app:2": 2}


def test_a_set_with_a_host_power_that_the_template_lacks_does_not_grow():
    cluster = rolling(2, 1, 0)
    cluster.edit(cluster.one(Deployment), lambda it: setattr(it.spec.template.spec, "host_pid", True))

    def disarm_and_grow(deployment):
        deployment.spec.template.spec.host_pid, deployment.spec.template.spec.containers[0].image = (
            False,
            "app:2",
        )
        deployment.spec.paused, deployment.spec.replicas = True, 5

    cluster.run().edit(cluster.one(Deployment), disarm_and_grow)
    assert sum(pod.spec.host_pid for pod in cluster.run().pods()) == 2
