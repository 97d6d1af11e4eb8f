"""Sample objects, and the steps that the API server takes around the rules."""

from copy import deepcopy
from pathlib import Path

import yaml

from berth.machinery import codec, kinds, objects
from berth_apiserver import rules

SAMPLES = {
    manifest["kind"]: manifest
    for manifest in yaml.safe_load_all(Path(__file__).with_name("samples.yaml").read_text())
}
SAMPLES["SmallPod"] = yaml.safe_load(
    "{apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: app, image: 'nginx:1'}]}}"
)
APP = "spec.containers.0"


def edited(manifest, edits):
    """A copy with edits written as YAML: `spec.containers.0.image: x`. Null removes a field."""
    manifest = deepcopy(manifest)
    for path, value in yaml.safe_load(f"{{{edits}}}").items():
        *parents, last = (int(part) if part.isdigit() else part for part in path.split("."))
        holder = manifest
        for part in parents:
            holder = holder[part] if isinstance(holder, list) else holder.setdefault(part, {})
        if value is None:
            del holder[last]
        else:
            holder[last] = value
    return manifest


def written(sample, edits=""):
    obj = codec.from_manifest(edited(SAMPLES[sample], edits))
    obj.metadata.namespace = "default" if kinds.of(obj).namespaced else ""
    obj.metadata.uid = "uid-1"
    obj.metadata.creation_timestamp.seconds = 1_700_000_000
    return obj


def created(sample, edits="", classes=()):
    obj = written(sample, edits)
    rules.prepare_create(obj, lambda: classes)
    return obj


def replaced(old, obj, classes=()):
    obj.metadata.generation = old.metadata.generation
    if kinds.of(old).has_status and old.HasField("status"):
        obj.status.CopyFrom(old.status)
    rules.prepare_update(obj, old, lambda: classes)
    return obj


def updated(old, edits, classes=()):
    return replaced(old, codec.from_manifest(edited(codec.to_manifest(old), edits)), classes)


def with_status(old, edits):
    obj = objects.copy(old)
    obj.status.CopyFrom(codec.from_manifest(edited(codec.to_manifest(old), edits)).status)
    rules.prepare_status(obj, old)
    return obj


def value_at(obj, path):
    value = codec.to_manifest(obj)
    for part in path.split("."):
        value = value[int(part)] if part.isdigit() else value.get(part)
    return value
