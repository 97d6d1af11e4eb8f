"""A cluster of machines in network namespaces whose nodes run containerd, and a machine outside it."""

import contextlib
import json
import shlex
from pathlib import Path

from tests.agent.runtimes.cri import machine as cri
from tests.agent.runtimes.cri.images import Image
from tests.deploy.machines import network
from tests.deploy.machines.site import PATIENCE, Site
from tests.support import eventually

ADDRESSES = {"cp-1": "10.0.0.1", "node-1": "10.0.0.11", "node-2": "10.0.0.12", "outside": "10.0.0.53"}
NODES = ("node-1", "node-2")
SOCKET = "/run/containerd/containerd.sock"
APP = Path(__file__).with_name("app.py")
START = "cp /var/lib/berth/systemd/* /etc/systemd/system/; systemctl enable --now berth.target"
# So that a busybox image has the machine's Python and dig.
_MOUNTS = {path: path for path in ("/usr", "/lib", "/lib64") if Path(path).exists()} | {"/app.py": str(APP)}


def template(labels, command=("serve",), env=None, **spec):
    ports = [{"name": "http", "containerPort": 8080}, {"name": "metrics", "containerPort": 9090}]
    container = {
        "name": "main",
        "image": cri.IMAGE,
        "command": ["/usr/bin/python3", "-S", "/app.py", *command],
        "ports": ports,
        "env": [{"name": name, "value": value} for name, value in (env or {}).items()],
        "volumeMounts": [
            {"name": f"m{n}", "mountPath": at, "readOnly": True} for n, at in enumerate(_MOUNTS)
        ],
    }
    if command == ("serve",):
        container["readinessProbe"] = {"tcpSocket": {"port": "metrics"}, "periodSeconds": 1}
    volumes = [{"name": f"m{n}", "hostPath": {"path": path}} for n, path in enumerate(_MOUNTS.values())]
    spec = {"containers": [container], "volumes": volumes, "terminationGracePeriodSeconds": 5} | spec
    return {"metadata": {"labels": labels}, "spec": spec}


def pod(name, node, labels=None, namespace="default", **more):
    made = template(labels or {"app": name}, nodeName=node, **more)
    made["metadata"] |= {"name": name, "namespace": namespace}
    return {"apiVersion": "v1", "kind": "Pod", **made}


class Containers(Site):
    def apply(self, *manifests):
        (file := self._folder / "manifests.json").write_text("\n".join(map(json.dumps, manifests)))
        self.run("cp-1", f"berth apply -f {file}")

    def await_pods(self, names, namespace="default"):
        """Returns them by name, once they are ready."""

        def found():
            ready = self.ready(f"pods -n {namespace}")
            return {name: ready[name] for name in names} if ready.keys() >= {*names} else None

        return eventually(found, PATIENCE)

    def exec(self, name, *command):
        """In the pod NAME or NAMESPACE/NAME."""
        namespace, _, name = name.rpartition("/")
        return self.run(
            "cp-1", shlex.join(["berth", "exec", "-n", namespace or "default", name, "--", *command])
        )

    def app(self, where, *words):
        """Run the app in a pod or on a machine."""
        if where in ADDRESSES:
            return json.loads(self.run(where, shlex.join(["/usr/bin/python3", str(APP), *words])))
        return json.loads(self.exec(where, "/usr/bin/python3", "-S", "/app.py", *words))

    def probe(self, where, *targets, line="who"):
        """For each target, its pod's name and the client's address as that saw it, or the error's name."""
        return self.app(where, "probe", line, *targets)


@contextlib.contextmanager
def cluster(folder, *init_flags, before_start=lambda site: None):
    for name, settings in (cri.PAUSE, {"Cmd": ["sleep", "1000000"]}), (cri.IMAGE, {}):
        (folder / f"{len(settings)}.tar").write_bytes(Image(**settings).archive(name))
    config = cri.CONFIG.format(socket=SOCKET, pause=cri.PAUSE, cni=cri.cni_folder(), folder="/run/cni-conf")
    (folder / "containerd.toml").write_text(config)
    (folder / "resolv.conf").write_text(f"nameserver {ADDRESSES['outside']}\nsearch corp.example\n")
    with contextlib.ExitStack() as stack:
        stack.callback(cri.remove_cgroup)
        site = Containers(stack.enter_context(network.machines(folder, ADDRESSES)), folder, ADDRESSES)
        for name in ADDRESSES:
            site.export(name, "export BERTH_HOME=/var/lib/berth\n")
            site.run(name, f"mount --bind {folder}/resolv.conf /etc/resolv.conf")
        before_start(site)
        site.run("cp-1", f"berth init cp-1={ADDRESSES['cp-1']} {shlex.join(init_flags)}; {START}")
        for name in NODES:
            site.run(
                name, f"setsid containerd --config {folder}/containerd.toml &>$LOGS/{name}-containerd.txt &"
            )
            # Containers' cgroups would outlast the namespaces.
            runc = "runc --root /run/containerd/runc/k8s.io"
            stack.callback(site.run, name, f"{runc} list --quiet | xargs -rn1 {runc} delete --force", False)
            stack.callback(site.run, name, "systemctl stop berth.target", False)
            site.ask(name, f"for each in {folder}/*.tar; do ctr -n k8s.io images import $each; done")
        line = site.ask("cp-1", "berth token create").strip()
        for name in NODES:
            site.run(name, f"{line} --cri {SOCKET}; {START}")
        site.await_nodes(["cp-1", *NODES])
        yield site
