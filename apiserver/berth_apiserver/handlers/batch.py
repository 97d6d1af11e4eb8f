"""Runs a write call's steps: decide from the cache, commit with checks, and decide again what was stale."""

import contextlib
import time
from collections.abc import Sequence

from berth import api
from berth.client import wire
from berth.client.connection import MAX_MESSAGE_BYTES
from berth.conventions import gangs
from berth.errors import BerthError, Fenced, Forbidden, Invalid, UnknownKind
from berth.machinery import kinds
from berth.machinery.compact import unpack
from berth.machinery.kinds import Kind, Object
from berth_apiserver.filters.authorizer import Authorizer
from berth_apiserver.flowcontrol import fairness
from berth_apiserver.handlers import elections, idempotency, quotas
from berth_apiserver.store import layout
from berth_apiserver.store.cache import DEFINITION, Entry
from berth_apiserver.store.commit import Write, allocation_lock
from berth_apiserver.store.layout import Check, Name, Put
from berth_apiserver.store.namespaces import POLICY_KINDS
from berth_apiserver.store.store import Store
from berth_apiserver.writes import builtin, tracing
from berth_apiserver.writes.delete import Delete
from berth_apiserver.writes.save import EnsureBuiltin
from berth_apiserver.writes.step import CHANGED, CREATED, DELETED, NAMESPACE, Decision, Defaults, Step, View


