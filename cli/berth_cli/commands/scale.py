"""`berth scale`."""

from __future__ import annotations

from typing import Annotated

from typer import Option

from berth.errors import Invalid, NotFound
from berth.machinery.kinds import SCALED, Object
from berth_cli.parsing import options
from berth_cli.resources import session, targets


def scale(
    replicas: Annotated[
        int, Option(metavar="N", help="How many pods to keep.", min=0, max=options.LARGEST_INT32)
    ],
    resources: options.Resources = None,
    current_replicas: Annotated[
        int, Option(metavar="N", help="Scale only from this size; -1 for any.", min=-1)
    ] = -1,
    namespace: options.Namespace = "",
    everything: options.Everything = False,
    selector: options.Selector = "",
    files: options.Files = None,
    recursive: options.Recursive = False,
) -> None:
    """Resize a Deployment, ReplicaSet or StatefulSet."""

    def resize(obj: Object) -> str:
        if not isinstance(obj, SCALED):
            raise Invalid("only a Deployment, ReplicaSet or StatefulSet can be scaled")
        if current_replicas not in (-1, obj.spec.replicas):
            raise Invalid(f"expected replicas to be {current_replicas}, was {obj.spec.replicas}")
        obj.spec.replicas = replicas
        return "scaled"

    asked = targets.parse(
        resources, namespace, labels=selector, files=files, recursive=recursive, everything=everything
    )
    with session.start() as cluster:
        found = cluster.find(asked)
        if not found and not cluster.failures.count:
            raise NotFound("no objects passed to scale")
        cluster.edit(found, resize)
