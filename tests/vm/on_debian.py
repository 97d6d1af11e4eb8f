"""One Debian machine, set up by typing the docs' commands. Only `make test-vm` runs this.

The tests build on each other.
"""

import json
import re
import shlex

import pytest

from berth.machinery import quantity
from tests import support
from tests.agent.runtimes.cri.images import Image
from tests.agent.runtimes.cri.machine import IMAGE
from tests.deploy.machines.network import CHECKOUT
from tests.deploy.machines.site import Site
from tests.support import eventually
from tests.vm import image, qemu

pytestmark = pytest.mark.timeout(3600)

# Emulation is some twenty times slower than a real machine.
PATIENCE = 300
SERVICES = ("etcd", "apiserver", "scheduler", "controller", "agent", "upkeep")
THREE = "cp-1=10.0.0.1 cp-2=10.0.0.2 cp-3=10.0.0.3"
ONE = f"cp-1={image.ADDRESS} --cri /run/containerd/containerd.sock"
# Pods that are made before the services hang, and outlast the reboot.
LASTING = ("container", "sliced", "process")
IDLE = "trap exit TERM; sleep 1000000 & wait"
PROFILE = "profile no-tmp flags=(attach_disconnected) { file, signal, capability, deny /tmp/** w, }"


class Debian(Site):
    """It asks through the gateway, since starting Python here takes many seconds."""

    def __init__(self, guest, folder):
        super().__init__(guest.run, folder, ["cp-1"])
        self.guest = guest

    def sh(self, script, check=True):
        return self.run("cp-1", script, check).strip()

    def ask(self, name, script):
        return eventually(lambda: self.run(name, script, check=False), PATIENCE)

    def api(self, method, path, body=None):
        words = ["curl", "-sS", "-X", method, f"https://{image.ADDRESS}:6443{path}"]
        words += "--cacert", "ca.crt", "--cert", "admin.crt", "--key", "admin.key"
        words += ["-H", "Content-Type: application/json", "-d", json.dumps(body)] if body else []

        def answer():
            said = json.loads(self.ask("cp-1", f"cd /var/lib/berth/pki; {shlex.join(words)}"))
            return said.get("code", 0) < 500 and said

        return eventually(answer, PATIENCE)

    def create(self, *manifests):
        for each in manifests:
            where = (
                "apis/storage.k8s.io/v1" if each["kind"] == "StorageClass" else "api/v1/namespaces/default"
            )
            plural = each["kind"].lower().replace("class", "classe") + "s"
            said = self.api("POST", f"/{where}/{plural}", each)
            assert said["kind"] == each["kind"] or said["reason"] == "AlreadyExists", said

    def pod(self, name):
        return self.api("GET", f"/api/v1/namespaces/default/pods/{name}")

    def delete(self, plural, *names):
        paths = [f"/api/v1/namespaces/default/{plural}/{name}" for name in names]
        eventually(lambda: {self.api("DELETE", path).get("code") for path in paths} == {404}, PATIENCE)

    def await_state(self, name, state):
        """Returns the pod's containers' statuses, once all are in the state."""

        def reached():
            found = self.pod(name).get("status", {}).get("containerStatuses", ())
            return found and all(state in each["state"] for each in found) and found

        return eventually(reached, PATIENCE)

    def unit(self, name, field):
        return self.sh(f"systemctl show --value -p {field} berth-{name}")

    def await_services(self):
        ports = " ".join(map(str, range(6470, 6475)))
        self.ask("cp-1", f"for port in {ports}; do curl -sf 127.0.0.1:$port/readyz >/dev/null; done; echo ok")

    def is_oom_killed(self, status):
        """containerd at times says `Error`, when systemd removes the cgroup before it has read the cause."""
        ended = status["state"]["terminated"]
        if not status["containerID"].startswith("containerd://"):
            return ended["reason"] == "OOMKilled"
        is_logged = status["containerID"].rpartition("/")[2] in self.sh("dmesg | grep oom-kill: || true")
        return is_logged and ended["exitCode"] == 137 and ended["reason"] in ("OOMKilled", "Error")

    def cgroup(self, status):
        return self.sh(f"find /sys/fs/cgroup -type d -name '*{status['containerID'].rpartition('/')[2]}*'")


