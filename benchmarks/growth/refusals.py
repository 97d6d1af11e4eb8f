"""Input past a limit, sent to a real API server whose memory is capped."""

import json
import resource
import sys
import time

import psutil

from benchmarks.growth import generator
from berth import Client
from berth.errors import BerthError
from berth.machinery import codec
from tests.rest import Rest
from tests.support import ControlPlane

MOST_SECONDS = 1
# The address space that the server may add to what it has when idle.
CAP_BYTES = 256 << 20
# Just under what each way in takes, so that no check of the size alone can refuse it.
_PROTOBUF_BYTES, _JSON_BYTES = 1_000_000, 3_000_000


def _flooded(field, seed, size_of, room):
    """A manifest with as many of the shortest items as fit in `room`."""
    made = holder = generator.manifest(field.kind, {field: 1}, seed)
    for step in field.steps[:-1]:
        holder = holder[step.field.json_name][0] if step.is_list else holder[step.field.json_name]
    member, name = field.steps[-1], field.descriptor.json_name
    if member.is_map:
        value = next(iter(holder[name].values()))
        entries = lambda count: dict.fromkeys(map(hex, range(1 << 20, (1 << 20) + count)), value)  # noqa: E731
    else:
        entries = lambda count: [{} if member.message else type(holder[name][0])(1)] * count  # noqa: E731
    holder[name] = entries(field.limit)
    holder[name] = entries(field.limit * room // size_of(made))
    return made


def _attempts(field, seed, flood, client, rest):
    """Each way to send the field past its limit, as a function that returns the server's message."""
    kind = field.kind
    path = f"/{'apis' if kind.group else 'api'}/{kind.api_version}{'/namespaces/default' * kind.namespaced}"
    as_json = as_protobuf = generator.manifest(kind, {field: field.limit + 1}, seed)
    if flood:
        as_json = _flooded(field, seed, lambda made: len(json.dumps(made)), _JSON_BYTES)
        as_protobuf = _flooded(field, seed, lambda made: _message(kind, made).ByteSize(), _PROTOBUF_BYTES)
    obj, body = _message(kind, as_protobuf), json.dumps(as_json).encode()
    yield "gRPC Create", lambda: client.create(obj)
    yield "gRPC Apply", lambda: client.apply([as_json])
    yield "gateway POST", lambda: rest("POST", f"{path}/{kind.plural}", body).body.get("message")


def _message(kind, manifest):
    return codec.from_json(
        kind.message, {k: v for k, v in manifest.items() if k not in ("apiVersion", "kind")}
    )


def run(fields, floods, seed):
    """Yields way, field, seconds, CPU seconds and message. `floods` go far past their limits."""
    with ControlPlane() as plane, Client(plane.connection, retry_for=0) as client:
        client.list("pods")
        server, rest = psutil.Process(plane.processes["apiserver-1"].pid), Rest(plane.connection)
        cap = server.memory_info().vms + CAP_BYTES
        server.rlimit(resource.RLIMIT_AS, (cap, cap))
        for flood, field in [*((False, each) for each in fields), *((True, each) for each in floods)]:
            for way, attempt in _attempts(field, seed, flood, client, rest):
                # Noise only adds, so a slow answer is asked for again.
                for _ in range(3):
                    began, cpu_before = time.monotonic(), sum(server.cpu_times()[:2])
                    try:
                        message = str(attempt())
                    except (BerthError, OSError) as error:
                        message = str(error)
                    if (seconds := time.monotonic() - began) < MOST_SECONDS:
                        break
                if plane.processes["apiserver-1"].poll() is not None:
                    sys.exit(f"{way} of {field} ended the API server:\n{plane.log('apiserver-1')[-2000:]}")
                cpu = sum(server.cpu_times()[:2]) - cpu_before
                how = "filled with items" if flood else "one item too many"
                yield f"{way}, {how}", field, seconds, cpu, message
