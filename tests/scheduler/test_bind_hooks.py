"""Pre-bind, bind and post-bind plugins in a replica, against a real API server and etcd."""

import asyncio
from dataclasses import replace

import pytest

from berth import Fenced, Unavailable, api
from berth_scheduler.framework import Bind, PostBind, PreBind, PreEnqueue
from berth_scheduler.plugins import DEFAULT_PROFILE
from tests.scheduler.pool import serving
from tests.support import eventually_async


class Hook(PreBind, Bind, PostBind):
    """Does what it is given, wherever it is put, for the pods whose names begin with "hooked"."""

    name = "Hook"

    def __init__(self, act, timeout_seconds=30):
        self.act, self.timeout_seconds = act, timeout_seconds

    def wants(self, pod):
        return pod.metadata.name.startswith("hooked")

    async def bind(self, pod, node, client, fence):
        return await self.act(pod, node, client, fence)

    pre_bind = post_bind = bind


def with_hooks(plane, **hooks):
    return serving(plane, replace(DEFAULT_PROFILE, **hooks))


def raising(error):
    async def act(*_):
        raise error

    return act


async def hang(*_):
    await asyncio.Event().wait()


async def claim(*_):
    return True


async def really_bind(pod, node, client, fence):
    binding = api.PodBinding(namespace=pod.metadata.namespace, name=pod.metadata.name, node=node)
    return (await client.bind_many([binding], fence=fence))[0].error is None


@pytest.mark.parametrize("binds_itself", [False, True])
async def test_hooks_run_in_order_around_the_bind(plane, pool, binds_itself):
    seen = []

    async def look(pod, *_):
        seen.append(pool.node_of(pod.metadata.name))
        return False

    pool.add_node("a")
    pool.add_pods("hooked", "plain")
    binders = [Hook(look), *[Hook(really_bind), Hook(hang)] * binds_itself]
    async with with_hooks(plane, pre_bind=[Hook(look)], bind=binders, post_bind=[Hook(look)]):
        await eventually_async(lambda: len(seen) == 3 and pool.node_of("plain"))
    assert seen == ["", "", "a"]


async def test_slow_hooks_are_bounded_and_hold_up_no_other_pod(plane, pool):
    started, go = [], asyncio.Event()

    async def slow(pod, *_):
        started.append(pod)
        await go.wait()

    pool.add_node("a")
    pool.add_pods(*(f"hooked-{n}" for n in range(80)))
    async with with_hooks(plane, pre_bind=[Hook(slow)]):
        await eventually_async(lambda: len(started) >= 64)
        pool.add_pods("plain")
        await eventually_async(lambda: pool.node_of("plain"))
        assert len(started) == 64
        go.set()
        await eventually_async(lambda: pool.load().total() == 81)


@pytest.mark.parametrize(
    ("point", "act", "said"),
    [
        ("pre_bind", hang, "TimeoutError: no answer in 0.1 s"),
        ("pre_bind", raising(asyncio.CancelledError()), "CancelledError"),
        ("pre_bind", raising(SystemExit("\ud800" * 100_000)), "SystemExit"),
        ("bind", raising(Fenced("made up")), "Fenced: made up"),
        ("bind", lambda *_: asyncio.sleep(0, "yes"), "TypeError: it returned 'yes'"),
    ],
)
async def test_a_failed_hook_says_so_and_frees_the_room(plane, pool, point, act, said):
    pool.add_node("a", cpu=1)
    pool.add_pods("hooked", cpu=1)
    async with with_hooks(plane, **{point: [Hook(act, timeout_seconds=0.1)]}):
        text = f"binding rejected: plugin Hook failed: {said}"
        await eventually_async(lambda: any(text in each.message for each in pool.events("FailedScheduling")))
        pool.add_pods("plain", cpu=1)
        await eventually_async(lambda: pool.node_of("plain"))


@pytest.mark.parametrize("act", [hang, raising(Unavailable("no answer")), claim])
async def test_a_bind_of_unknown_outcome_keeps_the_room_until_it_is_settled(plane, pool, act):
    hook = Hook(act, timeout_seconds=0.2)
    pool.add_node("a", cpu=1)
    pool.add_pods("hooked", "plain", cpu=1)
    async with with_hooks(plane, bind=[hook]):
        await eventually_async(lambda: "binding unconfirmed: plugin Hook" in pool.shown("hooked"))
        hook.act = raising(ValueError("the first write may still land"))
        await eventually_async(lambda: "may still land" in pool.shown("hooked"))
        hook.act = really_bind
        await eventually_async(lambda: pool.node_of("hooked"))
    assert "Insufficient cpu" in pool.shown("plain")


async def test_a_failed_post_bind_is_an_event(plane, pool):
    pool.add_node("a")
    pool.add_pods("hooked")
    async with with_hooks(plane, post_bind=[Hook(raising(KeyError("ledger")))]):
        [event] = await eventually_async(lambda: pool.events("FailedPostBind"))
    assert (event.message, pool.node_of("hooked")) == ("plugin Hook failed: KeyError: 'ledger'", "a")


async def test_a_held_pod_shows_its_reason(plane, client, pool):
    class ExtenderFilter(PreEnqueue):
        name = "Approval"

        def hold(self, pod):
            return None if "approved" in pod.metadata.labels else "not approved"

    pool.add_node("a")
    pool.add_pods("web")
    async with with_hooks(plane, pre_enqueue=[ExtenderFilter()]):
        await eventually_async(lambda: pool.shown("web"))
        assert pool.shown("web") == "SchedulingGated: held by plugin Approval: not approved"
        web = pool.pod("web")
        web.metadata.labels["approved"] = "yes"
        client.update(web)
        await eventually_async(lambda: pool.node_of("web"))
