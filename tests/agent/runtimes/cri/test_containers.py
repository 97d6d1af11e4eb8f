"""Pods as real containers."""

import ipaddress
import urllib.request

import pytest

from berth import api
from berth.errors import BerthError
from tests.agent.runtimes.cri.images import Image
from tests.agent.runtimes.cri.machine import IMAGE, POD_NETWORK
from tests.agent.runtimes.cri.pods import IDLE, Pod, once, pulling, shell
from tests.support import eventually


def fetch(machine, address):
    def get():
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
                address, timeout=2
            ) as reply:
                return reply.read().decode()
        except OSError:
            return None

    return machine.call(get)


def test_containers_of_a_pod_talk_over_localhost_and_share_an_empty_dir(cluster, client, machine):
    mount = {"volumeMounts": [{"name": "shared", "mountPath": "/shared"}]}
    writer = "echo hello >/shared/index.html; until wget -qO- 127.0.0.1:8080; do sleep 0.1; done; "
    port = {"ports": [{"containerPort": 8080, "hostPort": 18080}]}
    probe = {"readinessProbe": {"httpGet": {"port": 8080}, "periodSeconds": 1}}
    pod = Pod(
        client,
        shell(writer + IDLE, "writer", **mount),
        shell(f"httpd -p 8080 -h /shared; {IDLE}", "server", **mount, **port, **probe),
        volumes=[{"name": "shared", "emptyDir": {}}],
    )
    status = pod.until(lambda status: [each.ready for each in status.container_statuses] == [True] * 2).status
    eventually(lambda: "hello\n" in pod.logs())
    assert ipaddress.ip_address(status.pod_ip) in ipaddress.ip_network(POD_NETWORK)
    assert fetch(machine, f"http://{status.pod_ip}:8080") == "hello\n"
    assert fetch(machine, "http://10.88.0.1:18080") == "hello\n"
    assert "simulated" not in cluster.berth("get", "pod", pod.name).stdout

    uid = pod.get().metadata.uid
    pod.delete()
    eventually(lambda: not machine.containers(uid) and not [*cluster.home.glob(f"nodes/*/*/{uid}")])
    assert not fetch(machine, "http://10.88.0.1:18080")


def test_limits_are_enforced_and_a_memory_hog_is_oom_killed(client):
    limits = {"resources": {"limits": {"memory": "32Mi", "cpu": "500m"}}}
    quota = "cat /sys/fs/cgroup/cpu.max 2>/dev/null || cat /sys/fs/cgroup/cpu/cpu.cfs_quota_us"

    def reason_for_a_hogs_end():
        pod = once(client, f"{quota}; exec dd if=/dev/zero of=/dev/null bs=200M count=1", limits)
        end = pod.phase("Failed", "Succeeded").status.container_statuses[0].state.terminated
        assert (end.exit_code, pod.logs().split()[0]) == (137, "50000")
        return end.reason

    # Now and then containerd misses the kernel's notice and says `Error`, so a hog gets three tries.
    assert "OOMKilled" in (reason_for_a_hogs_end() for _ in range(3))


def test_a_failing_liveness_probe_restarts_its_container(client):
    probe = {"exec": {"command": ["test", "!", "-e", "/tmp/sick"]}, "periodSeconds": 1, "failureThreshold": 1}
    script = "if mkdir /work/once; then echo first; touch /tmp/sick; else echo second; fi 2>/dev/null; "
    mounts = [{"name": "work", "mountPath": "/work"}]
    pod = Pod(
        client,
        shell(script + IDLE, livenessProbe=probe | {"timeoutSeconds": 20}, volumeMounts=mounts),
        volumes=[{"name": "work", "emptyDir": {}}],
    )
    assert pod.running(restarts=1).last_state.terminated.container_id
    eventually(lambda: pod.logs() == "second\n")
    assert pod.logs(previous=True) == "first\n"
    pod.delete()


