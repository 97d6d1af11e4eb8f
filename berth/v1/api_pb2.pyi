from google.protobuf import any_pb2 as _any_pb2
from berth.v1 import access_pb2 as _access_pb2
from berth.v1 import custom_pb2 as _custom_pb2
from berth.v1 import meta_pb2 as _meta_pb2
from berth.v1 import pod_pb2 as _pod_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class GetRequest(_message.Message):
    __slots__ = ("kind", "namespace", "name")
    KIND_FIELD_NUMBER: _ClassVar[int]
    NAMESPACE_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    kind: str
    namespace: str
    name: str
    def __init__(self, kind: _Optional[str] = ..., namespace: _Optional[str] = ..., name: _Optional[str] = ...) -> None: ...

class Selection(_message.Message):
    __slots__ = ("kind", "namespace", "label_selector", "field_selector")
    KIND_FIELD_NUMBER: _ClassVar[int]
    NAMESPACE_FIELD_NUMBER: _ClassVar[int]
    LABEL_SELECTOR_FIELD_NUMBER: _ClassVar[int]
    FIELD_SELECTOR_FIELD_NUMBER: _ClassVar[int]
    kind: str
    namespace: str
    label_selector: str
    field_selector: str
    def __init__(self, kind: _Optional[str] = ..., namespace: _Optional[str] = ..., label_selector: _Optional[str] = ..., field_selector: _Optional[str] = ...) -> None: ...

class ListRequest(_message.Message):
    __slots__ = ("selection", "limit", "continue_token")
    SELECTION_FIELD_NUMBER: _ClassVar[int]
    LIMIT_FIELD_NUMBER: _ClassVar[int]
    CONTINUE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    selection: Selection
    limit: int
    continue_token: str
    def __init__(self, selection: _Optional[_Union[Selection, _Mapping]] = ..., limit: _Optional[int] = ..., continue_token: _Optional[str] = ...) -> None: ...

class ListChunk(_message.Message):
    __slots__ = ("objects", "version", "continue_token")
    OBJECTS_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    CONTINUE_TOKEN_FIELD_NUMBER: _ClassVar[int]
    objects: _containers.RepeatedCompositeFieldContainer[_any_pb2.Any]
    version: int
    continue_token: str
    def __init__(self, objects: _Optional[_Iterable[_Union[_any_pb2.Any, _Mapping]]] = ..., version: _Optional[int] = ..., continue_token: _Optional[str] = ...) -> None: ...

class WatchRequest(_message.Message):
    __slots__ = ("selections", "version", "seen_version")
    SELECTIONS_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    SEEN_VERSION_FIELD_NUMBER: _ClassVar[int]
    selections: _containers.RepeatedCompositeFieldContainer[Selection]
    version: int
    seen_version: int
    def __init__(self, selections: _Optional[_Iterable[_Union[Selection, _Mapping]]] = ..., version: _Optional[int] = ..., seen_version: _Optional[int] = ...) -> None: ...

