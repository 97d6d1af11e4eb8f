"""Authorization for one call. Every decision on access is made here."""

import contextlib
import time
from collections.abc import Callable

from berth import api
from berth.conventions import identities
from berth.errors import Expired, Forbidden
from berth.machinery import kinds
from berth.machinery.kinds import Object
from berth_apiserver.access import host_power, node_restriction, rbac, scheduling_power
from berth_apiserver.access.actions import Action, Powers
from berth_apiserver.access.node_authorizer import Agent
from berth_apiserver.access.registry import Registry
from berth_apiserver.access.users import User
from berth_apiserver.filters import escalation
from berth_apiserver.rules.pod_security import Policy
from berth_apiserver.writes.delete import Delete
from berth_apiserver.writes.step import Step, View


class Authorizer:
    """Its checks raise Forbidden. They read the cache, so a denial is final only if that is up to date."""

    def __init__(self, registry: Registry, user: User, record: Callable[[], None] = lambda: None) -> None:
        self.record = record
        self._registry = registry
        self.user = user
        self.agent = Agent.of(user)
        self._is_master = identities.MASTERS in user.groups
        # The actions that `require` allowed: by a role, and to an agent because its pods use the object.
        # The former are grouped by all but their name and node, since one rule often allows a whole group.
        self._by_role: dict[tuple[str, str, str, str], set[Action]] = {}
        self._while_used: set[Action] = set()
        self._generation = registry.generation
        # Whether a role allows a kind of write on any object of a namespace.
        self._namespace_wide: dict[tuple[object, ...], bool] = {}
        # The call's writes, each with its result as far as that is known.
        self.writes: list[tuple[Step, api.WriteResult]] = []
        self.is_dry_run = False
        # What else it has done that the audit log should show, each with its outcome.
        self.audit_events: list[tuple[Action, str]] = []

    def report(self, action: Action, outcome: str) -> None:
        """Write an audit line now, and not when the call ends: a stream may last for days."""
        self.audit_events.append((action, outcome))
        self.record()

    def allows(self, action: Action) -> bool:
        """For `can-i`. A write may still be refused for what it holds."""
        with contextlib.suppress(Forbidden):
            self.require(action)
            return True
        return bool(self.agent and self.agent.may_write_named(action, self._registry.cache))

    def require(self, action: Action) -> None:
        if self._is_master or (self.agent and self.agent.is_always_allowed(action)):
            return
        if self._registry.policy.allows(self.user, action):
            self._by_role.setdefault(action[:4], set()).add(action)
        elif self.agent and self.agent.may_read_while_used(action, self._registry.cache):
            self._while_used.add(action)
        else:
            raise action.refusal(self.user.name)

    def confirm(self) -> None:
        """Check that the user is still known, and still may do all that was required. Cheap."""
        registry = self._registry
        registry.refresh()
        registry.confirm(self.user, time.time())
        to_recheck, self._while_used = self._while_used, set()
        if self._generation != registry.generation:
            for group in [*self._by_role]:
                if not registry.policy.allows(self.user, Action(*group)):
                    to_recheck |= self._by_role.pop(group)
            self._namespace_wide, self._generation = {}, registry.generation
        for action in to_recheck:
            self.require(action)

    def require_history(self) -> None:
        """Refuse past versions of an object that an agent may read only while its pods use it."""
        if self._while_used:
            raise Expired("an agent is not shown that object's earlier states: list again")

    def confirm_reads(self) -> None:
        """Reauthorize an agent's read: the object may have moved to another node during the cache sync."""
        if self._while_used:
            self.confirm()

    def require_powers(self, powers: dict[str, str], action: Action, of: Powers = host_power.POWERS) -> None:
        """`powers` are from `conventions.powers`, and `action` is what is refused without them."""
        for power, field in powers.items():
            try:
                self.require(of.action(power, action.namespace))
            except Forbidden:
                why = f'lacks the {of.noun} "{power}", which {field} asks for (see the role "{of.role}")'
                raise action.refusal(self.user.name, why) from None

    def may_bind_queued(self) -> bool:
        """Whether the user may bind queued pods: the scheduler, or one who could raise any queue's quota."""
        raising_quota = Action.on("update", kinds.find("clusterqueues"))
        return self.user.name == identities.SCHEDULER or self.allows(raising_quota)

    def authorize_attempt(self, step: Step, old: Object) -> bool:
        """Call this before a write is decided, so that its errors reveal nothing to an unauthorized user.

        Returns whether a role allows it. If not, it is an agent's write to something of its own.
        """
        verb = step.tried = step.verb(old)
        if self._is_master:
            return True
        # A scheduler's batch may span many namespaces, and one rule allows it in all.
        anywhere, policy = (verb, step.kind, step.subresource, ""), self._registry.policy
        if anywhere not in self._namespace_wide:
            action = Action.on(verb, step.kind, subresource=step.subresource)
            self._namespace_wide[anywhere] = policy.allows(self.user, action) or (
                step.kind.is_custom
                and policy.allows(self.user, Action.on(verb, kinds.ANY_CUSTOM, subresource=step.subresource))
            )
        if self._namespace_wide[anywhere] or self._namespace_wide.get(key := (*anywhere[:3], step.name[0])):
            return True
        action = step.action(verb)
        if key not in self._namespace_wide:
            everywhere = Action.on(verb, step.kind, step.name[0], subresource=step.subresource)
            self._namespace_wide[key] = policy.allows(self.user, everywhere)
        if self.agent and not self._namespace_wide[key] and self.agent.may_write(action, step.name[1], old):
            return False
        if policy.allows(self.user, action):
            return True
        # Name "create" unless the user may create, so that the error does not reveal that the object exists.
        creating = step.action(step.verb(None))
        raise (action if policy.allows(self.user, creating) else creating).refusal(self.user.name)

    def authorize_object(self, step: Step, new: Object, old: Object, view: View, by_role: bool) -> None:
        """Check the contents of the object that a create, update or apply is about to store."""
        if self._is_master:
            return
        action = Action.on(step.verb(old), step.kind, *step.name)
        if self.agent and not by_role:
            why = node_restriction.denial_reason(self.agent, new, old, view.cache)
        elif isinstance(new, rbac.Role | rbac.Binding):
            why = escalation.denial_reason(self._registry.policy, self.user, new, old, view)
        elif isinstance(new, api.Namespace):
            why = self._loosens_pod_security(action, new, old)
        else:
            if not self._has_all(host_power.POWERS, action.namespace):
                self.require_powers(host_power.asked_by_write(new, old), action)
            if not self._has_all(scheduling_power.POWERS, action.namespace):
                self.require_powers(
                    scheduling_power.asked_by_write(new, old), action, scheduling_power.POWERS
                )
            return
        if why:
            raise action.refusal(self.user.name, why)

    def authorize_deletion(self, step: Delete, old: Object) -> None:
        if old and not self._is_master and (asked := scheduling_power.asked_by_deletion(step.deletion, old)):
            self.require_powers(asked, step.action(step.tried), scheduling_power.POWERS)

    def _loosens_pod_security(self, action: Action, new: api.Namespace, old: Object) -> str | None:
        """Loosening a Namespace's Pod Security level needs cluster-wide permission, not a RoleBinding."""
        policy, was = (Policy.of((each or new).metadata.labels, "enforce") for each in (new, old))
        if policy.is_looser_than(was) and not self.allows(action._replace(namespace="")):
            return f"cannot loosen PodSecurity {was}, which takes the right to {action.verb} it cluster-wide"
        return None

    def _has_all(self, powers: Powers, namespace: str) -> bool:
        """Whether the user has every power, so its pods need no inspection. This speeds up controllers."""
        if (key := (powers.resource, namespace)) not in self._namespace_wide:
            self._namespace_wide[key] = self._registry.policy.allows(self.user, powers.action("", namespace))
        return self._namespace_wide[key]
