from berth.v1 import meta_pb2 as _meta_pb2
from berth.v1 import options_pb2 as _options_pb2
from berth.v1 import placement_pb2 as _placement_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class ResourceFlavor(_message.Message):
    __slots__ = ("metadata", "spec")
    METADATA_FIELD_NUMBER: _ClassVar[int]
    SPEC_FIELD_NUMBER: _ClassVar[int]
    metadata: _meta_pb2.ObjectMeta
    spec: ResourceFlavorSpec
    def __init__(self, metadata: _Optional[_Union[_meta_pb2.ObjectMeta, _Mapping]] = ..., spec: _Optional[_Union[ResourceFlavorSpec, _Mapping]] = ...) -> None: ...

class ResourceFlavorSpec(_message.Message):
    __slots__ = ("node_labels", "node_taints", "tolerations", "topology_name")
    class NodeLabelsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    NODE_LABELS_FIELD_NUMBER: _ClassVar[int]
    NODE_TAINTS_FIELD_NUMBER: _ClassVar[int]
    TOLERATIONS_FIELD_NUMBER: _ClassVar[int]
    TOPOLOGY_NAME_FIELD_NUMBER: _ClassVar[int]
    node_labels: _containers.ScalarMap[str, str]
    node_taints: _containers.RepeatedCompositeFieldContainer[_placement_pb2.Taint]
    tolerations: _containers.RepeatedCompositeFieldContainer[_placement_pb2.Toleration]
    topology_name: str
    def __init__(self, node_labels: _Optional[_Mapping[str, str]] = ..., node_taints: _Optional[_Iterable[_Union[_placement_pb2.Taint, _Mapping]]] = ..., tolerations: _Optional[_Iterable[_Union[_placement_pb2.Toleration, _Mapping]]] = ..., topology_name: _Optional[str] = ...) -> None: ...

class ClusterQueue(_message.Message):
    __slots__ = ("metadata", "spec", "status")
    METADATA_FIELD_NUMBER: _ClassVar[int]
    SPEC_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    metadata: _meta_pb2.ObjectMeta
    spec: ClusterQueueSpec
    status: ClusterQueueStatus
    def __init__(self, metadata: _Optional[_Union[_meta_pb2.ObjectMeta, _Mapping]] = ..., spec: _Optional[_Union[ClusterQueueSpec, _Mapping]] = ..., status: _Optional[_Union[ClusterQueueStatus, _Mapping]] = ...) -> None: ...

class ClusterQueueSpec(_message.Message):
    __slots__ = ("resource_groups", "cohort_name", "queueing_strategy", "namespace_selector", "flavor_fungibility", "preemption", "admission_checks_strategy", "stop_policy", "fair_sharing", "admission_scope", "concurrent_admission_policy")
    RESOURCE_GROUPS_FIELD_NUMBER: _ClassVar[int]
    COHORT_NAME_FIELD_NUMBER: _ClassVar[int]
    QUEUEING_STRATEGY_FIELD_NUMBER: _ClassVar[int]
    NAMESPACE_SELECTOR_FIELD_NUMBER: _ClassVar[int]
    FLAVOR_FUNGIBILITY_FIELD_NUMBER: _ClassVar[int]
    PREEMPTION_FIELD_NUMBER: _ClassVar[int]
    ADMISSION_CHECKS_STRATEGY_FIELD_NUMBER: _ClassVar[int]
    STOP_POLICY_FIELD_NUMBER: _ClassVar[int]
    FAIR_SHARING_FIELD_NUMBER: _ClassVar[int]
    ADMISSION_SCOPE_FIELD_NUMBER: _ClassVar[int]
    CONCURRENT_ADMISSION_POLICY_FIELD_NUMBER: _ClassVar[int]
    resource_groups: _containers.RepeatedCompositeFieldContainer[ResourceGroup]
    cohort_name: str
    queueing_strategy: str
    namespace_selector: _meta_pb2.LabelSelector
    flavor_fungibility: FlavorFungibility
    preemption: ClusterQueuePreemption
    admission_checks_strategy: AdmissionChecksStrategy
    stop_policy: str
    fair_sharing: FairSharing
    admission_scope: AdmissionScope
    concurrent_admission_policy: ConcurrentAdmissionPolicy
    def __init__(self, resource_groups: _Optional[_Iterable[_Union[ResourceGroup, _Mapping]]] = ..., cohort_name: _Optional[str] = ..., queueing_strategy: _Optional[str] = ..., namespace_selector: _Optional[_Union[_meta_pb2.LabelSelector, _Mapping]] = ..., flavor_fungibility: _Optional[_Union[FlavorFungibility, _Mapping]] = ..., preemption: _Optional[_Union[ClusterQueuePreemption, _Mapping]] = ..., admission_checks_strategy: _Optional[_Union[AdmissionChecksStrategy, _Mapping]] = ..., stop_policy: _Optional[str] = ..., fair_sharing: _Optional[_Union[FairSharing, _Mapping]] = ..., admission_scope: _Optional[_Union[AdmissionScope, _Mapping]] = ..., concurrent_admission_policy: _Optional[_Union[ConcurrentAdmissionPolicy, _Mapping]] = ...) -> None: ...

