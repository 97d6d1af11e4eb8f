"""The predicates by name: the filters that do each one's job, and the order in which they run."""

from collections.abc import Mapping, Sequence
from typing import Any

from berth_scheduler.classic.disk_counts import DiskCount
from berth_scheduler.classic.node_conditions import DiskPressure, MemoryPressure, NodeConditions, PidPressure
from berth_scheduler.framework import Filter
from berth_scheduler.plugins import volumes
from berth_scheduler.plugins.host_ports import HostPorts
from berth_scheduler.plugins.node_affinity import NodeAffinity
from berth_scheduler.plugins.pod_affinity import PodAffinity
from berth_scheduler.plugins.resources_fit import ResourcesFit
from berth_scheduler.plugins.runtimes import Runtimes
from berth_scheduler.plugins.spread import Spread
from berth_scheduler.plugins.taints import Taints
from berth_scheduler.plugins.unschedulable import Unschedulable
from berth_scheduler.plugins.volumes.attachments import AZURE_DISK, CINDER, EBS, GCE_PD

_RESOURCES, _PORTS, _SELECTOR = ResourcesFit(), HostPorts(), NodeAffinity()
_CONDITIONS, _CORDON = NodeConditions(), Unschedulable()
_EBS, _GCE_PD = DiskCount("MaxEBSVolumeCount", EBS), DiskCount("MaxGCEPDVolumeCount", GCE_PD)
_AZURE_DISK = DiskCount("MaxAzureDiskVolumeCount", AZURE_DISK)
# Whatever a policy lists, no pod goes to a node that is down, is cordoned or can't run it.
_MANDATORY = (_CONDITIONS, _CORDON, Runtimes())

# In Kubernetes' fixed order. Names that overlap share their filters, so that each runs once.
BY_NAME: dict[str, tuple[Filter[Any], ...]] = {
    "CheckNodeCondition": (_CONDITIONS,),
    "CheckNodeUnschedulable": (_CORDON,),
    "GeneralPredicates": (_RESOURCES, _PORTS, _SELECTOR),
    # A pod that names its node never reaches the filters.
    "HostName": (),
    "PodFitsHostPorts": (_PORTS,),
    "MatchNodeSelector": (_SELECTOR,),
    "PodFitsResources": (_RESOURCES,),
    "NoDiskConflict": (volumes.DiskConflicts(), volumes.SoleUse()),
    "PodToleratesNodeTaints": (Taints(),),
    "PodToleratesNodeNoExecuteTaints": (Taints(effects=("NoExecute",)),),
    # These two check the labels in their argument, so without one they pass every node.
    "CheckNodeLabelPresence": (),
    "CheckServiceAffinity": (),
    "MaxPDVolumeCountPredicate": (_EBS, _GCE_PD, _AZURE_DISK),
    "MaxEBSVolumeCount": (_EBS,),
    "MaxGCEPDVolumeCount": (_GCE_PD,),
    "MaxCSIVolumeCountPred": (volumes.AttachLimits(),),
    "MaxAzureDiskVolumeCount": (_AZURE_DISK,),
    "MaxCinderVolumeCount": (DiskCount("MaxCinderVolumeCount", CINDER),),
    "CheckVolumeBinding": (volumes.VolumeBinding(),),
    "NoVolumeZoneConflict": (volumes.VolumeZone(),),
    "CheckNodeMemoryPressure": (MemoryPressure(),),
    "CheckNodePIDPressure": (PidPressure(),),
    "CheckNodeDiskPressure": (DiskPressure(),),
    "EvenPodsSpread": (Spread(defaults=()),),
    "MatchInterPodAffinity": (PodAffinity(),),
}
ALIASES = {
    "PodFitsHost": "HostName",
    "PodFitsPorts": "PodFitsHostPorts",
    "PodMatchNodeSelector": "MatchNodeSelector",
    "PodSelectorMatches": "MatchNodeSelector",
    "VolumeBindingPredicate": "CheckVolumeBinding",
    "VolumeZonePredicate": "NoVolumeZoneConflict",
    "PodAffinityPredicate": "MatchInterPodAffinity",
}
_DEFAULT_NAMES = [
    "GeneralPredicates",
    "NoDiskConflict",
    "PodToleratesNodeTaints",
    "MaxEBSVolumeCount",
    "MaxGCEPDVolumeCount",
    "MaxCSIVolumeCountPred",
    "MaxAzureDiskVolumeCount",
    "CheckVolumeBinding",
    "NoVolumeZoneConflict",
    "CheckNodeMemoryPressure",
    "CheckNodePIDPressure",
    "CheckNodeDiskPressure",
    "MatchInterPodAffinity",
]
DEFAULTS = {name: BY_NAME[name] for name in _DEFAULT_NAMES}


def in_order(listed: Mapping[str, Sequence[Filter[Any]]]) -> tuple[Filter[Any], ...]:
    """The mandatory filters, then those of the listed predicates, each once."""
    names = [name for name in BY_NAME if name in listed]
    if "PodToleratesNodeTaints" in listed:
        names = [name for name in names if name != "PodToleratesNodeNoExecuteTaints"]
    return tuple(dict.fromkeys([*_MANDATORY, *(each for name in names for each in listed[name])]))