class Batch:
    """One call's steps. An error in place of a step is an item that could not be parsed.

    The cache may lag, which can't harm a write, since etcd checks the revision that it was decided on.
    A refusal or a no-op has no such check, so it stands only if the cache was brought up to date first.
    """

    def __init__(
        self,
        store: Store,
        items: Sequence[Step | BerthError],
        options: api.WriteOptions,
        defaults: Defaults,
        authz: Authorizer,
        turns: quotas.Turns,
    ) -> None:
        self._turns = turns
        # How many of its commits that charged a quota have failed.
        self._lost_quota_races = 0
        self._store = store
        self._authz = authz
        self._options = options
        self._defaults = defaults
        self._response = api.WriteResponse()
        self._pending: list[tuple[Step, api.WriteResult]] = []
        self._any_refused = False
        self._reply_bytes_left = 0 if options.omit_objects else MAX_MESSAGE_BYTES
        # Request ids are scoped to the user, who otherwise could read or block another's writes.
        request_id = options.request_id
        self._request = layout.request(f"{authz.user.name}/{request_id}") if request_id else b""
        add_result = self._response.results.add
        for index, item in enumerate(items):
            result = add_result()
            if isinstance(item, BerthError):
                self._refuse(result, item)
                continue
            item.mark = self._request and layout.mark(self._request, index)
            if item.inert_fields:
                result.inert_fields.extend(item.inert_fields)
            self._pending.append((item, result))
        authz.writes += self._pending
        authz.is_dry_run = self._is_dry_run = options.dry_run

    async def run(self, *, all_or_none: bool = False, together: bool = False) -> api.WriteResponse:
        """With `all_or_none`, nothing is written unless every step of a served kind is valid.

        `together` adds that all are written in one transaction. It is for steps that each change one object.
        """
        all_or_none |= together
        if self._request and self._options.attempt and not self._options.dry_run:
            await self._take_over()
        current = (
            all_or_none or self._options.dry_run or any(step.needs_synced_cache for step, _ in self._pending)
        )
        while self._pending:
            if current:
                await self._store.sync()
            await self._round(current, all_or_none, together)
            current, all_or_none = True, together
        return self._response

    async def _take_over(self) -> None:
        """For a retry: report the steps that earlier attempts carried out, and drop them."""
        await self._store.sync()
        self._authz.confirm()
        view = View(self._store.cache, self._defaults, time.time())
        # Recording the attempt is a write, which a user without permission must not cause.
        if not any(self._is_authorized(step, view) for step, _ in self._pending):
            return
        written = await idempotency.take_over(self._store, self._request, self._options.attempt)
        for step, result in self._pending:
            entry = written.get((step.kind, step.mark)) or self._store.cache.objects[step.kind].get(step.name)
            if entry and entry.mark == step.mark:
                is_new = self._store.cache.revision_of(entry.version) == entry.create_revision
                outcome = CREATED if is_new else CHANGED
                self._report(result, step.kind, Decision(outcome, entry.decode()), entry.version)
        self._drop_finished()

    def _is_authorized(self, step: Step, view: View) -> bool:
        with contextlib.suppress(Forbidden):
            self._authz.authorize_attempt(step, view.get(step.kind, step.name))
            return True
        return False

    def _decide(self, step: Step, stored: Entry | None, view: View) -> Decision:
        is_first = not self._is_dry_run and (step.kind, step.name) not in view.decided
        if stored and is_first and (quick := step.decide_unparsed(stored, view)):
            # Only a role allows such a write, whatever is in the object.
            self._authz.authorize_attempt(step, None)
            return quick
        old = view.get(step.kind, step.name)
        by_role = self._authz.authorize_attempt(step, old)
        if step.tried.startswith("delete") and isinstance(step, Delete):
            self._authz.authorize_deletion(step, old)
        if step.kind.read_only and (step.kind.message, step.tried) != (api.Credential, "delete"):
            raise Forbidden(f"{step.kind.plural} are kept by Berth itself, and cannot be written")
        if builtin.is_lease_managed(step.kind, step.name, view.cache):
            raise Forbidden(f"{step} is kept by Berth itself, and cannot be written")
        if step.kind.is_custom:
            step.kind = view.cache.catalog.latest(step.kind)
        decision = step.decide(old, view)
        if step.has_user_content and decision.writes:
            self._authz.authorize_object(step, decision.obj, old, view, by_role)
            if (
                self._store.space.is_full
                and decision.outcome != DELETED
                and not isinstance(step, EnsureBuiltin)
            ):
                self._store.space.require_room(decision.obj, view.cache.objects[step.kind].get(step.name))
        if step.kind in POLICY_KINDS and decision.writes and decision.outcome != DELETED:
            # Rewrite the Namespace too, so that writes admitted under the old policy fail their revision
            # check.
            namespace = view.get(NAMESPACE, ("", step.name[0]))
            return decision._replace(also=[namespace] if namespace else (), checks_namespace=True)
        return decision

    def _shared_checks(self, view: View) -> list[Check]:
        """What every write of this batch checks, besides its own object."""
        options = self._options
        shared = [elections.check(view.cache, options.fence)] if options.HasField("fence") else []
        if self._request:
            shared.append(idempotency.check(view.cache, self._request, options.attempt))
        return shared

    async def _round(self, current: bool, all_or_none: bool, together: bool) -> None:
        await fairness.checkpoint()
        self._authz.confirm()
        view = View(self._store.cache, self._defaults, time.time(), is_retry=self._options.attempt > 0)
        try:
            shared = self._shared_checks(view)
        except Fenced as error:
            if current:
                for _, result in self._pending:
                    self._refuse(result, error)
                self._pending = []
            return

        planned: list[tuple[api.WriteResult, Kind, Decision, Write]] = []
        seen: set[tuple[Kind, Name]] = set()
        term, dry_run, spans = self._options.fence.term, self._options.dry_run, tracing.CreateSpans()
        for step, result in self._pending:
            if fairness.should_yield():
                await fairness.pause()
            if step.has_user_content and (ledger := view.policy(step.name[0]).ledger):
                await quotas.count(ledger, step.kind)
            kind, name = place = step.kind, step.locate(view)
            # A second step on one object waits for the next round, but `all_or_none` must validate it now.
            follows = place in seen and not dry_run
            seen.add(place)
            if follows and not all_or_none:
                continue
            try:
                decision = self._decide(step, stored := view.cache.objects[kind].get(name), view)
            except BerthError as error:
                if current:
                    self._refuse(result, error)
                continue
            # An address that an earlier step frees is free only once that step has committed.
            if decision.allocations and not dry_run and view.allocations.keys() & decision.allocations:
                follows = True
            # A write that checks its namespace waits for an earlier step on that, or on its quotas.
            if _checks_namespace(decision) and not dry_run:
                follows |= (NAMESPACE, ("", name[0])) in view.decided or name[0] in view.new_policies
            if decision.writes:
                view.record(kind, name, decision)
            if follows:
                continue
            step.audit = decision.audit
            if decision.writes and not dry_run:
                if decision.outcome == CREATED:
                    spans.begin(decision.obj)
                checks, puts = _change(view, kind, name, decision, shared)
                step.is_sent = True
                write = Write(
                    checks, puts, term, step.mark, decision.charge, len(stored.data) if stored else 0
                )
                planned.append((result, kind, decision, write))
            elif current:
                self._report(result, kind, decision, int(decision.obj.metadata.resource_version or 0))

        if all_or_none and self._any_refused:
            self._withhold_pending()
        elif planned:
            lock = [allocation_lock(view.allocations_unchanged)] if view.allocations else []
            writes = [write for _, _, _, write in planned]
            try:
                if view.charged:
                    await self._turns.wait(
                        (each.namespace for each in view.charged), self._lost_quota_races > 1
                    )
                commit = self._write_as_one(writes) if together else self._store.write([*lock, *writes])
                versions = await commit
            except BaseException as error:
                spans.in_doubt(error)
                raise
            self._lost_quota_races += bool(view.charged and not all(versions))
            for (result, kind, decision, _), version in zip(planned, versions[len(lock) :], strict=True):
                if version:
                    spans.committed(decision.obj)
                    self._report(result, kind, decision, version)
        self._drop_finished()

    async def _write_as_one(self, writes: list[Write]) -> Sequence[int]:
        puts = [put for write in writes for put in write.puts]
        if sum(len(put.value or b"") for put in puts) > gangs.TOGETHER_BYTES and len(puts) > 1:
            raise Invalid(
                f"objects that are written together may take at most {gangs.TOGETHER_BYTES:,} bytes"
            )
        checks = [*dict.fromkeys(check for write in writes for check in write.checks)]
        (last,) = await self._store.write([Write(checks, puts, writes[0].term)], alone=True)
        return range(last - len(puts) + 1, last + 1) if last else [0] * len(puts)

    def _drop_finished(self) -> None:
        self._pending = [each for each in self._pending if not each[1].outcome]

    def _report(self, result: api.WriteResult, kind: Kind, decision: Decision, version: int) -> None:
        result.outcome, result.version = decision.outcome, version
        if decision.warnings:
            result.warnings.extend(decision.warnings)
        # A small request may name many large objects.
        if self._reply_bytes_left > 0:
            (obj := unpack(decision.obj)).metadata.resource_version = str(version or "")
            result.object.type_url, result.object.value = kind.type_url, (data := obj.SerializeToString())
            self._reply_bytes_left -= len(data)

    def _refuse(self, result: api.WriteResult, error: BerthError) -> None:
        result.failure.CopyFrom(wire.to_failure(error))
        result.outcome, result.version = api.WriteResult.FAILED, self._store.cache.version
        self._any_refused |= not isinstance(error, UnknownKind)

    def _withhold_pending(self) -> None:
        for _, result in self._pending:
            if not result.outcome:
                result.outcome = api.WriteResult.WITHHELD