class ResourceGroup(_message.Message):
    __slots__ = ("covered_resources", "flavors")
    COVERED_RESOURCES_FIELD_NUMBER: _ClassVar[int]
    FLAVORS_FIELD_NUMBER: _ClassVar[int]
    covered_resources: _containers.RepeatedScalarFieldContainer[str]
    flavors: _containers.RepeatedCompositeFieldContainer[FlavorQuotas]
    def __init__(self, covered_resources: _Optional[_Iterable[str]] = ..., flavors: _Optional[_Iterable[_Union[FlavorQuotas, _Mapping]]] = ...) -> None: ...

class FlavorQuotas(_message.Message):
    __slots__ = ("name", "resources")
    NAME_FIELD_NUMBER: _ClassVar[int]
    RESOURCES_FIELD_NUMBER: _ClassVar[int]
    name: str
    resources: _containers.RepeatedCompositeFieldContainer[FlavorResourceQuota]
    def __init__(self, name: _Optional[str] = ..., resources: _Optional[_Iterable[_Union[FlavorResourceQuota, _Mapping]]] = ...) -> None: ...

class FlavorResourceQuota(_message.Message):
    __slots__ = ("name", "nominal_quota", "borrowing_limit", "lending_limit")
    NAME_FIELD_NUMBER: _ClassVar[int]
    NOMINAL_QUOTA_FIELD_NUMBER: _ClassVar[int]
    BORROWING_LIMIT_FIELD_NUMBER: _ClassVar[int]
    LENDING_LIMIT_FIELD_NUMBER: _ClassVar[int]
    name: str
    nominal_quota: _meta_pb2.Quantity
    borrowing_limit: _meta_pb2.Quantity
    lending_limit: _meta_pb2.Quantity
    def __init__(self, name: _Optional[str] = ..., nominal_quota: _Optional[_Union[_meta_pb2.Quantity, _Mapping]] = ..., borrowing_limit: _Optional[_Union[_meta_pb2.Quantity, _Mapping]] = ..., lending_limit: _Optional[_Union[_meta_pb2.Quantity, _Mapping]] = ...) -> None: ...

class FlavorFungibility(_message.Message):
    __slots__ = ("when_can_borrow", "when_can_preempt", "preference")
    WHEN_CAN_BORROW_FIELD_NUMBER: _ClassVar[int]
    WHEN_CAN_PREEMPT_FIELD_NUMBER: _ClassVar[int]
    PREFERENCE_FIELD_NUMBER: _ClassVar[int]
    when_can_borrow: str
    when_can_preempt: str
    preference: str
    def __init__(self, when_can_borrow: _Optional[str] = ..., when_can_preempt: _Optional[str] = ..., preference: _Optional[str] = ...) -> None: ...

class ClusterQueuePreemption(_message.Message):
    __slots__ = ("reclaim_within_cohort", "borrow_within_cohort", "within_cluster_queue")
    RECLAIM_WITHIN_COHORT_FIELD_NUMBER: _ClassVar[int]
    BORROW_WITHIN_COHORT_FIELD_NUMBER: _ClassVar[int]
    WITHIN_CLUSTER_QUEUE_FIELD_NUMBER: _ClassVar[int]
    reclaim_within_cohort: str
    borrow_within_cohort: BorrowWithinCohort
    within_cluster_queue: str
    def __init__(self, reclaim_within_cohort: _Optional[str] = ..., borrow_within_cohort: _Optional[_Union[BorrowWithinCohort, _Mapping]] = ..., within_cluster_queue: _Optional[str] = ...) -> None: ...

