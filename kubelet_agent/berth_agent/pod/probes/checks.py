"""Runs one probe or hook against a real container."""

import asyncio

import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc

from berth import api
from berth.conventions import services
from berth_agent.pod.probes.results import Result
from berth_agent.runtime import Runtime
from berth_agent.volumes import environment

# A channel of its own each time: a shared one would still be backing off from the last refusal.
_GRPC_OPTIONS = (("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1))


async def check(
    runtime: Runtime, pod: api.Pod, container: api.Container, probe: api.Probe, ip: str, *, hook: bool = False
) -> Result:
    """As in Kubernetes, `$(VAR)` and `$$` expand in the command of a probe, but not of a `hook`.

    `ip` is the node's, for a pod that has none of its own.
    """
    handler, timeout = probe.handler, probe.timeout_seconds
    try:
        if handler.HasField("exec"):
            command = [*handler.exec.command]
            argv = command if hook else environment.expand_literals(container, command)
            code, output = await runtime.exec_sync(pod, container.name, argv, timeout)
            return Result(True) if code == 0 else Result(False, output.strip() or f"exit code {code}")
        if (address := runtime.address(pod)) == "":
            return Result(None, "the pod has no IP")
        return await _call(handler, pod, container, address or ip, timeout)
    except TimeoutError:
        return Result(False, f"timed out after {timeout}s")
    except Exception as error:
        # Whatever a manifest or a container comes up with, it must not end the agent.
        return Result(None, str(error) or type(error).__name__)


async def _call(
    handler: api.ProbeHandler, pod: api.Pod, container: api.Container, ip: str, timeout: int
) -> Result:
    if handler.HasField("http_get"):
        # aiohttp is slow to import, and most agents never need it.
        from berth_agent.pod.probes import http

        call = http.get(
            handler.http_get, handler.http_get.host or ip, _port(handler.http_get.port, pod, container)
        )
    elif handler.HasField("tcp_socket"):
        call = _connect(handler.tcp_socket.host or ip, _port(handler.tcp_socket.port, pod, container))
    else:
        port = _port(api.IntOrString(int_val=handler.grpc.port), pod, container)
        call = _ask_health(handler.grpc.service, ip, port)
    return await asyncio.wait_for(call, timeout)


def _port(port: api.IntOrString, pod: api.Pod, container: api.Container) -> int:
    # A named port must be this container's. A number may refer to any free port of the pod.
    others = (
        ()
        if port.type or not services.free_port_names(pod)
        else (*pod.spec.containers, *pod.spec.init_containers)
    )
    if number := services.PodPorts(pod, (container, *others)).in_use(port):
        return number
    raise ValueError(f'the container has no port named "{port.str_val or port.int_val}"')


async def _connect(host: str, port: int) -> Result:
    try:
        transport, _ = await asyncio.get_running_loop().create_connection(asyncio.Protocol, host, port)
    except OSError as error:
        why = "connection refused" if isinstance(error, ConnectionRefusedError) else error
        return Result(False, f"cannot connect to {host}:{port}: {why}")
    transport.close()
    return Result(True)


async def _ask_health(service: str, ip: str, port: int) -> Result:
    request = health_pb2.HealthCheckRequest(service=service)
    async with grpc.aio.insecure_channel(f"{ip}:{port}", _GRPC_OPTIONS) as channel:
        try:
            reply = await health_pb2_grpc.HealthStub(channel).Check(request)
        except grpc.aio.AioRpcError as error:
            return Result(False, f"the health call failed with {error.code().name}: {error.details()}")
    if reply.status == reply.SERVING:
        return Result(True)
    names = {number: name for name, number in reply.ServingStatus.items()}
    return Result(False, f"the service is {names.get(reply.status, reply.status)}")
