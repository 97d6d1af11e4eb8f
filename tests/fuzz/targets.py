"""Each of Berth's own parsers as a function of bytes, with valid inputs to start from.

A target may raise Invalid. Any other error is a fault, and so is a failed assertion about what it accepted.
"""

import contextlib
import functools
import json
import tempfile
from pathlib import Path

import dns.exception
import dns.message

from berth import api, columns, manifests
from berth.conventions.schedules import Schedule
from berth.errors import Invalid
from berth.machinery import codec, envelope, jsonpath, kinds, objects, quantity, selectors
from berth.util import spdy
from berth.v1 import rest_pb2
from berth_agent.network.names import answers
from berth_agent.network.names.zone import Record, Zone
from berth_apiserver import rules
from berth_apiserver.gateway import bodies
from berth_apiserver.gateway.status import Unsupported
from berth_apiserver.grpc_handler import error_status
from berth_apiserver.merge import field_sets, managers, patches, server_side, shapes
from berth_apiserver.merge.three_way import three_way
from berth_apiserver.store.matching import matches_fields, parse_fields
from berth_apiserver.writes.apply import Apply
from berth_scheduler import config
from berth_scheduler.config_files import ConfigFiles
from berth_scheduler.kubernetes import decoding
from berth_scheduler.kubernetes.resources import Resource
from berth_sim.replay import readers
from berth_sim.whatif import dumps
from tests.apiserver.rules import test_custom as custom
from tests.apiserver.rules.builders import SAMPLES, created, written
from tests.simulator.traces import test_readers as traces

EXAMPLES = Path(__file__).parents[2] / "examples"
STORED = [created(sample) for sample in SAMPLES]
POD = codec.to_manifest(created("Pod"))


def run(target, data):
    """Whether the input was accepted."""
    try:
        target(data)
    except Unsupported:
        return False
    except Invalid as error:
        assert str(error)
        error_status(error)
        return False
    return True


def _text(data):
    """As the command line gets it."""
    return data.decode(errors="surrogateescape")


def _json(data):
    return bodies.Body(data, envelope.JSON).json()


def _stored(data):
    """The first byte chooses one."""
    return STORED[data[0] % len(STORED) if data else 0]


def _store(obj, old=None):
    kind = kinds.of(obj)
    rules.inert_fields(obj)
    if old:
        rules.prepare_update(obj, old, list)
    else:
        obj.metadata.namespace = "default" if kind.namespaced else ""
        rules.prepare_create(obj, list)
    printed = json.loads(json.dumps(codec.to_manifest(obj)))
    try:
        codec.from_manifest(printed)
    except Invalid as error:
        raise AssertionError("what was stored can't be applied again") from error
    columns.of(kind).row(obj, 1.8e9)


def manifest(data):
    for document in manifests.parse(data, "file"):
        try:
            Apply(json.dumps(document.manifest), "default", "seed")
            _store(obj := codec.from_manifest(document.manifest))
            for old in (each for each in STORED if type(each) is type(obj)):
                live = codec.to_manifest(old)
                merged = three_way(old.DESCRIPTOR, live, document.manifest, live)
                run(lambda merged, old=old: _store(codec.from_manifest(merged), old), merged)
        except Invalid as error:
            assert all(document.line_of(fault.path) > 0 for fault in error.fields)
            raise


def amount(data):
    canonical = quantity.canonical(_text(data))
    assert quantity.canonical(canonical) == canonical
    assert quantity.parse(canonical) == quantity.parse(_text(data))


def selector(data):
    if data.startswith(b"?"):
        pod = written("SmallPod")
        matches_fields(parse_fields(kinds.of(pod), _text(data[1:])), pod)
    else:
        parsed = selectors.parse(_text(data))
        assert selectors.parse(selectors.show(parsed)) == parsed
        selectors.matches(parsed, {"app": "web", "size": "3"})


def patch(data):
    old, body = _stored(data), _json(data[1:])
    refusals = []
    for media_type in patches.types_for(is_custom=False):
        try:
            patched = patches.apply(media_type, old.DESCRIPTOR, codec.to_manifest(old), body)
            _store(bodies.to_object(patched, kinds.of(old), "Warn", []), old)
        except Invalid as error:
            error_status(error)
            refusals.append(error)
    if len(refusals) == len(patches.types_for(is_custom=False)):
        raise refusals[0]


def last_applied(data):
    """Users can edit the annotation that `apply` merges by."""
    old = _stored(data)
    live = codec.to_manifest(old)
    _store(codec.from_manifest(three_way(old.DESCRIPTOR, _json(data[1:]), live, live)), old)


