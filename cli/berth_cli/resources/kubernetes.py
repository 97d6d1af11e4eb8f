"""A live Kubernetes cluster as the source of a what-if, in place of a dump."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from berth.errors import Invalid

if TYPE_CHECKING:
    from berth.manifests import Document


class Live(NamedTuple):
    documents: list[Document]
    # The namespace of the kubeconfig context.
    namespace: str
    # The kinds that the user may not list.
    forbidden: list[str]

    def adopt(self, manifests: Iterable[Document], namespace: str) -> None:
        """As in kubectl, default the manifests to the context's namespace, unless -n is given."""
        for each in () if namespace or self.namespace == "default" else manifests:
            if isinstance(meta := each.manifest.get("metadata"), dict) and not meta.get("namespace"):
                meta["namespace"] = self.namespace


class _NoPosition(NamedTuple):
    """A placeholder source position, for an object that came from a server and not from a file."""

    line: int = 1
    children: Mapping[str | int, _NoPosition] = {}


def read(kubeconfig: str | None, context: str, dumps: Sequence[str] | None) -> Live | None:
    """The cluster that the flags name, if they name one. An empty `kubeconfig` is kubectl's own."""
    if dumps and (kubeconfig or context):
        raise Invalid("--cluster reads a dump, and --kubeconfig and --context a live cluster: give only one")
    if dumps or (kubeconfig is None and not context):
        return None
    from berth.manifests import Document
    from berth_scheduler.kubernetes import listing
    from berth_scheduler.kubernetes.credentials import Kubeconfig
    from berth_sim.whatif.dumps import ALL_KINDS

    found = listing.read(Kubeconfig(kubeconfig or "", context), ALL_KINDS)
    documents = [Document(each, found.server, _NoPosition) for each in found.manifests]
    return Live(documents, found.namespace, found.forbidden)
