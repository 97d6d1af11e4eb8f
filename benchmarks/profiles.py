"""In the simulator, each shipped profile beside the default, on its own aim."""

import argparse
import dataclasses
import random
import statistics
import time

from berth import api
from berth_scheduler.plugins import DEFAULT_PROFILE
from berth_scheduler.shipped import SHIPPED, edge, load_aware, multi_cloud
from berth_sim.cluster import Cluster
from berth_sim.whatif import dumps
from tests.scheduler import builders

_CITIES = {
    "london": "51.5/-0.1",
    "paris": "48.9/2.4",
    "berlin": "52.5/13.4",
    "madrid": "40.4/-3.7",
    "rome": "41.9/12.5",
    "warsaw": "52.2/21.0",
    "stockholm": "59.3/18.1",
    "athens": "38.0/23.7",
    "dublin": "53.3/-6.3",
    "lisbon": "38.7/-9.1",
}
# Made up, for a CPU and an hour.
_PRICES = {
    "a/east": 0.030,
    "a/west": 0.034,
    "b/east": 0.038,
    "b/north": 0.042,
    "c/west": 0.046,
    "c/south": 0.055,
}
_HOT = 0.8


class OneByOne:
    """A simulated cluster in which each pod runs before the next comes."""

    def __init__(self, profile, seed, nodes):
        self._name = profile.scheduler_name
        self._cluster = Cluster(dumps.store_of(nodes), [dataclasses.replace(profile, seed=seed)], ())
        self.nodes = self._cluster.scheduler.core.table_for_monitors()

    def place(self, pod):
        """The pod, once it runs. One that fits nowhere is deleted, and gives None."""
        store = self._cluster.store
        pod.spec.scheduler_name = self._name
        store.create(pod)
        self._cluster.settle()
        pod = store.get(api.Pod, "default", pod.metadata.name)
        return pod if pod.status.phase == "Running" else store.remove(pod)


def hot_nodes(profile, seed):
    """100 nodes of 32 CPU. 40 workloads all request 2 CPU a pod, and really use from 0.2 to 5."""
    chance, real = random.Random(seed), {}
    names = [f"node-{number}" for number in range(100)]
    cluster = OneByOne(profile, seed, [builders.node(each, 32, "128Gi") for each in names])
    nodes, uses = cluster.nodes, [200 * 25 ** (number / 39) for number in range(40)]
    # 1,300 pods, and a measurement, off by up to a fifth, after every 65.
    for number in range(1300):
        app = chance.randrange(len(uses))
        pod = cluster.place(builders.pod(f"pod-{number}", 2, "1Gi", labels={"app": str(app)}))
        real[pod.metadata.uid] = uses[app]
        if profile.monitors and number % 65 == 64:
            for row in nodes.by_name():
                seen = {uid: int(real[uid] * chance.uniform(0.8, 1.2)) for uid in nodes.infos[row].pods}
                containers = [api.ContainerUsage(pod_uid=uid, cpu_millis=each) for uid, each in seen.items()]
                usage = api.NodeUsage(cpu_millis=sum(seen.values()), containers=containers)
                nodes.index(load_aware.Load).review(row, usage, warm_before=time.time())
            nodes.index(load_aware.Load).learn()
    shares = [sum(map(real.get, nodes.infos[row].pods)) / 32_000 for row in nodes.by_name()]
    return {
        f"Nodes of 100 that use over {_HOT:.0%} of their CPU": sum(each > _HOT for each in shares),
        "The hottest node, % of its CPU": 100 * max(shares),
    }


def latency(profile, seed):
    """Ten cities with three nodes each. 300 pods, each with users in one city or two, fill 62% of them."""
    chance, site_map, nodes = random.Random(seed), edge.SiteMap(), []
    for city, point in _CITIES.items():
        for number in range(3):
            node = builders.node(f"{city}-{number}", 16, "64Gi", labels={edge.SITE_LABEL: city})
            node.metadata.annotations[edge.COORDINATES] = point
            nodes.append(node)
    cluster, means = OneByOne(profile, seed, nodes), []
    for number in range(300):
        pod, users = builders.pod(f"pod-{number}", 1, "1Gi"), chance.sample([*_CITIES], chance.choice((1, 2)))
        pod.metadata.annotations[edge.USERS] = ",".join(users)
        here = site_map(cluster.nodes.node(cluster.place(pod).spec.node_name))
        means.append(
            statistics.mean(site_map.latency(here, site_map.find(each, cluster.nodes)) for each in users)
        )
    return {"Mean round trip to a pod's users, ms": statistics.mean(means)}


def cost(profile, seed):
    """Six regions of three providers, ten nodes each. 480 pods fill half, and one in four has data."""
    chance, nodes = random.Random(seed), []
    keys = multi_cloud.PROVIDER_LABEL, multi_cloud.REGION_LABEL, multi_cloud.PRICE_LABEL
    for place, price in _PRICES.items():
        labels = dict(zip(keys, (*place.split("/"), str(price)), strict=True))
        nodes += [
            builders.node(f"{place.replace('/', '.')}-{n}", 16, "64Gi", labels=labels) for n in range(10)
        ]
    cluster, total, near = OneByOne(profile, seed, nodes), 0, []
    for number in range(480):
        pod, data = builders.pod(f"pod-{number}", 1, "1Gi"), number % 4 == 0 and chance.choice([*_PRICES])
        pod.metadata.annotations.update({multi_cloud.DATA: data} if data else {})
        place = cluster.place(pod).spec.node_name.rpartition("-")[0].replace(".", "/")
        total += _PRICES[place]
        near += [place == data] if data else []
    return {
        "Price of the CPU requested, an hour": total,
        "Pods in their data's region, %": 100 * statistics.mean(near),
    }


SCENARIOS = {"load-aware": hot_nodes, "edge": latency, "multi-cloud": cost}


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.profiles", description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    seeds = range(1, 1 + max(parser.parse_args().seeds, 1))
    print(f"| Profile | Mean of {len(seeds)} seeds | Default | The profile |\n|{' --- |' * 4}")
    for name, scenario in SCENARIOS.items():
        runs = [[scenario(profile, seed) for seed in seeds] for profile in (DEFAULT_PROFILE, SHIPPED[name])]
        for figure in runs[0][0]:
            means = (f"{statistics.mean(run[figure] for run in each):.1f}" for each in runs)
            print(f"| {name} | {figure} | {' | '.join(means)} |")


if __name__ == "__main__":
    main()