def pod(name, *scripts, container=None, **spec):
    containers = [
        {"name": f"c{n}", "image": IMAGE, "command": ["sh", "-c", script], **(container or {})}
        for n, script in enumerate(scripts)
    ]
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name},
        "spec": {"containers": containers, **spec},
    }


def hog(mebibytes):
    return f"dd if=/dev/zero bs={mebibytes}M count=1000000 | sleep 1000000"


def set_up(debian):
    page = (CHECKOUT / "docs/apps/containers.md").read_text()
    debian.sh(re.search(r"```sh\n(cat >> /etc/containerd.*?)```", page, re.DOTALL)[1])
    pause = debian.sh("containerd config dump | grep sandbox_image").split('"')[1]
    for name, settings in (pause, {"Cmd": ["sleep", "1000000"]}), (IMAGE, {}):
        debian.guest.run("cp-1", "ctr -n k8s.io images import -", input=Image(**settings).archive(name))
    waits = "berth taint nodes cp-1 node-role.kubernetes.io/control-plane-\n"
    debian.follow("Building a cluster", swaps={THREE: ONE, "berth get nodes\n": f"berth get nodes\n{waits}"})


@pytest.fixture(scope="module")
def debian(tmp_path_factory):
    if reason := qemu.lack():
        support.cannot_run(reason)
    folder = tmp_path_factory.mktemp("vm")
    with qemu.machine(folder) as guest:
        set_up(found := Debian(guest, folder))
        yield found


def test_the_docs_commands_give_a_machine_that_runs_pods_and_says_how_it_is(debian):
    debian.await_services()
    status = debian.status("cp-1")
    assert {each["role"]: each["state"] for each in status["processes"]} == dict.fromkeys(SERVICES, "running")
    assert status["warnings"] == [] and status["members"][0]["lastBackup"]
    assert debian.sh("stat -fc %T /sys/fs/cgroup") == "cgroup2fs"
    debian.sh("berth delete deployment hello")


def test_allocatable_leaves_room_for_the_system_and_berth(debian):
    status = debian.api("GET", "/api/v1/nodes/cp-1")["status"]
    capacity, allocatable = (
        quantity.amount("memory", status[it]["memory"]) for it in ("capacity", "allocatable")
    )
    in_use = int(debian.sh("awk '/^anon / {print $2}' /sys/fs/cgroup/system.slice/memory.stat"))
    assert in_use < capacity - allocatable <= capacity / 2
    assert (status["capacity"]["cpu"], status["allocatable"]["cpu"]) == ("2", "1500m")


@pytest.mark.parametrize("runtime", [{}, {"runtimeClassName": "process"}], ids=["container", "process"])
def test_limits_throttle_and_kill_and_top_shows_the_use(debian, runtime):
    limits = {"resources": {"limits": {"cpu": "100m", "memory": "32Mi"}}}
    debian.create(
        pod("busy", "trap exit TERM; while :; do :; done", container=limits, **runtime),
        pod("greedy", hog(64), container=limits, restartPolicy="Never", **runtime),
    )
    assert debian.is_oom_killed(debian.await_state("greedy", "terminated")[0])
    debian.await_state("busy", "running")
    # systemd writes its own values into the cgroups that it owns.
    debian.sh("systemctl daemon-reload")
    # The agent's own measuring would also end a greedy pod, so look for the kernel's limit.
    assert str(32 << 20) in debian.sh("grep -rhs --include=memory.max . /sys/fs/cgroup || true").split()
    _, cpu, memory = debian.sh("berth top pod busy --no-headers").split()
    assert 30 < quantity.amount("cpu", cpu) < 200 and quantity.amount("memory", memory) < 32 << 20
    debian.delete("pods", "busy", "greedy")


