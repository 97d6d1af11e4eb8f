import base64
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from berth import Invalid, UnknownKind, api
from berth.machinery import codec, kinds, schema


def pod(spec=None, **metadata):
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web", **metadata}, "spec": spec or {}}


def container(**fields):
    return pod({"containers": [{"name": "app", **fields}]})


def faults(manifest):
    with pytest.raises(Invalid) as caught:
        codec.from_manifest(manifest)
    return caught.value.fields


SAMPLES = {
    "Quantity": "1500m",
    "IntOrString": "25%",
    "Time": "2025-01-31T09:30:00Z",
    "MicroTime": "2025-01-31T09:30:00.000123Z",
    "RawExtension": {"spec": {"template": {}}},
    "FieldsV1": {"f:spec": {".": {}}},
}


def every_field(descriptor):
    def one(member):
        if member.message:
            return every_field(member.message)
        if member.item.message_type:
            return SAMPLES[member.item.message_type.name]
        return {str: "é", bytes: "AP8=", bool: True, int: 7}[type(default(member.item))]

    def default(field):
        by_type = {field.TYPE_STRING: "", field.TYPE_BYTES: b"", field.TYPE_BOOL: False}
        return by_type.get(field.type, 0)

    header = {}
    for kind in kinds.KINDS:
        if kind.message.DESCRIPTOR is descriptor:
            header = {"apiVersion": kind.api_version, "kind": kind.name}
    return header | {
        name: {"key": one(member)} if member.is_map else [one(member)] if member.is_list else one(member)
        for name, member in schema.members(descriptor).items()
    }


@pytest.mark.parametrize("kind", kinds.KINDS, ids=lambda kind: kind.name)
def test_every_field_of_every_kind_survives_storage(kind):
    manifest = every_field(kind.message.DESCRIPTOR)
    stored = kind.message.FromString(codec.from_manifest(manifest).SerializeToString())
    assert codec.to_manifest(stored) == manifest


def test_inline_members_nest_and_empty_messages_keep_their_presence():
    volumes = [{"emptyDir": {}, "name": "tmp"}, {"configMap": {"name": "settings"}, "name": "etc"}]
    obj = codec.from_manifest(pod({"volumes": volumes}))
    assert obj.spec.volumes[0].volume_source.HasField("empty_dir")
    assert obj.spec.volumes[1].volume_source.config_map.local_object_reference.name == "settings"
    assert codec.to_json(obj.spec) == {"volumes": volumes}


def test_zero_is_printed_only_where_it_differs_from_absent_or_is_always_shown():
    obj = codec.from_manifest(pod({"hostNetwork": False, "priority": 0, "hostUsers": False}))
    assert codec.to_json(obj.spec) == {"hostUsers": False, "priority": 0}
    assert codec.to_json(api.ContainerStateTerminated()) == {"exitCode": 0}


def test_null_is_absent_under_a_key_and_zero_in_a_list():
    spec = {"containers": [{"name": "app", "args": ["a", None]}, None], "affinity": None, "stray": None}
    manifest = pod(spec, creationTimestamp=None, labels={"kept": "", "gone": None})
    assert codec.to_manifest(codec.from_manifest(manifest)) == pod(
        {"containers": [{"name": "app", "args": ["a", ""]}, {"name": ""}]}, labels={"kept": ""}
    )


def test_keys_are_printed_sorted():
    obj = codec.from_manifest(
        pod({"volumes": [{"name": "a", "emptyDir": {}}]}, labels=dict.fromkeys("zbma", ""))
    )
    manifest = codec.to_manifest(obj)
    assert json.dumps(manifest) == json.dumps(manifest, sort_keys=True)


@pytest.mark.parametrize(
    ("written", "stored"),
    [(0.5, "500m"), (2, "2"), (129e6, "129M"), (1e-7, "100e-9"), ("1024Mi", "1Gi"), (" 1Gi ", "1Gi")],
)
def test_quantities_are_stored_in_canonical_form(written, stored):
    assert codec.from_manifest(pod({"overhead": {"cpu": written}})).spec.overhead["cpu"].string == stored


@pytest.mark.parametrize("port", [0, 8080, "8080", "http"])
def test_a_port_stays_a_number_or_a_string(port):
    manifest = container(livenessProbe={"tcpSocket": {"port": port}})
    assert codec.to_manifest(codec.from_manifest(manifest)) == manifest


def test_times_become_whole_seconds_in_utc():
    obj = codec.from_manifest(pod(creationTimestamp="2025-01-31T10:30:00.9+01:00"))
    assert obj.metadata.creation_timestamp == api.Time(seconds=1738315800)


def test_values_that_only_grpc_can_send_still_print():
    assert codec.to_json(api.Time(seconds=2**62, nanos=-1)) == "9999-12-31T23:59:59Z"
    assert codec.to_json(api.FieldsV1(raw=b"\xff")) == {}
    assert codec.to_json(api.Quantity()) == "0"


def test_base64_may_be_wrapped():
    data = bytes(range(200))
    secret = {"apiVersion": "v1", "kind": "Secret", "data": {"key": base64.encodebytes(data).decode()}}
    assert codec.from_manifest(secret).data["key"] == data


