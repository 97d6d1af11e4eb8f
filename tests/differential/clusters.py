"""A control plane, Berth's or Kubernetes', that is driven and watched through the same REST calls."""

import asyncio
import contextlib
import json
import ssl
from collections import defaultdict

import aiohttp

from benchmarks import peer
from berth.machinery import kinds
from tests import support
from tests.differential.scenarios import COMMON, SEED, manifest, name_of

# In an order in which they can be deleted without a controller making them again.
KINDS = (
    *("Deployment", "ReplicaSet", "StatefulSet", "DaemonSet", "Job", "ControllerRevision", "Pod", "Node"),
    *("PersistentVolumeClaim", "PersistentVolume", "StorageClass", "PodDisruptionBudget", "ResourceQuota"),
    *("LimitRange", "Namespace", "PriorityClass", "RuntimeClass"),
)
# A node with no room, which is always ready: nothing is evicted while no node is.
BYSTANDER = manifest("v1", "Node", "bystander", "none", False)
BYSTANDER["status"] = {"conditions": [{"type": "Ready", "status": "True"}]}
_KUBERNETES_CONTROLLERS = (
    *("deployment", "replicaset", "statefulset", "daemonset", "job", "disruption", "resourcequota"),
    *("node-lifecycle", "taint-eviction", "persistentvolume-binder"),
    *("persistentvolume-protection", "persistentvolumeclaim-protection"),
)


class Part:
    """One seed's objects by kind and name, as last seen."""

    def __init__(self):
        self.objects = defaultdict(dict)
        self.changed = asyncio.Event()
        # The UIDs of the pods that were ever marked as preempted.
        self.preempted = set()

    def see(self, type, obj):
        if type == "DELETED":
            self.objects[obj["kind"]].pop(name_of(obj), None)
        else:
            self.objects[obj["kind"]][name_of(obj)] = obj
        conditions = obj.get("status", {}).get("conditions") or ()
        if any(each.get("reason") == "PreemptionByScheduler" for each in conditions):
            self.preempted.add(obj["metadata"]["uid"])
        self.changed.set()

    async def until(self, check):
        while not check():
            self.changed.clear()
            await self.changed.wait()


class Cluster:
    def __init__(self, name, http):
        self.name, self._http = name, http
        self.parts = defaultdict(Part)

    async def call(self, method, path, body=None, may_fail=()):
        media_type = "application/merge-patch+json" if method == "PATCH" else "application/json"
        data, headers = body and json.dumps(body), {"Content-Type": media_type}
        async with await self._request(method, path, data=data, headers=headers) as response:
            text = await response.text()
            assert response.ok or response.status in may_fail, f"{self.name}: {method} {path}: {text}"
            return json.loads(text) if response.ok else None

    async def _request(self, *request, **options):
        """As kubectl does, it asks again while the server is starting or busy."""

        async def attempt():
            response = await self._http.request(*request, **options)
            if response.status not in (429, 503):
                return response
            response.release()
            return None

        return await support.eventually_async(attempt, timeout=60)

    async def create(self, obj):
        return await self.call("POST", peer.collection(obj), obj)

    async def patch(self, obj, body, subresource="", may_fail=()):
        return await self.call("PATCH", path_of(obj) + subresource, body, may_fail)

    async def delete(self, obj):
        """At once, and only this very object."""
        options = {"apiVersion": "v1", "kind": "DeleteOptions", "gracePeriodSeconds": 0}
        options["preconditions"] = {"uid": obj["metadata"]["uid"]}
        await self.call("DELETE", path_of(obj), options, may_fail=(404, 409))

    async def follow(self, name):
        kind, query = kinds.find(name), {"watch": "true", "labelSelector": SEED, "resourceVersion": "0"}
        while True:
            async with await self._request(
                "GET", f"{peer.root(kind)}/{kind.plural}", params=query
            ) as response:
                response.raise_for_status()
                async for line in response.content:
                    event = json.loads(line)
                    if event["type"] == "ERROR":
                        assert event["object"]["code"] in (429, 503), event
                        break
                    meta = event["object"]["metadata"]
                    query["resourceVersion"] = meta["resourceVersion"]
                    self.parts[meta["labels"][SEED]].see(event["type"], event["object"])


def path_of(obj):
    return f"{peer.collection(obj)}/{name_of(obj)}"


@contextlib.asynccontextmanager
async def _followed(cluster):
    for each in (*COMMON, BYSTANDER):
        await cluster.create(each)
    async with asyncio.TaskGroup() as group:
        watches = [group.create_task(cluster.follow(kind)) for kind in KINDS]
        try:
            yield cluster
        finally:
            for watch in watches:
                watch.cancel()


@contextlib.asynccontextmanager
async def berth():
    with support.running_cluster(nodes=0) as running:
        admin = running.connection
        context = ssl.create_default_context(cafile=admin.ca)
        context.load_cert_chain(admin.certificate, admin.key)
        url, connector = f"https://{admin.gateways[0]}", aiohttp.TCPConnector(ssl=context)
        async with (
            aiohttp.ClientSession(url, connector=connector, timeout=aiohttp.ClientTimeout()) as http,
            _followed(Cluster("Berth", http)) as cluster,
        ):
            yield cluster


@contextlib.asynccontextmanager
async def kubernetes():
    async with peer.Kubernetes() as system:
        system.start_scheduler(config={"leaderElection": {"leaderElect": False}, "podMaxBackoffSeconds": 1})
        system.start_controller_manager(
            f"--controllers={','.join(f'{name}-controller' for name in _KUBERNETES_CONTROLLERS)}",
            # No node sends heartbeats. One is lost when its status says so, and is then emptied at once.
            "--node-monitor-grace-period=24h",
            "--node-startup-grace-period=24h",
            "--node-monitor-period=500ms",
            "--node-eviction-rate=1000",
            # A create that fails after its admission stays charged to the quota until the next recount.
            "--resource-quota-sync-period=10s",
            "--secondary-node-eviction-rate=1000",
            "--large-cluster-size-threshold=0",
        )
        async with _followed(Cluster("Kubernetes", system.http)) as cluster:
            yield cluster
