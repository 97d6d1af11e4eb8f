"""Live copies of the objects that this node's pods name. Each is watched by name, while some pod needs it."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeAlias

from berth import AsyncClient, api
from berth.client.watching import Change
from berth.component.informer import Informer
from berth.errors import BerthError
from berth.machinery.kinds import Object

# Given a kind and a name, the object or None. Raises NotReady or SetupError.
LookUp: TypeAlias = Callable[[str, str], Object]

# No object can have any other name, and such a name could change the meaning of a field selector.
_NAME = re.compile(r"[a-z0-9.-]{1,253}")
_RETRY_PAUSE = 5
# So that one pod can't use up the watches that the API server allows the whole node.
_MOST_OBJECTS = 200


class NotReady(Exception):
    """An object or a volume is not ready yet. The pod is synced again when it is."""


class SetupError(Exception):
    """A pod's volume or variable cannot be set up. The message says why, and never holds a value."""


@dataclass
class _Watch:
    # The UIDs of the pods that have asked for the object.
    users: set[str] = field(default_factory=set)
    object: Object = None
    known: bool = False
    error: str = ""
    stop: Callable[[], object] = lambda: None


class ObjectCache:
    def __init__(
        self, client: AsyncClient | None, tasks: asyncio.TaskGroup, changed: Callable[[str], None]
    ) -> None:
        """`changed` gets a pod's UID when an object that it asked for changes.

        Without a `client`, no object ever becomes ready.
        """
        self._client, self._tasks, self._changed = client, tasks, changed
        self._watches: dict[tuple[str, str, str], _Watch] = {}
        self._named: dict[str, set[tuple[str, str, str]]] = {}

    def get(self, pod: api.Pod, kind: str, name: str) -> Object:
        """With `pod` filled in, this is a `LookUp` in the pod's namespace."""
        if not _NAME.fullmatch(name):
            return None
        key = kind, "" if kind == "PersistentVolume" else pod.metadata.namespace, name
        named = self._named.setdefault(pod.metadata.uid, set())
        if key not in named and len(named) >= _MOST_OBJECTS:
            raise SetupError(f"a pod may use at most {_MOST_OBJECTS} ConfigMaps, Secrets, claims and volumes")
        named.add(key)
        if (watch := self._watches.get(key)) is None:
            watch = self._watches[key] = _Watch()
            watch.stop = self._tasks.create_task(self._follow(watch, *key)).cancel
        watch.users.add(pod.metadata.uid)
        if watch.error:
            raise SetupError(f'cannot read {kind.lower()} "{name}": {watch.error}')
        if not watch.known:
            raise NotReady
        return watch.object

    def forget(self, uid: str) -> None:
        for key in self._named.pop(uid, ()):
            users = self._watches[key].users
            users.remove(uid)
            if not users:
                self._watches.pop(key).stop()

    def _notify(self, watch: _Watch) -> None:
        for uid in watch.users:
            self._changed(uid)

    async def _follow(self, watch: _Watch, kind: str, namespace: str, name: str) -> None:
        def observe(changes: list[Change]) -> None:
            watch.object = None if changes[-1].type == "DELETED" else changes[-1].object
            self._notify(watch)

        async def await_listing() -> None:
            await informer.wait_for_version()
            watch.known, watch.error = True, ""
            self._notify(watch)

        selection = api.Selection(kind=kind, namespace=namespace, field_selector=f"metadata.name={name}")
        while self._client:
            watch.object, watch.known = None, False
            informer = Informer(self._client, [selection], observe)
            try:
                async with asyncio.TaskGroup() as tasks:
                    tasks.create_task(informer.run())
                    tasks.create_task(await_listing())
            except* BerthError as errors:
                watch.error = str(errors.exceptions[0])
                self._notify(watch)
            await asyncio.sleep(_RETRY_PAUSE)
