"""How much of a GPU cluster each policy fills, by the protocol of Weng et al. (USENIX ATC 2023).

The trace's pods are shuffled, and random repeats are added until they ask for 130% of the GPUs. They are
put to the simulator one by one, and none leaves. The folder is `data/csv` of
github.com/hkust-adsl/kubernetes-scheduler-simulator.
"""

import argparse
import csv
import dataclasses
import random
import statistics
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.profiles import OneByOne
from berth_scheduler.framework import Annotate, Reads, Scorer
from berth_scheduler.plugins.gpu import devices
from berth_scheduler.shipped import SHIPPED
from tests.scheduler import builders

_NODES, _PODS = "openb_node_list_gpu_node.csv", "openb_pod_list_default.csv"
_OVERLOAD = 1.3
_PUBLISHED = {"random": "87.47%", "best-fit": "93.08%", "gpu": "95.39% (FGD, told the sizes)"}


class BestFit(Scorer):
    """Theirs: the least CPU and GPU left, each as a share of the largest node's."""

    name, reads = "BestFit", Reads.USAGE

    def prepare(self, pod, nodes):
        return pod.requests.get("cpu", 0), int(np.prod(devices.ask_of(pod)[:2]))

    def score(self, need, nodes, rows):
        cpu = nodes.resource("cpu").free[rows] - need[0]
        gpu = nodes.index(devices.Devices).free(rows).sum(axis=-1) - need[1]
        return np.floor(100 * (1 - (cpu / 128_000 + gpu / 8000) / 2))


@dataclasses.dataclass
class Picker(Annotate):
    """The fullest devices that have room, or with `chance` any of those."""

    name = "Picker"
    chance: random.Random | None = None

    def annotations(self, pod, node, nodes):
        ask, free = devices.ask_of(pod), devices.free_on(nodes.infos[nodes.row_of(node)])
        roomy = [at for at, each in enumerate(free) if each >= ask.share]
        picked = self.chance.sample(roomy, ask.devices) if self.chance else devices.tightest(free, ask)
        return {devices.DEVICES: ",".join(map(str, picked))} if picked else {}


def profile(policy, seed):
    changes = {
        "random": {"weights": {}, "annotate": [Picker(random.Random(seed))]},
        "best-fit": {"weights": {BestFit(): 1}, "annotate": [Picker()]},
        "gpu": {},
    }
    return dataclasses.replace(SHIPPED["gpu"], **changes[policy])


def read(path):
    with path.open(newline="", encoding="utf-8-sig") as file:
        return [*csv.DictReader(file)]


def thousandths(row):
    return int(row["num_gpu"]) * int(row["gpu_milli"])


def arrivals(pods, capacity, seed):
    chance = random.Random(seed)
    order, asked = chance.sample(pods, len(pods)), sum(map(thousandths, pods))
    while (asked := asked + thousandths(repeat := chance.choice(pods))) <= _OVERLOAD * capacity:
        order.append(repeat)
    return order


def pod_of(name, row):
    is_fraction = 0 < thousandths(row) < devices.WHOLE
    whole = {devices.RESOURCE: row["num_gpu"]} if thousandths(row) and not is_fraction else None
    models = row["gpu_spec"].replace("|", " ")
    spec = {"affinity": builders.requiring(builders.term(f"model In {models}"))} if models else {}
    pod = builders.pod(
        name, f"{row['cpu_milli']}m", f"{row['memory_mib']}Mi", whole, scheduler_name="gpu", **spec
    )
    if whole:
        pod.spec.containers[0].resources.limits[devices.RESOURCE].string = row["num_gpu"]
    if is_fraction:
        pod.metadata.annotations[devices.FRACTION] = f"{thousandths(row) / devices.WHOLE:g}"
    return pod


def node_of(row):
    sizes = f"{row['cpu_milli']}m", f"{row['memory_mib']}Mi", 1000, {devices.RESOURCE: row["gpu"]}
    return builders.node(row["sn"], *sizes, labels={"model": row["model"]})


def allocated(nodes, pods, policy, seed):
    """The percentage of all GPU capacity."""
    counts = {row["sn"]: int(row["gpu"]) for row in nodes}
    cluster = OneByOne(profile(policy, seed), seed, map(node_of, nodes))
    capacity, booked = devices.WHOLE * sum(counts.values()), Counter()
    for number, row in enumerate(arrivals(pods, capacity, seed)):
        if (pod := cluster.place(pod_of(f"pod-{number}", row))) and thousandths(row):
            node, given = pod.spec.node_name, {*pod.metadata.annotations[devices.DEVICES].split(",")}
            assert len(given) == int(row["num_gpu"]) and max(map(int, given)) < counts[node]
            booked.update({(node, each): int(row["gpu_milli"]) for each in given})
    assert max(booked.values()) <= devices.WHOLE, "a device is overbooked"
    return 100 * booked.total() / capacity


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gpu", description=__doc__)
    parser.add_argument("folder", type=Path, help=f"it holds {_NODES} and {_PODS}")
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=1)
    parser.add_argument("--policy", choices=_PUBLISHED, action="append", help="Default: all")
    flags = parser.parse_args()
    try:
        nodes, pods = read(flags.folder / _NODES), read(flags.folder / _PODS)
    except OSError as error:
        parser.error(f"cannot read {error.filename}: {error.strerror}. See --help for where to get it")
    seeds = range(flags.first_seed, flags.first_seed + max(flags.seeds, 1))
    print(f"| Policy | GPU allocated: mean of {len(seeds)} seeds (range) | Published |\n| --- | --- | --- |")
    with ProcessPoolExecutor() as pool:
        for policy in flags.policy or _PUBLISHED:
            found = sorted(pool.map(partial(allocated, nodes, pods, policy), seeds))
            figure = f"{statistics.mean(found):.2f}% ({found[0]:.2f} to {found[-1]:.2f})"
            print(f"| {policy} | {figure} | {_PUBLISHED[policy]} |", flush=True)


if __name__ == "__main__":
    main()
