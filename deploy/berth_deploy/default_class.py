"""The StorageClass that a cluster starts with. Run as a program, it waits for the cluster in BERTH_HOME."""

import contextlib
import sys

from berth import Client, api
from berth.conventions import volumes
from berth.errors import AlreadyExists, BerthError

NAME = "standard"
# An annotation rather than a file, so that a class that the user deleted stays deleted after a restore.
_OFFERED = "berth.dev/default-class-offered"


def offer(client: Client) -> None:
    """Create the class, once in the cluster's life, unless there is a default already."""
    system = client.get("Namespace", "kube-system")
    if _OFFERED in system.metadata.annotations:
        return
    if not any(map(volumes.is_default, client.list("StorageClass"))):
        standard = api.StorageClass(
            metadata=api.ObjectMeta(name=NAME, annotations={volumes.DEFAULT_CLASS: "true"}),
            provisioner=volumes.LOCAL_PROVISIONER,
            volume_binding_mode="WaitForFirstConsumer",
            reclaim_policy="Delete",
        )
        with contextlib.suppress(AlreadyExists):
            client.create(standard)
    system.metadata.annotations[_OFFERED] = "true"
    client.update(system)


if __name__ == "__main__":
    try:
        with Client(retry_for=None) as client:
            offer(client)
    except BerthError as failure:
        sys.exit(f"error: {failure}")
