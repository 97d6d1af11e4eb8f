"""A whole cluster, from the command line: what becomes of a Secret's value, then backup and restore."""

import base64
import json
import os
import shutil
import stat
from pathlib import Path

import pytest

from berth import Client
from berth.conventions import accounts, services
from berth.machinery import kinds
from berth.machinery.objects import LAST_APPLIED
from berth_cli import main
from tests.manifests import plain, pod, workload
from tests.monitoring.tools import Receiver
from tests.support import Cluster, eventually

CANARY = "canary-7f3a9c1e-value"
ENCODED = base64.b64encode(CANARY.encode()).decode()
FROM_SECRET = [{"name": "WORD", "valueFrom": {"secretKeyRef": {"name": "db", "key": "password"}}}]


@pytest.fixture(scope="module")
def receiver():
    with Receiver() as receiver:
        yield receiver


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, receiver):
    with Cluster(tmp_path_factory.mktemp("original")) as cluster:
        cluster.environment |= {
            "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": f"{receiver.http}/v1/traces",
            "OTEL_BSP_SCHEDULE_DELAY": "100",
            "no_proxy": "127.0.0.1",
        }
        cluster.berth("up", "--nodes", "1")
        yield cluster


@pytest.fixture
def berth(cluster, monkeypatch, capsys):
    """Runs a command in this process, which is quicker. Returns its status and all that it printed."""
    monkeypatch.setenv("BERTH_HOME", str(cluster.home))
    return lambda *words: (main.run([*map(str, words)]), "".join(capsys.readouterr()))


def apply(cluster, *manifests):
    with Client(cluster.connection) as client:
        assert not [result.error for result in client.apply(manifests, "default") if result.error]


def process(name, *command, volumes=(), **fields):
    container = {"name": "main", "command": [*command], "env": FROM_SECRET, **fields}
    return pod(name, runtimeClassName="process", containers=[container], volumes=[*volumes])


def test_a_secrets_value_shows_nowhere(cluster, berth, receiver, tmp_path):
    secret = plain("Secret", "db", "default", data={"password": ENCODED}, immutable=True)
    with Client(cluster.connection) as client:
        # As kubectl and other tools keep a manifest: whole.
        made = kinds.find("secrets").message(data={"password": CANARY.encode()}, immutable=True)
        made.metadata.name, made.metadata.namespace = "db", "default"
        made.metadata.annotations.update(dict.fromkeys([LAST_APPLIED, "x.io/original"], json.dumps(secret)))
        made.metadata.annotations.update({"x.io/hint": f"it is {CANARY}", "x.io/team": "shop"})
        client.create(made)
    shown = [berth("describe", "secret", "db")[1], berth("get", "secrets", "-o", "wide")[1]]
    assert "x.io/team: shop" in shown[0]

    head = "apiVersion: v1\nkind: Secret\nmetadata: {name: db}\n"
    mistakes = [
        *(
            f"{head}stringData:\n  password: {text}\n"
            for text in (f"{CANARY}: x", f"'{CANARY}", f"[{CANARY}]")
        ),
        *(f"{head}stringData:\n  password: {sign}{CANARY}\n" for sign in ("!", "*", "@", "%", "|", "!!int ")),
        f"{head}stringData:\n  password: {CANARY}\n  password: {CANARY}2\n",
        f'{head}stringData:\n  password: "\\q{CANARY}"\n',
        f"{head}stringData: {CANARY}\n",
        f"{head}data: {{password: {CANARY}}}\n",
        f"{head}strngData: {{password: {CANARY}}}\n",
        f"{head}stringData: {{password: {CANARY}2}}\n",
        f"{head}stringData: {{'bad key': {CANARY}}}\n",
        f"{head.replace('db', 'new')}type: kubernetes.io/dockercfg\nstringData: {{.dockercfg: {CANARY}}}\n",
        json.dumps(secret | {"stringData": {"password": f"{CANARY}\ud800"}}),
        json.dumps(secret | {"stringData": {"password": CANARY * 60_000}}),
        json.dumps(secret)[:-30],
    ]
    for text in mistakes:
        (tmp_path / "secret.yaml").write_text(text)
        status, output = berth("apply", "-f", tmp_path / "secret.yaml")
        assert status == 1, text[:200]
        shown.append(output)

    mount = {"name": "v", "mountPath": "/data", "subPathExpr": "$(WORD)" * 20}
    probe = {"exec": {"command": ["$(WORD)"]}, "periodSeconds": 1}
    hook = {"postStart": {"exec": {"command": ["$(WORD)"]}}}
    failing = [
        process("program", "$(WORD)"),
        process("path", "true", volumes=[{"name": "v", "emptyDir": {}}], volumeMounts=[mount]),
        process("probe", "sh", "-c", "exec sleep 600", "$(WORD)", readinessProbe=probe),
        process("hook", "sleep", "600", lifecycle=hook),
    ]
    apply(cluster, *failing)
    with Client(cluster.connection) as client:

        def all_have_failed():
            warned = {each.involved_object.name for each in client.list("events") if each.type == "Warning"}
            return all(
                each.metadata.name in warned or "StartError" in str(each) for each in client.list("pods")
            )

        eventually(all_have_failed)
        shown += [berth("describe", "pods")[1], berth("get", "pods,events", "-o", "yaml")[1]]
        for each in failing:
            client.delete("pod", each["metadata"]["name"], grace_period_seconds=0)
    eventually(lambda: {"create", "bind", "admit"} <= {span.name for span in receiver.of_pod("program")})
    shown += (batch.decode(errors="replace") for batch in receiver.raw)
    shown += (log.read_text(errors="replace") for log in (cluster.home / "logs").iterdir())
    assert not [text[:2000] for text in shown if CANARY[:12] in text or ENCODED[:16] in text]
    assert ENCODED in berth("get", "secret", "db", "-o", "yaml")[1]