class WatchEvent(_message.Message):
    __slots__ = ("type", "object")
    class Type(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        TYPE_UNSPECIFIED: _ClassVar[WatchEvent.Type]
        ADDED: _ClassVar[WatchEvent.Type]
        MODIFIED: _ClassVar[WatchEvent.Type]
        DELETED: _ClassVar[WatchEvent.Type]
    TYPE_UNSPECIFIED: WatchEvent.Type
    ADDED: WatchEvent.Type
    MODIFIED: WatchEvent.Type
    DELETED: WatchEvent.Type
    TYPE_FIELD_NUMBER: _ClassVar[int]
    OBJECT_FIELD_NUMBER: _ClassVar[int]
    type: WatchEvent.Type
    object: _any_pb2.Any
    def __init__(self, type: _Optional[_Union[WatchEvent.Type, str]] = ..., object: _Optional[_Union[_any_pb2.Any, _Mapping]] = ...) -> None: ...

class WatchBatch(_message.Message):
    __slots__ = ("events", "version")
    EVENTS_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    events: _containers.RepeatedCompositeFieldContainer[WatchEvent]
    version: int
    def __init__(self, events: _Optional[_Iterable[_Union[WatchEvent, _Mapping]]] = ..., version: _Optional[int] = ...) -> None: ...

class DefinitionsRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class DefinitionList(_message.Message):
    __slots__ = ("definitions",)
    DEFINITIONS_FIELD_NUMBER: _ClassVar[int]
    definitions: _containers.RepeatedCompositeFieldContainer[_custom_pb2.CustomResourceDefinition]
    def __init__(self, definitions: _Optional[_Iterable[_Union[_custom_pb2.CustomResourceDefinition, _Mapping]]] = ...) -> None: ...

class Fence(_message.Message):
    __slots__ = ("election", "term")
    ELECTION_FIELD_NUMBER: _ClassVar[int]
    TERM_FIELD_NUMBER: _ClassVar[int]
    election: str
    term: int
    def __init__(self, election: _Optional[str] = ..., term: _Optional[int] = ...) -> None: ...

class WriteOptions(_message.Message):
    __slots__ = ("dry_run", "fence", "omit_objects", "request_id", "attempt")
    DRY_RUN_FIELD_NUMBER: _ClassVar[int]
    FENCE_FIELD_NUMBER: _ClassVar[int]
    OMIT_OBJECTS_FIELD_NUMBER: _ClassVar[int]
    REQUEST_ID_FIELD_NUMBER: _ClassVar[int]
    ATTEMPT_FIELD_NUMBER: _ClassVar[int]
    dry_run: bool
    fence: Fence
    omit_objects: bool
    request_id: str
    attempt: int
    def __init__(self, dry_run: _Optional[bool] = ..., fence: _Optional[_Union[Fence, _Mapping]] = ..., omit_objects: _Optional[bool] = ..., request_id: _Optional[str] = ..., attempt: _Optional[int] = ...) -> None: ...

class WriteRequest(_message.Message):
    __slots__ = ("options", "objects")
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    OBJECTS_FIELD_NUMBER: _ClassVar[int]
    options: WriteOptions
    objects: _containers.RepeatedCompositeFieldContainer[_any_pb2.Any]
    def __init__(self, options: _Optional[_Union[WriteOptions, _Mapping]] = ..., objects: _Optional[_Iterable[_Union[_any_pb2.Any, _Mapping]]] = ...) -> None: ...

class ApplyRequest(_message.Message):
    __slots__ = ("options", "manifests", "namespace")
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    MANIFESTS_FIELD_NUMBER: _ClassVar[int]
    NAMESPACE_FIELD_NUMBER: _ClassVar[int]
    options: WriteOptions
    manifests: _containers.RepeatedScalarFieldContainer[str]
    namespace: str
    def __init__(self, options: _Optional[_Union[WriteOptions, _Mapping]] = ..., manifests: _Optional[_Iterable[str]] = ..., namespace: _Optional[str] = ...) -> None: ...

class DeleteRequest(_message.Message):
    __slots__ = ("options", "deletions")
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    DELETIONS_FIELD_NUMBER: _ClassVar[int]
    options: WriteOptions
    deletions: _containers.RepeatedCompositeFieldContainer[Deletion]
    def __init__(self, options: _Optional[_Union[WriteOptions, _Mapping]] = ..., deletions: _Optional[_Iterable[_Union[Deletion, _Mapping]]] = ...) -> None: ...

class Deletion(_message.Message):
    __slots__ = ("kind", "namespace", "name", "uid", "version", "grace_period_seconds", "propagation_policy")
    KIND_FIELD_NUMBER: _ClassVar[int]
    NAMESPACE_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    UID_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    GRACE_PERIOD_SECONDS_FIELD_NUMBER: _ClassVar[int]
    PROPAGATION_POLICY_FIELD_NUMBER: _ClassVar[int]
    kind: str
    namespace: str
    name: str
    uid: str
    version: int
    grace_period_seconds: int
    propagation_policy: str
    def __init__(self, kind: _Optional[str] = ..., namespace: _Optional[str] = ..., name: _Optional[str] = ..., uid: _Optional[str] = ..., version: _Optional[int] = ..., grace_period_seconds: _Optional[int] = ..., propagation_policy: _Optional[str] = ...) -> None: ...

class EvictRequest(_message.Message):
    __slots__ = ("options", "pod")
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    POD_FIELD_NUMBER: _ClassVar[int]
    options: WriteOptions
    pod: Deletion
    def __init__(self, options: _Optional[_Union[WriteOptions, _Mapping]] = ..., pod: _Optional[_Union[Deletion, _Mapping]] = ...) -> None: ...

class BindRequest(_message.Message):
    __slots__ = ("options", "bindings", "together")
    OPTIONS_FIELD_NUMBER: _ClassVar[int]
    BINDINGS_FIELD_NUMBER: _ClassVar[int]
    TOGETHER_FIELD_NUMBER: _ClassVar[int]
    options: WriteOptions
    bindings: _containers.RepeatedCompositeFieldContainer[PodBinding]
    together: bool
    def __init__(self, options: _Optional[_Union[WriteOptions, _Mapping]] = ..., bindings: _Optional[_Iterable[_Union[PodBinding, _Mapping]]] = ..., together: _Optional[bool] = ...) -> None: ...

class PodBinding(_message.Message):
    __slots__ = ("namespace", "name", "uid", "node", "annotations", "version")
    class AnnotationsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: str
        def __init__(self, key: _Optional[str] = ..., value: _Optional[str] = ...) -> None: ...
    NAMESPACE_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    UID_FIELD_NUMBER: _ClassVar[int]
    NODE_FIELD_NUMBER: _ClassVar[int]
    ANNOTATIONS_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    namespace: str
    name: str
    uid: str
    node: str
    annotations: _containers.ScalarMap[str, str]
    version: int
    def __init__(self, namespace: _Optional[str] = ..., name: _Optional[str] = ..., uid: _Optional[str] = ..., node: _Optional[str] = ..., annotations: _Optional[_Mapping[str, str]] = ..., version: _Optional[int] = ...) -> None: ...

class WriteResponse(_message.Message):
    __slots__ = ("results",)
    RESULTS_FIELD_NUMBER: _ClassVar[int]
    results: _containers.RepeatedCompositeFieldContainer[WriteResult]
    def __init__(self, results: _Optional[_Iterable[_Union[WriteResult, _Mapping]]] = ...) -> None: ...

class WriteResult(_message.Message):
    __slots__ = ("outcome", "object", "version", "failure", "inert_fields", "warnings")
    class Outcome(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        OUTCOME_UNSPECIFIED: _ClassVar[WriteResult.Outcome]
        CREATED: _ClassVar[WriteResult.Outcome]
        CHANGED: _ClassVar[WriteResult.Outcome]
        UNCHANGED: _ClassVar[WriteResult.Outcome]
        DELETED: _ClassVar[WriteResult.Outcome]
        WITHHELD: _ClassVar[WriteResult.Outcome]
        FAILED: _ClassVar[WriteResult.Outcome]
    OUTCOME_UNSPECIFIED: WriteResult.Outcome
    CREATED: WriteResult.Outcome
    CHANGED: WriteResult.Outcome
    UNCHANGED: WriteResult.Outcome
    DELETED: WriteResult.Outcome
    WITHHELD: WriteResult.Outcome
    FAILED: WriteResult.Outcome
    OUTCOME_FIELD_NUMBER: _ClassVar[int]
    OBJECT_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    FAILURE_FIELD_NUMBER: _ClassVar[int]
    INERT_FIELDS_FIELD_NUMBER: _ClassVar[int]
    WARNINGS_FIELD_NUMBER: _ClassVar[int]
    outcome: WriteResult.Outcome
    object: _any_pb2.Any
    version: int
    failure: Failure
    inert_fields: _containers.RepeatedScalarFieldContainer[str]
    warnings: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, outcome: _Optional[_Union[WriteResult.Outcome, str]] = ..., object: _Optional[_Union[_any_pb2.Any, _Mapping]] = ..., version: _Optional[int] = ..., failure: _Optional[_Union[Failure, _Mapping]] = ..., inert_fields: _Optional[_Iterable[str]] = ..., warnings: _Optional[_Iterable[str]] = ...) -> None: ...

class Failure(_message.Message):
    __slots__ = ("reason", "message", "fields")
    REASON_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    FIELDS_FIELD_NUMBER: _ClassVar[int]
    reason: str
    message: str
    fields: _containers.RepeatedCompositeFieldContainer[FieldFailure]
    def __init__(self, reason: _Optional[str] = ..., message: _Optional[str] = ..., fields: _Optional[_Iterable[_Union[FieldFailure, _Mapping]]] = ...) -> None: ...

class FieldFailure(_message.Message):
    __slots__ = ("path", "message")
    PATH_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    path: str
    message: str
    def __init__(self, path: _Optional[str] = ..., message: _Optional[str] = ...) -> None: ...

class LogsRequest(_message.Message):
    __slots__ = ("namespace", "pod", "container", "follow", "tail_lines", "previous", "since", "timestamps")
    NAMESPACE_FIELD_NUMBER: _ClassVar[int]
    POD_FIELD_NUMBER: _ClassVar[int]
    CONTAINER_FIELD_NUMBER: _ClassVar[int]
    FOLLOW_FIELD_NUMBER: _ClassVar[int]
    TAIL_LINES_FIELD_NUMBER: _ClassVar[int]
    PREVIOUS_FIELD_NUMBER: _ClassVar[int]
    SINCE_FIELD_NUMBER: _ClassVar[int]
    TIMESTAMPS_FIELD_NUMBER: _ClassVar[int]
    namespace: str
    pod: str
    container: str
    follow: bool
    tail_lines: int
    previous: bool
    since: int
    timestamps: bool
    def __init__(self, namespace: _Optional[str] = ..., pod: _Optional[str] = ..., container: _Optional[str] = ..., follow: _Optional[bool] = ..., tail_lines: _Optional[int] = ..., previous: _Optional[bool] = ..., since: _Optional[int] = ..., timestamps: _Optional[bool] = ...) -> None: ...

class ExecRequest(_message.Message):
    __slots__ = ("namespace", "pod", "container", "command", "stdin", "tty", "attach", "port")
    NAMESPACE_FIELD_NUMBER: _ClassVar[int]
    POD_FIELD_NUMBER: _ClassVar[int]
    CONTAINER_FIELD_NUMBER: _ClassVar[int]
    COMMAND_FIELD_NUMBER: _ClassVar[int]
    STDIN_FIELD_NUMBER: _ClassVar[int]
    TTY_FIELD_NUMBER: _ClassVar[int]
    ATTACH_FIELD_NUMBER: _ClassVar[int]
    PORT_FIELD_NUMBER: _ClassVar[int]
    namespace: str
    pod: str
    container: str
    command: _containers.RepeatedScalarFieldContainer[str]
    stdin: bool
    tty: bool
    attach: bool
    port: int
    def __init__(self, namespace: _Optional[str] = ..., pod: _Optional[str] = ..., container: _Optional[str] = ..., command: _Optional[_Iterable[str]] = ..., stdin: _Optional[bool] = ..., tty: _Optional[bool] = ..., attach: _Optional[bool] = ..., port: _Optional[int] = ...) -> None: ...

class ExecInput(_message.Message):
    __slots__ = ("start", "stdin", "size")
    START_FIELD_NUMBER: _ClassVar[int]
    STDIN_FIELD_NUMBER: _ClassVar[int]
    SIZE_FIELD_NUMBER: _ClassVar[int]
    start: ExecRequest
    stdin: bytes
    size: TerminalSize
    def __init__(self, start: _Optional[_Union[ExecRequest, _Mapping]] = ..., stdin: _Optional[bytes] = ..., size: _Optional[_Union[TerminalSize, _Mapping]] = ...) -> None: ...

class TerminalSize(_message.Message):
    __slots__ = ("rows", "columns")
    ROWS_FIELD_NUMBER: _ClassVar[int]
    COLUMNS_FIELD_NUMBER: _ClassVar[int]
    rows: int
    columns: int
    def __init__(self, rows: _Optional[int] = ..., columns: _Optional[int] = ...) -> None: ...

class ExecOutput(_message.Message):
    __slots__ = ("stdout", "stderr", "exit_code", "failure")
    STDOUT_FIELD_NUMBER: _ClassVar[int]
    STDERR_FIELD_NUMBER: _ClassVar[int]
    EXIT_CODE_FIELD_NUMBER: _ClassVar[int]
    FAILURE_FIELD_NUMBER: _ClassVar[int]
    stdout: bytes
    stderr: bytes
    exit_code: int
    failure: Failure
    def __init__(self, stdout: _Optional[bytes] = ..., stderr: _Optional[bytes] = ..., exit_code: _Optional[int] = ..., failure: _Optional[_Union[Failure, _Mapping]] = ...) -> None: ...

class UsageRequest(_message.Message):
    __slots__ = ("nodes", "containers", "namespace")
    NODES_FIELD_NUMBER: _ClassVar[int]
    CONTAINERS_FIELD_NUMBER: _ClassVar[int]
    NAMESPACE_FIELD_NUMBER: _ClassVar[int]
    nodes: _containers.RepeatedScalarFieldContainer[str]
    containers: bool
    namespace: str
    def __init__(self, nodes: _Optional[_Iterable[str]] = ..., containers: _Optional[bool] = ..., namespace: _Optional[str] = ...) -> None: ...

class UsageReport(_message.Message):
    __slots__ = ("nodes",)
    NODES_FIELD_NUMBER: _ClassVar[int]
    nodes: _containers.RepeatedCompositeFieldContainer[NodeUsage]
    def __init__(self, nodes: _Optional[_Iterable[_Union[NodeUsage, _Mapping]]] = ...) -> None: ...

class NodeUsage(_message.Message):
    __slots__ = ("name", "simulated", "cpu_millis", "memory_bytes", "containers")
    NAME_FIELD_NUMBER: _ClassVar[int]
    SIMULATED_FIELD_NUMBER: _ClassVar[int]
    CPU_MILLIS_FIELD_NUMBER: _ClassVar[int]
    MEMORY_BYTES_FIELD_NUMBER: _ClassVar[int]
    CONTAINERS_FIELD_NUMBER: _ClassVar[int]
    name: str
    simulated: bool
    cpu_millis: int
    memory_bytes: int
    containers: _containers.RepeatedCompositeFieldContainer[ContainerUsage]
    def __init__(self, name: _Optional[str] = ..., simulated: _Optional[bool] = ..., cpu_millis: _Optional[int] = ..., memory_bytes: _Optional[int] = ..., containers: _Optional[_Iterable[_Union[ContainerUsage, _Mapping]]] = ...) -> None: ...

class ContainerUsage(_message.Message):
    __slots__ = ("pod_uid", "name", "cpu_millis", "memory_bytes")
    POD_UID_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    CPU_MILLIS_FIELD_NUMBER: _ClassVar[int]
    MEMORY_BYTES_FIELD_NUMBER: _ClassVar[int]
    pod_uid: str
    name: str
    cpu_millis: int
    memory_bytes: int
    def __init__(self, pod_uid: _Optional[str] = ..., name: _Optional[str] = ..., cpu_millis: _Optional[int] = ..., memory_bytes: _Optional[int] = ...) -> None: ...

class WhyRequest(_message.Message):
    __slots__ = ("namespace", "name", "candidate")
    NAMESPACE_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    CANDIDATE_FIELD_NUMBER: _ClassVar[int]
    namespace: str
    name: str
    candidate: _pod_pb2.Pod
    def __init__(self, namespace: _Optional[str] = ..., name: _Optional[str] = ..., candidate: _Optional[_Union[_pod_pb2.Pod, _Mapping]] = ...) -> None: ...

class ForecastRequest(_message.Message):
    __slots__ = ("cordoned", "moves")
    CORDONED_FIELD_NUMBER: _ClassVar[int]
    MOVES_FIELD_NUMBER: _ClassVar[int]
    cordoned: _containers.RepeatedScalarFieldContainer[str]
    moves: _containers.RepeatedCompositeFieldContainer[PodMove]
    def __init__(self, cordoned: _Optional[_Iterable[str]] = ..., moves: _Optional[_Iterable[_Union[PodMove, _Mapping]]] = ...) -> None: ...

class PodMove(_message.Message):
    __slots__ = ("uid", "surge")
    UID_FIELD_NUMBER: _ClassVar[int]
    SURGE_FIELD_NUMBER: _ClassVar[int]
    uid: str
    surge: bool
    def __init__(self, uid: _Optional[str] = ..., surge: _Optional[bool] = ...) -> None: ...

class QueueRequest(_message.Message):
    __slots__ = ("namespace", "queue", "services", "limit")
    NAMESPACE_FIELD_NUMBER: _ClassVar[int]
    QUEUE_FIELD_NUMBER: _ClassVar[int]
    SERVICES_FIELD_NUMBER: _ClassVar[int]
    LIMIT_FIELD_NUMBER: _ClassVar[int]
    namespace: str
    queue: str
    services: bool
    limit: int
    def __init__(self, namespace: _Optional[str] = ..., queue: _Optional[str] = ..., services: _Optional[bool] = ..., limit: _Optional[int] = ...) -> None: ...

class AccountingRequest(_message.Message):
    __slots__ = ("namespace", "queue", "since", "until")
    NAMESPACE_FIELD_NUMBER: _ClassVar[int]
    QUEUE_FIELD_NUMBER: _ClassVar[int]
    SINCE_FIELD_NUMBER: _ClassVar[int]
    UNTIL_FIELD_NUMBER: _ClassVar[int]
    namespace: str
    queue: str
    since: int
    until: int
    def __init__(self, namespace: _Optional[str] = ..., queue: _Optional[str] = ..., since: _Optional[int] = ..., until: _Optional[int] = ...) -> None: ...

class Chunk(_message.Message):
    __slots__ = ("data", "time")
    DATA_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    data: bytes
    time: int
    def __init__(self, data: _Optional[bytes] = ..., time: _Optional[int] = ...) -> None: ...

class Candidacy(_message.Message):
    __slots__ = ("election", "identity", "lease_seconds", "term")
    ELECTION_FIELD_NUMBER: _ClassVar[int]
    IDENTITY_FIELD_NUMBER: _ClassVar[int]
    LEASE_SECONDS_FIELD_NUMBER: _ClassVar[int]
    TERM_FIELD_NUMBER: _ClassVar[int]
    election: str
    identity: str
    lease_seconds: int
    term: int
    def __init__(self, election: _Optional[str] = ..., identity: _Optional[str] = ..., lease_seconds: _Optional[int] = ..., term: _Optional[int] = ...) -> None: ...

class Standing(_message.Message):
    __slots__ = ("term",)
    TERM_FIELD_NUMBER: _ClassVar[int]
    term: int
    def __init__(self, term: _Optional[int] = ...) -> None: ...

class AcquireNodeLeaseRequest(_message.Message):
    __slots__ = ("nodes", "lease_seconds", "agent", "dry_run")
    NODES_FIELD_NUMBER: _ClassVar[int]
    LEASE_SECONDS_FIELD_NUMBER: _ClassVar[int]
    AGENT_FIELD_NUMBER: _ClassVar[int]
    DRY_RUN_FIELD_NUMBER: _ClassVar[int]
    nodes: _containers.RepeatedScalarFieldContainer[str]
    lease_seconds: int
    agent: str
    dry_run: bool
    def __init__(self, nodes: _Optional[_Iterable[str]] = ..., lease_seconds: _Optional[int] = ..., agent: _Optional[str] = ..., dry_run: _Optional[bool] = ...) -> None: ...

class NodeLease(_message.Message):
    __slots__ = ("id",)
    ID_FIELD_NUMBER: _ClassVar[int]
    id: int
    def __init__(self, id: _Optional[int] = ...) -> None: ...

class RenewNodeLeasesRequest(_message.Message):
    __slots__ = ("ids",)
    IDS_FIELD_NUMBER: _ClassVar[int]
    ids: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, ids: _Optional[_Iterable[int]] = ...) -> None: ...

