import asyncio

from berth import AsyncClient, api
from berth.component import election
from berth.component.informer import Informer
from berth_scheduler import config
from berth_scheduler.core import Scheduler
from berth_scheduler.service.extenders import ExtenderClients
from berth_scheduler.service.replica import Replica, lead
from tests.support import eventually_async


async def test_a_new_leader_decides_nothing_until_its_cache_has_reached_its_term(plane, client, pool):
    node = pool.add_node("a", cpu=1).metadata.name
    pool.add_pods("first", "second", cpu=1)
    profiles = config.load(None)
    async with ExtenderClients(profiles) as extender_clients, AsyncClient(plane.connection) as own:
        replica = Replica(own, Scheduler(profiles), extender_clients)
        informer = Informer(own, [api.Selection(kind=kind) for kind in ("Node", "Pod")], replica.observe)
        stalling = asyncio.create_task(informer.run())
        await informer.wait_for_version()
        stalling.cancel()
        # The last leader's last bind, which this replica has not seen.
        client.bind_many([api.PodBinding(namespace=pool.name, name="second", node=node)])

        elected = asyncio.Event()

        async def once_elected(fence):
            elected.set()
            await lead(replica, informer, fence)

        tasks = [asyncio.create_task(election.campaign(plane.connection, "scheduler", "next", once_elected))]
        await elected.wait()
        # A whole call gives the term many turns of the event loop.
        await own.list("pods")
        tasks.append(asyncio.create_task(informer.run()))
        await eventually_async(lambda: pool.node_of("first") or "Insufficient cpu" in pool.shown("first"))
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)
    assert not pool.node_of("first")
