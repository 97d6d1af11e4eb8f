"""A real kube-apiserver with Berth's chart installed, driven by plain JSON."""

import asyncio
import json
import ssl
import subprocess
import sys
import time
import urllib.error
import urllib.request
from pathlib import Path

from benchmarks import workloads
from benchmarks.peer import Kubernetes, collection
from tests.support import eventually, require

CHART = Path(__file__).parents[2] / "deploy/chart"
KUEUE = "kueue.x-k8s.io/v1beta2"
CUSTOM_KINDS = {
    "PodGroup": ("scheduling.x-k8s.io/v1alpha1", "Namespaced"),
    "LocalQueue": (KUEUE, "Namespaced"),
    "ClusterQueue": (KUEUE, "Cluster"),
    "ResourceFlavor": (KUEUE, "Cluster"),
}


class Server(Kubernetes):
    # As in a real cluster, ServiceAccount gives each pod a token's volume with a name of its own.
    disabled_admission = "TaintNodesByCondition"


class Cluster:
    def __init__(self, *server_flags):
        self.server = Server()
        self.server.more_server_flags = server_flags

    def __enter__(self):
        for program in ("kube-apiserver", "kube-scheduler", "kube-controller-manager", "helm"):
            require(program)
        self._loop = asyncio.Runner()
        self._loop.run(self.server.__aenter__())
        self.plane, self.admin = self.server.plane, self.server.admin_kubeconfig()
        self._url = json.loads(self.admin.read_text())["clusters"][0]["cluster"]["server"]
        self.address = self._url.removeprefix("https://")
        self._tls = ssl.create_default_context(cafile=self.plane.connection.ca)
        self._tls.load_cert_chain(self.plane.connection.certificate, self.plane.connection.key)
        self._opener = urllib.request.build_opener(
            urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=self._tls)
        )
        return self

    def __exit__(self, *_):
        self._loop.run(self.server.__aexit__())
        self._loop.close()

    def install(self, release, *values):
        """Returns a kubeconfig with the rights of the release's service account."""
        helm = ["helm", "install", release, str(CHART), "-n", "kube-system", f"--kubeconfig={self.admin}"]
        environment = {"HOME": str(self.plane.home), "PATH": str(Path(require("helm")).parent)}
        subprocess.run(
            [*helm, *(f"--set={each}" for each in ("image=berth:test", *values))], check=True, env=environment
        )
        return self.login(f"{release}-scheduler")

    def login(self, account):
        path = f"/api/v1/namespaces/kube-system/serviceaccounts/{account}/token"
        token = self.call("POST", path, {"spec": {}})["status"]["token"]
        return self.server.kubeconfig(account, {"token": token})

    def define(self, kind):
        """A CRD with the usual names, that takes any fields."""
        (group, version), scope = CUSTOM_KINDS[kind][0].split("/"), CUSTOM_KINDS[kind][1]
        schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
        plural = f"{kind.lower()}s"
        spec = {
            "group": group,
            "scope": scope,
            "names": {"kind": kind, "plural": plural},
            "versions": [{"name": version, "served": True, "storage": True, "schema": schema}],
        }
        definition = {"metadata": {"name": f"{plural}.{group}"}, "spec": spec}
        self.call("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", definition)
        eventually(lambda: self.call("GET", f"/apis/{group}/{version}/{plural}", allowed=404))

    def call(self, method, path, body=None, allowed=None):
        media_type = "application/merge-patch+json" if method == "PATCH" else "application/json"
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(self._url + path, data, {"Content-Type": media_type}, method=method)
        try:
            with self._opener.open(request) as response:
                return json.load(response)
        except urllib.error.HTTPError as error:
            assert error.code == allowed, error.read()
            return None

    def create(self, api_version, kind, name, namespace=None, labels=None, **parts):
        metadata = {"name": name, "namespace": namespace, "labels": labels}
        manifest = {"apiVersion": api_version, "kind": kind, "metadata": metadata, **parts}
        return self.call("POST", collection(manifest), manifest)

    def restart_server(self):
        self.plane.restart("kube-apiserver")
        self._loop.run(self.server.await_ready())

    def start(self, name, kubeconfig, *flags):
        """A replica, once it has read the cluster."""
        self.server.home.log(name).unlink(missing_ok=True)
        process = self.plane.start(name, "-m", "berth_scheduler", f"--kubeconfig={kubeconfig}", *flags)

        def is_up():
            assert process.poll() is None, self.plane.log(name)
            return any(each in self.plane.log(name) for each in ("standing for election", "shadowing"))

        eventually(is_up, 60)
        return process

    def await_log(self, name, text):
        eventually(lambda: text in self.plane.log(name), 30)

    def stop(self, name):
        self.plane.processes[name].terminate()
        assert self.plane.processes[name].wait(10) == 0, self.plane.log(name)

    def run(self, *words, plugin=False, **environment):
        program = Path(sys.executable).with_name("kubectl-berth" if plugin else "berth")
        environment = {"HOME": str(self.plane.home), **environment}
        return subprocess.run([program, *map(str, words)], capture_output=True, text=True, env=environment)


