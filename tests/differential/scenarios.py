"""A seed's small cluster, and a change to it. Everything bears the seed's label, and keeps to its nodes."""

import copy
import random
import re
from dataclasses import dataclass, field

SEED, ZONE, HOST = "seed", "topology.kubernetes.io/zone", "kubernetes.io/hostname"
UNREACHABLE = "node.kubernetes.io/unreachable"
# In millicores: what the LimitRange gives a container without a request, and what the RuntimeClass adds.
DEFAULT_CPU, OVERHEAD = 700, 300
_PRIORITIES = {"low": (-10, True), "high": (100, True), "polite": (200, False), "top": (1000, True)}
_TAINT = {"key": "dedicated", "value": "batch", "effect": "NoSchedule"}


def manifest(api_version, kind, name, seed, namespaced=True, **rest):
    metadata = {"name": name, "labels": {SEED: seed}} | ({"namespace": seed} if namespaced else {})
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **rest}


# What all seeds share.
COMMON = [
    *(
        manifest("scheduling.k8s.io/v1", "PriorityClass", name, "all", False, value=value)
        | {"preemptionPolicy": "PreemptLowerPriority" if preempts else "Never"}
        for name, (value, preempts) in _PRIORITIES.items()
    ),
    manifest("node.k8s.io/v1", "RuntimeClass", "sandbox", "all", False, handler="sandbox")
    | {"overhead": {"podFixed": {"cpu": f"{OVERHEAD}m"}}, "scheduling": {"nodeSelector": {"disk": "ssd"}}},
]


def name_of(obj):
    return obj["metadata"]["name"]


def workload_of(pod_name):
    return re.search(r"load\d+", pod_name)[0]


@dataclass
class Scenario:
    name: str
    nodes: list = field(default_factory=list)
    # Its namespace, volumes, budgets and LimitRange.
    surroundings: list = field(default_factory=list)
    workloads: list = field(default_factory=list)
    # For each workload, in order: the pods that start out on a node, as (name, node).
    placement: dict = field(default_factory=dict)
    # It is made once the first pods are there, or they would race for it.
    quota: dict | None = None
    change: str = ""
    applied: list = field(default_factory=list)
    # The node of an outage or a removal.
    node: str = ""


def generate(seed, plan):
    """`plan(cluster, manifests)` finds the first placement, which each cluster is then made to have."""
    draw = _Draw(seed)
    made = Scenario(draw.seed, nodes=[draw.node(number) for number in range(draw.randint(2, 5))])
    made.workloads = [draw.workload(first=True) for _ in range(draw.randint(2, 5))]
    made.surroundings = draw.surroundings(made)
    while True:
        answer = plan([*COMMON, *made.nodes, *made.surroundings], made.workloads)
        unwanted = {*map(workload_of, answer["preempted"])} | {
            name for name in map(workload_of, answer["pending"]) if name not in draw.may_wait
        }
        if not unwanted:
            break
        made.workloads = [each for each in made.workloads if name_of(each) != max(unwanted)]
    for name, node in sorted(answer["placed"].items()):
        made.placement.setdefault(workload_of(name), []).append((name.split("/")[1], node))
    _reserve_volumes(made)
    draw.change(made)
    return made


def _reserve_volumes(made):
    free = [each for each in made.surroundings if each["kind"] == "PersistentVolume"]
    for workload in made.workloads:
        if "volumeClaimTemplates" in workload["spec"]:
            for pod, node in made.placement.get(name_of(workload), ()):
                free.remove(volume := next(each for each in free if name_of(each).startswith(node)))
                volume["spec"]["claimRef"] = {"namespace": made.name, "name": f"data-{pod}"}


