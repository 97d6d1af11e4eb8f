"""The built-in plugins, and the profile that they make up. Every configuration starts from it."""

import dataclasses

from berth_scheduler.framework.profile import Profile
from berth_scheduler.plugins import gpu, planned_moves, queues
from berth_scheduler.plugins.allocation import BalancedAllocation, LeastAllocated
from berth_scheduler.plugins.coscheduling import Coscheduling
from berth_scheduler.plugins.host_ports import HostPorts
from berth_scheduler.plugins.image_locality import ImageLocality
from berth_scheduler.plugins.node_affinity import NamedNodes, NodeAffinity, PreferredNodeAffinity
from berth_scheduler.plugins.pod_affinity import PodAffinity, PreferredPodAffinity
from berth_scheduler.plugins.preemption import DefaultPreemption
from berth_scheduler.plugins.priority_sort import PrioritySort
from berth_scheduler.plugins.resources_fit import ResourcesFit
from berth_scheduler.plugins.runtimes import Runtimes
from berth_scheduler.plugins.scheduling_gates import SchedulingGates
from berth_scheduler.plugins.spread import PreferredSpread, Spread
from berth_scheduler.plugins.taints import PreferredTaints, Taints
from berth_scheduler.plugins.unschedulable import Unschedulable
from berth_scheduler.plugins.volumes import (
    AttachLimits,
    DiskConflicts,
    SoleUse,
    VolumeBinding,
    VolumeReserve,
    VolumeZone,
)

# In kube-scheduler's order, and with its weights. Berth's own plugins change none of its answers.
DEFAULT_PROFILE = Profile(
    scheduler_name="default-scheduler",
    pre_enqueue=(SchedulingGates(),),
    queue_sort=PrioritySort(),
    filters=(
        NamedNodes(),
        Unschedulable(),
        Taints(),
        NodeAffinity(),
        Runtimes(),
        HostPorts(),
        ResourcesFit(),
        gpu.DevicesFit(),
        DiskConflicts(),
        SoleUse(),
        AttachLimits(),
        VolumeBinding(),
        VolumeZone(),
        Spread(),
        PodAffinity(),
    ),
    post_filters=(DefaultPreemption(),),
    groupings=(Coscheduling(),),
    annotate=(gpu.DevicePicker(), queues.FLAVOR_RECORD),
    reserve=(VolumeReserve(),),
    weights={
        PreferredTaints(): 3,
        PreferredNodeAffinity(): 2,
        LeastAllocated(): 1,
        PreferredSpread(): 2,
        PreferredPodAffinity(): 2,
        BalancedAllocation(): 1,
        ImageLocality(): 1,
        planned_moves.PlannedMoves(): planned_moves.WEIGHT,
    },
)
# Beside kube-scheduler, the same plugins go by another name.
ON_KUBERNETES = dataclasses.replace(DEFAULT_PROFILE, scheduler_name="berth")