def protobuf(data):
    kind = kinds.of(_stored(data))
    body = bodies.Body(b"k8s\0" + rest_pb2.Envelope(raw=data[1:]).SerializeToString(), envelope.PROTOBUF)
    run(lambda _: bodies.Body(b"k8s\0" + data, envelope.PROTOBUF).manifest(kind), data)
    run(lambda _: _store(bodies.to_object(body.manifest(kind), kind, "Strict", [])), data)
    packed = kinds.pack(kind.message())
    packed.value = data[1:]
    _store(objects.copy(kinds.unpack(packed)))


def template(data):
    jsonpath.Template(_text(data)).render(POD)


def configuration(data):
    # Those name files to read, and to run.
    if b"File" not in data and b"\\" not in data and b"\0" not in data:
        path = Path("/config.yaml")
        config.profiles_of(ConfigFiles(path, {path: data}))


def trace(data):
    jobs = readers.parse(data, "file").jobs
    assert len({job.name for job in jobs}) == len(jobs) > 0
    for job in jobs:
        assert job.pods >= 1 and 0 <= job.run < 1e12 and abs(job.submit) < 1e12
        assert all(0 < amount < 1e40 for amount in job.requests.values())


def dump(data):
    dumps.read(manifests.parse(data, "file"))


def from_kubernetes(data):
    decoding.decode(Resource.of(type(_stored(data))), data[1:])


def server_side_apply(data):
    old, wanted = _stored(data), _json(data[1:])
    if isinstance(wanted, dict):
        kind, live = kinds.of(old), codec.to_manifest(old)
        shape = shapes.of(kind)
        before, stated = ({*field_sets.stated(shape, each)} for each in (live, wanted))
        assert {*field_sets.flat(field_sets.nested(stated))} - {()} == stated - {()}
        _store(
            bodies.to_object(server_side.merged(shape, live, wanted, before, stated), kind, "Warn", []), old
        )


def managed_fields(data):
    entry = api.ManagedFieldsEntry(operation="Apply", fields_type="FieldsV1", fields_v1={"raw": data})
    with _refusing(ValueError):
        owners = managers.Owners([entry])
    for path in set().union(*owners.fields.values()):
        field_sets.shown(path)
    managers.Owners(owners.entries("v1"))


def custom_resource(data):
    match _json(data):
        case [schema, spec]:
            with contextlib.suppress(Invalid):
                custom.stored(schema, spec, old={})
            custom.stored(schema, spec)


def cron(data):
    with _refusing(ValueError):
        schedule = Schedule(_text(data), "Europe/Berlin")
    now = 1_800_000_000
    assert (schedule.latest(now, 0) or 0) <= now < (schedule.after(now, 0) or 2 * now)


def frames(data):
    framer = spdy.Framer()
    with _refusing(ValueError):
        for frame in framer.feed(data):
            assert [*spdy.Framer().feed(bytes(frame))] == [frame]
            if frame.kind == spdy.SYN_STREAM:
                framer.headers(frame)


def dns_question(data):
    """As far as the zone answers, since the server would pass the rest on to the machine's resolvers."""
    try:
        response = dns.message.make_response(dns.message.from_wire(data), pad=0)
    except (dns.exception.DNSException, ValueError):
        if refusal := answers.format_error(data):
            assert refusal[:2] == data[:2]
        return
    if response.question:
        answers.fill(response, _zone()[0])
    assert len(answers.packed(response, 512, is_udp=True)) <= 512


@functools.cache
def _zone():
    folder = tempfile.TemporaryDirectory()
    zone = Zone(Path(folder.name, "zone"))
    zone.put("web", [Record(_WEB, "A", f"10.1.0.{number}") for number in range(100)])
    return zone, folder


@contextlib.contextmanager
def _refusing(error_type):
    """For a parser that has another way than Invalid to refuse."""
    try:
        yield
    except error_type as error:
        raise Invalid(repr(error)) from error


def _for_each_stored(encode):
    return [bytes([index]) + encode(obj) for index, obj in enumerate(STORED)]


def _as_json(obj):
    return json.dumps(codec.to_manifest(obj)).encode()


