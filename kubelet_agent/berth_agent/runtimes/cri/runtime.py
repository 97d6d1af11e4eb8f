"""The runtime for ordinary pods on a node with a CRI socket.

Each pod has a folder under `containers` in the node's state folder, with its runs' records and logs.
"""

from __future__ import annotations

import asyncio
import contextlib
import math
import os
from collections import defaultdict
from collections.abc import AsyncGenerator, Callable, Mapping, Sequence
from pathlib import Path

from berth import api
from berth.conventions import placement
from berth.errors import Unavailable
from berth.machinery import objects
from berth.util import files
from berth_agent.host import cgroups, disk_usage, state
from berth_agent.host.disk_usage import DiskUsage
from berth_agent.pod import status
from berth_agent.runtime import (
    CRI_RUNTIME,
    Attempt,
    CannotStart,
    Inputs,
    Outputs,
    RealRuntime,
    Run,
    Usage,
    stub_pod,
)
from berth_agent.runtimes.cri import configs, logs, names, security, streams
from berth_agent.runtimes.cri.client import ENDLESS_SECONDS, Cri, Failed, TimedOut
from berth_agent.runtimes.cri.owner import POD_LABEL, Owner
from berth_agent.runtimes.cri.pulls import Pull
from berth_agent.runtimes.cri.tenant import LOST, Launch, Tenant
from berth_agent.runtimes.cri.tenants import Tenants
from berth_agent.runtimes.cri.v1 import cri_pb2 as pb
from berth_agent.volumes.manager import Supplies

_OUTPUT_BYTES = 10 << 10
# Beyond a command's own timeout, for the runtime to kill it and say so.
_EXEC_SLACK = 5
_STATS_SECONDS = 10


