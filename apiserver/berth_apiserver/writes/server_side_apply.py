"""Server-side apply: a manager states the fields that it wants, and owns them from then on."""

import contextlib
from collections.abc import Callable

from berth.errors import Conflict, FieldError, Invalid
from berth.machinery.codec import Json
from berth.machinery.kinds import Kind, Object
from berth.machinery.objects import LAST_APPLIED
from berth_apiserver.merge import field_sets, managers, server_side, shapes
from berth_apiserver.merge.field_sets import Fields, Path
from berth_apiserver.merge.managers import Manager, Owners
from berth_apiserver.rules.errors import MAX_ERRORS
from berth_apiserver.writes import apply, tracking
from berth_apiserver.writes.save import Save
from berth_apiserver.writes.step import Decision, View

_RECORD = ("f:metadata", "f:annotations", f"f:{LAST_APPLIED}")


class ServerSideApply(Save):
    """One server-side apply. `decode` turns the merged manifest into an object."""

    def __init__(
        self,
        named: Object,
        seed: str,
        kind: Kind,
        wanted: Json,
        manager: Manager,
        force: bool,
        decode: Callable[[Json], Object],
    ) -> None:
        super().__init__(named, seed, kind, manager.name)
        self.subresource, self.has_user_content = manager.subresource, manager.subresource != "status"
        self.verbs = ("patch" if self.subresource else "create", "patch")
        self._wanted, self._applier, self._force, self._decode = wanted, manager, force, decode
        self._owners = Owners()
        # Why it was refused, if for fields of other managers.
        self.conflicts: list[FieldError] = []

    def decide(self, old: Object, view: View) -> Decision:
        if self.subresource or self._wanted["metadata"].get("uid"):
            self.require(old, "")
        self.conflicts = []
        kind, manager, shape = self.kind, self._applier, shapes.of(self.kind)
        live = tracking.manifest(kind, old) if old else {}
        owners = self._owners = (old and tracking.readable(old.metadata.managed_fields)) or self._adopted(
            live
        )
        before = owners.fields.get(manager, set())
        owners.fields[manager] = self._ownable(self._wanted)
        merged = server_side.merged(shape, live, self._wanted, before, set().union(*owners.fields.values()))
        found = tracking.difference(kind, live, merged, self.subresource)
        if not self._force:
            self._refuse(owners.conflicts(manager, found.changed), live)
        owners.take(manager, found)
        if self._is_kubectl and LAST_APPLIED in merged["metadata"].get("annotations", {}):
            # So that the next client-side apply starts from this one.
            merged["metadata"]["annotations"] = merged["metadata"]["annotations"] | apply.record_of(
                self._wanted
            )
        obj = self._decode(merged)
        if old:
            return (self.replace_status if self.subresource == "status" else self.replace)(obj, old, view)
        self.track(obj, None, view)
        return self.create(obj, view)

    def track(self, obj: Object, old: Object, view: View) -> None:
        tracking.store(self.kind, obj, self._owners)
        # An apply that changes nothing must not even change a time.
        if old is None or obj != old:
            self._owners.stamp(self._applier, view.now, self.kind.api_version)
            tracking.store(self.kind, obj, self._owners)

    @property
    def _is_kubectl(self) -> bool:
        return self._applier.name == "kubectl" and not self.subresource

    def _ownable(self, manifest: Json) -> Fields:
        stated = field_sets.stated(shapes.of(self.kind), manifest)
        return managers.ownable(stated, self.kind.has_status, self.subresource)

    def _last_applied(self, live: Json) -> Fields:
        """The fields that client-side apply set, and that nobody has changed since."""
        with contextlib.suppress(Invalid, KeyError, RecursionError):
            last = apply.parse(live["metadata"]["annotations"][LAST_APPLIED])
            found = tracking.difference(self.kind, last, live, "")
            return self._ownable(last) - found.changed - found.removed
        return set()

    def _adopted(self, live: Json) -> Owners:
        """An object's first managers: client-side apply for what it set, and one for the rest."""
        owners, rest = Owners(), tracking.difference(self.kind, {}, live, "").changed
        if _RECORD in rest:
            applied = owners.fields[Manager("kubectl-client-side-apply")] = self._last_applied(live) | {
                _RECORD
            }
            rest -= applied
        owners.fields[Manager("before-first-apply")] = rest
        return owners

    def _refuse(self, conflicts: list[tuple[Manager, Path]], live: Json) -> None:
        # kubectl takes over from its own client-side apply without being forced.
        inherited = self._last_applied(live) if conflicts and self._is_kubectl else set()
        if not (conflicts := [each for each in conflicts if each[1] not in inherited]):
            return
        self.conflicts = [
            FieldError(field_sets.shown(path), f"conflict with {other}")
            for other, path in conflicts[:MAX_ERRORS]
        ]
        listed = "; ".join(f"{each.message}: {each.path}" for each in self.conflicts)
        raise Conflict(f"Apply failed with {len(conflicts)} conflict{'s' * (len(conflicts) > 1)}: {listed}")
