"""Makes and reclaims the volumes that live on this agent's nodes."""

from collections.abc import Sequence
from pathlib import Path

from berth import AsyncClient


async def serve(client: AsyncClient, nodes: Sequence[str], roots: Sequence[Path], simulated: bool) -> None:
    """Run until cancelled. Data is made and deleted only under `roots`; `simulated` nodes have no data."""