class CriRuntime(RealRuntime):
    def __init__(
        self,
        cri: Cri,
        tasks: asyncio.TaskGroup,
        owner: Owner,
        node: api.Node,
        folder: Path,
        supplies: Supplies,
        changed: Callable[[str], None],
        *,
        systemd: bool,
    ) -> None:
        """`folder` is the node's state folder. `systemd` is whether that makes the runtime's cgroups."""
        self._systemd = systemd
        self._cri, self._tasks, self._owner, self._supplies = cri, tasks, owner, supplies
        self._node_ip = node.status.addresses[0].address
        self._node_memory = placement.amounts(node.status.capacity).get("memory", 0)
        self._scheme = node.status.node_info.container_runtime_version.partition("://")[0]
        self._seccomp_folder = folder / "seccomp"
        self._apparmor = False
        with contextlib.suppress(OSError):
            self._apparmor = Path("/sys/module/apparmor/parameters/enabled").read_text().startswith("Y")
        self._tenants = Tenants(cri, tasks, owner, folder, changed)
        self._pulls: defaultdict[str, dict[str, Pull]] = defaultdict(dict)

    @property
    def trouble(self) -> str:
        return "the container runtime does not answer" if self._tenants.trouble else ""

    async def ready(self) -> None:
        await self._tenants.follow()

    def objection(self, spec: api.PodSpec) -> str | None:
        return security.objection(spec, apparmor=self._apparmor)

    def address(self, pod: api.Pod) -> str | None:
        tenant = self._tenants.get(pod.metadata.uid)
        return None if pod.spec.host_network else tenant.ip if tenant else ""

    def leftovers(self) -> list[api.Pod]:
        return [stub_pod(uid, tenant.history.records) for uid, tenant in self._tenants.items()]

    def runs(self, pod: api.Pod) -> Mapping[str, Run]:
        runs = status.lost_runs(pod.status, LOST)
        if not (tenant := self._tenants.get(pod.metadata.uid)):
            return runs
        for name, records in tenant.history.records.items():
            run = None
            for each in records:
                id, old = f"{self._scheme}://{each.id}", each.sandbox != tenant.sandbox
                runs[name] = run = Run(id, each.attempt, each.started, each.exit, run, old_sandbox=old)
        for name, launch in tenant.launches.items():
            runs[name] = Run("", launch.attempt, None, previous=runs.get(name))
        if objects.is_finished(pod) and all(run.exit for run in runs.values()):
            # Its IP and host ports are others' now. Its logs stay until it is deleted.
            self._close(pod.metadata.uid, leave=False)
        return runs

    def start(self, pod: api.Pod, container: api.Container, attempt: Attempt) -> None:
        uid, name, spec = pod.metadata.uid, container.name, pod.spec
        # Admit is passed over for a pod that began as a simulated one.
        if objection := self.objection(spec):
            raise CannotStart(objection)
        tenant = self._tenants.provide(uid)
        resolver = names.node_resolver(host_network=spec.host_network)
        sandbox = configs.sandbox(
            pod, self._owner.labels(uid), tenant.history.folder, resolver, systemd=self._systemd
        )
        if not tenant.sandbox or tenant.closing:
            handler = "" if spec.runtime_class_name == CRI_RUNTIME else spec.runtime_class_name
            tenant.want_sandbox(pb.RunPodSandboxRequest(config=sandbox, runtime_handler=handler))
            if tenant.trouble:
                raise CannotStart(f"Failed to create pod sandbox: {tenant.trouble}", "FailedCreatePodSandBox")
            raise CannotStart("", "ContainerCreating")
        if name in tenant.faults:
            raise CannotStart(tenant.faults[name], "CreateContainerError")

        ip = self.address(pod) or self._node_ip
        # In the kubelet's order. A subPath is looked for anew each time, which would hide a failing pull.
        self._supplies.prepare(pod, container)
        image = self._pull(tenant, pod, container).image()
        setup = self._supplies.setup(pod, container, ip)
        linux = pb.LinuxContainerConfig(
            resources=configs.resources(pod, container, self._node_memory, cgroup_v2=cgroups.is_version_2()),
            security_context=security.of_container(spec, container, image, self._seccomp_folder),
        )
        try:
            config = configs.container(container, image, setup, linux, _write_hosts(tenant, pod, ip))
        except ValueError as error:
            raise CannotStart("its command line or a volume's path is not valid UTF-8") from error
        del self._pulls[uid][name]
        expanded = [*setup.command, *setup.args][:1] != [*container.command, *container.args][:1]
        expanded |= any(each.sub_path_expr for each in container.volume_mounts)
        tenant.launch(name, Launch(attempt, tenant.sandbox, config, sandbox, expanded))

    def _pull(self, tenant: Tenant, pod: api.Pod, container: api.Container) -> Pull:
        secrets, pulls = self._supplies.pull_secrets(pod), self._pulls[pod.metadata.uid]
        pull = pulls.get(container.name)
        if not pull or pull.name != container.image:
            if pull:
                pull.cancel()
            pull = pulls[container.name] = Pull(self._cri, self._tasks, container, secrets, tenant.changed)
        pull.secrets = secrets
        return pull

    def stop(self, pod: api.Pod, container: str, *, force: bool) -> bool:
        return self._tenants[pod.metadata.uid].stop(container, force=force)

    def interrupt(self, pod: api.Pod) -> None:
        history = self._tenants[pod.metadata.uid].history
        for record in history.alive():
            record.interrupted = True
            history.save(record)

    async def shut_down(self) -> None:
        await self._tenants.close()

    def remove(self, pod: api.Pod) -> None:
        self._close(pod.metadata.uid, leave=True)

    def _close(self, uid: str, *, leave: bool) -> None:
        for pull in self._pulls.pop(uid, {}).values():
            pull.cancel()
        if tenant := self._tenants.get(uid):
            tenant.close(leave=leave)

    def _running(self, pod: api.Pod, name: str) -> str:
        tenant = self._tenants.get(pod.metadata.uid)
        record = tenant.history.latest(name) if tenant else None
        if not record or record.exit:
            raise CannotStart(f'container "{name}" is not running')
        return record.id

    async def exec(
        self, pod: api.Pod, container: api.Container, command: Sequence[str], timeout: float
    ) -> tuple[int, str]:
        seconds = max(math.ceil(min(timeout, ENDLESS_SECONDS)), 1)
        id = self._running(pod, container.name)
        request = pb.ExecSyncRequest(container_id=id, cmd=command, timeout=seconds)

        async def call() -> pb.ExecSyncResponse | Unavailable | Failed:
            try:
                return await self._cri.ask(request, pb.ExecSyncResponse, seconds + _EXEC_SLACK)
            except (Unavailable, Failed) as error:
                return error

        # Cancelled as its command starts, a call can keep containerd from stopping the container for long.
        reply = await asyncio.shield(self._tasks.create_task(call()))
        if isinstance(reply, TimedOut):
            raise TimeoutError from reply
        if isinstance(reply, Exception):
            raise CannotStart(str(reply)) from reply
        return reply.exit_code, (reply.stdout + reply.stderr)[:_OUTPUT_BYTES].decode(errors="replace")

    def converse(self, pod: api.Pod, request: api.ExecRequest, inputs: Inputs | None) -> Outputs:
        call = pb.ExecRequest(container_id=self._running(pod, request.container), cmd=request.command)
        call.stdin, call.stdout, call.stderr, call.tty = (
            inputs is not None,
            True,
            not request.tty,
            request.tty,
        )
        return streams.converse(self._cri, call, inputs)

    async def logs(self, pod: api.Pod, request: api.LogsRequest) -> AsyncGenerator[bytes, None]:
        tenant, name = self._tenants.get(pod.metadata.uid), request.container
        if not tenant or not (records := tenant.history.records.get(name)):
            return
        # A run that is being started has no record yet, but it is the latest.
        back = 2 if request.previous and name not in tenant.launches else 1
        if len(records) < back:
            return
        record = records[-back]
        output = logs.stream(
            tenant.history.log_path(name, record.attempt.number),
            request.tail_lines if request.HasField("tail_lines") else -1,
            lambda: request.follow and record.exit is None,
        )
        async with contextlib.aclosing(output):
            async for data in output:
                yield data

    async def usage(self) -> Mapping[str, Mapping[str, Usage]]:
        """Nothing while the runtime is away, so that the node's other pods are still measured."""
        found: dict[str, dict[str, Usage]] = {}
        alive = {record.id for tenant in self._tenants.values() for record in tenant.history.alive()}
        wanted = pb.ContainerStatsFilter(label_selector=self._owner.labels())
        with contextlib.suppress(Unavailable, Failed):
            request = pb.ListContainerStatsRequest(filter=wanted)
            for each in (await self._cri.ask(request, pb.ListContainerStatsResponse)).stats:
                if (about := each.attributes).id in alive:
                    found.setdefault(about.labels[POD_LABEL], {})[about.metadata.name] = Usage(
                        each.cpu.usage_core_nano_seconds.value / 1e9, each.memory.working_set_bytes.value
                    )
        return found

    async def disk_usage(self, pod: api.Pod) -> list[DiskUsage]:
        """Logs, and writable layers as the runtime last measured them."""
        if not (tenant := self._tenants.get(uid := pod.metadata.uid)):
            return []
        history = tenant.history
        parts = [
            await disk_usage.measure(history.log_path(name, 0).parent, container=name)
            for name in [*history.records]
        ]
        wanted = pb.ContainerStatsFilter(label_selector=self._owner.labels(uid))
        with contextlib.suppress(Unavailable, Failed):
            request = pb.ListContainerStatsRequest(filter=wanted)
            for each in (await self._cri.ask(request, pb.ListContainerStatsResponse, _STATS_SECONDS)).stats:
                layer, name, device = each.writable_layer, each.attributes.metadata.name, 0
                with contextlib.suppress(OSError):
                    device = os.stat(layer.fs_id.mountpoint).st_dev
                parts.append(DiskUsage(device, layer.used_bytes.value, layer.inodes_used.value, name))
        return parts

    async def free_disk(self, pod: api.Pod) -> None:
        """Its writable layers went with its containers."""
        if tenant := self._tenants.get(pod.metadata.uid):
            await asyncio.to_thread(state.discard_files, tenant.history.folder, "*/*.log*")


def _write_hosts(tenant: Tenant, pod: api.Pod, ip: str) -> Path:
    """One file for each sandbox, which its containers share."""
    path = tenant.history.folder / f"hosts.{state.file_name(tenant.sandbox)}"
    try:
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            for old in path.parent.glob("hosts.*"):
                old.unlink()
            with files.replacing(path, durable=False) as file:
                os.fchmod(file.fileno(), 0o644)
                file.write(names.hosts(pod, ip).encode())
    except OSError as error:
        raise CannotStart(f"cannot write the pod's hosts file: {error}", "CreateContainerError") from error
    return path
