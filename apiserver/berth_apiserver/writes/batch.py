"""Runs a write call's steps: decide from the cache, commit with checks, and decide again what was stale."""

from __future__ import annotations

import time
from collections.abc import Sequence

from berth import api, wire
from berth.errors import BerthError, Fenced, UnknownKind
from berth.kinds import Kind
from berth.pacing import Pacer
from berth_apiserver import elections
from berth_apiserver.store.commit import Write
from berth_apiserver.store.etcd import Check, Put
from berth_apiserver.store.layout import Name
from berth_apiserver.store.store import Store
from berth_apiserver.writes.step import CREATED, DELETED, NAMESPACE, Decision, Step, View


class Batch:
    """One call's steps. An error in the place of a step is an item that could not even be read.

    The cache may lag, which can't harm a write, since etcd checks the revision that it was decided on.
    A refusal or a no-op has no such check, so it stands only if the cache was brought up to date first.
    """

    def __init__(self, store: Store, items: Sequence[Step | BerthError], options: api.WriteOptions) -> None:
        self._store = store
        self._options = options
        self._response = api.WriteResponse()
        self._pending: list[tuple[Step, api.WriteResult]] = []
        self._any_refused = False
        for item in items:
            result = self._response.results.add()
            if isinstance(item, Step):
                result.inert_fields.extend(item.inert_fields)
                self._pending.append((item, result))
            else:
                self._refuse(result, item)

    async def run(self, *, all_or_none: bool = False) -> api.WriteResponse:
        """With `all_or_none`, nothing is written unless every step of a served kind is valid."""
        current = all_or_none or self._options.dry_run
        while self._pending:
            if current:
                await self._store.sync()
            await self._round(current, all_or_none)
            current, all_or_none = True, False
        return self._response

    async def _round(self, current: bool, all_or_none: bool) -> None:
        view = View(self._store.cache, time.time())
        try:
            fence = (
                [elections.check(view.cache, self._options.fence)] if self._options.HasField("fence") else []
            )
        except Fenced as error:
            if current:
                for _, result in self._pending:
                    self._refuse(result, error)
                self._pending = []
            return

        planned: list[tuple[api.WriteResult, Kind, Decision, Write]] = []
        seen: set[tuple[Kind, Name]] = set()
        pacer = Pacer()
        for step, result in self._pending:
            if pacer.is_due():
                await pacer.pause()
            name = step.locate(view)
            # A second step on one object waits for the first's outcome, but may have to be judged now.
            follows = (step.kind, name) in seen and not self._options.dry_run
            seen.add((step.kind, name))
            if follows and not all_or_none:
                continue
            try:
                decision = step.decide(view.get(step.kind, name), view)
            except BerthError as error:
                if current:
                    self._refuse(result, error)
                continue
            if decision.writes:
                view.record(step.kind, name, decision)
            if follows:
                continue
            if decision.writes and not self._options.dry_run:
                planned.append((result, step.kind, decision, _write(view, step.kind, name, decision, fence)))
            elif current:
                self._report(result, step.kind, decision, int(decision.obj.metadata.resource_version or 0))

        if all_or_none and self._any_refused:
            self._withhold()
        elif planned:
            versions = await self._store.write([write for *_, write in planned])
            for (result, kind, decision, _), version in zip(planned, versions, strict=True):
                if version:
                    self._report(result, kind, decision, version)
        self._pending = [(step, result) for step, result in self._pending if not _is_settled(result)]

    def _report(self, result: api.WriteResult, kind: Kind, decision: Decision, version: int) -> None:
        result.outcome, result.version = decision.outcome, version
        if not self._options.omit_objects:
            decision.obj.metadata.resource_version = str(version or "")
            result.object.type_url, result.object.value = kind.type_url, decision.obj.SerializeToString()

    def _refuse(self, result: api.WriteResult, error: BerthError) -> None:
        result.failure.CopyFrom(wire.to_failure(error))
        self._any_refused |= not isinstance(error, UnknownKind)

    def _withhold(self) -> None:
        for _, result in self._pending:
            if not result.HasField("failure"):
                result.outcome = api.WriteResult.WITHHELD


def _is_settled(result: api.WriteResult) -> bool:
    return result.outcome != api.WriteResult.FAILED or result.HasField("failure")


def _write(view: View, kind: Kind, name: Name, decision: Decision, fence: list[Check]) -> Write:
    own = view.cache.unchanged(kind, name)
    checks = [own, *fence]
    if decision.outcome == DELETED:
        return Write(checks, [Put(own.key, None)])
    # So that nothing slips into a namespace once it is being emptied. If this batch is just now
    # writing the namespace, the check fails and the next round succeeds.
    if decision.outcome == CREATED and kind.namespaced:
        checks.append(view.cache.unchanged(NAMESPACE, ("", name[0])))
    decision.obj.metadata.ClearField("resource_version")
    return Write(checks, [Put(own.key, decision.obj.SerializeToString())])
