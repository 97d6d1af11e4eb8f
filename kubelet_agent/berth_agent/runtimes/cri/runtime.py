"""The runtime for ordinary pods on a node with a CRI socket.

Each pod has a folder under `containers` in the node's state folder, with its runs' records and logs.
"""

from __future__ import annotations

import asyncio
import contextlib
import math
import os
from collections import defaultdict
from collections.abc import AsyncGenerator, Callable, Mapping
from functools import partial
from pathlib import Path

from berth import api
from berth.conventions import placement
from berth.errors import Unavailable
from berth.machinery import objects
from berth.util import files
from berth_agent import output
from berth_agent.host import cgroups, disk_usage, state
from berth_agent.host.disk_usage import DiskUsage
from berth_agent.network.manager import Network
from berth_agent.pod import status
from berth_agent.runtime import (
    Attempt,
    CannotStart,
    Inputs,
    Outputs,
    RealRuntime,
    Run,
    Usage,
    stub_pod,
)
from berth_agent.runtimes import termination
from berth_agent.runtimes.cri import configs, dns, logs, security, slices, streams
from berth_agent.runtimes.cri.client import ENDLESS_SECONDS, CriClient, CriError, TimedOut
from berth_agent.runtimes.cri.handlers import Handlers
from berth_agent.runtimes.cri.owner import POD_LABEL, Owner
from berth_agent.runtimes.cri.pulls import Pull
from berth_agent.runtimes.cri.sandbox import LOST, PendingStart, Sandbox
from berth_agent.runtimes.cri.sandboxes import Sandboxes
from berth_agent.runtimes.cri.v1 import cri_pb2 as pb
from berth_agent.volumes.manager import Mount, VolumeManager

_OUTPUT_BYTES = 10 << 10
# Beyond a command's own timeout, for the runtime to kill it and say so.
_EXEC_SLACK = 5
_STATS_SECONDS = 10
# Beside a run's log, the file for its termination message.
_MESSAGE = ".message"


