"""An agent's flags, once they are checked."""

from dataclasses import dataclass
from pathlib import Path

# As `--node-port-address`: the address that the node registers with.
NODE_ADDRESS = "node"


@dataclass(frozen=True)
class Options:
    name: str
    simulated_nodes: int
    connection: Path | None
    cri: str | None
    simulate: bool
    capacity: dict[str, str]
    reserved: dict[str, str]
    labels: dict[str, str]
    # Each is a key, a value and an effect.
    taints: list[tuple[str, str, str]]
    storage_roots: list[Path]
    node_timeout: int
    pressure_checks: bool
    # The high one and the low one.
    image_gc_thresholds: tuple[int, int]
    allow_root: bool
    hidden: list[Path]
    node_port_address: str
    proxy_mode: str
