"""The `noisy-neighbour` drill: one editor applies heavy objects, while another keeps deploying."""

import asyncio
import contextlib
import dataclasses
import itertools
import threading
import time
from collections.abc import AsyncIterator, Iterable
from signal import SIGKILL

from berth import AsyncClient, Client, Forbidden, Invalid, api
from berth.client.connection import Connection
from berth.conventions.identities import ELECTIONS
from berth_deploy.drills import manifests, noise
from berth_deploy.drills.harness import Harness
from berth_deploy.drills.history import DrillFailed, Invariant, Violation

_NOISY, _QUIET = "noisy", "quiet"
# From sending a Deployment until its pod is seen bound.
_PROMISED_SECONDS = 2
_GIVE_UP_SECONDS = 10
# How long the objects of a case stay: longer than a leader's lease.
_HOLD_SECONDS = 5
_DEPLOY_PAUSE = 0.1
_POLL_SECONDS = 0.1
_CLEAN_UP_SECONDS = 300
# Objects per apply call, and the most calls. A case with no end must be refused within that many.
_BATCH_OBJECTS, _MOST_BATCHES = 20, 120
# Less than the default cap, since several processes on this one machine each hold a copy.
_STORED_BYTES = "128Mi"
_RBAC = "rbac.authorization.k8s.io"


async def disturb(harness: Harness) -> None:
    async with AsyncClient(harness.cluster.connection, retry_for=None) as admin:
        noisy, quiet = [await _editor(admin, name) for name in (_NOISY, _QUIET)]
        await _open_namespace(admin, _QUIET)
        harness.record_fault(f"two users can edit only their namespaces, {_NOISY} and {_QUIET}")
        async with AsyncClient(noisy, retry_for=None) as editor:
            for what, objects in noise.cases([*harness.spec.agents][-1]).items():
                async with _case(harness, admin, quiet, what):
                    if await _apply(harness, editor, objects()):
                        await asyncio.sleep(_HOLD_SECONDS)
            async with _case(harness, admin, quiet, "several of these, and a failover") as leaders:
                await _apply(harness, editor, noise.for_failover())
                await _fail_over(harness)
                leaders.update(harness.state.leaders)
                await asyncio.sleep(_HOLD_SECONDS)
        await _remove_namespace(harness, admin, _QUIET)


@contextlib.asynccontextmanager
async def _case(
    harness: Harness, admin: AsyncClient, quiet: Connection, what: str
) -> AsyncIterator[dict[str, object]]:
    """Check that the block, and deleting its objects, do not disturb the other user.

    Yields the expected leaders. A block that causes a failover must update them.
    """
    await _open_namespace(admin, _NOISY)
    await harness.until(lambda: ("", _NOISY) in harness.state.objects[api.Namespace], "the checker lags")
    harness.note(f"{_NOISY} applies {what}")
    leaders: dict[str, object] = dict(harness.state.leaders)
    expired_leases, stop = harness.expired_leases, threading.Event()
    # On a thread, so that the checker's own work is not counted.
    deploying = asyncio.create_task(asyncio.to_thread(_keep_deploying, quiet, stop))
    try:
        yield leaders
        await _remove_namespace(harness, admin, _NOISY)
    finally:
        stop.set()
        waits = await deploying
    slowest = max(waits)
    harness.round.pause = max(slowest, harness.round.pause or 0)
    harness.note(f"  the slowest of {_QUIET}'s {len(waits)} Deployments had a node after {slowest:.3f} s")
    faults = {
        f"another user's pod waited {slowest:.3f} s for a node": slowest > _PROMISED_SECONDS,
        f"the leaders were {leaders}, and are {harness.state.leaders}": leaders != harness.state.leaders,
        "a node's lease ran out": harness.expired_leases > expired_leases,
    }
    harness.report.violations += [
        Violation(Invariant.SHARED, f"with {what}, {fault}") for fault, found in faults.items() if found
    ]


async def _apply(harness: Harness, editor: AsyncClient, objects: Iterable[noise.Manifest]) -> bool:
    """Apply them until one is refused. Returns whether any was accepted."""
    accepted, rest = 0, iter(objects)
    for _ in range(_MOST_BATCHES):
        if not (batch := [*itertools.islice(rest, _BATCH_OBJECTS)]):
            return True
        errors = [result.error for result in await editor.apply(batch, _NOISY, check=False)]
        accepted += errors.count(None)
        if error := next(filter(None, errors), None):
            if not isinstance(error, Invalid | Forbidden):
                raise error
            harness.note(f"  refused{f' after {accepted:,}' if accepted else ''}: {error}")
            return accepted > 0
    raise DrillFailed(Invariant.SHARED, f"one namespace took {accepted:,} objects, and none was refused")


def _keep_deploying(connection: Connection, stop: threading.Event) -> list[float]:
    """Returns how long each Deployment's pod waited for a node."""
    waits: list[float] = []
    with Client(connection, retry_for=None) as client:
        while not waits or not stop.wait(_DEPLOY_PAUSE):
            began = time.monotonic()
            name = f"web-{time.monotonic_ns()}"
            client.apply([manifests.workload("Deployment", name, 1)], _QUIET)
            watch = client.watch("pods", _QUIET, label_selector=f"app={name}", timeout=_GIVE_UP_SECONDS)
            with contextlib.closing(watch):
                any(change.object.spec.node_name for change in watch)
            waits.append(time.monotonic() - began)
            client.delete("deployment", name, _QUIET)
    return waits


async def _fail_over(harness: Harness) -> None:
    before = harness.now().terms
    harness.send(SIGKILL, *[await harness.leader(role) for role in ELECTIONS])
    await harness.until(
        lambda: all(harness.state.term(role) > before[role] for role in ELECTIONS),
        "no standby has taken over",
    )


async def _editor(admin: AsyncClient, name: str) -> Connection:
    ours, issued = admin.connection, await admin.issue_credential(name)
    return dataclasses.replace(
        ours, servers=ours.token_servers, certificate=None, key=None, token=issued.token
    )


async def _open_namespace(admin: AsyncClient, name: str) -> None:
    """Create a namespace with a storage quota, which the user of the same name may edit."""
    await admin.create(api.Namespace(metadata=api.ObjectMeta(name=name)))
    binding = api.RoleBinding(
        metadata=api.ObjectMeta(namespace=name, name="editor"),
        role_ref=api.RoleRef(api_group=_RBAC, kind="ClusterRole", name="edit"),
        subjects=[api.Subject(api_group=_RBAC, kind="User", name=name)],
    )
    await admin.create(binding)
    spec = api.ResourceQuotaSpec(hard={"berth.dev/stored-bytes": api.Quantity(string=_STORED_BYTES)})
    await admin.create(api.ResourceQuota(metadata=api.ObjectMeta(namespace=name, name="size"), spec=spec))


async def _remove_namespace(harness: Harness, admin: AsyncClient, name: str) -> None:
    await admin.delete("namespace", name)
    deadline = time.monotonic() + _CLEAN_UP_SECONDS
    while ("", name) in harness.state.objects[api.Namespace]:
        if time.monotonic() > deadline:
            raise DrillFailed(
                Invariant.CONVERGES, f"after {_CLEAN_UP_SECONDS} s, the namespace {name} remains"
            )
        await asyncio.sleep(_POLL_SECONDS)