class CriRuntime(RealRuntime):
    def __init__(
        self,
        cri: CriClient,
        tasks: asyncio.TaskGroup,
        owner: Owner,
        node: api.Node,
        folder: Path,
        volumes: VolumeManager,
        changed: Callable[[str], None],
        *,
        systemd: bool,
        handlers: Handlers | None = None,
        network: Network | None = None,
    ) -> None:
        """`folder` is the node's state folder. `systemd` is whether the runtime's cgroup driver is systemd.

        Without `handlers` and a `network` it can stop pods, and start none.
        """
        self._systemd, self._handlers, self._network = systemd, handlers, network
        self._cri, self._tasks, self._owner, self._volumes = cri, tasks, owner, volumes
        self._node_ip = node.status.addresses[0].address
        self._node_memory = placement.amounts(node.status.capacity).get("memory", 0)
        self._scheme = node.status.node_info.container_runtime_version.partition("://")[0]
        self._seccomp_folder = folder / "seccomp"
        self._apparmor = False
        with contextlib.suppress(OSError):
            self._apparmor = Path("/sys/module/apparmor/parameters/enabled").read_text().startswith("Y")
        self._sandboxes = Sandboxes(cri, tasks, owner, folder, changed)
        self._pulls: defaultdict[str, dict[str, Pull]] = defaultdict(dict)

    @property
    def error(self) -> str:
        return "the container runtime does not answer" if self._sandboxes.error else ""

    async def ready(self) -> None:
        await self._sandboxes.follow()

    def unsupported_settings(self, spec: api.PodSpec) -> str | None:
        return security.unsupported_settings(spec, apparmor=self._apparmor)

    def address(self, pod: api.Pod) -> str | None:
        sandbox = self._sandboxes.get(pod.metadata.uid)
        return None if pod.spec.host_network else sandbox.ip if sandbox else ""

    def known_pods(self) -> list[api.Pod]:
        return [stub_pod(uid, sandbox.history.records) for uid, sandbox in self._sandboxes.items()]

    def runs(self, pod: api.Pod) -> Mapping[str, Run]:
        runs = status.lost_runs(pod.status, LOST)
        if not (sandbox := self._sandboxes.get(pod.metadata.uid)):
            return runs
        for name, records in sandbox.history.records.items():
            run = None
            for each in records:
                id, old = f"{self._scheme}://{each.id}", each.sandbox != sandbox.id
                log = sandbox.history.log_path(name, each.attempt.number)
                message, ending = log.with_suffix(_MESSAGE), partial(logs.ending, log)
                exit = termination.with_message(each.exit, pod.spec, name, message, ending)
                runs[name] = run = Run(id, each.attempt, each.started, exit, run, old_sandbox=old)
        for name, start in sandbox.starting.items():
            runs[name] = Run("", start.attempt, None, previous=runs.get(name))
        if objects.is_finished(pod) and all(run.exit for run in runs.values()):
            # Remove the sandbox, to free its IP and host ports. Its logs stay until it is deleted.
            self._close(pod.metadata.uid, leave=False)
        return runs

    def start(self, pod: api.Pod, container: api.Container, attempt: Attempt) -> None:
        uid, name, spec = pod.metadata.uid, container.name, pod.spec
        # Check again: a pod that was admitted as a simulated one skips Admit.
        if unsupported := self.unsupported_settings(spec):
            raise CannotStart(unsupported)
        sandbox = self._sandboxes.get_or_add(uid)
        assert self._handlers and self._network
        resolver = self._network.resolver(pod)
        pod_config = configs.sandbox(
            pod, self._owner.labels(uid), sandbox.history.folder, resolver, systemd=self._systemd
        )
        if not sandbox.id or sandbox.closing:
            handler = self._handlers.of(pod)
            request = pb.RunPodSandboxRequest(config=pod_config, runtime_handler=handler)
            sandbox.want_sandbox(request, slices.properties(spec) if self._systemd else {})
            if sandbox.error:
                raise CannotStart(f"Failed to create pod sandbox: {sandbox.error}", "FailedCreatePodSandBox")
            raise CannotStart("", "ContainerCreating")
        if name in sandbox.create_errors:
            raise CannotStart(sandbox.create_errors[name], "CreateContainerError")

        ip = self.address(pod) or self._node_ip
        # Volumes, image, then subPaths, as in the kubelet: waiting for a subPath would hide a pull error.
        self._volumes.prepare(pod, container)
        image = self._pull(sandbox, pod, container).image()
        setup = self._volumes.setup(pod, container, ip)
        message = sandbox.history.log_path(name, attempt.number).with_suffix(_MESSAGE)
        # On a full disk the container starts without a termination message file.
        with contextlib.suppress(OSError):
            if target := container.termination_message_path:
                message.parent.mkdir(parents=True, exist_ok=True)
                termination.make_file(message)
                setup.mounts.append(Mount(message, os.path.join("/", target), read_only=False))
        linux = pb.LinuxContainerConfig(
            resources=configs.resources(pod, container, self._node_memory, cgroup_v2=cgroups.is_version_2()),
            security_context=security.of_container(spec, container, image, self._seccomp_folder),
        )
        try:
            config = configs.container(container, image, setup, linux, _write_hosts(sandbox, pod, ip))
        except ValueError as error:
            raise CannotStart("its command line or a volume's path is not valid UTF-8") from error
        del self._pulls[uid][name]
        expanded = [*setup.command, *setup.args][:1] != [*container.command, *container.args][:1]
        expanded |= any(each.sub_path_expr for each in container.volume_mounts)
        sandbox.start(name, PendingStart(attempt, sandbox.id, config, pod_config, expanded))

    def _pull(self, sandbox: Sandbox, pod: api.Pod, container: api.Container) -> Pull:
        secrets, pulls = self._volumes.pull_secrets(pod), self._pulls[pod.metadata.uid]
        pull = pulls.get(container.name)
        if not pull or pull.name != container.image:
            if pull:
                pull.cancel()
            pull = pulls[container.name] = Pull(self._cri, self._tasks, container, secrets, sandbox.changed)
        pull.secrets = secrets
        return pull

    def stop(self, pod: api.Pod, container: str, *, force: bool) -> bool:
        return self._sandboxes[pod.metadata.uid].stop(container, force=force)

    def interrupt(self, pod: api.Pod) -> None:
        history = self._sandboxes[pod.metadata.uid].history
        for record in history.alive():
            record.interrupted = True
            history.save(record)

    async def shut_down(self) -> None:
        await self._sandboxes.close()

    def remove(self, pod: api.Pod) -> None:
        self._close(pod.metadata.uid, leave=True)

    def _close(self, uid: str, *, leave: bool) -> None:
        if self._handlers:
            self._handlers.forget(uid)
        for pull in self._pulls.pop(uid, {}).values():
            pull.cancel()
        if sandbox := self._sandboxes.get(uid):
            sandbox.close(leave=leave)

    def _running(self, pod: api.Pod, name: str) -> str:
        sandbox = self._sandboxes.get(pod.metadata.uid)
        record = sandbox.history.latest(name) if sandbox else None
        if not record or record.exit:
            raise CannotStart(f'container "{name}" is not running')
        return record.id

    async def exec_sync(self, pod: api.Pod, name: str, command: list[str], timeout: float) -> tuple[int, str]:
        seconds = max(math.ceil(min(timeout, ENDLESS_SECONDS)), 1)
        request = pb.ExecSyncRequest(container_id=self._running(pod, name), cmd=command, timeout=seconds)

        async def call() -> pb.ExecSyncResponse | Unavailable | CriError:
            try:
                return await self._cri.call(request, pb.ExecSyncResponse, seconds + _EXEC_SLACK)
            except (Unavailable, CriError) as error:
                return error

        # Shielded: cancelling the call as the command starts can make containerd slow to stop the container.
        reply = await asyncio.shield(self._tasks.create_task(call()))
        if isinstance(reply, TimedOut):
            raise TimeoutError from reply
        if isinstance(reply, Exception):
            raise CannotStart(str(reply)) from reply
        return reply.exit_code, (reply.stdout + reply.stderr)[:_OUTPUT_BYTES].decode(errors="replace")

    def exec(self, pod: api.Pod, request: api.ExecRequest, inputs: Inputs | None) -> Outputs:
        if request.port:
            if not (sandbox := self._sandboxes.get(pod.metadata.uid)) or not sandbox.id:
                raise CannotStart("the pod has no network yet")
            return streams.forward(self._cri, sandbox.id, request.port, inputs)
        id, stdin, tty = self._running(pod, request.container), inputs is not None, request.tty
        call = pb.AttachRequest() if request.attach else pb.ExecRequest(cmd=request.command)
        call.container_id, call.stdin, call.stdout, call.stderr, call.tty = id, stdin, True, not tty, tty
        return streams.exec(self._cri, call, inputs)

    async def logs(self, pod: api.Pod, request: api.LogsRequest) -> AsyncGenerator[api.Chunk, None]:
        sandbox, name = self._sandboxes.get(pod.metadata.uid), request.container
        if not sandbox or not (records := sandbox.history.records.get(name)):
            return
        # A run that is being started has no record yet, but it is the latest.
        back = 2 if request.previous and name not in sandbox.starting else 1
        if len(records) < back:
            return
        record = records[-back]
        with logs.Reader(sandbox.history.log_path(name, record.attempt.number)) as reader:
            async for chunk in output.stream(reader.read, request, lambda: record.exit is None):
                yield chunk

    async def usage(self) -> Mapping[str, Mapping[str, Usage]]:
        """Empty while the runtime is down, so that the node's other pods are still measured."""
        found: dict[str, dict[str, Usage]] = {}
        alive = {record.id for sandbox in self._sandboxes.values() for record in sandbox.history.alive()}
        wanted = pb.ContainerStatsFilter(label_selector=self._owner.labels())
        with contextlib.suppress(Unavailable, CriError):
            request = pb.ListContainerStatsRequest(filter=wanted)
            for each in (await self._cri.call(request, pb.ListContainerStatsResponse)).stats:
                if (about := each.attributes).id in alive:
                    found.setdefault(about.labels[POD_LABEL], {})[about.metadata.name] = Usage(
                        each.cpu.usage_core_nano_seconds.value / 1e9, each.memory.working_set_bytes.value
                    )
        return found

    async def disk_usage(self, pod: api.Pod) -> list[DiskUsage]:
        """Logs, and writable layers as the runtime last measured them."""
        if not (sandbox := self._sandboxes.get(uid := pod.metadata.uid)):
            return []
        history = sandbox.history
        parts = [
            await disk_usage.measure(history.log_path(name, 0).parent, container=name)
            for name in [*history.records]
        ]
        wanted = pb.ContainerStatsFilter(label_selector=self._owner.labels(uid))
        with contextlib.suppress(Unavailable, CriError):
            request = pb.ListContainerStatsRequest(filter=wanted)
            for each in (await self._cri.call(request, pb.ListContainerStatsResponse, _STATS_SECONDS)).stats:
                layer, name, device = each.writable_layer, each.attributes.metadata.name, 0
                with contextlib.suppress(OSError):
                    device = os.stat(layer.fs_id.mountpoint).st_dev
                parts.append(DiskUsage(device, layer.used_bytes.value, layer.inodes_used.value, name))
        return parts

    async def free_disk(self, pod: api.Pod) -> None:
        """Delete its logs. Its writable layers were removed with its containers."""
        if sandbox := self._sandboxes.get(pod.metadata.uid):
            await asyncio.to_thread(state.discard_files, sandbox.history.folder, "*/*.log*")


def _write_hosts(sandbox: Sandbox, pod: api.Pod, ip: str) -> Path:
    """One file for each sandbox, which its containers share."""
    path = sandbox.history.folder / f"hosts.{state.file_name(sandbox.id)}"
    try:
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            for old in path.parent.glob("hosts.*"):
                old.unlink()
            with files.replacing(path, durable=False) as file:
                os.fchmod(file.fileno(), 0o644)
                file.write(dns.hosts(pod, ip).encode())
    except OSError as error:
        raise CannotStart(f"cannot write the pod's hosts file: {error}", "CreateContainerError") from error
    return path