class Pool:
    """A namespace, and nodes that only its pods select."""

    def __init__(self, cluster):
        self.cluster, self.name = cluster, f"pool-{time.monotonic_ns()}"
        self.pods = f"/api/v1/namespaces/{self.name}/pods"
        cluster.create("v1", "Namespace", self.name)
        cluster.create("v1", "ServiceAccount", "default", self.name)

    def add_node(self, letter, cpu):
        room, name = {"cpu": str(cpu), "memory": "64Gi", "pods": "110"}, f"{self.name}-{letter}"
        labels = {"pool": self.name, workloads.HOST: name}
        self.cluster.create("v1", "Node", name, labels=labels, status={"capacity": room, "allocatable": room})
        return name

    def add_pod(self, name, cpu=1, labels=None, owner=None, **spec):
        spec = {"schedulerName": "berth", "nodeSelector": {"pool": self.name}} | spec
        pod = workloads.pod(name, cpu=str(cpu), memory="100Mi", **spec)
        pod["metadata"]["labels"] |= labels or {}
        if owner:
            reference = {key: owner[key] for key in ("apiVersion", "kind")} | {"controller": True}
            pod["metadata"]["ownerReferences"] = [
                reference | {k: owner["metadata"][k] for k in ("name", "uid")}
            ]
        return self.cluster.call("POST", self.pods, pod)

    def add_gang(self, size):
        self.cluster.create(
            CUSTOM_KINDS["PodGroup"][0], "PodGroup", "gang", self.name, spec={"minMember": size}
        )
        for number in range(size):
            self.add_pod(f"member-{number}", labels={"scheduling.x-k8s.io/pod-group": "gang"})

    def pod(self, name):
        return self.cluster.call("GET", f"{self.pods}/{name}", allowed=404)

    def delete(self, name):
        self.cluster.call("DELETE", f"{self.pods}/{name}")

    def placed(self):
        pods = self.cluster.call("GET", self.pods)["items"]
        return {each["metadata"]["name"]: node for each in pods if (node := each["spec"].get("nodeName"))}

    def await_node(self, name):
        return eventually(lambda: self.pod(name)["spec"].get("nodeName"), 30)

    def await_pending(self, name, text):
        """Returns its PodScheduled condition, once that has the text."""

        def shown():
            pod = self.pod(name)
            assert "nodeName" not in pod["spec"]
            return next(
                (each for each in pod["status"].get("conditions", ()) if text in each["message"]), None
            )

        return eventually(shown, 30)

    def await_event(self, name, reason):
        path = (
            f"/api/v1/namespaces/{self.name}/events?fieldSelector=involvedObject.name={name},reason={reason}"
        )
        return eventually(lambda: self.cluster.call("GET", path)["items"])[0]