_POD = bytes([[*SAMPLES].index("Pod")])
_PATCHES = (
    b'[{"op":"add","path":"/metadata/labels/a~1b","value":"c"},{"op":"test","path":"/kind","value":"Pod"},'
    b'{"op":"copy","from":"/metadata/labels","path":"/metadata/annotations"},'
    b'{"op":"move","from":"/metadata/labels/a~1b","path":"/metadata/labels/d"},'
    b'{"op":"remove","path":"/metadata/labels/d"}]',
    b'{"metadata":{"$deleteFromPrimitiveList/finalizers":["a"],"labels":{"$patch":"replace","a":"b"}},'
    b'"spec":{"$setElementOrder/containers":[{"name":"app"}],"containers":[{"name":"z","$patch":"delete"}],'
    b'"volumes":[{"name":"z","$retainKeys":["name"],"$patch":"delete"}]}}',
)
_CONFIGURATION = {
    "apiVersion": "kubescheduler.config.k8s.io/v1",
    "kind": "KubeSchedulerConfiguration",
    "extenders": [{"urlPrefix": "http://127.0.0.1:1/a", "filterVerb": "f", "httpTimeout": "1s"}],
    "profiles": [
        {
            "plugins": {"score": {"enabled": [{"name": "ImageLocality", "weight": 2}], "disabled": []}},
            "pluginConfig": [
                {"name": "NodeResourcesFit", "args": {"scoringStrategy": {"type": "MostAllocated"}}},
                {"name": "NodeAffinity", "args": {"addedAffinity": POD["spec"]["affinity"]["nodeAffinity"]}},
            ],
        }
    ],
}
_WEB = "web.default.svc.cluster.local"
_PORT = custom.record(name=custom.TEXT | {"pattern": "^[a-z]+$"}, number=custom.COUNT | {"default": 80})
_SCHEMA = custom.record(
    ports=custom.listed(_PORT | {"required": ["name"]}, "map", "name"),
    size=custom.ruled(custom.COUNT | {"minimum": 0, "multipleOf": 2}, "self < 10"),
    at=custom.TEXT | {"format": "date-time"},
    more=custom.OPEN,
)
_CUSTOM = {"ports": [{"name": "a"}], "size": 2, "at": "2026-01-01T00:00:00Z", "more": {"a": [1]}}
_LOG = b"\n==== START logs for pod a/b ====\n\xff\n==== END logs for pod a/b ====\n"
SEEDS = {
    manifest: [
        *(json.dumps(sample).encode() for sample in SAMPLES.values()),
        *((EXAMPLES / name).read_bytes() for name in ("hello.yaml", "job.yaml", "gang.yaml")),
        b"kind: List\nitems:\n- &a {apiVersion: v1, kind: Namespace, metadata: {name: !!str a}}\n- <<: *a\n",
    ],
    amount: [b"500m", b"1.5Gi", b"-1e3", b"+.5E"],
    selector: [b"app=web,tier in (a,b),!old,size>2", b"?spec.nodeName!=a\\,b,status.phase==Running"],
    patch: [*_for_each_stored(_as_json), *(_POD + each for each in _PATCHES)],
    last_applied: _for_each_stored(_as_json),
    # The gateway takes a definition only as text.
    protobuf: [
        seed
        for seed in _for_each_stored(lambda obj: obj.SerializeToString())
        if STORED[seed[0]].DESCRIPTOR.name != "CustomResourceDefinition"
    ],
    template: [b'{range .spec.containers[?(@.name=="app")]}{.ports[0:1]}{"\\n"}{end}{.metadata[\'name\']}'],
    trace: [
        *(
            text.encode()
            for text in (traces.SWF, traces.SACCT, *traces.SAVED.values())
            if isinstance(text, str)
        ),
        b"id,submit,start,end,limit,pods,cpus,mem_gb,gpu,priority\na,1,2,3,1h,2,3,4,1,5\n",
        json.dumps(traces.pod("a", 1, 2, 3, "job")).encode(),
        json.dumps(
            traces.batch_job("a", {"startTime": traces.at(1), "completionTime": traces.at(2)})
        ).encode(),
    ],
    configuration: [json.dumps(_CONFIGURATION).encode(), (EXAMPLES / "classic-policy.json").read_bytes()],
    dump: [*map(_as_json, STORED), json.dumps(POD).encode() + _LOG, (EXAMPLES / "queues.yaml").read_bytes()],
    from_kubernetes: _for_each_stored(lambda obj: obj.SerializeToString()),
    server_side_apply: _for_each_stored(_as_json),
    managed_fields: [b'{"f:spec":{"f:ports":{"k:{\\"port\\":80}":{".":{},"f:name":{}},"v:1":{},"i:0":{}}}}'],
    custom_resource: [json.dumps([_SCHEMA, _CUSTOM]).encode()],
    cron: [b"*/5 2-4 1,15 jan-jul mon", b"@every 1h30m", b"@daily"],
    frames: [bytes(spdy.Framer().open(1, {"streamtype": "stdin"})) + bytes(spdy.Frame(1, b"hello", True))],
    dns_question: [
        dns.message.make_query(name, "A", use_edns=0, id=1).to_wire()
        for name in (_WEB, "10-1-0-1.default.pod.cluster.local")
    ],
}