class RenewNodeLeasesResponse(_message.Message):
    __slots__ = ("expired",)
    EXPIRED_FIELD_NUMBER: _ClassVar[int]
    expired: _containers.RepeatedScalarFieldContainer[int]
    def __init__(self, expired: _Optional[_Iterable[int]] = ...) -> None: ...

class AttachRequest(_message.Message):
    __slots__ = ("nodes", "scheduler")
    NODES_FIELD_NUMBER: _ClassVar[int]
    SCHEDULER_FIELD_NUMBER: _ClassVar[int]
    nodes: _containers.RepeatedScalarFieldContainer[str]
    scheduler: str
    def __init__(self, nodes: _Optional[_Iterable[str]] = ..., scheduler: _Optional[str] = ...) -> None: ...

class TunnelCall(_message.Message):
    __slots__ = ("id", "pod_uid", "logs", "why", "forecast", "exec", "usage", "queue", "accounting", "visibility")
    ID_FIELD_NUMBER: _ClassVar[int]
    POD_UID_FIELD_NUMBER: _ClassVar[int]
    LOGS_FIELD_NUMBER: _ClassVar[int]
    WHY_FIELD_NUMBER: _ClassVar[int]
    FORECAST_FIELD_NUMBER: _ClassVar[int]
    EXEC_FIELD_NUMBER: _ClassVar[int]
    USAGE_FIELD_NUMBER: _ClassVar[int]
    QUEUE_FIELD_NUMBER: _ClassVar[int]
    ACCOUNTING_FIELD_NUMBER: _ClassVar[int]
    VISIBILITY_FIELD_NUMBER: _ClassVar[int]
    id: str
    pod_uid: str
    logs: LogsRequest
    why: WhyCall
    forecast: ForecastCall
    exec: ExecRequest
    usage: UsageRequest
    queue: QueueCall
    accounting: AccountingCall
    visibility: Visibility
    def __init__(self, id: _Optional[str] = ..., pod_uid: _Optional[str] = ..., logs: _Optional[_Union[LogsRequest, _Mapping]] = ..., why: _Optional[_Union[WhyCall, _Mapping]] = ..., forecast: _Optional[_Union[ForecastCall, _Mapping]] = ..., exec: _Optional[_Union[ExecRequest, _Mapping]] = ..., usage: _Optional[_Union[UsageRequest, _Mapping]] = ..., queue: _Optional[_Union[QueueCall, _Mapping]] = ..., accounting: _Optional[_Union[AccountingCall, _Mapping]] = ..., visibility: _Optional[_Union[Visibility, _Mapping]] = ...) -> None: ...

