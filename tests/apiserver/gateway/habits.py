"""What people type when a pod misbehaves. The same checks run for a process pod and for a container."""

import os
import re
import socket
import time
from datetime import datetime

from tests.support import eventually

# Process 1 has to ask for SIGTERM.
SCRIPT = (
    "trap 'exit 0' TERM; mkdir www; echo hello >www/index.html; echo first; "
    "busybox httpd -f -p 127.0.0.1:$PORT -h www & while echo tick; do sleep 0.2; done"
)
SERVICE_ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount"


def start(kubectl, metadata, container, **spec):
    kubectl.require((1, 31), "WebSockets")
    main = {"name": "main", "command": ["sh", "-c", SCRIPT]} | container
    spec = {"containers": [main], "terminationGracePeriodSeconds": 1, **spec}
    kubectl(
        "create -f -",
        {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "app"} | metadata, "spec": spec},
    )
    kubectl("wait pod/app --for=condition=Ready")


def check_exec(kubectl):
    assert kubectl("exec app -- cat www/index.html") == "hello"
    assert kubectl("exec -i app -- cat", {"a": 1}) == '{"a": 1}'
    assert kubectl.fails("exec app -- sh -c 'echo out; echo err >&2; exit 7'") == (
        "out\nerr\ncommand terminated with exit code 7\n"
    )
    assert "not found" in kubectl.fails("exec app -- no-such-program")
    assert 'no container "other"' in kubectl.fails(
        "get --raw '/api/v1/namespaces/" + kubectl.namespace + "/pods/app/exec?command=id&container=other'"
    )
    assert "24 80" in kubectl.in_terminal(
        "exec -it app -- sh", "until stty size | grep 80; do sleep 0.1; done; exit\n"
    )


def check_cp(kubectl, folder):
    (folder / "sent").write_bytes(data := os.urandom(3 << 20))
    kubectl(f"cp {folder}/sent app:copy")
    kubectl(f"cp app:copy {folder}/back")
    assert (folder / "back").read_bytes() == data


def check_attach(kubectl):
    with kubectl.running("attach app") as attached:
        seen = [next(attached.stdout).strip() for _ in range(5)]
    assert (seen[-2:], "first" in seen) == (["tick", "tick"], False)


def fetch(port):
    with socket.create_connection(("127.0.0.1", port), 10) as link, link.makefile("rb") as answer:
        link.sendall(b"GET / HTTP/1.0\r\n\r\n")
        return answer.read().rpartition(b"\r\n\r\n")[2]


def check_forwarding(process, call=lambda function, *args: function(*args)):
    port = int(re.match(r"Forwarding from 127.0.0.1:(\d+)", next(process.stdout))[1])
    assert [call(fetch, port) for _ in range(3)] == [b"hello\n"] * 3


def check_logs(kubectl):
    stamp, word = kubectl("logs app --timestamps").split()[:2]
    assert (word, abs(time.time() - _seconds(stamp)) < 120) == ("first", True)
    eventually(lambda: {*kubectl("logs app --since=1s").split()} == {"tick"})
    assert kubectl("logs app --since=1h").startswith("first\ntick")
    assert kubectl("logs app --since-time=2200-01-01T00:00:00Z") == ""


def _seconds(stamp):
    assert re.fullmatch(r"[\dT:-]{19}\.\d{9}Z", stamp)
    return datetime.fromisoformat(stamp).timestamp()


def check_top(kubectl):
    assert re.fullmatch(r"app \d+m \d+Mi", " ".join(kubectl.table("top pod app")[1]))
    assert kubectl.table("top pods --containers")[1][:2] == ["app", "main"]
    assert re.fullmatch(r"node-1 \d+m \d+% \d+Mi \d+%", " ".join(kubectl.table("top nodes")[1]))


def check_api_access(kubectl):
    token = kubectl(f"exec app -- cat {SERVICE_ACCOUNT}/token")
    review = {"apiVersion": "authentication.k8s.io/v1", "kind": "TokenReview", "spec": {"token": token}}
    ask = "create --validate=false -f - -o jsonpath={.status.user.username}"
    assert kubectl(ask, review) == f"system:serviceaccount:{kubectl.namespace}:default"
    assert kubectl(f"exec app -- cat {SERVICE_ACCOUNT}/namespace") == kubectl.namespace
    ca = kubectl(r"get cm kube-root-ca.crt -o 'jsonpath={.data.ca\.crt}'")
    assert kubectl(f"exec app -- cat {SERVICE_ACCOUNT}/ca.crt") == ca
    assert "tmpfs" in kubectl("exec app -- grep serviceaccount /proc/mounts")
    kubectl("exec app -- sh -c 'busybox nc $KUBERNETES_SERVICE_HOST $KUBERNETES_SERVICE_PORT </dev/null'")
    kubectl("delete pod app")
    assert kubectl(ask, review) == ""


def check_last_words(kubectl, container, path, **spec):
    scripts = {
        "file": f"echo log; printf why >{path}; exit 1",
        "fallback": "echo log; exit 1",
        "fine": "echo log",
    }
    common = container | {"terminationMessagePath": path, "terminationMessagePolicy": "FallbackToLogsOnError"}
    containers = [
        common | {"name": name, "command": ["sh", "-c", script]} for name, script in scripts.items()
    ]
    spec = {"containers": containers, "restartPolicy": "Never", **spec}
    kubectl("create -f -", {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "ends"}, "spec": spec})
    kubectl("wait pod/ends --for=jsonpath={.status.phase}=Failed")
    shown = "{range .status.containerStatuses[*]}{.name}={.state.terminated.message};{end}"
    assert sorted(kubectl(f"get pod ends -o 'jsonpath={shown}'").split(";")) == [
        "",
        "fallback=log\n",
        "file=why",
        "fine=",
    ]
