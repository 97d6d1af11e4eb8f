"""The built-in plugins, one a file, and the profile that they make up."""

from berth_scheduler.core.profile import Profile
from berth_scheduler.plugins.balanced_allocation import BalancedAllocation
from berth_scheduler.plugins.host_ports import HostPorts
from berth_scheduler.plugins.least_allocated import LeastAllocated
from berth_scheduler.plugins.named_nodes import NamedNodes
from berth_scheduler.plugins.node_affinity import NodeAffinity
from berth_scheduler.plugins.node_name import NodeName
from berth_scheduler.plugins.resources_fit import ResourcesFit
from berth_scheduler.plugins.runtimes import Runtimes
from berth_scheduler.plugins.taints import Taints
from berth_scheduler.plugins.unschedulable import Unschedulable

# In kube-scheduler's order, and with its weights.
DEFAULT_PROFILE = Profile(
    scheduler_name="default-scheduler",
    filters=(
        NamedNodes(),
        Unschedulable(),
        NodeName(),
        Taints(),
        NodeAffinity(),
        Runtimes(),
        HostPorts(),
        ResourcesFit(),
    ),
    weights={LeastAllocated(): 1, BalancedAllocation(): 1},
)