class Visibility(_message.Message):
    __slots__ = ("all_namespaces", "namespaces")
    ALL_NAMESPACES_FIELD_NUMBER: _ClassVar[int]
    NAMESPACES_FIELD_NUMBER: _ClassVar[int]
    all_namespaces: bool
    namespaces: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, all_namespaces: _Optional[bool] = ..., namespaces: _Optional[_Iterable[str]] = ...) -> None: ...

class QueueCall(_message.Message):
    __slots__ = ("request", "version")
    REQUEST_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    request: QueueRequest
    version: int
    def __init__(self, request: _Optional[_Union[QueueRequest, _Mapping]] = ..., version: _Optional[int] = ...) -> None: ...

class AccountingCall(_message.Message):
    __slots__ = ("request", "version")
    REQUEST_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    request: AccountingRequest
    version: int
    def __init__(self, request: _Optional[_Union[AccountingRequest, _Mapping]] = ..., version: _Optional[int] = ...) -> None: ...

class ForecastCall(_message.Message):
    __slots__ = ("request", "version")
    REQUEST_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    request: ForecastRequest
    version: int
    def __init__(self, request: _Optional[_Union[ForecastRequest, _Mapping]] = ..., version: _Optional[int] = ...) -> None: ...

class WhyCall(_message.Message):
    __slots__ = ("pod", "version")
    POD_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    pod: _pod_pb2.Pod
    version: int
    def __init__(self, pod: _Optional[_Union[_pod_pb2.Pod, _Mapping]] = ..., version: _Optional[int] = ...) -> None: ...

