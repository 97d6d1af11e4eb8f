"""Nobody grants more than they hold, unless they may `escalate` or `bind` that role."""

from collections.abc import Iterable

from berth import api
from berth.machinery import kinds
from berth.machinery.kinds import Object
from berth_apiserver.access import rbac
from berth_apiserver.access.actions import RBAC, Action
from berth_apiserver.access.rbac import Policy, Rule
from berth_apiserver.access.users import User
from berth_apiserver.writes.step import View

_ROLE, _CLUSTER_ROLE = kinds.find("roles"), kinds.find("clusterroles")


def denial_reason(policy: Policy, user: User, new: Object, old: Object, view: View) -> str | None:
    """Why the user may not write this role or binding."""
    if old and _grant(old) == _grant(new):
        return None
    namespace = new.metadata.namespace
    wanted: Iterable[Rule]
    if isinstance(new, rbac.Role):
        exemption = Action("escalate", RBAC, kinds.of(new).plural, namespace, new.metadata.name)
        # Such a role grows by itself, with any role that is made later.
        grows = isinstance(new, api.ClusterRole) and new.HasField("aggregation_rule")
        wanted = rbac.EVERYTHING if grows else map(Rule.of, new.rules)
    else:
        name = rbac.role_name(new)
        kind = _ROLE if name[0] else _CLUSTER_ROLE
        exemption = Action("bind", RBAC, kind.plural, namespace, name[1])
        # The binding may commit though an earlier item's change to its role does not.
        roles = [*filter(None, (view.get(kind, name), view.cache.get(kind, name)))]
        if not roles and not policy.allows(user, exemption):
            return f'cannot bind the {kind.name} "{name[1]}", which does not exist: create it first'
        wanted = (rule for role in roles for rule in policy.rules_of(role))
    if policy.allows(user, exemption):
        return None
    lacking = rbac.first_not_held(wanted, policy.rules(user, namespace))
    return lacking and f"is attempting to grant RBAC permissions not currently held: {lacking}"


def _grant(obj: Object) -> object:
    """The parts that decide who may do what. Labels count, since they aggregate a ClusterRole into others."""
    if isinstance(obj, api.ClusterRole):
        return obj.rules, obj.aggregation_rule, dict(obj.metadata.labels)
    return obj.rules if isinstance(obj, api.Role) else obj.subjects
