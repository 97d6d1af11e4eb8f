"""Calls to a container runtime's socket."""

from __future__ import annotations

import contextlib
import json
import os
import urllib.parse
from pathlib import Path
from typing import Self, TypeVar

import grpc
from google.protobuf.message import Message

from berth.errors import BerthError, Invalid, Unavailable
from berth_agent.network.kernel import cni
from berth_agent.runtimes.cri.v1 import cri_pb2 as pb

# The kubelet's deadline. Making a sandbox can include pulling its image.
CALL_SECONDS = 120
# Over 30 years, and still in range as nanoseconds.
ENDLESS_SECONDS = 1 << 30
_VERSION_SECONDS = 5
_OPTIONS = [
    ("grpc.default_authority", "localhost"),
    ("grpc.enable_http_proxy", 0),
    ("grpc.use_local_subchannel_pool", 1),
    ("grpc.max_receive_message_length", -1),
    ("grpc.initial_reconnect_backoff_ms", 100),
    ("grpc.max_reconnect_backoff_ms", 500),
]
Reply = TypeVar("Reply", bound=Message)


class CriError(BerthError):
    """The container runtime answered with an error."""


class TimedOut(CriError):
    """The call's deadline passed, or one that its request named."""


def socket_path(text: str) -> str:
    """From a path, or from an endpoint as the kubelet and crictl take it."""
    path = text.removeprefix("unix://")
    if not path or "://" in path or not path.isprintable():
        raise Invalid(f"--cri: {text!r} is not the path of a socket, such as /run/containerd/containerd.sock")
    return os.path.abspath(os.path.expanduser(path))


class CriClient:
    def __init__(self, socket: str) -> None:
        self.socket = socket
        self._channel = grpc.aio.insecure_channel(f"unix:{urllib.parse.quote(socket)}", _OPTIONS)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._channel.close()

    async def call(self, request: Message, reply: type[Reply], timeout: float | None = CALL_SECONDS) -> Reply:
        """Call the method that the request is named after. Raises Unavailable or CriError."""
        method = type(request).__name__.removesuffix("Request")
        service = "ImageService" if "Image" in method else "RuntimeService"
        call: grpc.aio.UnaryUnaryMultiCallable[bytes, Reply] = self._channel.unary_unary(
            f"/runtime.v1.{service}/{method}", response_deserializer=reply.FromString
        )
        try:
            return await call(request.SerializeToString(), timeout=timeout)
        except grpc.aio.AioRpcError as error:
            if error.code() == grpc.StatusCode.UNAVAILABLE:
                raise Unavailable(f"the container runtime at {self.socket} does not answer") from error
            kind = TimedOut if error.code() == grpc.StatusCode.DEADLINE_EXCEEDED else CriError
            raise kind(error.details() or error.code().name) from error

    async def send(self, request: Message, timeout: float | None = CALL_SECONDS) -> None:
        await self.call(request, pb.Empty, timeout)

    async def image(self, name: str) -> pb.Image | None:
        """By any of its names, or its id."""
        reply = await self.call(pb.ImageStatusRequest(image=pb.ImageSpec(image=name)), pb.ImageStatusResponse)
        return reply.image if reply.HasField("image") else None

    async def images(self, timeout: float = CALL_SECONDS) -> list[pb.Image]:
        return [*(await self.call(pb.ListImagesRequest(), pb.ListImagesResponse, timeout)).images]

    async def version(self) -> pb.VersionResponse:
        """The first call to make. Its errors say what to check."""
        try:
            return await self.call(pb.VersionRequest(), pb.VersionResponse, _VERSION_SECONDS)
        except Unavailable as error:
            raise Unavailable(f"{error}: {self._diagnosis()}") from error
        except CriError as error:
            raise Unavailable(
                f"{self.socket} does not serve CRI v1 ({error}): "
                "it takes containerd 1.6 or later with its cri plugin enabled, or CRI-O"
            ) from error

    async def uses_systemd(self) -> bool:
        """Whether systemd makes its cgroups."""
        with contextlib.suppress(CriError):
            reply = await self.call(pb.RuntimeConfigRequest(), pb.RuntimeConfigResponse)
            # SYSTEMD is 0, so an empty reply would read as that.
            if reply.HasField("linux"):
                return reply.linux.cgroup_driver == pb.SYSTEMD
        # Before version 2, containerd tells only in the dump of its configuration.
        info = (await self.call(pb.StatusRequest(verbose=True), pb.StatusResponse)).info
        return '"systemdcgroup":true' in info.get("config", "").lower()

    async def cni_folders(self) -> cni.Folders:
        """The CNI folders, from containerd's configuration dump. Other runtimes get the defaults."""
        info = (await self.call(pb.StatusRequest(verbose=True), pb.StatusResponse)).info
        told = json.loads(info.get("config", "{}")).get("cni") or {}
        plugins = tuple(map(Path, filter(None, (*(told.get("binDirs") or ()), told.get("binDir")))))
        return cni.Folders(Path(told.get("confDir") or cni.Folders().configuration), plugins)

    async def network_error(self) -> str:
        """Why it can give no pod a network, or ""."""
        conditions = (await self.call(pb.StatusRequest(), pb.StatusResponse)).status.conditions
        down = (each for each in conditions if each.type == "NetworkReady" and not each.status)
        return next((f"the container runtime has no network: {each.message}" for each in down), "")

    def _diagnosis(self) -> str:
        try:
            os.stat(self.socket)
        except OSError as error:
            return error.strerror or ""
        return "is it running?" if os.access(self.socket, os.W_OK) else "this user may not use the socket"


async def check(socket: str) -> None:
    """Raises Unavailable, with the cause, unless a runtime answers there."""
    async with CriClient(socket) as cri:
        await cri.version()