class TunnelAnswer(_message.Message):
    __slots__ = ("id", "data", "failure", "last", "output", "time")
    ID_FIELD_NUMBER: _ClassVar[int]
    DATA_FIELD_NUMBER: _ClassVar[int]
    FAILURE_FIELD_NUMBER: _ClassVar[int]
    LAST_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_FIELD_NUMBER: _ClassVar[int]
    TIME_FIELD_NUMBER: _ClassVar[int]
    id: str
    data: bytes
    failure: Failure
    last: bool
    output: ExecOutput
    time: int
    def __init__(self, id: _Optional[str] = ..., data: _Optional[bytes] = ..., failure: _Optional[_Union[Failure, _Mapping]] = ..., last: _Optional[bool] = ..., output: _Optional[_Union[ExecOutput, _Mapping]] = ..., time: _Optional[int] = ...) -> None: ...

class ListenRequest(_message.Message):
    __slots__ = ("id",)
    ID_FIELD_NUMBER: _ClassVar[int]
    id: str
    def __init__(self, id: _Optional[str] = ...) -> None: ...

class AnswerReceipt(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Action(_message.Message):
    __slots__ = ("verb", "group", "resource", "namespace", "name")
    VERB_FIELD_NUMBER: _ClassVar[int]
    GROUP_FIELD_NUMBER: _ClassVar[int]
    RESOURCE_FIELD_NUMBER: _ClassVar[int]
    NAMESPACE_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    verb: str
    group: str
    resource: str
    namespace: str
    name: str
    def __init__(self, verb: _Optional[str] = ..., group: _Optional[str] = ..., resource: _Optional[str] = ..., namespace: _Optional[str] = ..., name: _Optional[str] = ...) -> None: ...

class ReviewRequest(_message.Message):
    __slots__ = ("action", "user", "groups")
    ACTION_FIELD_NUMBER: _ClassVar[int]
    USER_FIELD_NUMBER: _ClassVar[int]
    GROUPS_FIELD_NUMBER: _ClassVar[int]
    action: Action
    user: str
    groups: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, action: _Optional[_Union[Action, _Mapping]] = ..., user: _Optional[str] = ..., groups: _Optional[_Iterable[str]] = ...) -> None: ...

