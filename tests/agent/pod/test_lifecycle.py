import pytest
from hypothesis import given
from hypothesis import strategies as st

from berth_agent.pod.lifecycle import NEW_IMAGE, decide, outdated
from berth_agent.runtime import Attempt, Health
from tests.agent.builders import exited, pod, running, starting

NOW = 101
STOPPED = exited(143, interrupted=True)


def spec(policy="Always", main="a", init=""):
    """One letter names a container. Among the init containers, s and t are sidecars."""
    inits = [{"name": name, **({"restartPolicy": "Always"} if name in "st" else {})} for name in init]
    return pod("p", *({"name": name} for name in main), initContainers=inits, restartPolicy=policy).spec


def old(code, **fields):
    return exited(code, **fields)._replace(old_sandbox=True)


def started(plan):
    return "".join(container.name for container, _ in plan.start)


@pytest.mark.parametrize(
    ("spec", "runs", "phase", "start", "stop"),
    [
        (spec(main="ab"), {}, "Pending", "ab", ""),
        (spec(), {"a": starting()}, "Pending", "", ""),
        (spec(), {"a": starting(1)}, "Running", "", ""),
        (spec(), {"a": running()}, "Running", "", ""),
        (spec(main="ab"), {"a": running()}, "Pending", "b", ""),
        # Restart policies.
        (spec("Always"), {"a": exited(0)}, "Running", "a", ""),
        (spec("OnFailure"), {"a": exited(0)}, "Succeeded", "", ""),
        (spec("OnFailure"), {"a": exited(1)}, "Running", "a", ""),
        (spec("Never"), {"a": exited(0)}, "Succeeded", "", ""),
        (spec("Never"), {"a": exited(1)}, "Failed", "", ""),
        (spec("Never", "ab"), {"a": exited(1), "b": running()}, "Running", "", ""),
        (spec("Never", "ab"), {"a": exited(1), "b": exited(0)}, "Failed", "", ""),
        (spec("OnFailure"), {"a": exited(0, interrupted=True)}, "Running", "a", ""),
        # Init containers.
        (spec(init="ij"), {}, "Pending", "i", ""),
        (spec(init="ij"), {"i": running()}, "Pending", "", ""),
        (spec(init="ij"), {"i": exited(0)}, "Pending", "j", ""),
        (spec(init="ij"), {"i": exited(0), "j": exited(0)}, "Pending", "a", ""),
        (spec(init="i"), {"i": exited(1)}, "Pending", "i", ""),
        (spec("Never", init="i"), {"i": exited(1)}, "Failed", "", ""),
        (spec(init="i"), {"i": exited(0, interrupted=True)}, "Pending", "i", ""),
        # Sidecars.
        (spec(init="si"), {"s": starting()}, "Pending", "", ""),
        (spec(init="si"), {"s": running()}, "Pending", "i", ""),
        (spec("Never", init="s"), {"s": exited(1)}, "Pending", "s", ""),
        (spec("Never", init="s"), {"s": exited(0), "a": running()}, "Running", "s", ""),
        (spec("Never", init="st"), {"s": running(), "t": running(), "a": exited(0)}, "Running", "", "t"),
        (spec("Never", init="s"), {"s": exited(143), "a": exited(0)}, "Succeeded", "", ""),
        (spec("Never", init="si"), {"s": running(), "i": exited(1)}, "Pending", "", "s"),
        # After a shutdown.
        (spec("Never", init="st"), {"s": STOPPED, "t": STOPPED, "a": exited(0)}, "Succeeded", "", ""),
        (spec(init="si"), {"s": STOPPED, "i": old(0), "a": STOPPED}, "Pending", "s", ""),
        (spec(init="st"), {"s": running(1), "t": STOPPED, "a": STOPPED}, "Pending", "t", ""),
        (spec(init="s"), {"s": running(1)._replace(health=Health(False)), "a": STOPPED}, "Pending", "", ""),
        (spec(init="si"), {"s": running(1), "i": exited(0), "a": STOPPED}, "Running", "a", ""),
        (spec("Never"), {"a": exited(0, interrupted=True)}, "Failed", "", ""),
        (spec("Never", "ab"), {"a": STOPPED}, "Failed", "", ""),
        (spec("Never", init="i"), {"i": exited(0, interrupted=True)}, "Failed", "", ""),
        (spec("Never", init="s"), {"s": STOPPED}, "Pending", "s", ""),
        # In a new sandbox.
        (spec(init="ij"), {"i": old(0), "j": old(0), "a": old(137)}, "Pending", "i", ""),
        (spec(init="ij"), {"i": running(1), "j": old(0), "a": old(137)}, "Pending", "", ""),
        (spec(init="ij"), {"i": exited(0), "j": old(0), "a": old(137)}, "Pending", "j", ""),
        (spec(init="ij"), {"i": exited(0), "j": exited(0), "a": old(137)}, "Running", "a", ""),
        (spec(init="i"), {"i": old(0), "a": exited(1)}, "Running", "a", ""),
        (spec(init="i"), {"i": old(0, streak=5), "a": old(137)}, "Pending", "i", ""),
        (spec("OnFailure", "ab", "i"), {"i": exited(0), "a": old(0), "b": old(137)}, "Running", "b", ""),
        (spec("OnFailure", init="i"), {"i": old(0), "a": old(0)}, "Succeeded", "", ""),
        (spec("Never", init="i"), {"i": old(0), "a": old(0)}, "Succeeded", "", ""),
        (spec("Never", init="i"), {"i": old(0), "a": old(137)}, "Failed", "", ""),
        (spec("Never", init="i"), {"i": old(0)}, "Failed", "", ""),
    ],
)
def test_next_steps(spec, runs, phase, start, stop):
    plan = decide(spec, runs, NOW)
    assert (plan.phase, started(plan), "".join(plan.stop)) == (phase, start, stop)


