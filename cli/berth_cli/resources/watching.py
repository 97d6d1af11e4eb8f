"""Watching objects as they change, across restarts of the API server."""

from __future__ import annotations

import asyncio
import re
from collections import defaultdict
from collections.abc import Callable, Coroutine, Iterable
from typing import Any, TypeVar

import berth
from berth import api
from berth.client.watching import Change
from berth.machinery.kinds import Object
from berth_cli.resources.session import RETRY_SECONDS
from berth_cli.resources.targets import Target

T = TypeVar("T")


def run(coroutine: Coroutine[Any, Any, T]) -> T:
    """`asyncio.run`, but a task group's failure is raised as the first error in it."""
    try:
        return asyncio.run(coroutine)
    except ExceptionGroup as group:
        raise group.exceptions[0] from None


def follow(targets: Iterable[Target], step: Callable[[list[Change]], bool], timeout: float | None) -> bool:
    """Give `step` what exists, in one call, then the changes, until it returns True or time runs out."""
    return run(_follow(set(targets), step, timeout))


def until(
    targets: Iterable[Target], met: Callable[[Target, Object], bool], timeout: float | None
) -> list[Target]:
    """Wait until each named object (None while absent) has been `met`. Returns those that never were."""
    waiting = dict.fromkeys(targets)
    first = True

    def step(changes: list[Change]) -> bool:
        nonlocal first
        states = [
            (Target.of(each.object), None if each.type == "DELETED" else each.object) for each in changes
        ]
        if first:
            states, first = [*(dict.fromkeys(waiting) | dict(states)).items()], False
        for target, obj in states:
            if target in waiting and met(target, obj):
                del waiting[target]
        return not waiting

    if waiting:
        follow(waiting, step, timeout)
    return [*waiting]


def _selections(targets: set[Target]) -> list[api.Selection]:
    """One selection for each kind and namespace, however many objects are named."""
    groups = defaultdict(list)
    for target in targets:
        groups[target._replace(name="")].append(target.name)
    return [
        api.Selection(
            kind=group.kind.resource,
            namespace=group.namespace,
            label_selector=group.labels,
            field_selector=f"metadata.name={name}"
            if not more and re.fullmatch(r"[\w.-]+", name)
            else group.fields,
        )
        for group, (name, *more) in groups.items()
    ]


async def _follow(targets: set[Target], step: Callable[[list[Change]], bool], timeout: float | None) -> bool:
    from berth.component.informer import Informer

    by_name = all(target.name for target in targets)
    changes: list[Change] = []

    def take() -> list[Change]:
        taken = [each for each in changes if not by_name or Target.of(each.object) in targets]
        changes.clear()
        return taken

    async with berth.AsyncClient(retry_for=RETRY_SECONDS) as client, asyncio.TaskGroup() as tasks:
        informer = Informer(client, _selections(targets), changes.extend)
        running = tasks.create_task(informer.run())
        try:
            # The timeout starts after the first list, so that even a timeout of 0 checks once.
            await informer.wait_for_version()
            async with asyncio.timeout(timeout):
                while not step(take()):
                    await informer.wait_for_version(informer.version + 1)
            return True
        except TimeoutError:
            return False
        finally:
            running.cancel()
