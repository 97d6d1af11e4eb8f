"""A containerd in mount, network and PID namespaces of its own, and Berth clusters inside them."""

import contextlib
import ctypes
import dataclasses
import json
import os
import shutil
import socket
import subprocess
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil

from berth import Client
from berth_agent.runtimes.cri.configs import CGROUP
from berth_agent.runtimes.cri.owner import POD_LABEL
from berth_deploy import programs
from tests import support
from tests.agent.runtimes.cri.images import Image

# No such registry exists, and the namespace has no way out.
IMAGE = "berth.test/busybox:1"
PAUSE = "berth.test/pause:1"
POD_NETWORK = "10.88.0.0/16"
_CNI_FOLDERS = (Path("/usr/lib/cni"), Path("/opt/cni/bin"))
_PROGRAMS = (
    "containerd",
    "ctr",
    "runc",
    "busybox",
    "unshare",
    "nsenter",
    "ip",
    "iptables",
    "nft",
    "conntrack",
)

# Process 1, which reaps orphans. When its input ends, even if the tests were killed, so does all in the
# namespaces. Containers' cgroups would outlast them, so it deletes the containers first.
_INIT = """set -e
mount -t tmpfs tmpfs /run
mount -t tmpfs tmpfs /var/lib
ip link set lo up
echo ready
read -r line || true
runc="runc --root /run/containerd/runc/k8s.io"
for id in $($runc list --quiet); do $runc delete --force "$id" || true; done
"""
CONFIG = """version = 2
root = "/var/lib/containerd"
state = "/run/containerd"
disabled_plugins = ["io.containerd.internal.v1.opt"]
[grpc]
address = "{socket}"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{pause}"
restrict_oom_score_adj = true
[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "{cni}"
conf_dir = "{folder}"
"""
_NETWORK = {
    "cniVersion": "0.4.0",
    "name": "pods",
    "plugins": [
        {
            "type": "bridge",
            "bridge": "cni0",
            "isGateway": True,
            "hairpinMode": True,
            "ipam": {"type": "host-local", "subnet": POD_NETWORK, "routes": [{"dst": "0.0.0.0/0"}]},
        },
        {"type": "portmap", "capabilities": {"portMappings": True}},
    ],
}


def cni_folder():
    return next((folder for folder in _CNI_FOLDERS if (folder / "bridge").exists()), None)


def lack():
    """Why this machine can't run containers for tests, or None."""
    if os.geteuid():
        return "running containers needs root"
    if missing := [program for program in _PROGRAMS if not shutil.which(program)]:
        return f"not installed: {', '.join(missing)}"
    if not cni_folder():
        return "not installed: the CNI plugins (containernetworking-plugins)"
    if b"/ld-" in Path(shutil.which("busybox")).read_bytes()[:4096]:
        return "busybox is not static: install busybox-static"
    tried = subprocess.run(["unshare", "-mnpf", "--mount-proc", "true"], capture_output=True, text=True)
    return f"cannot make namespaces: {tried.stderr.strip()}" if tried.returncode else None


def remove_cgroup():
    """The containers' parent is under our cgroup, or in version 2 beside it. It stays if others use it."""
    for line in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, ours = line.split(":", 2)
        for mount in [controllers.removeprefix("name=")] if controllers else ["", "unified"]:
            for parent in (ours, os.path.dirname(ours)):
                with contextlib.suppress(OSError):
                    os.rmdir(f"/sys/fs/cgroup/{mount}{parent}/{CGROUP}")


