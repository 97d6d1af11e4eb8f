"""Gets ready what a container needs besides its image: its variables, its command line and its volumes."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, TypeAlias

from berth import AsyncClient, api

# Variables from the node, given a pod, its IP, and what to call once that is worth asking again.
# Raises CannotStart until they are known.
NodeVariables: TypeAlias = Callable[[api.Pod, str, Callable[[], None]], Mapping[str, str]]


class Mount(NamedTuple):
    # On the node. It exists, and any subPath has been resolved without leaving its volume.
    source: Path
    target: str
    read_only: bool


class Setup(NamedTuple):
    """With every `$(VAR)` expanded."""

    command: list[str]
    args: list[str]
    env: dict[str, str]
    mounts: list[Mount]


class Supplies:
    """For the real runtimes. No method waits: one that can't answer yet raises CannotStart with the cause,
    and calls `changed` when it is worth asking again.
    """

    def __init__(
        self,
        client: AsyncClient,
        node: api.Node,
        state: Path,
        roots: Sequence[Path],
        variables: NodeVariables,
    ) -> None:
        """`state` is the node's state folder, and `roots` are its storage roots."""

    async def run(self) -> None:
        """Run until cancelled."""

    def setup(
        self, pod: api.Pod, container: api.Container, pod_ip: str, changed: Callable[[], None]
    ) -> Setup:
        return Setup([*container.command], [*container.args], {e.name: e.value for e in container.env}, [])

    def pull_secrets(self, pod: api.Pod, changed: Callable[[], None]) -> list[api.Secret]:
        """Those of the pod's `imagePullSecrets` that exist."""
        return []

    def release(self, uid: str) -> None:
        """Discard a pod's volumes, once nothing of it runs."""

    def keep_only(self, uids: set[str]) -> None:
        """Discard what an earlier agent left of any other pod."""
