"""Turns protoc's descriptor set, on stdin, into the JSON of comments that `berth.schema` reads."""

import json
import sys

from google.protobuf.descriptor_pb2 import DescriptorProto, FileDescriptorProto, FileDescriptorSet

# These describe calls, not objects.
_LEFT_OUT = ("berth/v1/api.proto", "berth/v1/rest.proto")


def comments_of(file: FileDescriptorProto) -> dict[str, str]:
    """Comments by `Message` and `Message.field_name`."""
    names = {}
    for index, message in enumerate(file.message_type):
        path = (FileDescriptorProto.MESSAGE_TYPE_FIELD_NUMBER, index)
        names[path] = message.name
        for place, field in enumerate(message.field):
            names[*path, DescriptorProto.FIELD_FIELD_NUMBER, place] = f"{message.name}.{field.name}"
    return {
        names[tuple(location.path)]: " ".join(location.leading_comments.split())
        for location in file.source_code_info.location
        if location.leading_comments and tuple(location.path) in names
    }


if __name__ == "__main__":
    comments = {}
    for file in FileDescriptorSet.FromString(sys.stdin.buffer.read()).file:
        comments |= {} if file.name in _LEFT_OUT else comments_of(file)
    print(json.dumps(comments, indent=0, sort_keys=True))
