"""The real kube-apiserver and kube-scheduler, with their throttles off and all else at its default."""

import asyncio
import contextlib
import functools
import json
import shutil
import socket
import ssl

import aiohttp

from benchmarks import kubelet, workloads
from benchmarks.system import System
from berth.conventions.identities import SCHEDULER
from berth.machinery import codec, kinds
from berth_apiserver.pki.certificates import Identity
from berth_deploy import logs, ports
from berth_deploy.certificates import CertificateAuthority
from tests.support import eventually_async

PROGRAMS = ("kube-apiserver", "kube-scheduler")
_CALLERS = 32
_JSON = {"Content-Type": "application/json"}
# The server then spends next to nothing on the watching client.
_METADATA_ONLY = {"Accept": "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"}


def missing(programs=PROGRAMS):
    """What to say if the programs are not on PATH, or None."""
    if all(map(shutil.which, programs)):
        return None
    return (
        f"{' and '.join(programs)} are not on PATH. Get them with\n"
        "  micromamba create -p DIR -c conda-forge kubernetes-server=1.34\nand add DIR/bin to PATH."
    )


def collection(manifest):
    kind = kinds.of_manifest(manifest["apiVersion"], manifest["kind"])
    namespace = manifest["metadata"].get("namespace") or "default"
    return f"{root(kind)}{f'/namespaces/{namespace}' * kind.namespaced}/{kind.plural}"


def root(kind):
    return f"/apis/{kind.api_version}" if kind.group else "/api/v1"


