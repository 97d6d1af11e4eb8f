"""Kubernetes' objects as the core takes them. No I/O."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from google.protobuf.message import DecodeError, Message
from google.protobuf.unknown_fields import UnknownFieldSet

from berth import api
from berth.errors import Invalid
from berth.machinery import codec, objects
from berth.machinery.kinds import Object
from berth_scheduler.kubernetes.resources import Resource
from berth_scheduler.plugins import unmodelled

_TOKEN_VOLUME = "kube-api-access-"


class Other(NamedTuple):
    """An object of a kind that Berth has no message for."""

    metadata: api.ObjectMeta
    manifest: dict[str, Any]


def decode(resource: Resource, item: Any) -> Object:
    """From protobuf's bytes, or from a manifest. Raises Invalid."""
    if isinstance(item, dict):
        item["metadata"].pop("managedFields", None)
        if resource.message is None:
            return Other(codec.from_json(api.ObjectMeta, item["metadata"]), item)
        obj = codec.from_manifest_leniently(item, unknown := set[str]())
        unmodelled.mark(obj, unknown)
        return obj
    assert resource.message
    try:
        obj = resource.message.FromString(item)
    except DecodeError as error:
        raise Invalid(f"it is not valid protobuf: {error}") from None
    obj.metadata.ClearField("managed_fields")
    if isinstance(obj, api.Pod):
        _drop_token_volume(obj.spec)
        unmodelled.pin_if_static(obj)
    if isinstance(obj, api.Node) or (isinstance(obj, api.Pod) and not obj.spec.node_name):
        known = objects.copy(obj.spec)
        known.DiscardUnknownFields()
        if known.ByteSize() != obj.spec.ByteSize():
            unmodelled.mark(obj, _unknown_fields(obj.spec))
    # A message holds on to the memory of what was cleared, and a copy does not.
    return objects.copy(obj)


def _drop_token_volume(spec: api.PodSpec) -> None:
    """Kubernetes gives it a random name in each pod, so no two would count as alike."""
    for volume in spec.volumes[:]:
        if volume.name.startswith(_TOKEN_VOLUME) and volume.volume_source.HasField("projected"):
            for container in spec.containers[:] + spec.init_containers[:]:
                for mount in [each for each in container.volume_mounts if each.name == volume.name]:
                    container.volume_mounts.remove(mount)
            spec.volumes.remove(volume)


def _unknown_fields(message: Message) -> Iterator[str]:
    """As `PodSpec.99`, by number. Go also sends most fields that are not set, as empty."""
    unknown: Any = UnknownFieldSet(message)
    yield from (f"{message.DESCRIPTOR.name}.{each.field_number}" for each in unknown if each.data)
    for field, value in message.ListFields():
        if field.message_type and not field.message_type.GetOptions().map_entry:
            for item in value if field.is_repeated else (value,):
                yield from _unknown_fields(item)
