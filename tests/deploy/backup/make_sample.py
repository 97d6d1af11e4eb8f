"""Stores a backup of today's format in samples/: `python -m tests.deploy.backup.make_sample`.

Run it once for each new format, and never change an older sample. Its keys are public, and guard nothing.
"""

import json
import tempfile
from datetime import UTC, datetime
from pathlib import Path

from berth import Client
from berth.machinery import codec, kinds
from berth_apiserver.pki import certificates
from berth_apiserver.store import archive
from berth_apiserver.store.encryption import Keys
from berth_deploy.home import AUTHORITIES
from tests.apiserver.rules.builders import SAMPLES, edited
from tests.support import Cluster

FOLDER = Path(__file__).with_name("samples")
KEYS = Keys([b"TEST ONLY: this key is no secret"])


def make_objects(client):
    """One of every kind. Returns the manifests of what was stored."""
    manifests = [each for name, each in SAMPLES.items() if name not in ("Pod", "SmallPod")]
    manifests.append(edited(SAMPLES["SmallPod"], "metadata.name: sample"))
    results = client.apply(manifests, "default")
    assert not [each.error for each in results if each.error]
    client.issue_credential("test-only")
    made = [client.get(each["kind"], each["metadata"]["name"], "default") for each in manifests]
    made += client.list("credentials", field_selector="user=test-only")
    assert {kinds.of(obj).name for obj in made} == {kind.name for kind in kinds.KINDS} - {"Lease"}
    return [*map(codec.to_manifest, made)]


def main(scratch):
    with Cluster(scratch / "home") as cluster:
        cluster.berth("up", "--nodes", "0", "--simulated-nodes", "1")
        cluster.berth("down")
        file = cluster.home / "pki/encryption.json"
        both = [key for text in (KEYS.dumps(), file.read_text()) for key in json.loads(text)["keys"]]
        file.write_text(json.dumps({"format": 1, "keys": both}))
        cluster.berth("up")
        with Client(cluster.connection) as client:
            made = make_objects(client)
        cluster.berth("backup", str(scratch / "file"))

    name = FOLDER / f"format-{archive.FORMAT}"
    with archive.reading(scratch / "file") as taken:
        named = taken.files | {"pki/encryption.json": KEYS.dumps().encode()}
        # Expired from the start, so that the test runs now as it will in decades.
        for ca in AUTHORITIES:
            pair = certificates.new_authority(f"test-only-{ca}", datetime(1990, 1, 1, tzinfo=UTC))
            named[f"pki/{ca}.crt"] = certificates.pem(pair.certificate)
            named[f"pki/{ca}.key"] = certificates.key_pem(pair.key)
        with (
            name.with_suffix(".backup").open("wb") as file,
            archive.writing(file, taken.about | {"home": "/srv/berth"}, named) as add,
        ):
            for key, value in taken.stored():
                add(key, value)
    name.with_suffix(".jsonl").write_text("".join(json.dumps(each) + "\n" for each in made))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
