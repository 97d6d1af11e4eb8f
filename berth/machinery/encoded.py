"""Reading and changing encoded objects without parsing all of them. Protobuf merges what is appended."""

from collections.abc import Mapping, Sequence
from functools import cache, lru_cache
from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

from berth import api
from berth.machinery import objects

_STATUS_BARRING_FAST_BIND = (
    "conditions",
    "nominated_node_name",
    "container_statuses",
    "init_container_statuses",
)


def pod_with_only(read: Mapping[Any, Sequence[str]]) -> Any:
    """A message that skips all other fields of a pod, and so parses one several times quicker.

    `read` names the fields of each message. One whose own message is not listed is kept as bytes.
    """
    file, kept = descriptor_pb2.FileDescriptorProto(name="slim.proto"), {each.DESCRIPTOR for each in read}
    for message, names in read.items():
        slim = file.message_type.add(name=message.DESCRIPTOR.name)
        for member in (message.DESCRIPTOR.fields_by_name[name] for name in names):
            label = "LABEL_REPEATED" if member.is_repeated else "LABEL_OPTIONAL"
            added = slim.field.add(name=member.name, number=member.number, label=label)
            if member.message_type in kept:
                added.type_name = f".{member.message_type.name}"
            else:
                added.type = member.TYPE_BYTES if member.message_type else member.type
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Pod"))


@cache
def _slim_pod() -> Any:
    return pod_with_only(
        {api.Pod: ("metadata", "spec"), api.ObjectMeta: ("uid",), api.PodSpec: ("node_name",)}
    )


def node_name(pod: bytes) -> str:
    name: str = _slim_pod().FromString(pod).spec.node_name
    return name


@cache
def _pod_before_binding() -> Any:
    return pod_with_only(
        {
            api.Pod: ("metadata", "spec", "status"),
            api.ObjectMeta: ("uid", "deletion_timestamp"),
            api.PodSpec: ("node_name", "scheduling_gates"),
            api.PodStatus: _STATUS_BARRING_FAST_BIND,
        }
    )


def uid_if_untouched(pod: bytes) -> str:
    """The pod's UID if appending `binding` is enough to bind it, and otherwise "".

    That is so if it has no node, scheduling gates or deletionTimestamp, and no status for a bind to update.
    """
    slim = _pod_before_binding().FromString(pod)
    meta = slim.metadata
    is_touched = meta.deletion_timestamp or slim.spec.ListFields() or slim.status.ListFields()
    return "" if is_touched else str(meta.uid)


def label(key: str, value: str) -> bytes:
    """The bytes that encode this label in an object, to search for without parsing. `value` is not empty."""
    return api.ObjectMeta(labels={key: value}).SerializeToString()


def with_version(message: bytes, version: int) -> bytes:
    """Set `metadata.resourceVersion`."""
    digits = b"%d" % version
    return b"%b\x0a%c\x32%c%b" % (message, len(digits) + 2, len(digits), digits)


def without_version(data: bytes) -> bytes:
    """Undo `with_version`. Other bytes are returned as they are."""
    rest = data.rstrip(b"0123456789")
    digits = min(len(data) - len(rest), 20)
    return rest[:-4] if rest.endswith(b"\x0a%c\x32%c" % (digits + 2, digits)) else data


def binding(node: str, now: int) -> bytes:
    """The bytes to append to an encoded pod to bind it. See `uid_if_untouched`."""
    return _on_node(node) + _scheduled(now)


def appended_binding(pod: bytes, earlier: Mapping[str, Any]) -> tuple[str, str] | None:
    """The pod's UID and node, if it is the earlier state of that UID with a `binding` appended."""
    slim = _slim_pod().FromString(pod)
    uid, node = slim.metadata.uid, slim.spec.node_name
    if node and (before := earlier.get(uid)) and pod.startswith(without_version(before) + _on_node(node)):
        return uid, node
    return None


@lru_cache(8192)
def _on_node(node: str) -> bytes:
    return api.Pod(spec=api.PodSpec(node_name=node)).SerializeToString()


@lru_cache(1)
def _scheduled(now: int) -> bytes:
    objects.set_condition(pod := api.Pod(), "PodScheduled", "True", now, reason="Scheduled")
    return pod.SerializeToString()