class _Draw(random.Random):
    def __init__(self, seed):
        super().__init__(seed)
        self.seed, self.count, self.may_wait = f"seed{seed}", 0, set()
        self.has_limit_range, self.has_volumes = self.chance(0.25), self.chance(0.35)

    def chance(self, share):
        return self.random() < share

    def node(self, number):
        name = f"{self.seed}-node{number}"
        room = {"cpu": self.choice("2344"), "memory": self.choice(["4Gi", "8Gi"]), "pods": self.choice("499")}
        status = {"capacity": room, "allocatable": room, "conditions": [{"type": "Ready", "status": "True"}]}
        node = manifest("v1", "Node", name, self.seed, False, status=status)
        node["spec"] = {"taints": [_TAINT]} if number and self.chance(0.2) else {}
        disk = self.choice(["ssd", "ssd", "hdd"])
        node["metadata"]["labels"] |= {HOST: name, ZONE: self.choice("abc"), "disk": disk}
        return node

    def surroundings(self, made):
        found = [manifest("v1", "Namespace", self.seed, self.seed, False)]
        if self.has_limit_range:
            limits = [{"type": "Container", "defaultRequest": {"cpu": f"{DEFAULT_CPU}m"}}]
            found.append(manifest("v1", "LimitRange", "defaults", self.seed, spec={"limits": limits}))
        if self.has_volumes:
            found.append(
                manifest("storage.k8s.io/v1", "StorageClass", self.seed, self.seed, False)
                | {"provisioner": "kubernetes.io/no-provisioner", "volumeBindingMode": "WaitForFirstConsumer"}
            )
            found += [self._volume(name_of(n), at) for n in made.nodes for at in range(self.randint(0, 2))]
        for workload in made.workloads:
            if "replicas" in workload["spec"] and self.chance(0.3):
                spec = {"selector": workload["spec"]["selector"], "minAvailable": self.randint(1, 3)}
                found.append(
                    manifest("policy/v1", "PodDisruptionBudget", name_of(workload), self.seed, spec=spec)
                )
        return found

    def _volume(self, node, number):
        term = {"matchExpressions": [{"key": HOST, "operator": "In", "values": [node]}]}
        spec = {
            "capacity": {"storage": "1Gi"},
            "accessModes": ["ReadWriteOnce"],
            "storageClassName": self.seed,
            "local": {"path": f"/mnt/{number}"},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [term]}},
        }
        return manifest("v1", "PersistentVolume", f"{node}-{number}", self.seed, False, spec=spec)

    def workload(self, first=False):
        kind = self.choices(["Deployment", "StatefulSet", "DaemonSet", "Job"], [5, 3, 1.2, 1])[0]
        name, self.count = f"load{self.count}", self.count + 1
        labels = {SEED: self.seed, "app": name}
        pod = self._pod(name, kind, first)
        spec = {"template": {"metadata": {"labels": labels}, "spec": pod}}
        if kind == "Job":
            # Few, since each pod that a Job loses doubles its pause of 10 s.
            spec["parallelism"], pod["restartPolicy"] = self.randint(1, 2 if first else 5), "Never"
            return manifest("batch/v1", kind, name, self.seed, spec=spec)
        spec["selector"] = {"matchLabels": dict(labels)}
        if kind != "DaemonSet":
            spec["replicas"] = self.randint(1, 4 if first else 6)
        if kind == "Deployment":
            surge, down = self.choice([("25%", "25%"), (1, 0), (0, 1), (2, 1), ("100%", 0)])
            rolling = {"type": "RollingUpdate", "rollingUpdate": {"maxSurge": surge, "maxUnavailable": down}}
            spec["strategy"] = {"type": "Recreate"} if self.chance(0.1) else rolling
        if kind == "StatefulSet":
            spec |= {"serviceName": name, "podManagementPolicy": self.choice(["OrderedReady", "Parallel"])}
            if self.has_volumes and self.chance(0.8):
                claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
                claim["storageClassName"] = self.seed
                spec["volumeClaimTemplates"] = [{"metadata": {"name": "data"}, "spec": claim}]
        elif kind == "Deployment" and self.chance(0.5):
            self.may_wait.add(name)
        return manifest("apps/v1", kind, name, self.seed, spec=spec)

    def _pod(self, name, kind, first):
        container = {"name": "main", "image": "example.invalid/app:1"}
        if self.chance(0.6 if self.has_limit_range else 0.95):
            cpu = self.choice([100, 250, 500] if kind == "DaemonSet" else [250, 500, 900, 1000, 1500])
            cpu += 0 if first else self.choice([0, 500, 1000])
            memory = self.choice(["128Mi", "512Mi", "1Gi", "3Gi"][: 2 if kind == "DaemonSet" else 4])
            container["resources"] = {"requests": {"cpu": f"{cpu}m", "memory": memory}}
        if self.chance(0.12):
            container["ports"] = [{"containerPort": 80, "hostPort": self.choice([8080, 8081])}]
        # In place of the usual five minutes.
        leaves = {"key": UNREACHABLE, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": 0}
        pod = {"containers": [container], "nodeSelector": {SEED: self.seed}, "tolerations": []}
        pod["tolerations"] += [leaves] * (kind != "DaemonSet") + [_TAINT] * self.chance(0.35)
        if self.chance(0.5 if first else 0.85):
            classes = ["low", "low", "high"] if first else [*_PRIORITIES, "top", "top"]
            pod["priorityClassName"] = self.choice(classes)
        if kind != "DaemonSet":
            if self.chance(0.1):
                pod["runtimeClassName"] = "sandbox"
            pod |= self._topology(name, first)
        return pod

    def _topology(self, name, first):
        found, affinity, required = {}, {}, "requiredDuringSchedulingIgnoredDuringExecution"

        def about(app):
            return {"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": self.choice([HOST, ZONE])}

        other = f"load{self.randrange(self.count)}"
        if self.chance(0.15):
            key, value = self.choice([("disk", "ssd"), (ZONE, "a"), (ZONE, "b")])
            rule = {"key": key, "operator": self.choice(["In", "NotIn"]), "values": [value]}
            affinity["nodeAffinity"] = {required: {"nodeSelectorTerms": [{"matchExpressions": [rule]}]}}
        if self.chance(0.2):
            affinity["podAntiAffinity"] = {required: [about(self.choice([name, name, other]))]}
        elif self.chance(0.12):
            affinity["podAffinity"] = {required: [about(other)]}
        if self.chance(0.25):
            spread = about(name) | {"maxSkew": self.choice([1, 1, 2]), "whenUnsatisfiable": "DoNotSchedule"}
            spread |= {"minDomains": 3} if self.chance(0.15) else {}
            spread |= {"matchLabelKeys": ["pod-template-hash"]} if self.chance(0.25) else {}
            # The first pods are placed while the nodes are cordoned, which is a taint.
            spread |= {"nodeTaintsPolicy": "Honor"} if not first and self.chance(0.3) else {}
            found["topologySpreadConstraints"] = [spread]
        return found | ({"affinity": affinity} if affinity else {})

    def change(self, made):
        scalable = [each for each in made.workloads if "replicas" in each["spec"]]
        rollable = [each for each in made.workloads if each["kind"] != "Job"]
        weights = {"new": 5, "scale": 2 * bool(scalable), "template": 5 * bool(rollable)}
        weights |= {"outage": 2, "removal": 2, "node": 1}
        made.change = self.choices([*weights], [*weights.values()])[0]
        if made.change == "new":
            made.applied = [self.workload()]
        elif made.change == "scale":
            made.applied = [scaled := copy.deepcopy(self.choice(scalable))]
            scaled["spec"]["replicas"] += self.choice([-1, 1, 2, 4])
        elif made.change == "template":
            made.applied = [self._next_version(copy.deepcopy(self.choice(rollable)))]
        elif made.change == "node":
            made.applied = [self.node(len(made.nodes))]
        else:
            made.node = name_of(self.choice(made.nodes))
        if made.change in ("new", "scale", "template") and self.chance(0.2):
            hard = {"pods": str(sum(map(len, made.placement.values())) + self.randint(0, 3))}
            if self.has_limit_range and self.chance(0.7):
                hard = {"requests.cpu": str(self.randint(3, 9))}
            made.quota = manifest("v1", "ResourceQuota", "team", self.seed, spec={"hard": hard})

    def _next_version(self, workload):
        spec, pod = workload["spec"], workload["spec"]["template"]["spec"]
        container = pod["containers"][0]
        container["image"] = "example.invalid/app:2"
        if self.chance(0.6):
            requests = container.setdefault("resources", {"requests": {}})["requests"]
            requests["cpu"] = f"{self.choice([250, 1000, 1500, 2500])}m"
        if self.chance(0.15):
            pod["nodeSelector"]["disk"] = "ssd"
        if self.chance(0.35):
            pod["priorityClassName"] = "top"
        if workload["kind"] == "StatefulSet" and self.chance(0.4):
            rolling = {"partition": self.randint(1, spec["replicas"])}
            spec["updateStrategy"] = {"type": "RollingUpdate", "rollingUpdate": rolling}
        return workload
