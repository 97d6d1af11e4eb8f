"""What a caller asks to do, in the terms of Kubernetes' roles."""

from __future__ import annotations

from typing import NamedTuple

from berth import api
from berth.errors import Forbidden
from berth.machinery.kinds import Kind

RBAC = "rbac.authorization.k8s.io"
AUTHENTICATION, AUTHORIZATION = "authentication.k8s.io", "authorization.k8s.io"
BERTH = "berth.dev"
METRICS = "metrics.k8s.io"


class Action(NamedTuple):
    verb: str
    group: str
    # With any subresource: `pods/log`.
    resource: str
    namespace: str = ""
    name: str = ""
    # Set if a list or watch selects one node: by its pods' `spec.nodeName`, or its volumes' worker label.
    node: str = ""

    @classmethod
    def on(cls, verb: str, kind: Kind, namespace: str = "", name: str = "", subresource: str = "") -> Action:
        if not kind.namespaced:
            # As in Kubernetes, rights within a namespace extend to the Namespace itself.
            namespace = name if kind.message is api.Namespace else ""
        return cls(
            verb, kind.group, f"{kind.plural}/{subresource}" if subresource else kind.plural, namespace, name
        )

    def refusal(self, user: str, why: str = "") -> Forbidden:
        """The error for a user who may not do this, worded as Kubernetes does."""
        what = f"{self.resource.partition('/')[0]}.{self.group}".rstrip(".")
        if self.name:
            what += f' "{self.name[:253]}"'
        scope = f'in the namespace "{self.namespace[:253]}"' if self.namespace else "at the cluster scope"
        cannot = f'cannot {self.verb} resource "{self.resource}" in API group "{self.group}" {scope}'
        return Forbidden(f'{what} is forbidden: User "{user}" {why or cannot}')


class Powers(NamedTuple):
    """A family of permissions that privileged pod settings need.

    Each power is the RBAC verb `use` on one resourceName of `resource`.
    """

    noun: str
    resource: str
    # The built-in ClusterRole that has them all.
    role: str

    def action(self, power: str, namespace: str) -> Action:
        return Action("use", BERTH, self.resource, namespace, power)