@pytest.mark.parametrize(
    ("manifest", "path", "words"),
    [
        (container(imagee="x"), "spec.containers[0].imagee", 'did you mean "image"?'),
        (pod({"hostpid": True}), "spec.hostpid", 'did you mean "hostPID"?'),
        (pod({"node_name": "a"}), "spec.node_name", 'did you mean "nodeName"?'),
        (container(tolerations=[]), "spec.containers[0].tolerations", "one level up"),
        (container(limits={}), "spec.containers[0].limits", 'under "resources"'),
        (container(livenessProbe={"handler": {}}), "spec.containers[0].livenessProbe.handler", "unknown"),
        (pod({"": 1}), "spec.", "unknown field"),
        (pod({"\x1b[2J\ud800": 1}), "spec.\\x1b[2J\\ud800", "unknown field"),
        (container(env=[{"name": "A", "value": 1}]), "spec.containers[0].env[0].value", "quote it"),
        (pod(labels={"app.io/version": 1.0}), "metadata.labels[app.io/version]", "quote it"),
        (pod(labels={"a": "\ud800"}), "metadata.labels[a]", "not valid Unicode"),
        (pod(labels={"\udfff": "a"}), "metadata.labels[\\udfff]", "not valid Unicode"),
        (pod(labels=["a=b"]), "metadata.labels", "must be a mapping, not a list"),
        (container(command="sleep 1"), "spec.containers[0].command", "must be a list, not a string"),
        (pod({"priority": "1"}), "spec.priority", "remove the quotes"),
        (pod({"priority": True}), "spec.priority", "not a boolean"),
        (pod({"priority": 1.5}), "spec.priority", "whole number"),
        (pod({"priority": float("nan")}), "spec.priority", "whole number"),
        (pod({"priority": 2**31}), "spec.priority", "between -2147483648 and 2147483647"),
        (pod({"activeDeadlineSeconds": 2**63}), "spec.activeDeadlineSeconds", "between"),
        (pod({"hostNetwork": 1}), "spec.hostNetwork", "true or false"),
        (pod({"overhead": {"memory": "1MB"}}), "spec.overhead[memory]", "not a quantity"),
        (pod({"overhead": {"cpu": True}}), "spec.overhead[cpu]", "not a boolean"),
        (pod({"overhead": {"cpu": float("inf")}}), "spec.overhead[cpu]", "finite"),
        (pod({"overhead": {"cpu": float("nan")}}), "spec.overhead[cpu]", "finite"),
        (pod(creationTimestamp="2025-01-31"), "metadata.creationTimestamp", "must be a time"),
        (pod(creationTimestamp="2025-02-31T00:00:00Z"), "metadata.creationTimestamp", "must be a time"),
        ({"kind": "Pod"}, "apiVersion", "is required"),
        ({"apiVersion": "v1", "Kind": "Pod"}, "kind", 'found "Kind"'),
        ({"apiVersion": 1, "kind": "Pod"}, "apiVersion", "must be a string"),
        ({"apiVersion": "apps/v1", "kind": "Pod"}, "apiVersion", 'use "v1"'),
    ],
)
def test_a_fault_is_named_by_its_path(manifest, path, words):
    [fault] = faults(manifest)
    assert fault.path == path
    assert words in fault.message


def test_faults_are_collected_up_to_a_bound():
    assert [fault.path for fault in faults(pod({"a": 1, "priority": "x"}, uid=1))] == [
        "metadata.uid",
        "spec.a",
        "spec.priority",
    ]
    assert len(faults(container(args=[1] * 100_000))) == codec.MAX_ERRORS


@pytest.mark.parametrize(
    "content", [{"data": {"a": "hunter2!"}}, {"stringData": {"a": 20250131}}, {"data": "hunter2"}]
)
def test_errors_leave_secret_values_out(content):
    [fault] = faults({"apiVersion": "v1", "kind": "Secret", **content})
    assert "hunter2" not in str(fault)
    assert "20250131" not in str(fault)


def test_a_foreign_kind_can_be_told_from_a_mistake():
    with pytest.raises(UnknownKind):
        codec.from_manifest({"apiVersion": "networking.k8s.io/v1", "kind": "ServiceCIDR", "spec": 1})


def slots(value):
    """Every (container, key) in a manifest."""
    for key in value if isinstance(value, dict) else range(len(value)):
        yield value, key
        if isinstance(value[key], dict | list):
            yield from slots(value[key])


JUNK = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=3,
)
FULL_POD = json.dumps(every_field(api.Pod.DESCRIPTOR))


@settings(derandomize=True, deadline=None, max_examples=200)
@given(st.integers(0, 10**6), JUNK)
def test_junk_in_any_field_is_refused_in_printable_words_or_read_stably(position, junk):
    manifest = json.loads(FULL_POD)
    places = list(slots(manifest))
    holder, key = places[position % len(places)]
    holder[key] = junk
    try:
        obj = codec.from_manifest(manifest)
    except Invalid as error:
        assert str(error).encode()
    else:
        assert codec.from_manifest(codec.to_manifest(obj)) == obj


@pytest.mark.parametrize("empty", [None, {}])
def test_an_empty_item_with_inline_fields_is_read_stably(empty):
    obj = codec.from_manifest({"apiVersion": "v1", "kind": "Pod", "spec": {"ephemeralContainers": [empty]}})
    assert codec.from_manifest(codec.to_manifest(obj)) == obj
