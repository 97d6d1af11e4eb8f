"""The nodes that a trace runs on."""

from collections import Counter

from berth import api
from berth.conventions import placement
from berth.errors import Invalid
from berth.machinery import quantity
from berth_sim.replay.trace import CPU, GPU, MEMORY, Amounts
from berth_sim.replay.workload import quantities
from berth_sim.store import Store

MOST_NODES = 200_000
_PODS = 110


def size_of(text: str) -> Amounts:
    """From the value of `--node-size`. Raises Invalid."""
    size = {}
    for part in text.split(","):
        name, equals, value = (each.strip() for each in part.partition("="))
        name = GPU if name == "gpu" else name
        if not equals or not (name in (CPU, MEMORY, "pods", "ephemeral-storage") or "/" in name):
            raise Invalid(
                f'--node-size: "{part}" is not like cpu=32, memory=256Gi, gpu=8 or example.com/fpga=1'
            )
        try:
            size[name] = quantity.amount(name, value) / (1000 if name == CPU else 1)
        except Invalid as error:
            raise Invalid(f"--node-size: {error}") from None
        if size[name] < 0:
            raise Invalid(f"--node-size: {name} is negative")
    return size


def alike(count: int, size: Amounts) -> list[api.Node]:
    if count > MOST_NODES:
        raise Invalid(
            f"at most {MOST_NODES:,} nodes can be simulated, not {count:,}: give a larger --node-size"
        )
    # Allow more pods than a kubelet's default where needed, so that every CPU can run a one-CPU pod.
    room = quantities({"pods": max(_PODS, size.get(CPU, 0)), **size})
    names = (f"replay-{number:0{len(str(count))}}" for number in range(1, count + 1))
    return [
        api.Node(
            metadata={"name": name, "labels": {"kubernetes.io/hostname": name, "kubernetes.io/os": "linux"}},
            status={"capacity": room, "allocatable": room},
        )
        for name in names
    ]


def sizes(cluster: Store) -> list[Amounts]:
    """What each node can hold."""
    found = (placement.amounts(node.status.allocatable) for node in cluster.everywhere(api.Node))
    return [{name: each[name] / (1000 if name == CPU else 1) for name in sorted(each)} for each in found]


def capacity(cluster: Store) -> Amounts:
    total: Counter[str] = Counter()
    for size in sizes(cluster):
        total.update(size)
    return {name: amount for name, amount in total.items() if amount and name != "pods"}
