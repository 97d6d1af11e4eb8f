"""The interface between the agent and a runtime, which is whatever runs containers."""

from __future__ import annotations

import time
from collections.abc import AsyncGenerator, AsyncIterator, Iterable, Mapping
from typing import NamedTuple, Protocol, TypeAlias

from berth import api
from berth_agent.host.disk_usage import DiskUsage

SIMULATED_RUNTIME = "simulated"
CRI_RUNTIME = "cri"


class Exit(NamedTuple):
    code: int
    at: float
    reason: str
    message: str = ""
    # Ended by the node's shutdown, so the code says nothing about the container's work.
    interrupted: bool = False


class Attempt(NamedTuple):
    """Which start of a container this is."""

    number: int = 0
    # How many short runs in a row came just before. The backoff grows with it.
    streak: int = 0


class Health(NamedTuple):
    """What its probes say of a run. The defaults are for a container that has none."""

    started: bool = True
    ready: bool = True
    # Why the run has to end: the kind of probe that it failed, `postStart`, or `image` for a new one.
    failed: str = ""
    # When a failed run's grace period ends, or when a simulated one passes its next probe.
    until: float | None = None


class Run(NamedTuple):
    """One start of one container. It is alive until it has an exit."""

    id: str
    attempt: Attempt
    # None while it is being started.
    started: float | None
    exit: Exit | None = None
    previous: Run | None = None
    # A real runtime leaves this to the prober.
    health: Health = Health()
    # The image that the spec named when it started, or "" if unknown. The worker fills this in.
    image: str = ""
    # Whether the node has since lost the pod's network or its scratch volumes: by a shutdown, say.
    old_sandbox: bool = False

    @property
    def running(self) -> bool:
        return self.started is not None and self.exit is None

    @property
    def stale(self) -> bool:
        """Whether it has ended, and what it set up for other containers may be gone."""
        return self.exit is not None and (self.old_sandbox or self.exit.interrupted)


class Usage(NamedTuple):
    """What a running container has used."""

    # In all, since its start.
    cpu_seconds: float
    # Its working set now.
    memory_bytes: int


class TerminalSize(NamedTuple):
    rows: int
    columns: int


# What a user sends to a command, and what comes back: its output, and last its exit code.
Inputs: TypeAlias = AsyncIterator[bytes | TerminalSize]
Outputs: TypeAlias = AsyncGenerator[api.ExecOutput, None]


class CannotStart(Exception):
    """Nothing was started. The container waits, with this reason and message.

    The reason ContainerCreating is for what only takes time, and gets no Event. FailedMount and
    FailedCreatePodSandBox show as ContainerCreating too, with an Event of their own name.
    """

    def __init__(self, message: str, reason: str = "CreateContainerConfigError") -> None:
        super().__init__(message)
        self.reason = reason


class Runtime(Protocol):
    """Only the `async` methods wait. A runtime reports later changes by calling back with the pod's UID."""

    # A simulated runtime sets its runs' health itself, so no probe or hook runs for them.
    simulated: bool = False

    @property
    def error(self) -> str:
        """Why it can run nothing just now, or ""."""
        return ""

    async def ready(self) -> None:
        """Adopt what an earlier agent left running. It is called before any other method."""
        return

    def unsupported_settings(self, spec: api.PodSpec) -> str | None:
        """A message that names the pod's settings which this runtime cannot enforce, if any."""
        return None

    def address(self, pod: api.Pod) -> str | None:
        """The pod's own IP, "" until it has one, or None if it uses the node's."""
        return None

    def known_pods(self) -> list[api.Pod]:
        """A `stub_pod` for each pod of which it has containers or records."""
        return []

    def runs(self, pod: api.Pod) -> Mapping[str, Run]:
        """The latest run of each container that has had one, also under an earlier agent."""

    def start(self, pod: api.Pod, container: api.Container, attempt: Attempt) -> None:
        """Begin a run of a container that has none alive. Raises CannotStart."""

    def stop(self, pod: api.Pod, container: str, *, force: bool) -> bool:
        """Send SIGTERM, or with `force` SIGKILL. Returns True if the run had not been told to stop yet."""

    def remove(self, pod: api.Pod) -> None:
        """Discard all that is left of a pod with no run alive."""

    async def exec_sync(self, pod: api.Pod, name: str, command: list[str], timeout: float) -> tuple[int, str]:
        """Run a command in the named container, for its exit code and the start of its output.

        Raises CannotStart, or TimeoutError once the command and all that it started have been killed.
        """

    def exec(self, pod: api.Pod, request: api.ExecRequest, inputs: Inputs | None) -> Outputs:
        """Run a user's command in a running container, attach to that, or connect to a port.

        Raises CannotStart. Its input closes when `inputs` ends. Closing the generator ends it.
        """

    def logs(self, pod: api.Pod, request: api.LogsRequest) -> AsyncGenerator[api.Chunk, None]:
        """The output of a container's latest run, or with `request.previous` of its `Run.previous`."""

    async def usage(self) -> Mapping[str, Mapping[str, Usage]]:
        """Of every running container, by pod UID and name."""
        return {}

    async def disk_usage(self, pod: api.Pod) -> list[DiskUsage]:
        """What the pod has written outside its volumes."""
        return []

    async def free_disk(self, pod: api.Pod) -> None:
        """Delete that, for a pod that has ended. The records of its runs stay."""
        return

    async def limit_memory(self) -> None:
        """Enforce the memory limits that the kernel does not, until cancelled. Returns if there are none."""
        return


class RealRuntime(Runtime, Protocol):
    """A runtime whose pods outlive the agent."""

    def interrupt(self, pod: api.Pod) -> None:
        """Record that the pod's living runs are about to be ended by the node's shutdown."""

    async def shut_down(self) -> None:
        """Remove all but the pods' records and logs. No container may be running."""


def lost(message: str) -> Exit:
    """The exit of a run whose end nobody saw."""
    return Exit(137, time.time(), "ContainerStatusUnknown", message)


def stub_pod(uid: str, containers: Iterable[str]) -> api.Pod:
    """Enough of a pod to stop its containers."""
    spec = api.PodSpec(containers=[api.Container(name=name) for name in containers])
    return api.Pod(metadata=api.ObjectMeta(uid=uid), spec=spec)