def _change(
    view: View, kind: Kind, name: Name, decision: Decision, shared: list[Check]
) -> tuple[list[Check], list[Put]]:
    own = view.cache.unchanged(kind, name)
    checks = [own, *shared]
    puts = []
    if decision.allocations:
        checks.append(view.allocations_unchanged)
    for other in decision.also:
        check = view.cache.unchanged(kinds.of(other), (other.metadata.namespace, other.metadata.name))
        checks.append(check)
        puts.append(Put(check.key, _stored(other)))
    if kind is NAMESPACE and decision.outcome == DELETED and (guard := view.cache.guard(name[1]).revision):
        checks.append(Check(layout.guard_key(name[1]), guard))
        puts.append(Put(layout.guard_key(name[1]), None))
    # Last, so that the commit's version is this object's.
    puts.append(Put(own.key, None if decision.outcome == DELETED else _stored(decision.obj)))
    # So that nothing slips into a namespace once it is being emptied, or past its new Pod Security level.
    if _checks_namespace(decision) and kind.namespaced:
        checks.append(view.cache.unchanged(NAMESPACE, ("", name[0])))
    # Likewise, no custom resource may be created once its CRD is being deleted.
    if kind.is_custom and decision.outcome == CREATED:
        checks.append(view.cache.unchanged(DEFINITION, ("", kind.resource)))
    return checks, puts


def _checks_namespace(decision: Decision) -> bool:
    return decision.outcome == CREATED or decision.checks_namespace


def _stored(obj: Object) -> bytes:
    if isinstance(obj, bytes):
        return obj
    obj.metadata.ClearField("resource_version")
    return bytes(obj.SerializeToString())
