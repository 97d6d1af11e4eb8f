"""What pods ask of GPUs, and how much of each device is free. Amounts are thousandths of a device."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from berth.conventions import gpus
from berth_scheduler.framework import (
    ClusterEvent,
    Column,
    Filter,
    Index,
    Mask,
    NodeInfo,
    NodeTable,
    Reads,
    Rows,
    Shape,
    Unplaceable,
)

RESOURCE, FRACTION, WHOLE = gpus.RESOURCE, gpus.FRACTION, gpus.WHOLE
DEVICES = "berth.dev/gpu-devices"
# Only this many of a node's devices are shared out in fractions, and scored.
MAX_DEVICES = 16
# A node that reports more is counting something else, such as megabytes. The rest get no numbers.
_MAX_NUMBERED = 1024

_NUMBERS = {str(at): at for at in range(_MAX_NUMBERED)}
_NO_DEVICE = "node(s) had no GPU with enough free"


class Ask(NamedTuple):
    """This much of each of so many devices."""

    share: int
    devices: int
    # Whether it is asked for by annotation, which NodeResourcesFit doesn't count. The share may be whole.
    is_fraction: bool = False


NOTHING = Ask(0, 0)


@lru_cache(4096)
def _ask(fraction: str | None, whole: int) -> Ask | str:
    if fraction is None:
        return Ask(WHOLE, whole) if whole else NOTHING
    if whole:
        return f"annotation {FRACTION} can't be used together with a request for {RESOURCE}"
    if not (share := gpus.thousandths(fraction)):
        return f"annotation {FRACTION} must be from 0.001 to 1, as in 0.25"
    return Ask(share, 1, True)


def may_ask(pod: Shape) -> bool:
    """This must be quick: it runs for every pod of every profile."""
    return RESOURCE in pod.requests or FRACTION in pod.annotations


def ask_of(pod: Shape) -> Ask:
    """A fraction that can't be read counts as none."""
    whole = pod.requests.get(RESOURCE, 0)
    found = _ask(pod.annotations.get(FRACTION), whole)
    return found if isinstance(found, Ask) else Ask(WHOLE, whole) if whole else NOTHING


def tightest(free: list[int], ask: Ask) -> list[int]:
    """The fullest devices that have room, or else the emptiest."""
    order = sorted(range(len(free)), key=lambda at: (free[at] < ask.share, abs(free[at] - ask.share)))
    return order[: ask.devices]


def free_on(info: NodeInfo) -> list[int]:
    """A pod that was given no devices, as when it named its own node, is taken to be where it fits best."""
    free, unbooked = [WHOLE] * min(info.allocatable.get(RESOURCE, 0), _MAX_NUMBERED), []
    for pod in (each.shape for each in info.pods.values()) if free else ():
        if (ask := ask_of(pod)).devices:
            named = {*pod.annotations.get(DEVICES, "").split(",")}
            booked = [at for name in named if (at := _NUMBERS.get(name, len(free))) < len(free)]
            if len(booked) != ask.devices:
                unbooked.append(ask)
                continue
            for at in booked:
                free[at] -= ask.share
    for ask in sorted(unbooked, reverse=True):
        for at in tightest(free, ask):
            free[at] -= ask.share
    return [max(each, 0) for each in free]


class Devices(Index):
    def __init__(self, nodes: NodeTable) -> None:
        super().__init__(nodes)
        self._column = Column(nodes.usage_changes, self._compute)
        self._whole = Column(nodes.usage_changes, self._count_whole)

    def whole(self, rows: Rows) -> Any:
        """How many devices are wholly free. Infinite where none is shared: NodeResourcesFit counts those."""
        return self._whole.read()[rows]

    def _count_whole(self, rows: Rows) -> Any:
        if not isinstance(rows, int):
            return np.fromiter(map(self._count_whole, np.arange(len(self.nodes.infos))[rows].tolist()), float)
        info = self.nodes.infos[rows]
        is_shared = RESOURCE in info.allocatable and any(
            FRACTION in pod.shape.annotations for pod in info.pods.values()
        )
        return free_on(info).count(WHOLE) if is_shared else np.inf

    def free(self, rows: Rows) -> NDArray[np.intp]:
        """(rows, MAX_DEVICES), with 0 for devices that aren't there."""
        found: NDArray[np.intp] = self._column.read()[rows]
        return found

    def _compute(self, rows: Rows) -> Any:
        if isinstance(rows, int):
            return [*free_on(self.nodes.infos[rows]), *[0] * MAX_DEVICES][:MAX_DEVICES]
        each = [self._compute(row) for row in np.arange(len(self.nodes.infos))[rows].tolist()]
        return np.array(each, np.intp).reshape(-1, MAX_DEVICES)


class DevicesFit(Filter[Ask]):
    name = "GpuDevices"
    reads = Reads.USAGE
    wakes_on = ClusterEvent.POD_LEFT | ClusterEvent.NODE_ALLOCATABLE

    def prepare(self, pod: Shape, nodes: NodeTable) -> Ask | None:
        if not may_ask(pod):
            return None
        ask = _ask(pod.annotations.get(FRACTION), pod.requests.get(RESOURCE, 0))
        if isinstance(ask, str):
            raise Unplaceable(ask)
        return ask if ask.devices else None

    def filter(self, need: Ask, nodes: NodeTable, rows: Rows) -> dict[str, Mask]:
        devices = nodes.index(Devices)
        if need.is_fraction:
            return {_NO_DEVICE: devices.free(rows).max(axis=-1) < need.share}
        return {_NO_DEVICE: devices.whole(rows) < need.devices}

    def evicting_may_help(self, need: Ask, reason: str, nodes: NodeTable, rows: Rows) -> Mask:
        columns = nodes.resource(RESOURCE)
        return columns.divisor[rows] * columns.offered[rows] >= need.devices

    def particulars(self, need: Ask, reason: str, nodes: NodeTable, row: int) -> str:
        free = free_on(nodes.infos[row])
        if not free:
            return "has no GPU"
        if need.share == WHOLE:
            return f"needs {need.devices} whole, and has {free.count(WHOLE)}"
        return f"needs {need.share / WHOLE:g} of one, and the emptiest has {max(free) / WHOLE:g} free"