def test_a_pod_level_limit_holds_the_sum_of_its_containers(debian):
    whole = {"resources": {"limits": {"cpu": "500m", "memory": "100Mi"}}, "restartPolicy": "Never"}
    whole["terminationGracePeriodSeconds"] = 1
    debian.create(pod("fits", hog(30), hog(30), **whole), pod("over", hog(70), hog(70), **whole))

    def ends():
        found = debian.pod("over")["status"].get("containerStatuses", ())
        return [each for each in found if "terminated" in each["state"]]

    assert all(map(debian.is_oom_killed, eventually(ends, PATIENCE)))
    cgroup = debian.cgroup(debian.await_state("fits", "running")[0])
    assert debian.sh(f"cat {cgroup}/../{{memory,cpu}}.max").split() == [str(100 << 20), "50000", "100000"]
    debian.delete("pods", "fits", "over")
    eventually(lambda: not debian.sh("systemctl list-units --no-legend 'berth-pod*.slice'"), PATIENCE)


def test_apparmor_profiles_hold(debian):
    debian.sh(f"apparmor_parser --add <<< {shlex.quote(PROFILE)}")
    profiles = {
        "own": {"type": "Localhost", "localhostProfile": "no-tmp"},
        "usual": {"type": "RuntimeDefault"},
        "none": {"type": "Unconfined"},
        "missing": {"type": "Localhost", "localhostProfile": "absent"},
    }
    script = "cat /proc/self/attr/current >/dev/termination-log; touch /tmp/file"
    for name, profile in profiles.items():
        debian.create(pod(name, script, securityContext={"appArmorProfile": profile}, restartPolicy="Never"))
    ends = {
        name: debian.await_state(name, "terminated")[0]["state"]["terminated"] for name in [*profiles][:3]
    }
    assert {name: (end["message"].strip(), end["exitCode"]) for name, end in ends.items()} == {
        "own": ("no-tmp (enforce)", 1),
        "usual": ("cri-containerd.apparmor.d (enforce)", 0),
        "none": ("unconfined", 0),
    }
    eventually(
        lambda: (
            "absent" in debian.await_state("missing", "waiting")[0]["state"]["waiting"].get("message", "")
        ),
        PATIENCE,
    )
    debian.delete("pods", *profiles)


def claim(name):
    spec = {
        "storageClassName": "nfs",
        "accessModes": ["ReadWriteMany"],
        "resources": {"requests": {"storage": "1Gi"}},
    }
    return {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": name}, "spec": spec}


def on_claim(name, script, of="shared", **security):
    return pod(
        name,
        script,
        container={"volumeMounts": [{"name": "data", "mountPath": "/data"}]},
        volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": of}}],
        securityContext=security,
        restartPolicy="Never",
        terminationGracePeriodSeconds=1,
    )


def test_pods_share_an_nfs_claim_under_root_squash_and_it_is_reclaimed(debian):
    debian.sh(
        "install -d -o nobody /srv/nfs; echo '/srv/nfs *(rw,root_squash,no_subtree_check)' >/etc/exports"
    )
    debian.sh("nfsconf --set mountd manage-gids n; exportfs -r; systemctl restart nfs-mountd")
    # So that a fault of the server's is not taken for Berth's.
    debian.ask("cp-1", f"timeout 60 mount {image.ADDRESS}:/srv/nfs /mnt && umount /mnt && echo served")
    storage = {"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": "nfs"}}
    storage |= {"provisioner": "nfs.csi.k8s.io", "parameters": {"server": image.ADDRESS, "share": "/srv/nfs"}}
    write = (
        "umask 077; mkdir -p /data/own/deep /data/shut; echo word >/data/own/deep/file; chmod 0 /data/shut"
    )
    debian.create(storage, claim("shared"), on_claim("writer", write, runAsUser=1000, runAsGroup=1000))
    assert debian.await_state("writer", "terminated")[0]["state"]["terminated"]["exitCode"] == 0
    # Only the fsGroup lets another user at those files.
    read = "cd /data/own && cat deep/file >/dev/termination-log && umask 077 && mkdir more && touch more/file"
    debian.create(on_claim("reader", read, runAsUser=2000, runAsGroup=2000, fsGroup=3000))
    end = debian.await_state("reader", "terminated")[0]["state"]["terminated"]
    assert (end["exitCode"], end.get("message")) == (0, "word\n")
    assert debian.sh("find /srv/nfs/pvc-* -printf '%G\\n' | sort -u") == "3000"
    assert debian.sh("find /srv/nfs/pvc-* -type d ! -perm -g+s") == ""
    debian.delete("pods", "writer", "reader")
    debian.delete("persistentvolumeclaims", "shared")
    eventually(lambda: not debian.api("GET", "/api/v1/persistentvolumes")["items"], PATIENCE)
    assert debian.sh("ls -A /srv/nfs; findmnt -t nfs,nfs4 || true") == ""