@pytest.mark.parametrize(
    ("runs", "stop_by", "phase", "stop", "force"),
    [
        ({"s": running(), "a": running(), "b": running()}, NOW + 5, "Running", "ab", False),
        ({"s": running(), "a": exited(0), "b": exited(0)}, NOW + 5, "Running", "s", False),
        ({"s": running(), "a": running(), "b": exited(0)}, NOW, "Running", "sa", True),
        ({"s": exited(143), "a": exited(0), "b": exited(0)}, NOW + 5, "Succeeded", "", False),
        ({"s": exited(0), "a": exited(0), "b": exited(137)}, NOW + 5, "Failed", "", False),
        ({}, NOW + 5, "Failed", "", False),
    ],
)
def test_a_deleted_pod_winds_down(runs, stop_by, phase, stop, force):
    plan = decide(spec(main="ab", init="s"), runs, NOW, stop_by)
    assert (plan.phase, plan.start, "".join(plan.stop), any(plan.stop.values())) == (phase, [], stop, force)
    assert plan.wake == (stop_by if stop and not force else None)


def test_a_sidecar_is_killed_a_grace_period_after_the_work_ended():
    runs = {"s": running(), "a": exited(0, at=100)}
    assert decide(spec("Never", init="s"), runs, 129).wake == 130
    assert decide(spec("Never", init="s"), runs, 130).stop == {"s": True}


@pytest.mark.parametrize(("streak", "pause"), [(1, 10), (2, 20), (5, 160), (6, 300), (10_000, 300)])
def test_backoff_doubles_up_to_five_minutes(streak, pause):
    runs = {"a": exited(1, at=100, number=7, streak=streak)}
    waiting = decide(spec(), runs, 100 + pause - 1)
    assert (waiting.start, waiting.backoff, waiting.wake) == ([], {"a": pause}, 100 + pause)
    assert decide(spec(), runs, 100 + pause).start[0][1] == Attempt(8, streak + 1)


def test_a_long_run_resets_the_backoff():
    runs = {"a": exited(1, at=600, since=0, number=7, streak=7)}
    assert decide(spec(), runs, 600).start[0][1] == Attempt(8, 1)


@pytest.mark.parametrize(
    ("runs", "start"),
    [({}, "a"), ({"a": starting()}, ""), ({"a": running()}, "b"), ({"a": starting(1)}, "b")],
)
def test_a_post_start_hook_holds_later_containers_back(runs, start):
    hooked = spec(main="ab")
    hooked.containers[0].lifecycle.post_start.sleep.seconds = 1
    assert started(decide(hooked, runs, NOW)) == start


def test_only_lasting_containers_make_way_for_a_new_image():
    changed = spec(main="abc", init="si")
    for container in (*changed.containers, *changed.init_containers):
        container.image = "new"
    images = {"s": "old", "i": "old", "a": "old", "b": "new", "c": ""}
    runs = {name: running()._replace(id=name, image=image) for name, image in images.items()}
    assert [run.id for run in outdated(changed, runs)] == ["s", "a"]


def test_a_new_image_starts_at_once_whatever_the_policy():
    changed = spec("Never")
    run = exited(143, number=7, streak=7)._replace(image="old", health=Health(failed=NEW_IMAGE))
    assert decide(changed, {"a": run}, NOW).start[0][1] == Attempt(8, 0)


RUNS = st.sampled_from(
    [starting(), running(), exited(0), exited(1), exited(1, streak=3), exited(143, interrupted=True)]
)


@given(
    st.sampled_from(["Always", "OnFailure", "Never"]),
    st.dictionaries(st.sampled_from("sitab"), RUNS),
    st.sampled_from([None, NOW, NOW + 1]),
)
def test_no_container_is_doubled_and_no_pod_ends_with_one_alive(policy, runs, stop_by):
    plan = decide(spec(policy, "ab", "sit"), runs, NOW, stop_by)
    alive = {name for name, run in runs.items() if not run.exit}
    assert not alive & set(started(plan))
    assert alive >= set(plan.stop)
    assert not (plan.finished and (alive or plan.start))