class BorrowWithinCohort(_message.Message):
    __slots__ = ("policy", "max_priority_threshold")
    POLICY_FIELD_NUMBER: _ClassVar[int]
    MAX_PRIORITY_THRESHOLD_FIELD_NUMBER: _ClassVar[int]
    policy: str
    max_priority_threshold: int
    def __init__(self, policy: _Optional[str] = ..., max_priority_threshold: _Optional[int] = ...) -> None: ...

class AdmissionChecksStrategy(_message.Message):
    __slots__ = ("admission_checks",)
    ADMISSION_CHECKS_FIELD_NUMBER: _ClassVar[int]
    admission_checks: _containers.RepeatedCompositeFieldContainer[AdmissionCheckStrategyRule]
    def __init__(self, admission_checks: _Optional[_Iterable[_Union[AdmissionCheckStrategyRule, _Mapping]]] = ...) -> None: ...

class AdmissionCheckStrategyRule(_message.Message):
    __slots__ = ("name", "on_flavors")
    NAME_FIELD_NUMBER: _ClassVar[int]
    ON_FLAVORS_FIELD_NUMBER: _ClassVar[int]
    name: str
    on_flavors: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, name: _Optional[str] = ..., on_flavors: _Optional[_Iterable[str]] = ...) -> None: ...

class FairSharing(_message.Message):
    __slots__ = ("weight",)
    WEIGHT_FIELD_NUMBER: _ClassVar[int]
    weight: _meta_pb2.Quantity
    def __init__(self, weight: _Optional[_Union[_meta_pb2.Quantity, _Mapping]] = ...) -> None: ...

class AdmissionScope(_message.Message):
    __slots__ = ("admission_mode",)
    ADMISSION_MODE_FIELD_NUMBER: _ClassVar[int]
    admission_mode: str
    def __init__(self, admission_mode: _Optional[str] = ...) -> None: ...

class ConcurrentAdmissionPolicy(_message.Message):
    __slots__ = ("migration",)
    MIGRATION_FIELD_NUMBER: _ClassVar[int]
    migration: ConcurrentAdmissionMigration
    def __init__(self, migration: _Optional[_Union[ConcurrentAdmissionMigration, _Mapping]] = ...) -> None: ...

class ConcurrentAdmissionMigration(_message.Message):
    __slots__ = ("mode", "constraints")
    MODE_FIELD_NUMBER: _ClassVar[int]
    CONSTRAINTS_FIELD_NUMBER: _ClassVar[int]
    mode: str
    constraints: ConcurrentAdmissionConstraints
    def __init__(self, mode: _Optional[str] = ..., constraints: _Optional[_Union[ConcurrentAdmissionConstraints, _Mapping]] = ...) -> None: ...

class ConcurrentAdmissionConstraints(_message.Message):
    __slots__ = ("last_acceptable_flavor_name",)
    LAST_ACCEPTABLE_FLAVOR_NAME_FIELD_NUMBER: _ClassVar[int]
    last_acceptable_flavor_name: str
    def __init__(self, last_acceptable_flavor_name: _Optional[str] = ...) -> None: ...

class ClusterQueueStatus(_message.Message):
    __slots__ = ("conditions", "flavors_reservation", "flavors_usage", "pending_workloads", "reserving_workloads", "admitted_workloads", "fair_sharing")
    CONDITIONS_FIELD_NUMBER: _ClassVar[int]
    FLAVORS_RESERVATION_FIELD_NUMBER: _ClassVar[int]
    FLAVORS_USAGE_FIELD_NUMBER: _ClassVar[int]
    PENDING_WORKLOADS_FIELD_NUMBER: _ClassVar[int]
    RESERVING_WORKLOADS_FIELD_NUMBER: _ClassVar[int]
    ADMITTED_WORKLOADS_FIELD_NUMBER: _ClassVar[int]
    FAIR_SHARING_FIELD_NUMBER: _ClassVar[int]
    conditions: _containers.RepeatedCompositeFieldContainer[_meta_pb2.Condition]
    flavors_reservation: _containers.RepeatedCompositeFieldContainer[FlavorUsage]
    flavors_usage: _containers.RepeatedCompositeFieldContainer[FlavorUsage]
    pending_workloads: int
    reserving_workloads: int
    admitted_workloads: int
    fair_sharing: FairSharingStatus
    def __init__(self, conditions: _Optional[_Iterable[_Union[_meta_pb2.Condition, _Mapping]]] = ..., flavors_reservation: _Optional[_Iterable[_Union[FlavorUsage, _Mapping]]] = ..., flavors_usage: _Optional[_Iterable[_Union[FlavorUsage, _Mapping]]] = ..., pending_workloads: _Optional[int] = ..., reserving_workloads: _Optional[int] = ..., admitted_workloads: _Optional[int] = ..., fair_sharing: _Optional[_Union[FairSharingStatus, _Mapping]] = ...) -> None: ...

