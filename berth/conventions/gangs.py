"""What the scheduler, the API server and the controller agree on about gangs."""

from collections.abc import Mapping

from berth import api

LABEL = "scheduling.x-k8s.io/pod-group"
# Kueue has no group object: each pod has this label, and gives the gang's size in this annotation.
KUEUE_LABEL, KUEUE_SIZE = "kueue.x-k8s.io/pod-group-name", "kueue.x-k8s.io/pod-group-total-count"
# Bounded because some steps of scheduling a gang process all of its pods without yielding.
MAX_MEMBERS = 2000
# What one etcd transaction can check and write: it allows 128 operations and 1.5 MiB.
TOGETHER_PODS, TOGETHER_BYTES = 100, 1_000_000

# How pods name their group for Coscheduling (today and earlier), Kueue, Volcano and Koordinator.
_LABELS = (
    LABEL,
    "pod-group.scheduling.sigs.k8s.io",
    "pod-group.scheduling.sigs.k8s.io/name",
    KUEUE_LABEL,
)
_ANNOTATIONS = (
    "scheduling.k8s.io/group-name",
    "scheduling.volcano.sh/group-name",
    "gang.scheduling.koordinator.sh/name",
)


def gang_name(labels: Mapping[str, str], annotations: Mapping[str, str], spec: api.PodSpec) -> str:
    """The name of a pod's gang, or "" if it is in none."""
    for keys, texts in (_LABELS, labels), (_ANNOTATIONS, annotations):
        for key in keys if texts else ():
            if texts.get(key):
                return texts[key]
    if spec.HasField("workload_ref"):
        ref = spec.workload_ref
        return f"{workload_group(ref.name, ref.pod_group)}/{ref.pod_group_replica_key}".removesuffix("/")
    return spec.scheduling_group.pod_group_name if spec.HasField("scheduling_group") else ""


def leave(meta: api.ObjectMeta, spec: api.PodSpec) -> None:
    """Take a pod out of its gang, however it joined."""
    for keys, texts in (_LABELS, meta.labels), (_ANNOTATIONS, meta.annotations):
        for key in keys:
            texts.pop(key, None)
    spec.ClearField("workload_ref")
    spec.ClearField("scheduling_group")


def workload_group(workload: str, group: str) -> str:
    """The name of the PodGroup that stands for one of a Workload's groups."""
    return f"{workload}.{group}"


def pod_group_name(gang: str) -> str:
    """The replicas of a Workload's group are gangs of their own, which share a PodGroup."""
    return gang.partition("/")[0]