def test_data_on_a_claim_outlives_its_pod(client):
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Mi"}}}
    client.apply(
        [{"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"}, "spec": spec}]
    )
    volumes = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
    mount = {"name": "data", "mountPath": "/data"}
    writer = once(client, "echo kept >/data/file", {"volumeMounts": [mount]}, volumes=volumes)
    writer.output()
    writer.delete()
    mounts = {"volumeMounts": [mount | {"readOnly": True}]}
    reader = once(client, "cat /data/file; ! rm /data/file 2>/dev/null", mounts, volumes=volumes)
    assert reader.output() == "kept\n"


def test_a_pod_has_its_own_names_or_the_nodes_network(client, machine):
    machine.load("berth.test/echo:1", Image(Entrypoint=["sh", "-c"], Cmd=["echo default"]))
    script = "hostname; hostname -i; echo $(IP) $PWD; grep -c db.example /etc/hosts; cat /etc/resolv.conf"
    env = [{"name": "IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}}]
    own = Pod(
        client,
        {"name": "main", "image": "berth.test/echo:1", "args": [script], "env": env, "workingDir": "/tmp"},
        restartPolicy="Never",
        hostname="web",
        hostAliases=[{"ip": "10.88.9.9", "hostnames": ["db.example"]}],
        dnsPolicy="None",
        dnsConfig={"nameservers": ["10.88.0.53"]},
    )
    shared = once(client, "readlink /proc/self/ns/net", hostNetwork=True)
    output, ip = own.output(), own.get().status.pod_ip
    assert output == f"web\n{ip}\n{ip} /tmp\n1\nnameserver 10.88.0.53\n"
    assert shared.output() == machine.run("readlink", "/proc/self/ns/net")
    assert shared.get().status.pod_ip == shared.get().status.host_ip
    # A pod that is over holds nothing in the runtime.
    eventually(lambda: not machine.containers(own.get().metadata.uid))


def test_security_contexts_are_enforced(client):
    show = "grep -E '^(CapBnd|NoNewPrivs|Seccomp):' /proc/self/status"
    locked = {
        "runAsUser": 1001,
        "readOnlyRootFilesystem": True,
        "allowPrivilegeEscalation": False,
        "capabilities": {"drop": ["ALL"], "add": ["CAP_CHOWN"]},
        "seccompProfile": {"type": "RuntimeDefault"},
    }
    pod = Pod(
        client,
        shell(f"id -u; id -G; {show}; ! touch /tmp/x 2>/dev/null", "locked", securityContext=locked),
        shell("id -u; cat /proc/sys/net/ipv4/tcp_syncookies; touch /tmp/x; test -c /proc/keys", "plain"),
        shell(
            "mount -t tmpfs none /tmp && echo mounted",
            "privileged",
            securityContext={"privileged": True, "runAsUser": 0},
        ),
        restartPolicy="Never",
        securityContext={
            "runAsUser": 1000,
            "runAsGroup": 2000,
            "fsGroup": 3000,
            "supplementalGroups": [4000],
            "sysctls": [{"name": "net.ipv4.tcp_syncookies", "value": "0"}],
        },
    )
    assert pod.output().split() == [
        *("1001", "2000", "3000", "4000"),
        *("CapBnd:", "0000000000000001", "NoNewPrivs:", "1", "Seccomp:", "2"),
    ]
    assert pod.logs(container="plain") == "1000\n0\n"
    assert pod.logs(container="privileged") == "mounted\n"


def test_what_cannot_be_had_is_named_and_never_runs(client):
    refused = once(client, "true", securityContext={"seLinuxOptions": {"level": "s0"}})
    root = once(client, "true", securityContext={"runAsNonRoot": True})
    client.create(api.RuntimeClass(metadata={"name": "sandboxed"}, handler="gvisor"))
    sandboxed = once(client, "true", runtimeClassName="sandboxed")
    missing = Pod(client, {"name": "main", "image": IMAGE, "command": ["nonesuch"]}, restartPolicy="Never")

    assert "spec.securityContext.seLinuxOptions" in refused.phase("Failed").status.message
    assert "image will run as root" in root.waiting("CreateContainerConfigError")
    sandboxed.container(lambda each: 'no runtime for "gvisor"' in each.state.waiting.message)
    end = missing.phase("Failed").status.container_statuses[0].state.terminated
    assert (end.reason, end.exit_code) == ("StartError", 128) and "nonesuch" in end.message
    root.delete()
    sandboxed.delete()


def test_logs_are_followed_across_rotations_and_bounded_on_disk(cluster, client):
    # Lines of over 16 KiB, which the runtime writes in pieces. It goes on when its log has been rotated.
    burst = "for i in $(seq 60); do printf '%0100000d\\n' $i; done"
    script = f"for step in 1 2 3; do {burst}; until [ -e /tmp/$step ]; do sleep 0.1; done; done; printf end"
    pod = once(client, script)
    pod.running()
    [folder] = cluster.home.glob(f"nodes/*/containers/{pod.get().metadata.uid}/main")
    stream, seen = client.logs(pod.name, follow=True), bytearray()
    expected = b"".join(b"%0100000d\n" % number for number in range(1, 61))
    for step in (1, 2, 3):
        while len(seen) < step * len(expected):
            seen += next(stream)
        eventually(lambda: sum(path.stat().st_size for path in folder.glob("0.log")) < 5 << 20)
        assert pod.logs(tail=1) == f"{60:0100000}\n"
        list(client.exec(pod.name, ["touch", f"/tmp/{step}"]))
    assert (seen + b"".join(stream)).rstrip() == 3 * expected + b"end"
    assert sum(path.stat().st_size for path in folder.iterdir()) < 2.1 * len(expected)


def test_images_are_pulled_by_policy_and_reported(client, registry):
    name = f"{registry.address}/app:1"
    never, early = pulling(client, name, "Never"), pulling(client, name, "IfNotPresent")
    assert name in never.waiting("ErrImageNeverPull")
    assert "not found" in early.waiting("ImagePullBackOff")
    assert any("ErrImagePull" in event.message for event in client.list("events"))
    early.delete()

    registry.images["app:1"] = Image(Cmd=["echo", "old"])
    assert pulling(client, name, "IfNotPresent").output() == never.output() == "old\n"
    registry.images["app:1"] = Image(Cmd=["echo", "new"])
    assert pulling(client, name, "IfNotPresent").output() == "old\n"
    assert pulling(client, name, "Always").output() == "new\n"

    def reported():
        return [each for each in client.get("node", "node-1").status.images if name in each.names]

    assert eventually(reported)[0].size_bytes > 1 << 19
    status = client.get("node", "node-1").status
    assert [each.name for each in status.runtime_handlers] == ["process", "cri"]
    assert status.node_info.container_runtime_version.startswith("containerd://")


def test_exec_carries_input_output_and_the_exit_code(cluster, client):
    pod = Pod(client, shell())
    pod.running()
    done = cluster.berth("exec", pod.name, "--", "sh", "-c", "echo out; echo err >&2; exit 3", check=False)
    assert (done.stdout, done.stderr.splitlines()[0], done.returncode) == ("out\n", "err", 3)
    text = b"line\n" * 200_000
    assert b"".join(each.stdout for each in client.exec(pod.name, ["cat"], input=text)) == text
    with pytest.raises(BerthError, match="nonesuch"):
        list(client.exec(pod.name, ["nonesuch"]))

    script = 'until [ "$(stty size)" = "30 100" ]; do sleep 0.1; done; read word; echo "got $word"; cat'
    typed = [api.TerminalSize(rows=30, columns=100), b"hi\nan unfinished line"]
    outputs = list(client.exec(pod.name, ["sh", "-c", script], input=typed, tty=True))
    assert b"got hi\r\n" in b"".join(each.stdout for each in outputs) and outputs[-1].exit_code == 0
    assert pod.name in eventually(lambda: cluster.berth("top", "pods", check=False).stdout)
    pod.delete()