class FlavorUsage(_message.Message):
    __slots__ = ("name", "resources")
    NAME_FIELD_NUMBER: _ClassVar[int]
    RESOURCES_FIELD_NUMBER: _ClassVar[int]
    name: str
    resources: _containers.RepeatedCompositeFieldContainer[FlavorResourceUsage]
    def __init__(self, name: _Optional[str] = ..., resources: _Optional[_Iterable[_Union[FlavorResourceUsage, _Mapping]]] = ...) -> None: ...

class FlavorResourceUsage(_message.Message):
    __slots__ = ("name", "total", "borrowed")
    NAME_FIELD_NUMBER: _ClassVar[int]
    TOTAL_FIELD_NUMBER: _ClassVar[int]
    BORROWED_FIELD_NUMBER: _ClassVar[int]
    name: str
    total: _meta_pb2.Quantity
    borrowed: _meta_pb2.Quantity
    def __init__(self, name: _Optional[str] = ..., total: _Optional[_Union[_meta_pb2.Quantity, _Mapping]] = ..., borrowed: _Optional[_Union[_meta_pb2.Quantity, _Mapping]] = ...) -> None: ...

class FairSharingStatus(_message.Message):
    __slots__ = ("weighted_share",)
    WEIGHTED_SHARE_FIELD_NUMBER: _ClassVar[int]
    weighted_share: int
    def __init__(self, weighted_share: _Optional[int] = ...) -> None: ...

class LocalQueue(_message.Message):
    __slots__ = ("metadata", "spec", "status")
    METADATA_FIELD_NUMBER: _ClassVar[int]
    SPEC_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    metadata: _meta_pb2.ObjectMeta
    spec: LocalQueueSpec
    status: LocalQueueStatus
    def __init__(self, metadata: _Optional[_Union[_meta_pb2.ObjectMeta, _Mapping]] = ..., spec: _Optional[_Union[LocalQueueSpec, _Mapping]] = ..., status: _Optional[_Union[LocalQueueStatus, _Mapping]] = ...) -> None: ...

class LocalQueueSpec(_message.Message):
    __slots__ = ("cluster_queue", "stop_policy", "fair_sharing")
    CLUSTER_QUEUE_FIELD_NUMBER: _ClassVar[int]
    STOP_POLICY_FIELD_NUMBER: _ClassVar[int]
    FAIR_SHARING_FIELD_NUMBER: _ClassVar[int]
    cluster_queue: str
    stop_policy: str
    fair_sharing: FairSharing
    def __init__(self, cluster_queue: _Optional[str] = ..., stop_policy: _Optional[str] = ..., fair_sharing: _Optional[_Union[FairSharing, _Mapping]] = ...) -> None: ...

class LocalQueueStatus(_message.Message):
    __slots__ = ("conditions", "pending_workloads", "reserving_workloads", "admitted_workloads", "flavors_reservation", "flavors_usage", "fair_sharing")
    CONDITIONS_FIELD_NUMBER: _ClassVar[int]
    PENDING_WORKLOADS_FIELD_NUMBER: _ClassVar[int]
    RESERVING_WORKLOADS_FIELD_NUMBER: _ClassVar[int]
    ADMITTED_WORKLOADS_FIELD_NUMBER: _ClassVar[int]
    FLAVORS_RESERVATION_FIELD_NUMBER: _ClassVar[int]
    FLAVORS_USAGE_FIELD_NUMBER: _ClassVar[int]
    FAIR_SHARING_FIELD_NUMBER: _ClassVar[int]
    conditions: _containers.RepeatedCompositeFieldContainer[_meta_pb2.Condition]
    pending_workloads: int
    reserving_workloads: int
    admitted_workloads: int
    flavors_reservation: _containers.RepeatedCompositeFieldContainer[LocalQueueFlavorUsage]
    flavors_usage: _containers.RepeatedCompositeFieldContainer[LocalQueueFlavorUsage]
    fair_sharing: LocalQueueFairSharingStatus
    def __init__(self, conditions: _Optional[_Iterable[_Union[_meta_pb2.Condition, _Mapping]]] = ..., pending_workloads: _Optional[int] = ..., reserving_workloads: _Optional[int] = ..., admitted_workloads: _Optional[int] = ..., flavors_reservation: _Optional[_Iterable[_Union[LocalQueueFlavorUsage, _Mapping]]] = ..., flavors_usage: _Optional[_Iterable[_Union[LocalQueueFlavorUsage, _Mapping]]] = ..., fair_sharing: _Optional[_Union[LocalQueueFairSharingStatus, _Mapping]] = ...) -> None: ...

