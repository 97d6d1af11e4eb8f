"""The backlogs, as manifests that both control planes are given."""

from collections.abc import Callable
from typing import NamedTuple

HOST, ZONE = "kubernetes.io/hostname", "topology.kubernetes.io/zone"
NODES = 5000
ENDS_AT_ONCE = {"berth.dev/simulated-seconds": "0"}
_TEAMS, _QUEUES = 1000, 100


def nodes(count):
    room = {"cpu": "32", "memory": "128Gi", "pods": "110"}
    for number in range(count):
        name = f"node-{number:05}"
        yield {
            "apiVersion": "v1",
            "kind": "Node",
            "metadata": {"name": name, "labels": {HOST: name, ZONE: f"zone-{number % 3}"}},
            "status": {
                "capacity": room,
                "allocatable": room,
                "conditions": [{"type": "Ready", "status": "True"}],
            },
        }


def pod(name, app="web", cpu="100m", memory="500Mi", **spec):
    container = {"name": "app", "image": "app:1", "resources": {"requests": {"cpu": cpu, "memory": memory}}}
    # No agent runs, and with no grace a victim is gone at once.
    spec = {"containers": [container], "terminationGracePeriodSeconds": 0, **spec}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "labels": {"app": app}},
        "spec": spec,
    }


def deployment(name, replicas, **requests):
    labels, containers = {"app": name}, pod(name, **requests)["spec"]["containers"]
    template = {"metadata": {"labels": labels}, "spec": {"containers": containers}}
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name},
        "spec": {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template},
    }


def job(name):
    spec = {"containers": pod(name)["spec"]["containers"], "restartPolicy": "Never"}
    template = {"metadata": {"annotations": ENDS_AT_ONCE}, "spec": spec}
    return {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": name},
        "spec": {"template": template},
    }


def _term(app, key):
    return {"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": key}


def _required(side, app, key):
    return {side: {"requiredDuringSchedulingIgnoredDuringExecution": [_term(app, key)]}}


def _preferred(side, app, key):
    return {
        side: {
            "preferredDuringSchedulingIgnoredDuringExecution": [
                {"weight": 50, "podAffinityTerm": _term(app, key)}
            ]
        }
    }


def _priority_class(name, value):
    return {
        "apiVersion": "scheduling.k8s.io/v1",
        "kind": "PriorityClass",
        "metadata": {"name": name},
        "value": value,
    }


def identical(count):
    return [pod(f"pod-{number:06}") for number in range(count)]


def different(count):
    return [pod(f"pod-{n:06}", cpu=f"{100 + n % 100}m", memory=f"{500 + n // 100}Mi") for n in range(count)]


def spread(count):
    rule = {"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule", **_term("web", ZONE)}
    return [pod(f"pod-{number:06}", topologySpreadConstraints=[rule]) for number in range(count)]


def apart(count):
    return [
        pod(f"pod-{number:06}", affinity=_required("podAntiAffinity", "web", HOST)) for number in range(count)
    ]


def _apps(count):
    return max(count // 10, 1)


def mixed(count):
    """A fifth of the apps has each of four rules, and a fifth has only its Service's default spread."""

    def rules(number):
        own, other = f"app-{number}", f"app-{(number + 1) % _apps(count)}"
        return (
            _required("podAntiAffinity", own, HOST),
            _required("podAffinity", own, ZONE),
            _preferred("podAntiAffinity", own, HOST),
            _preferred("podAffinity", other, ZONE),
            {},
        )[number % 5]

    numbers = (each % _apps(count) for each in range(count))
    return [pod(f"pod-{n:06}", f"app-{number}", affinity=rules(number)) for n, number in enumerate(numbers)]


def _services(_nodes, count):
    def service(app):
        spec = {"selector": {"app": app}, "ports": [{"port": 80}]}
        return {"apiVersion": "v1", "kind": "Service", "metadata": {"name": app}, "spec": spec}

    return [[service(f"app-{number}") for number in range(_apps(count))]]


def preempting(count):
    return [pod(f"pod-{number:06}", cpu="8", priorityClassName="high") for number in range(count)]


def _filled(node_count, _count):
    """Four pods take all of each node's CPU."""
    low = [
        pod(f"low-{number:06}", "low", cpu="8", priorityClassName="low", nodeName=f"node-{number // 4:05}")
        for number in range(4 * node_count)
    ]
    return [[_priority_class("low", 1), _priority_class("high", 1000)], low]


def _hopeless(_nodes, count):
    # Their names sort first, since a scheduler that starts on a backlog may take it in that order.
    return [[pod(f"huge-{number:06}", "huge", cpu="64") for number in range(count // 5)]]


def queued(count):
    pods = identical(count)
    for number, each in enumerate(pods):
        each["metadata"]["namespace"] = f"team-{number * _TEAMS // count:04}"
    return pods


def _queues(_nodes, count):
    """One cohort, with a twentieth to spare. Every other queue has to borrow for half of its pods."""

    def kueue(kind, name, spec, **metadata):
        metadata["name"] = name
        return {"apiVersion": "kueue.x-k8s.io/v1beta2", "kind": kind, "metadata": metadata, "spec": spec}

    def cluster_queue(number):
        pods = int(count / _QUEUES * (1.6 if number % 2 else 0.5))
        amounts = {"cpu": f"{100 * pods}m", "memory": f"{500 * pods}Mi"}
        quotas = [{"name": name, "nominalQuota": amount} for name, amount in amounts.items()]
        group = {"coveredResources": [*amounts], "flavors": [{"name": "any", "resources": quotas}]}
        spec = {"namespaceSelector": {}, "cohortName": "all", "resourceGroups": [group]}
        return kueue("ClusterQueue", f"queue-{number}", spec)

    teams = {f"team-{number:04}": f"queue-{number % _QUEUES}" for number in range(_TEAMS)}
    return [
        [{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": team}} for team in teams],
        [kueue("ResourceFlavor", "any", {}), *map(cluster_queue, range(_QUEUES))],
        [kueue("LocalQueue", "default", {"clusterQueue": to}, namespace=team) for team, to in teams.items()],
    ]


class Backlog(NamedTuple):
    title: str
    count: int
    # How many times the peer's rate Berth is to reach.
    target: float
    pods: Callable
    # From the numbers of nodes and pods: lists of objects to create first, one list after the other.
    before: Callable = lambda _nodes, _count: []
    preempts: bool = False
    # For what Kubernetes lacks: the backlog whose rate on Berth takes the place of the peer's.
    baseline: str = ""


BACKLOGS = {
    "identical": Backlog("{:,} identical pods", 10_000, 45, identical),
    "different": Backlog("{:,} pods, each with different requests", 10_000, 20, different),
    "spread": Backlog("{:,} pods with hard zone spread", 5000, 40, spread),
    "apart": Backlog("{:,} pods with required anti-affinity by host", 2000, 40, apart),
    "mixed": Backlog(
        "{:,} pods of interleaved apps, with Services and mixed (anti-)affinity", 5000, 10, mixed, _services
    ),
    "preempting": Backlog(
        "{:,} pods that each preempt on a full cluster", 1000, 5, preempting, _filled, True
    ),
    "blocked": Backlog(
        "{:,} identical pods behind a fifth as many that never fit", 10_000, 15, identical, _hopeless
    ),
    "queues": Backlog(
        "{:,} identical pods of 1,000 namespaces in 100 queues",
        10_000,
        0.8,
        queued,
        _queues,
        False,
        "identical",
    ),
}
