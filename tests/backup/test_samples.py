"""Every release must open the backups of all earlier ones. See make_sample.py."""

import json
from pathlib import Path

import pytest

from berth import Client, codec
from berth_apiserver.store import archive
from berth_deploy import restore
from berth_deploy.home import Home
from tests.manifests import pod
from tests.support import Cluster, eventually

SAMPLES = Path(__file__).with_name("samples")


def lasting(manifest):
    """What no controller changes."""
    names = {key: manifest["metadata"].get(key) for key in ("name", "namespace", "uid", "creationTimestamp")}
    rest = {key: value for key, value in manifest.items() if key not in ("metadata", "status")}
    if manifest["kind"] in ("Pod", "Node"):
        rest["spec"] = {
            key: value for key, value in rest["spec"].items() if key not in ("nodeName", "taints")
        }
    return names | rest


@pytest.mark.parametrize("format", range(1, archive.FORMAT + 1))
def test_a_stored_sample_comes_back_and_runs_pods(tmp_path, format):
    sample = SAMPLES / f"format-{format}"
    restore.restore(sample.with_suffix(".backup"), Home(tmp_path), print)
    with Cluster(tmp_path) as cluster:
        cluster.berth("up")
        with Client(cluster.connection) as client:
            for saved in map(json.loads, sample.with_suffix(".jsonl").read_text().splitlines()):
                found = client.get(saved["kind"], saved["metadata"]["name"], "default")
                assert lasting(codec.to_manifest(found)) == lasting(saved)
            assert client.get("secret", "keys").data["api.key"] == b"hunter2"
            client.apply([pod("new", nodeSelector={"kubernetes.io/hostname": "sim-0001"})])
            eventually(lambda: client.get("pod", "new").status.phase == "Running")
