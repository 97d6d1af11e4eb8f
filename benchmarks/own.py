"""Berth as shipped: TLS, access control, the audit log, fsync, and every node scored."""

import contextlib

from benchmarks.system import System
from berth import AsyncClient, NotFound, api
from berth.client.operations import Call
from berth.machinery import codec, kinds
from berth_deploy import credentials
from berth_deploy.certificates import CertificateAuthority
from berth_deploy.cluster_spec import SIMULATED_AGENT


class Berth(System):
    name = "Berth"

    async def _start(self, cleanup):
        self.plane.restart("apiserver-1")
        self._client = await cleanup.enter_async_context(AsyncClient(self.plane.connection))
        for name, role in (
            ("scheduler", "scheduler"),
            ("controller", "controller"),
            (SIMULATED_AGENT, "agent"),
        ):
            CertificateAuthority(self.home.pki, "ca").issue(name, credentials.identity(name, role))
            own = credentials.connection(self.home, self.plane.connection.servers, "ca", name)
            credentials.save(self.home.connection_file(name), own)

    @contextlib.asynccontextmanager
    async def running_pods(self, node_count):
        for name, role, flag in (
            (SIMULATED_AGENT, "agent", f"--simulated-nodes={node_count}"),
            ("controller", "controller", "--name=controller"),
        ):
            self.plane.start(
                name, "-m", f"berth_{role}", "--connection", self.home.connection_file(name), flag
            )
        yield

    def start_scheduler(self, name="scheduler-1"):
        connection = self.home.connection_file("scheduler")
        self.plane.start(name, "-m", "berth_scheduler", "--connection", connection, "--name", name)

    async def leader(self):
        with contextlib.suppress(NotFound):
            return (await self._client.get("lease", "scheduler", "kube-system")).spec.holder_identity
        return None

    async def load(self, manifests):
        for result in await self._client.create_many(map(codec.from_manifest, manifests)):
            if result.error:
                raise result.error

    def prepared(self, manifest):
        return api.WriteRequest(objects=[kinds.pack(codec.from_manifest(manifest))])

    async def create(self, prepared):
        (result,) = (await self._client._call(Call("Create", prepared))).results
        assert result.outcome == api.WriteResult.CREATED, result.failure

    @contextlib.asynccontextmanager
    async def arrivals(self, fields):
        matching = api.Selection(kind="pods", field_selector=fields)
        request = api.WatchRequest(
            selections=[matching], version=(await self._client.list("namespaces")).version
        )

        async def counts():
            async for batch in batches:
                if count := sum(event.type == api.WatchEvent.ADDED for event in batch.events):
                    yield count

        async with contextlib.aclosing(self._client._stream("Watch", request)) as batches:
            await anext(batches)
            async with contextlib.aclosing(counts()) as seen:
                yield seen

    async def stored(self, plural):
        return await self._client.list(plural)


class BerthWithQuota(Berth):
    """Every pod is charged to a quota, which refuses none."""

    async def _start(self, cleanup):
        await super()._start(cleanup)
        hard = {"pods": "1M", "requests.cpu": "1M", "requests.memory": "1Pi"}
        metadata = {"name": "team", "namespace": "default"}
        await self.load(
            [{"apiVersion": "v1", "kind": "ResourceQuota", "metadata": metadata, "spec": {"hard": hard}}]
        )