class Kubernetes(System):
    name = "Kubernetes"
    # What its schedulers log as they come to lead.
    leading = "successfully acquired lease"
    more_server_flags = ()
    # These two wait for controllers that don't run.
    disabled_admission = "ServiceAccount,TaintNodesByCondition"

    def __init__(self, **leader_election):
        """With settings such as `leaseDuration="2s"`."""
        self._leader_election = leader_election

    async def _start(self, cleanup):
        with socket.create_server((ports.HOST, 0)) as spare:
            port = spare.getsockname()[1]
        self._url, admin, etcd = (
            f"https://{ports.HOST}:{port}",
            self.plane.connection,
            self.plane.etcd_connection,
        )
        pki = self.home.pki
        flags = {
            "bind-address": ports.HOST,
            "advertise-address": ports.HOST,
            "endpoint-reconciler-type": "none",
            "secure-port": port,
            "tls-cert-file": pki / "apiserver-1.crt",
            "tls-private-key-file": pki / "apiserver-1.key",
            "client-ca-file": admin.ca,
            "authorization-mode": "RBAC",
            "etcd-servers": f"https://{etcd.servers[0]}",
            "etcd-cafile": etcd.ca,
            "etcd-certfile": etcd.certificate,
            "etcd-keyfile": etcd.key,
            "service-account-issuer": self._url,
            "service-account-key-file": pki / "apiserver-1.crt",
            "service-account-signing-key-file": pki / "apiserver-1.key",
            "service-cluster-ip-range": "10.96.0.0/16",
            "allow-privileged": "true",
            "disable-admission-plugins": self.disabled_admission,
            "enable-priority-and-fairness": "false",
            "max-requests-inflight": 0,
            "max-mutating-requests-inflight": 0,
        }
        arguments = [*(f"--{k}={v}" for k, v in flags.items()), *self.more_server_flags]
        self.plane.run("kube-apiserver", ["kube-apiserver", *arguments])
        context = ssl.create_default_context(cafile=admin.ca)
        context.load_cert_chain(admin.certificate, admin.key)
        self.http = await cleanup.enter_async_context(
            aiohttp.ClientSession(
                self._url, connector=aiohttp.TCPConnector(ssl=context), timeout=aiohttp.ClientTimeout()
            )
        )
        CertificateAuthority(pki, "ca").issue("scheduler", Identity(SCHEDULER))
        await self.await_ready()

    async def await_ready(self):
        await eventually_async(self._is_ready, timeout=120)

    async def _is_ready(self):
        assert self.plane.processes["kube-apiserver"].poll() is None, logs.tail(
            self.home.log("kube-apiserver")
        )
        with contextlib.suppress(aiohttp.ClientError):
            async with (
                self.http.get("/readyz") as ready,
                self.http.get("/api/v1/namespaces/default") as default,
            ):
                return ready.ok and default.ok
        return False

    def _kubeconfig(self, name, certificate, key):
        return self.kubeconfig(name, {"client-certificate": str(certificate), "client-key": str(key)})

    def admin_kubeconfig(self):
        return self._kubeconfig("admin", self.plane.connection.certificate, self.plane.connection.key)

    @functools.cached_property
    def scheduler_kubeconfig(self):
        """Written once, since another replica may be reading it."""
        return self._kubeconfig("scheduler", self.home.pki / "scheduler.crt", self.home.pki / "scheduler.key")

    def kubeconfig(self, name, user):
        cluster = {"server": self._url, "certificate-authority": str(self.plane.connection.ca)}
        kubeconfig = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "only",
            "clusters": [{"name": "only", "cluster": cluster}],
            "users": [{"name": "only", "user": user}],
            "contexts": [{"name": "only", "context": {"cluster": "only", "user": "only"}}],
        }
        file = self.plane.home / f"{name}.kubeconfig"
        file.write_text(json.dumps(kubeconfig))
        return file

    def start_controller_manager(self, *flags):
        name, own = "kube-controller-manager", f"--kubeconfig={self.admin_kubeconfig()}"
        unthrottled = "--kube-api-qps=1000000", "--kube-api-burst=1000000"
        self.plane.run(name, [name, own, "--secure-port=0", "--leader-elect=false", *unthrottled, *flags])

    @contextlib.asynccontextmanager
    async def running_pods(self, node_count):
        await self.load(workloads.nodes(node_count))
        # No kubelet reports, so that controller would take every node for lost.
        self.start_controller_manager("--controllers=*,-nodelifecycle", f"--concurrent-job-syncs={_CALLERS}")
        async with asyncio.TaskGroup() as tasks:
            starting = tasks.create_task(kubelet.start_pods(self))
            yield
            starting.cancel()

    def start_scheduler(self, name="scheduler-1", config=None, flags=()):
        """`config` is a KubeSchedulerConfiguration to start from."""
        own = self.scheduler_kubeconfig
        file = self.plane.home / f"{name}.json"
        settings = {
            "apiVersion": "kubescheduler.config.k8s.io/v1",
            "kind": "KubeSchedulerConfiguration",
            "leaderElection": {"leaderElect": True, **self._leader_election},
            **(config or {}),
            "clientConnection": {"kubeconfig": str(own), "qps": 1_000_000, "burst": 1_000_000},
        }
        file.write_text(json.dumps(settings))
        self.plane.run(name, ["kube-scheduler", f"--config={file}", "--secure-port=0", *flags])

    async def leader(self):
        """Its Lease names a host, and both are on this one. So their logs have to tell."""
        running = (name for name, each in self.plane.processes.items() if each.poll() is None)
        schedulers = (name for name in running if name.startswith("scheduler"))
        return next((name for name in schedulers if self.leading in self.plane.log(name)), None)

    async def load(self, manifests):
        queue = map(self.prepared, manifests)

        async def caller():
            for each in queue:
                await self.create(each)

        await asyncio.gather(*(caller() for _ in range(_CALLERS)))

    def prepared(self, manifest):
        return collection(manifest), json.dumps(manifest).encode()

    async def create(self, prepared):
        path, body = prepared
        async with self.http.post(path, data=body, headers=_JSON) as response:
            text = await response.read()
            assert response.status == 201, text

    @contextlib.asynccontextmanager
    async def arrivals(self, fields):
        async with (
            self.additions(fields) as added,
            contextlib.aclosing(len(each) async for each in added) as counts,
        ):
            yield counts

    @contextlib.asynccontextmanager
    async def additions(self, fields):
        """An async iterator: each time that pods come to match a selector, their events as lines of JSON."""
        async with self.http.get("/api/v1/pods?limit=1") as response:
            version = (await response.json())["metadata"]["resourceVersion"]

        async def events(version):
            # The server ends a watch that is a few events behind, as a busy machine's can be.
            while True:
                query = {"watch": "true", "fieldSelector": fields, "resourceVersion": version}
                async with self.http.get("/api/v1/pods", params=query, headers=_METADATA_ONLY) as response:
                    response.raise_for_status()
                    rest = b""
                    async for data in response.content.iter_any():
                        *lines, rest = (rest + data).split(b"\n")
                        if lines:
                            last = json.loads(lines[-1])
                            assert last["type"] != "ERROR", last
                            version = last["object"]["metadata"]["resourceVersion"]
                        if added := [line for line in lines if line.startswith(b'{"type":"ADDED"')]:
                            yield added

        async with contextlib.aclosing(events(version)) as seen:
            yield seen

    async def count(self, plural):
        """In the namespace `default`."""
        async with self.http.get(f"/api/v1/namespaces/default/{plural}?limit=1") as response:
            page = await response.json()
        return len(page["items"]) + page["metadata"].get("remainingItemCount", 0)

    async def stored(self, plural):
        kind = kinds.find(plural)
        async with self.http.get(f"{root(kind)}/{plural}") as response:
            items = (await response.json())["items"]
        header = {"apiVersion": kind.api_version, "kind": kind.name}
        return [codec.from_manifest_leniently(header | each, set()) for each in items]