class Machine:
    """`with Machine() as machine` gives one whose containerd is ready at `machine.socket`, and has IMAGE."""

    def __init__(self, has_own_cni=True):
        self._has_own_cni = has_own_cni

    def __enter__(self):
        with contextlib.ExitStack() as stack:
            self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="berth-cri-")))
            self.socket = self.folder / "containerd.sock"
            stack.callback(remove_cgroup)
            command = ["unshare", "-mnpf", "--mount-proc", "bash", "-c", _INIT]
            init = stack.enter_context(
                subprocess.Popen(
                    command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
                )
            )
            assert init.stdout.readline() == b"ready\n"
            self._pid = psutil.Process(init.pid).children()[0].pid
            self.enter = ["nsenter", f"--target={self._pid}", "--mount", "--net", "--pid"]
            config = CONFIG.format(socket=self.socket, pause=PAUSE, cni=cni_folder(), folder=self.folder)
            (self.folder / "containerd.toml").write_text(config)
            if self._has_own_cni:
                (self.folder / "pods.conflist").write_text(json.dumps(_NETWORK))
            stack.callback(self.kill_containerd)
            self.start_containerd()
            self.load(PAUSE, Image(Cmd=["sleep", "1000000"]))
            self.load(IMAGE, Image())
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def run(self, *command, **options):
        """Run a command inside, for its output."""
        return subprocess.check_output([*self.enter, *map(str, command)], **options).decode()

    def call(self, function, *args):
        """Call a function inside the network namespace. The sockets that it opens stay there."""

        def inside():
            with open(f"/proc/{self._pid}/ns/net") as namespace:
                assert ctypes.CDLL(None).setns(namespace.fileno(), 0) == 0
            return function(*args)

        with ThreadPoolExecutor(1) as thread:
            return thread.submit(inside).result()

    def ctr(self, *args, **options):
        return self.run("ctr", "--address", self.socket, "--namespace", "k8s.io", *args, **options)

    def containers(self, uid):
        """The ids of all that containerd has of a pod, its sandbox included."""
        return set(self.ctr("containers", "list", "--quiet", f'labels."{POD_LABEL}"=={uid}').split())

    def running(self):
        return {line.split()[0] for line in self.ctr("tasks", "list").splitlines() if "RUNNING" in line}

    def load(self, name, image):
        self.ctr("images", "import", "-", input=image.archive(name))

    def start_containerd(self):
        environment = {name: value for name, value in os.environ.items() if "proxy" not in name.lower()}
        with (self.folder / "containerd.log").open("ab") as log:
            command = [*self.enter, "containerd", "--config", self.folder / "containerd.toml"]
            self._containerd = subprocess.Popen(command, stdout=log, stderr=log, env=environment)

        def listening():
            assert self._containerd.poll() is None, (self.folder / "containerd.log").read_text()
            with socket.socket(socket.AF_UNIX) as probe:
                return probe.connect_ex(str(self.socket)) == 0

        support.eventually(listening)

    def kill_containerd(self):
        """Its containers run on."""
        if self._containerd.poll() is None:
            psutil.Process(self._containerd.pid).children()[0].kill()
            self._containerd.wait()

    @contextlib.contextmanager
    def forwarded(self, address):
        """An address on this process's loopback that leads to one on the machine's."""
        host, port = address.split(":")

        def pump(source, sink):
            with source, contextlib.suppress(OSError):
                try:
                    while data := source.recv(1 << 16):
                        sink.sendall(data)
                finally:
                    sink.shutdown(socket.SHUT_RDWR)

        def accept():
            with contextlib.suppress(OSError):
                while near := listener.accept()[0]:
                    try:
                        far = self.call(socket.create_connection, (host, port))
                    except ConnectionError:
                        near.close()
                        continue
                    for ends in ((near, far), (far, near)):
                        ends[0].setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                        threading.Thread(target=pump, args=ends, daemon=True).start()

        with socket.create_server(("127.0.0.1", 0)) as listener:
            threading.Thread(target=accept, daemon=True).start()
            try:
                yield f"127.0.0.1:{listener.getsockname()[1]}"
            finally:
                listener.shutdown(socket.SHUT_RDWR)


class Cluster(support.Cluster):
    """A `berth up --cri` inside a machine. `cluster.client` reaches it from outside."""

    def __init__(self, machine, home, *flags):
        super().__init__(home)
        self.machine, self._flags = machine, flags

    def __enter__(self):
        with contextlib.ExitStack() as stack:
            support.homes_in_use.append(self.home)
            stack.callback(support.homes_in_use.remove, self.home)
            stack.callback(self.berth, "down")
            self.berth("up", "--cri", self.machine.socket, *self._flags)
            address = stack.enter_context(self.machine.forwarded(self.connection.servers[0]))
            self.client = stack.enter_context(
                Client(dataclasses.replace(self.connection, servers=(address,)))
            )
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._stack.close()

    def command(self, *args):
        return [*self.machine.enter, *programs.python("-m", "berth_cli", *args)]

    def popen(self, *args, **options):
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        return subprocess.Popen(self.command(*args), env=os.environ | self.environment, **pipes, **options)
