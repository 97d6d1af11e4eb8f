"""Plays a scenario on a live cluster, and stands in for its kubelets."""

import asyncio
import copy
import itertools
import time

from tests.differential import rest
from tests.differential.clusters import BYSTANDER, KINDS, path_of
from tests.differential.outcomes import is_running, outcome
from tests.differential.rest import condition, is_leaving, is_up, node_of, owner_kind
from tests.differential.scenarios import SEED, manifest, name_of, workload_of

_PATIENCE_SECONDS = 150
_LONG_AGO = 1_600_000_000


def _stamp(seconds):
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(seconds))


class Play:
    def __init__(self, cluster, scenario):
        self._cluster, self._scenario = cluster, scenario
        self._part = cluster.parts[scenario.name]
        self._objects = self._part.objects
        self._to_place = copy.deepcopy(scenario.placement)
        self._ranks = [name for pods in scenario.placement.values() for name, _ in pods]
        # By UID: the pods that were bound here, with their start times, and those that were started.
        self._bound, self._started = {}, set()
        self._used_claims, self._first = set(), {}
        self._markers = itertools.count()

    async def run(self):
        """A dump from before the change, and the outcome."""
        try:
            async with asyncio.timeout(_PATIENCE_SECONDS):
                dump = await self._set_up()
                await self._change()
        except TimeoutError:
            raise AssertionError(
                f"{self._cluster.name} does not come to rest: {self._unfinished()}"
            ) from None
        return dump, self._outcome()

    async def _set_up(self):
        """Returns a dump. A cordon keeps the scheduler out while the first pods are bound."""
        scenario = self._scenario
        await self._write(self._cluster.create(each) for each in scenario.surroundings)
        await self._write(self._cluster.create(_cordoned(node)) for node in scenario.nodes)
        await self._write(self._cluster.create(each) for each in scenario.workloads)
        await self._work()
        await self._uncordon(scenario.nodes)
        await self._write(self._cluster.create(each) for each in filter(None, [scenario.quota]))
        await self._settle()
        self._first = {pod["metadata"]["uid"]: name_of(pod) for pod in self._pods() if is_running(pod)}
        found = sorted((workload_of(name_of(pod)), node_of(pod)) for pod in self._pods() if node_of(pod))
        wanted = sorted((name, node) for name, pods in scenario.placement.items() for _, node in pods)
        assert found == wanted, f"{self._cluster.name} starts with {found}, and not {wanted}"
        return self.dump()

    def dump(self):
        """What `kubectl get KINDS -A -o json` lists of this seed."""
        parts = self._cluster.parts["all"], self._part
        return [obj for kind in KINDS for part in parts for _, obj in sorted(part.objects[kind].items())]

    async def _change(self):
        cluster, scenario = self._cluster, self._scenario
        node = self._objects["Node"].get(scenario.node)
        if scenario.change == "new":
            await self._write(map(cluster.create, scenario.applied))
        elif scenario.change == "node":
            # A real node is not ready at first, and gets its daemons meanwhile.
            await self._write(cluster.create(_cordoned(each)) for each in scenario.applied)
            await self._settle()
            await self._uncordon(scenario.applied)
        elif scenario.change == "outage":
            silent = {"type": "Ready", "status": "Unknown", "reason": "NodeStatusUnknown"}
            await self._write([cluster.patch(node, {"status": {"conditions": [silent]}}, "/status")])
        elif scenario.change == "removal":
            await cluster.delete(node)
            await self._part.until(lambda: scenario.node not in self._objects["Node"])
            await self._flush()
            # Kubernetes' own collector would do this a minute later.
            await self._end(pod for pod in self._pods() if node_of(pod) == scenario.node)
        else:
            await self._write(cluster.patch(each, {"spec": each["spec"]}) for each in scenario.applied)
        await self._settle()

    def _outcome(self):
        pods = [pod for pod in self._pods() if node_of(pod) != self._scenario.node or not node_of(pod)]
        return outcome(
            running=[name_of(pod) for pod in pods if is_running(pod)],
            pending=[name_of(pod) for pod in pods if not node_of(pod)],
            preempted=[name for uid, name in self._first.items() if uid in self._part.preempted],
        )

    async def _settle(self):
        """As in a plan, a deleted pod goes once nothing else can happen: a grace period is long."""
        while True:
            await self._work()
            before = self._state()
            await self._flush()
            if before == self._state() and not self._unfinished():
                if not (leaving := [pod for pod in self._on_live_nodes() if is_leaving(pod)]):
                    return
                await self._end(leaving)

    async def clear(self):
        await self._cluster.patch(BYSTANDER, {"metadata": {"labels": {self._scenario.name: None}}})
        for kind in KINDS[: KINDS.index("Namespace")]:
            for obj in [*self._objects[kind].values()]:
                await self._cluster.delete(obj)

    def _pods(self):
        return [*self._objects["Pod"].values()]

    def _state(self):
        """Without the scheduler's messages, which count the nodes of the other seeds too."""
        pods = {
            pod["metadata"]["uid"]: (node_of(pod), is_leaving(pod), pod["status"].get("nominatedNodeName"))
            for pod in self._pods()
        }
        return pods, {name: each["spec"]["replicas"] for name, each in self._objects["ReplicaSet"].items()}

    def _unfinished(self):
        if self._bound.keys() - self._started:
            return "a bind has yet to show"
        return next(rest.unfinished(self._objects, self._used_claims), None)

    def _on_live_nodes(self):
        live = {name for name, node in self._objects["Node"].items() if is_up(node)}
        return [pod for pod in self._pods() if node_of(pod) in live]

    async def _write(self, calls):
        """One at a time. Returns once the watches have shown them."""
        written = [await call for call in calls]

        def is_seen(obj):
            seen = self._objects[obj["kind"]].get(name_of(obj))
            return seen and int(seen["metadata"]["resourceVersion"]) >= int(
                obj["metadata"]["resourceVersion"]
            )

        await self._part.until(lambda: all(map(is_seen, written)))

    async def _uncordon(self, nodes):
        await self._write(self._cluster.patch(node, {"spec": {"unschedulable": False}}) for node in nodes)

    async def _work(self):
        """Start pods until nothing is left to happen."""
        while True:
            self._part.changed.clear()
            for pod in self._pods():
                await self._place(pod)
            for pod in self._on_live_nodes():
                await self._start(pod)
            if not self._unfinished():
                return
            await self._part.changed.wait()

    async def _place(self, pod):
        uid, places = pod["metadata"]["uid"], self._to_place.get(workload_of(name_of(pod)))
        if not places or uid in self._bound or owner_kind(pod) == "DaemonSet":
            return
        name = name_of(pod) if owner_kind(pod) == "StatefulSet" else places[0][0]
        places.remove((name, node := dict(places)[name]))
        # Age ranks the victims of preemption, and cost those of scaling down. Both are the same everywhere.
        rank = self._ranks.index(name)
        self._bound[uid] = _LONG_AGO + rank
        if owner_kind(pod) == "ReplicaSet":
            cost = {"controller.kubernetes.io/pod-deletion-cost": str(rank + 1)}
            await self._cluster.patch(pod, {"metadata": {"annotations": cost}})
        binding = manifest("v1", "Binding", name_of(pod), self._scenario.name, target={"name": node})
        await self._cluster.call("POST", f"{path_of(pod)}/binding", binding)

    async def _start(self, pod):
        uid = pod["metadata"]["uid"]
        if uid in self._started or is_leaving(pod):
            return
        claims = (each.get("persistentVolumeClaim", {}) for each in pod["spec"].get("volumes", ()))
        self._used_claims |= {claim.get("claimName") for claim in claims}
        since = _stamp(self._bound.get(uid, time.time()))
        ready = {"type": "Ready", "status": "True", "lastTransitionTime": since}
        status = {"phase": "Running", "startTime": since}
        status["conditions"] = [*pod["status"].get("conditions", ()), ready]
        if await self._set_status(pod, status):
            self._started.add(uid)

    async def _set_status(self, pod, status):
        body = {"metadata": {"resourceVersion": pod["metadata"]["resourceVersion"]}, "status": status}
        return await self._cluster.patch(pod, body, "/status", may_fail=(404, 409))

    async def _end(self, pods):
        for pod in (pods := [*pods]):
            if owner_kind(pod) == "Job":
                await self._set_status(pod, {"phase": "Failed"})
        await asyncio.gather(*map(self._cluster.delete, pods))
        uids = {pod["metadata"]["uid"] for pod in pods}
        await self._part.until(lambda: not any(pod["metadata"]["uid"] in uids for pod in self._pods()))

    async def _flush(self):
        """Wait until the controllers, the scheduler and our watch have got through all that came before.

        A marker goes through each in turn: a ReplicaSet, whose pod is the last in the queue. A node's new
        label then has it tried again, behind the pods that were backing off. It fits nowhere.
        """
        name = f"{self._scenario.name}-marker{next(self._markers)}"
        pod = {"containers": [{"name": "main", "image": "none"}], "nodeSelector": {self._scenario.name: name}}
        labels = {SEED: name}
        template = {"metadata": {"labels": labels}, "spec": pod | {"priorityClassName": "low"}}
        spec = {"selector": {"matchLabels": labels}, "template": template}
        marker = manifest("apps/v1", "ReplicaSet", name, name, spec=spec)
        marker["metadata"]["namespace"] = "default"
        part = self._cluster.parts[name]
        marker, pods = await self._cluster.create(marker), part.objects["Pod"]
        await part.until(lambda: any(condition(pod, "PodScheduled") for pod in pods.values()))
        await self._cluster.patch(BYSTANDER, {"metadata": {"labels": pod["nodeSelector"]}})
        await part.until(lambda: "Too many pods" in condition(*pods.values(), "PodScheduled")["message"])
        for each in (marker, *pods.values()):
            await self._cluster.delete(each)


def _cordoned(node):
    return node | {"spec": node["spec"] | {"unschedulable": True}}
