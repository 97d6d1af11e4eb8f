from google.protobuf import descriptor_pb2 as _descriptor_pb2
from google.protobuf import descriptor as _descriptor
from typing import ClassVar as _ClassVar

DESCRIPTOR: _descriptor.FileDescriptor
INLINE_FIELD_NUMBER: _ClassVar[int]
inline: _descriptor.FieldDescriptor
MERGE_KEY_FIELD_NUMBER: _ClassVar[int]
merge_key: _descriptor.FieldDescriptor
MERGE_AS_SET_FIELD_NUMBER: _ClassVar[int]
merge_as_set: _descriptor.FieldDescriptor
RETAIN_KEYS_FIELD_NUMBER: _ClassVar[int]
retain_keys: _descriptor.FieldDescriptor
REPLACE_FIELD_NUMBER: _ClassVar[int]
replace: _descriptor.FieldDescriptor
ALWAYS_SHOWN_FIELD_NUMBER: _ClassVar[int]
always_shown: _descriptor.FieldDescriptor