def test_an_nfs_server_that_goes_away_does_not_hang_the_agent(debian):
    debian.create(
        claim("held"), on_claim("user", "while sleep 1; do date >>/data/log; sync /data/log; done", "held")
    )
    debian.await_state("user", "running")
    starts = debian.unit("agent", "NRestarts")
    debian.sh("nft 'add table inet cut; add chain inet cut in { type filter hook input priority 0; }'")
    debian.sh("nft add rule inet cut in tcp dport 2049 drop")
    debian.create(claim("late"), on_claim("second", IDLE, "held", fsGroup=5), pod("other", IDLE))
    debian.await_state("other", "running")
    debian.sh("systemctl restart berth-agent")
    debian.delete("pods", "other")
    assert debian.unit("agent", "NRestarts") == starts
    debian.sh("nft delete table inet cut")
    debian.await_state("second", "running")
    debian.delete("pods", "user", "second")
    debian.delete("persistentvolumeclaims", "held", "late")
    eventually(lambda: not debian.sh("ls -A /srv/nfs"), PATIENCE)


def test_pods_run_on_while_services_hang_and_are_restarted(debian):
    debian.sh(
        "install -d -m 777 /srv/ends; echo BERTH_UPKEEP_ETCD_HANG_SECONDS=30 >>/var/lib/berth/env/local"
    )
    mount = {"volumeMounts": [{"name": "ends", "mountPath": "/srv/ends"}]}
    for name, more in {
        "container": {},
        "sliced": {"resources": {"limits": {"memory": "64Mi"}}},
        "process": {"runtimeClassName": "process"},
    }.items():
        script = f"trap 'sleep 20; echo done >/srv/ends/{name}; exit' TERM; sleep 1000000 & wait"
        volumes = [{"name": "ends", "hostPath": {"path": "/srv/ends"}}]
        debian.create(
            pod(name, script, container=mount, volumes=volumes, terminationGracePeriodSeconds=60, **more)
        )
    before = {name: debian.await_state(name, "running") for name in LASTING}

    debian.sh("systemctl restart berth.target berth-pods")
    for names in ("agent", "scheduler"), ("etcd",):
        debian.await_services()
        hung = {name: debian.unit(name, "MainPID") for name in names}
        debian.sh(f"kill -STOP {' '.join(hung.values())}")
        for name, pid in hung.items():
            eventually(lambda name=name, pid=pid: debian.unit(name, "MainPID") not in (pid, "0"), PATIENCE)
    debian.await_services()
    assert {name: debian.await_state(name, "running") for name in LASTING} == before
    assert debian.sh("ls /srv/ends") == ""


def test_a_reboot_gives_pods_their_grace_and_all_comes_back_in_order(debian):
    debian.guest.reboot()
    assert debian.sh("ls /srv/ends").split() == sorted(LASTING)
    debian.await_services()
    for name in LASTING:
        eventually(lambda name=name: debian.await_state(name, "running")[0]["restartCount"] == 1, PATIENCE)
    began = [
        int(debian.unit(name, "ExecMainStartTimestampMonotonic")) for name in ("etcd", "apiserver", "agent")
    ]
    assert began == sorted(began)
    assert debian.sh("systemctl --failed --no-legend") == ""
    assert [debian.unit(name, "NRestarts") for name in SERVICES] == ["0"] * len(SERVICES)


def test_systemd_lets_the_upkeep_service_rotate_the_cas(debian):
    before, ca = debian.await_state("container", "running"), debian.sh("cat /var/lib/berth/pki/ca.crt")
    debian.sh("berth rotate ca")
    new = debian.sh("cat /var/lib/berth/pki/ca.crt")
    read = "berth exec container -- cat /var/run/secrets/kubernetes.io/serviceaccount/ca.crt"
    eventually(lambda: debian.sh(read, check=False) == new != ca, PATIENCE)
    assert debian.await_state("container", "running") == before
