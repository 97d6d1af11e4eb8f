"""The kinds that are read from Kubernetes, and where its REST API has them."""

from typing import NamedTuple
from urllib.parse import quote

from berth import api
from berth.machinery import kinds
from berth.machinery.kinds import Object


class Resource(NamedTuple):
    api_version: str
    plural: str
    # None for a kind that Berth has no message for.
    message: type[Object] | None = None

    @classmethod
    def of(cls, message: type[Object]) -> "Resource":
        kind = kinds.of(message())
        return cls(kind.api_version, kind.plural, message)

    @property
    def root(self) -> str:
        return f"/apis/{self.api_version}" if "/" in self.api_version else f"/api/{self.api_version}"

    @property
    def is_optional(self) -> bool:
        """Whether a cluster may lack it. Such kinds are read as JSON, as custom resources must be."""
        return self.message in (None, api.PodGroup, api.UsageRecord, *kinds.QUEUES)

    def path(self, namespace: str = "", name: str = "") -> str:
        within = f"/namespaces/{quote(namespace, safe='')}" if namespace else ""
        return f"{self.root}{within}/{self.plural}/{quote(name, safe='')}".removesuffix("/")

    def __str__(self) -> str:
        """As RBAC's errors name it."""
        return f"{self.plural}.{self.api_version.rpartition('/')[0]}".removesuffix(".")


PODS, EVENTS, LEASES = map(Resource.of, (api.Pod, api.Event, api.Lease))
ATTACHMENTS = Resource("storage.k8s.io/v1", "volumeattachments")
# These tell of pods that look ordinary, and need something that Berth cannot model.
OTHER_KINDS = (Resource("storage.k8s.io/v1", "csidrivers"), Resource("resource.k8s.io/v1", "deviceclasses"))