class ReviewResponse(_message.Message):
    __slots__ = ("user", "groups", "allowed", "rules", "renewal_due", "cluster")
    USER_FIELD_NUMBER: _ClassVar[int]
    GROUPS_FIELD_NUMBER: _ClassVar[int]
    ALLOWED_FIELD_NUMBER: _ClassVar[int]
    RULES_FIELD_NUMBER: _ClassVar[int]
    RENEWAL_DUE_FIELD_NUMBER: _ClassVar[int]
    CLUSTER_FIELD_NUMBER: _ClassVar[int]
    user: str
    groups: _containers.RepeatedScalarFieldContainer[str]
    allowed: bool
    rules: _containers.RepeatedCompositeFieldContainer[_access_pb2.PolicyRule]
    renewal_due: bool
    cluster: ClusterInfo
    def __init__(self, user: _Optional[str] = ..., groups: _Optional[_Iterable[str]] = ..., allowed: _Optional[bool] = ..., rules: _Optional[_Iterable[_Union[_access_pb2.PolicyRule, _Mapping]]] = ..., renewal_due: _Optional[bool] = ..., cluster: _Optional[_Union[ClusterInfo, _Mapping]] = ...) -> None: ...

class ClusterInfo(_message.Message):
    __slots__ = ("version", "servers", "token_servers", "gateways", "ca", "token_key")
    VERSION_FIELD_NUMBER: _ClassVar[int]
    SERVERS_FIELD_NUMBER: _ClassVar[int]
    TOKEN_SERVERS_FIELD_NUMBER: _ClassVar[int]
    GATEWAYS_FIELD_NUMBER: _ClassVar[int]
    CA_FIELD_NUMBER: _ClassVar[int]
    TOKEN_KEY_FIELD_NUMBER: _ClassVar[int]
    version: str
    servers: _containers.RepeatedScalarFieldContainer[str]
    token_servers: _containers.RepeatedScalarFieldContainer[str]
    gateways: _containers.RepeatedScalarFieldContainer[str]
    ca: bytes
    token_key: str
    def __init__(self, version: _Optional[str] = ..., servers: _Optional[_Iterable[str]] = ..., token_servers: _Optional[_Iterable[str]] = ..., gateways: _Optional[_Iterable[str]] = ..., ca: _Optional[bytes] = ..., token_key: _Optional[str] = ...) -> None: ...