def identities(cluster):
    with Client(cluster.connection) as client:
        return {
            (kind.name, obj.metadata.namespace, obj.metadata.name, obj.metadata.uid)
            for kind in kinds.KINDS
            if kind.name != "Lease"
            for obj in client.list(
                kind.plural, label_selector=f"{services.MANAGED_BY}!={accounts.API_SERVERS}"
            )
        }


def writer_of(cluster):
    """What the cluster's one pod has written to its volume, once it runs."""
    with Client(cluster.connection) as client:
        (volume,) = eventually(lambda: client.list("persistentvolumes"))
        file = Path(volume.spec.persistent_volume_source.local.path, "note")
        assert file.is_relative_to(cluster.home)
        eventually(
            lambda: file.exists() and [each.status.phase for each in client.list("pods")] == ["Running"]
        )
    return eventually(file.read_text)


@pytest.mark.timeout(240)
def test_back_up_wipe_restore(cluster, berth, tmp_path):
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Mi"}}}
    spec = process(
        "writer",
        *("sh", "-c", 'echo "$WORD $(date +%s%N)" >> /data/note; exec sleep 600'),
        volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}],
        volumeMounts=[{"name": "data", "mountPath": "/data"}],
    )["spec"]
    apply(
        cluster,
        plain("Secret", "db", data={"password": ENCODED}, immutable=True),
        plain("PersistentVolumeClaim", "data", spec=claim),
        workload("Deployment", "writer", **spec),
    )
    note, file = writer_of(cluster), tmp_path / "saved"
    before = identities(cluster)
    umask = os.umask(0)
    try:
        assert berth("backup", file)[0] == 0
    finally:
        os.umask(umask)
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    apply(cluster, plain("ConfigMap", "later"))

    def is_back(restored):
        assert "1 volume(s)" in restored.berth("restore", file).stderr
        restored.berth("up")
        found = identities(restored)
        assert before <= found and {each[0] for each in found - before} <= {"Event"}
        (line,) = writer_of(restored).splitlines()
        assert line.split()[0] == CANARY and line not in note

    with Cluster(tmp_path / "copy") as copy:
        is_back(copy)
        # By which agents know their cluster's containers and ports.
        assert copy.connection.pems()[0] != cluster.connection.pems()[0]
        with Client(copy.connection) as client:
            client.delete("deployment", "writer")
            client.delete("persistentvolumeclaim", "data")
            eventually(lambda: not client.list("persistentvolumes"), timeout=60)
    assert writer_of(cluster) == note

    ports = cluster.connection.servers
    cluster.berth("down")
    status, output = berth("backup", file)
    assert status == 1 and "is stopped: run `berth up`" in output
    shutil.rmtree(cluster.home)
    is_back(cluster)
    assert cluster.connection.servers == ports
