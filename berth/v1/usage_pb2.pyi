from berth.v1 import meta_pb2 as _meta_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class UsageRecord(_message.Message):
    __slots__ = ("metadata", "until", "recent", "queues", "run_times", "reserved_for")
    class RecentEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: _meta_pb2.Quantity
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[_meta_pb2.Quantity, _Mapping]] = ...) -> None: ...
    METADATA_FIELD_NUMBER: _ClassVar[int]
    UNTIL_FIELD_NUMBER: _ClassVar[int]
    RECENT_FIELD_NUMBER: _ClassVar[int]
    QUEUES_FIELD_NUMBER: _ClassVar[int]
    RUN_TIMES_FIELD_NUMBER: _ClassVar[int]
    RESERVED_FOR_FIELD_NUMBER: _ClassVar[int]
    metadata: _meta_pb2.ObjectMeta
    until: _meta_pb2.Time
    recent: _containers.MessageMap[str, _meta_pb2.Quantity]
    queues: _containers.RepeatedCompositeFieldContainer[QueueUsage]
    run_times: _containers.RepeatedCompositeFieldContainer[RunTimes]
    reserved_for: str
    def __init__(self, metadata: _Optional[_Union[_meta_pb2.ObjectMeta, _Mapping]] = ..., until: _Optional[_Union[_meta_pb2.Time, _Mapping]] = ..., recent: _Optional[_Mapping[str, _meta_pb2.Quantity]] = ..., queues: _Optional[_Iterable[_Union[QueueUsage, _Mapping]]] = ..., run_times: _Optional[_Iterable[_Union[RunTimes, _Mapping]]] = ..., reserved_for: _Optional[str] = ...) -> None: ...

class QueueUsage(_message.Message):
    __slots__ = ("local_queue", "cluster_queue", "periods")
    LOCAL_QUEUE_FIELD_NUMBER: _ClassVar[int]
    CLUSTER_QUEUE_FIELD_NUMBER: _ClassVar[int]
    PERIODS_FIELD_NUMBER: _ClassVar[int]
    local_queue: str
    cluster_queue: str
    periods: _containers.RepeatedCompositeFieldContainer[UsagePeriod]
    def __init__(self, local_queue: _Optional[str] = ..., cluster_queue: _Optional[str] = ..., periods: _Optional[_Iterable[_Union[UsagePeriod, _Mapping]]] = ...) -> None: ...

class UsagePeriod(_message.Message):
    __slots__ = ("start", "end", "milli_cpu_seconds", "milli_gpu_seconds", "mebibyte_seconds")
    START_FIELD_NUMBER: _ClassVar[int]
    END_FIELD_NUMBER: _ClassVar[int]
    MILLI_CPU_SECONDS_FIELD_NUMBER: _ClassVar[int]
    MILLI_GPU_SECONDS_FIELD_NUMBER: _ClassVar[int]
    MEBIBYTE_SECONDS_FIELD_NUMBER: _ClassVar[int]
    start: _meta_pb2.Time
    end: _meta_pb2.Time
    milli_cpu_seconds: int
    milli_gpu_seconds: int
    mebibyte_seconds: int
    def __init__(self, start: _Optional[_Union[_meta_pb2.Time, _Mapping]] = ..., end: _Optional[_Union[_meta_pb2.Time, _Mapping]] = ..., milli_cpu_seconds: _Optional[int] = ..., milli_gpu_seconds: _Optional[int] = ..., mebibyte_seconds: _Optional[int] = ...) -> None: ...

class RunTimes(_message.Message):
    __slots__ = ("user", "workload", "seconds", "longest_seconds")
    USER_FIELD_NUMBER: _ClassVar[int]
    WORKLOAD_FIELD_NUMBER: _ClassVar[int]
    SECONDS_FIELD_NUMBER: _ClassVar[int]
    LONGEST_SECONDS_FIELD_NUMBER: _ClassVar[int]
    user: str
    workload: str
    seconds: _containers.RepeatedScalarFieldContainer[int]
    longest_seconds: int
    def __init__(self, user: _Optional[str] = ..., workload: _Optional[str] = ..., seconds: _Optional[_Iterable[int]] = ..., longest_seconds: _Optional[int] = ...) -> None: ...