class LocalQueueFlavorUsage(_message.Message):
    __slots__ = ("name", "resources")
    NAME_FIELD_NUMBER: _ClassVar[int]
    RESOURCES_FIELD_NUMBER: _ClassVar[int]
    name: str
    resources: _containers.RepeatedCompositeFieldContainer[LocalQueueResourceUsage]
    def __init__(self, name: _Optional[str] = ..., resources: _Optional[_Iterable[_Union[LocalQueueResourceUsage, _Mapping]]] = ...) -> None: ...

class LocalQueueResourceUsage(_message.Message):
    __slots__ = ("name", "total")
    NAME_FIELD_NUMBER: _ClassVar[int]
    TOTAL_FIELD_NUMBER: _ClassVar[int]
    name: str
    total: _meta_pb2.Quantity
    def __init__(self, name: _Optional[str] = ..., total: _Optional[_Union[_meta_pb2.Quantity, _Mapping]] = ...) -> None: ...

class LocalQueueFairSharingStatus(_message.Message):
    __slots__ = ("weighted_share", "admission_fair_sharing_status")
    WEIGHTED_SHARE_FIELD_NUMBER: _ClassVar[int]
    ADMISSION_FAIR_SHARING_STATUS_FIELD_NUMBER: _ClassVar[int]
    weighted_share: int
    admission_fair_sharing_status: LocalQueueAdmissionFairSharingStatus
    def __init__(self, weighted_share: _Optional[int] = ..., admission_fair_sharing_status: _Optional[_Union[LocalQueueAdmissionFairSharingStatus, _Mapping]] = ...) -> None: ...

class LocalQueueAdmissionFairSharingStatus(_message.Message):
    __slots__ = ("consumed_resources", "last_update")
    class ConsumedResourcesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: _meta_pb2.Quantity
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_meta_pb2.Quantity, _Mapping]] = ...) -> None: ...
    CONSUMED_RESOURCES_FIELD_NUMBER: _ClassVar[int]
    LAST_UPDATE_FIELD_NUMBER: _ClassVar[int]
    consumed_resources: _containers.MessageMap[str, _meta_pb2.Quantity]
    last_update: _meta_pb2.Time
    def __init__(self, consumed_resources: _Optional[_Mapping[str, _meta_pb2.Quantity]] = ..., last_update: _Optional[_Union[_meta_pb2.Time, _Mapping]] = ...) -> None: ...

class Cohort(_message.Message):
    __slots__ = ("metadata", "spec", "status")
    METADATA_FIELD_NUMBER: _ClassVar[int]
    SPEC_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    metadata: _meta_pb2.ObjectMeta
    spec: CohortSpec
    status: CohortStatus
    def __init__(self, metadata: _Optional[_Union[_meta_pb2.ObjectMeta, _Mapping]] = ..., spec: _Optional[_Union[CohortSpec, _Mapping]] = ..., status: _Optional[_Union[CohortStatus, _Mapping]] = ...) -> None: ...

class CohortSpec(_message.Message):
    __slots__ = ("parent_name", "resource_groups", "fair_sharing")
    PARENT_NAME_FIELD_NUMBER: _ClassVar[int]
    RESOURCE_GROUPS_FIELD_NUMBER: _ClassVar[int]
    FAIR_SHARING_FIELD_NUMBER: _ClassVar[int]
    parent_name: str
    resource_groups: _containers.RepeatedCompositeFieldContainer[ResourceGroup]
    fair_sharing: FairSharing
    def __init__(self, parent_name: _Optional[str] = ..., resource_groups: _Optional[_Iterable[_Union[ResourceGroup, _Mapping]]] = ..., fair_sharing: _Optional[_Union[FairSharing, _Mapping]] = ...) -> None: ...

class CohortStatus(_message.Message):
    __slots__ = ("fair_sharing",)
    FAIR_SHARING_FIELD_NUMBER: _ClassVar[int]
    fair_sharing: FairSharingStatus
    def __init__(self, fair_sharing: _Optional[_Union[FairSharingStatus, _Mapping]] = ...) -> None: ...
