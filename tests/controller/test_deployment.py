from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st

from berth import api, objects, revisions
from berth.api import Deployment, ReplicaSet
from berth_controller.reconcilers.workloads import rollout
from berth_controller.reconcilers.workloads.rollout import Counts, Limits
from tests.controller.world import World, app, image, is_ready
from tests.manifests import message, names, workload


def rolling(replicas, surge, unavailable, **spec):
    strategy = {"rollingUpdate": {"maxSurge": surge, "maxUnavailable": unavailable}}
    return World(app("Deployment", replicas=replicas, strategy=strategy, **spec)).run()


def images(world):
    return Counter(map(image, world.pods()))


def condition(world, type):
    found = objects.condition(world.one(Deployment), type)
    return found and (found.status, found.reason)


def history(world):
    return {revisions.number(each): image(each.spec.template) for each in world.all(ReplicaSet)}


@pytest.mark.parametrize(
    ("replicas", "surge", "unavailable", "limits"),
    [(10, "25%", "25%", (13, 8)), (3, 0, "10%", (3, 2)), (2, 1, 5, (3, 0)), (0, 3, 1, (0, 0))],
)
def test_surge_rounds_up_and_unavailability_down(replicas, surge, unavailable, limits):
    assert Limits.of(rolling(replicas, surge, unavailable).one(Deployment).spec)[1:] == limits


@given(st.integers(1, 6), st.integers(0, 3), st.integers(0, 3), st.randoms(use_true_random=True))
def test_rollouts_keep_their_limits_in_any_order_of_events(replicas, surge, unavailable, random):
    surge = surge or int(not unavailable)
    world = rolling(replicas, surge, unavailable)

    def check():
        assert len(world.pods()) <= replicas + surge
        assert sum(map(is_ready, world.pods())) >= replicas - unavailable

    world.check = check
    for wanted in [*random.choices(["app:1", "app:2", "app:3", "unready"], k=3), "last"]:
        world.edit(
            world.one(Deployment),
            lambda it, to=wanted: setattr(it.spec.template.spec.containers[0], "image", to),
        )
        for _ in range(random.randrange(40)):
            if world.due and random.random() < 0.7:
                world.step(random.choice([*world.due]))
            else:
                world.act_on(random.choice(world.all(api.Pod))) if world.all(api.Pod) else None
    assert images(world.run()) == {"last": replicas}
    assert condition(world, "Progressing") == ("True", "NewReplicaSetAvailable")


def test_a_stuck_rollout_is_scaled_in_proportion():
    world = rolling(10, 3, 2)
    world.set(Deployment, "unready")
    assert images(world.run()) == {"app:1": 8, "unready": 5}
    world.set(Deployment, replicas=15)
    assert images(world.run()) == {"app:1": 11, "unready": 7}
    world.set(Deployment, replicas=0)
    assert not images(world.run())


def test_scaling_in_proportion_survives_being_half_done():
    assert rollout.rescale([Counts(11, ceiling=18), Counts(5, ceiling=13)], Limits(15, 18, 13)) == [11, 7]


def test_recreate_waits_until_the_last_old_pod_is_gone():
    world = World(app("Deployment", replicas=2, strategy={"type": "Recreate"})).run()
    world.set(Deployment, "app:2")
    first, second = world.all(api.Pod)
    world.remove(first)
    world.settle()
    assert not images(world)
    world.remove(second)
    world.settle()
    assert images(world) == {"app:2": 2}


def test_a_paused_deployment_scales_but_keeps_its_template():
    world = rolling(2, 1, 0, progressDeadlineSeconds=5)
    world.set(Deployment, "app:2", paused=True, replicas=3)
    assert images(world.run(10)) == {"app:1": 3}
    assert condition(world, "Progressing") == ("Unknown", "DeploymentPaused")
    world.set(Deployment, paused=False)
    assert condition(world, "Progressing")[0] == "True"
    assert images(world.run()) == {"app:2": 3}


def test_each_new_pod_must_stay_ready_before_an_old_one_goes():
    world = rolling(2, 1, 0, minReadySeconds=10).run(10)
    world.set(Deployment, "app:2")
    assert images(world.run(9)) == {"app:1": 2, "app:2": 1}
    assert images(world.run(1)) == {"app:1": 1, "app:2": 2}


def test_the_deadline_counts_from_the_last_progress_and_an_undo_clears_it():
    world = rolling(3, 2, 0, progressDeadlineSeconds=10)
    world.set(Deployment, "unready")
    world.run(8).report(world.pods()[-1])
    assert condition(world.run(10), "Progressing") == ("True", "ReplicaSetUpdated")
    assert condition(world.run(1), "Progressing") == ("False", "ProgressDeadlineExceeded")
    assert condition(world, "Available") == ("True", "MinimumReplicasAvailable")
    world.set(Deployment, "app:1")
    assert condition(world, "Progressing")[0] == "True"


def test_losing_pods_after_a_rollout_ends_availability_but_misses_no_deadline():
    world = rolling(3, 1, 1, progressDeadlineSeconds=5)
    for verdict in ("True", "False"):
        world.report(next(filter(is_ready, world.pods())), ready=False)
        assert condition(world.run(10), "Available")[0] == verdict
    assert condition(world, "Progressing") == ("True", "NewReplicaSetAvailable")


def test_history_is_numbered_reused_and_limited():
    world = rolling(1, 1, 0, revisionHistoryLimit=2)
    for wanted in ("app:2", "app:3", "app:4", "app:2"):
        world.set(Deployment, wanted)
        world.run()
    assert history(world) == {3: "app:3", 4: "app:4", 5: "app:2"}
    deployment = world.one(Deployment)
    assert (revisions.number(deployment), deployment.metadata.generation) == (5, 5)


def test_the_change_cause_goes_to_the_latest_set_only():
    world = rolling(1, 1, 0)
    world.set(Deployment, "app:2")
    world.edit(
        world.one(Deployment), lambda it: it.metadata.annotations.update({revisions.CHANGE_CAUSE: "x"})
    )
    causes = [each.metadata.annotations.get(revisions.CHANGE_CAUSE) for each in world.run().all(ReplicaSet)]
    assert causes == [None, "x"]


def test_a_taken_name_makes_a_deployment_choose_another():
    (taken,) = names(World(app("Deployment")).run().all(ReplicaSet))
    world = World(workload("ReplicaSet", taken, replicas=0), app("Deployment")).run()
    assert (world.one(Deployment).status.collision_count, images(world)) == (1, {"app:1": 1})


def test_a_set_that_was_there_first_is_adopted_and_rolled():
    world = World(app("ReplicaSet", replicas=2)).run()
    world.create(message(app("Deployment", {"containers": [{"name": "app", "image": "app:2"}]}, replicas=2)))
    assert images(world.run()) == {"app:2": 2}


def test_a_set_with_a_host_power_that_the_template_lacks_does_not_grow():
    world = rolling(2, 1, 0)
    world.edit(world.one(Deployment), lambda it: setattr(it.spec.template.spec, "host_pid", True))

    def disarm_and_grow(deployment):
        deployment.spec.template.spec.host_pid, deployment.spec.template.spec.containers[0].image = (
            False,
            "app:2",
        )
        deployment.spec.paused, deployment.spec.replicas = True, 5

    world.run().edit(world.one(Deployment), disarm_and_grow)
    assert sum(pod.spec.host_pid for pod in world.run().pods()) == 2