class IssueRequest(_message.Message):
    __slots__ = ("user", "groups", "public_key", "lifetime_seconds")
    USER_FIELD_NUMBER: _ClassVar[int]
    GROUPS_FIELD_NUMBER: _ClassVar[int]
    PUBLIC_KEY_FIELD_NUMBER: _ClassVar[int]
    LIFETIME_SECONDS_FIELD_NUMBER: _ClassVar[int]
    user: str
    groups: _containers.RepeatedScalarFieldContainer[str]
    public_key: bytes
    lifetime_seconds: int
    def __init__(self, user: _Optional[str] = ..., groups: _Optional[_Iterable[str]] = ..., public_key: _Optional[bytes] = ..., lifetime_seconds: _Optional[int] = ...) -> None: ...

class TokenRequest(_message.Message):
    __slots__ = ("namespace", "service_account", "audiences", "lifetime_seconds", "bound_to")
    NAMESPACE_FIELD_NUMBER: _ClassVar[int]
    SERVICE_ACCOUNT_FIELD_NUMBER: _ClassVar[int]
    AUDIENCES_FIELD_NUMBER: _ClassVar[int]
    LIFETIME_SECONDS_FIELD_NUMBER: _ClassVar[int]
    BOUND_TO_FIELD_NUMBER: _ClassVar[int]
    namespace: str
    service_account: str
    audiences: _containers.RepeatedScalarFieldContainer[str]
    lifetime_seconds: int
    bound_to: _meta_pb2.ObjectReference
    def __init__(self, namespace: _Optional[str] = ..., service_account: _Optional[str] = ..., audiences: _Optional[_Iterable[str]] = ..., lifetime_seconds: _Optional[int] = ..., bound_to: _Optional[_Union[_meta_pb2.ObjectReference, _Mapping]] = ...) -> None: ...

