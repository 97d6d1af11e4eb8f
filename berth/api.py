"""Every message of the API: the objects (`Pod`, `Node`, ...) and the requests and replies."""

# ruff: noqa: F403
from berth.v1.access_pb2 import *
from berth.v1.api_pb2 import *
from berth.v1.apps_pb2 import *
from berth.v1.autoscaling_pb2 import *
from berth.v1.batch_pb2 import *
from berth.v1.cluster_pb2 import *
from berth.v1.config_pb2 import *
from berth.v1.container_pb2 import *
from berth.v1.custom_pb2 import *
from berth.v1.ingress_pb2 import *
from berth.v1.meta_pb2 import *
from berth.v1.network_pb2 import *
from berth.v1.network_policy_pb2 import *
from berth.v1.node_pb2 import *
from berth.v1.placement_pb2 import *
from berth.v1.pod_pb2 import *
from berth.v1.queues_pb2 import *
from berth.v1.quota_pb2 import *
from berth.v1.storage_pb2 import *
from berth.v1.usage_pb2 import *
from berth.v1.volume_pb2 import *
