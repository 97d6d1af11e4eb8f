"""How a workload's templates are kept: a Deployment's in ReplicaSets, the others' in ControllerRevisions.

Controllers write these records and `rollout` reads them, both in the form that kubectl knows.
"""

import json
from typing import TypeAlias

from berth import api
from berth.errors import Invalid
from berth.machinery import codec, objects, selectors
from berth.machinery.kinds import Object
from berth.machinery.objects import LAST_APPLIED

Record: TypeAlias = api.ReplicaSet | api.ControllerRevision

HASH_LABEL = "pod-template-hash"
CHANGE_CAUSE = "kubernetes.io/change-cause"
REVISION = "deployment.kubernetes.io/revision"
# On a ReplicaSet: its Deployment's `replicas`, without and with the surge, when the set was last sized.
DESIRED_REPLICAS = "deployment.kubernetes.io/desired-replicas"
MAX_REPLICAS = "deployment.kubernetes.io/max-replicas"
_NOT_COPIED = (REVISION, DESIRED_REPLICAS, MAX_REPLICAS, LAST_APPLIED)


def number(obj: Record | api.Deployment) -> int:
    """Which revision this is, or 0."""
    if isinstance(obj, api.ControllerRevision):
        return obj.revision
    return selectors.integer(obj.metadata.annotations.get(REVISION)) or 0


def copied_annotations(obj: Object) -> dict[str, str]:
    """The annotations that pass from a workload to its record, and back in an undo."""
    return {key: value for key, value in obj.metadata.annotations.items() if key not in _NOT_COPIED}


def without_hash(template: api.PodTemplateSpec) -> api.PodTemplateSpec:
    """The template without the label that a Deployment adds to its ReplicaSets'."""
    bare: api.PodTemplateSpec = objects.copy(template)
    bare.metadata.SetInParent()
    bare.metadata.labels.pop(HASH_LABEL, None)
    return bare


def as_data(template: api.PodTemplateSpec) -> api.RawExtension:
    """A ControllerRevision's data: the patch that puts this template back."""
    patch = {"spec": {"template": codec.to_json(template) | {"$patch": "replace"}}}
    return api.RawExtension(raw=json.dumps(patch, separators=(",", ":"), sort_keys=True).encode())


def template(record: Record) -> api.PodTemplateSpec:
    """The workload's template as it was. Raises Invalid for a record that holds something else."""
    if isinstance(record, api.ReplicaSet):
        return without_hash(record.spec.template)
    try:
        fields = codec.to_json(record.data)["spec"]["template"] | {"$patch": None}
        manifest = {"apiVersion": "apps/v1", "kind": "DaemonSet", "spec": {"template": fields}}
        found: api.PodTemplateSpec = codec.from_manifest(manifest).spec.template
    except (KeyError, TypeError, Invalid) as error:
        raise Invalid(f'the ControllerRevision "{record.metadata.name}" holds no pod template') from error
    return found