class Token(_message.Message):
    __slots__ = ("token", "expiration_timestamp", "key")
    TOKEN_FIELD_NUMBER: _ClassVar[int]
    EXPIRATION_TIMESTAMP_FIELD_NUMBER: _ClassVar[int]
    KEY_FIELD_NUMBER: _ClassVar[int]
    token: str
    expiration_timestamp: _meta_pb2.Time
    key: str
    def __init__(self, token: _Optional[str] = ..., expiration_timestamp: _Optional[_Union[_meta_pb2.Time, _Mapping]] = ..., key: _Optional[str] = ...) -> None: ...

class JoinRequest(_message.Message):
    __slots__ = ("node", "public_key")
    NODE_FIELD_NUMBER: _ClassVar[int]
    PUBLIC_KEY_FIELD_NUMBER: _ClassVar[int]
    node: str
    public_key: bytes
    def __init__(self, node: _Optional[str] = ..., public_key: _Optional[bytes] = ...) -> None: ...

class RenewCertificateRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Issued(_message.Message):
    __slots__ = ("credential", "certificate", "token")
    CREDENTIAL_FIELD_NUMBER: _ClassVar[int]
    CERTIFICATE_FIELD_NUMBER: _ClassVar[int]
    TOKEN_FIELD_NUMBER: _ClassVar[int]
    credential: _access_pb2.Credential
    certificate: bytes
    token: str
    def __init__(self, credential: _Optional[_Union[_access_pb2.Credential, _Mapping]] = ..., certificate: _Optional[bytes] = ..., token: _Optional[str] = ...) -> None: ...
