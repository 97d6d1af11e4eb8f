"""Over gRPC a message can hold anything that its types allow."""

from contextlib import suppress

from hypothesis import given, settings
from hypothesis import strategies as st

from berth.errors import Invalid
from berth.machinery import codec, kinds, objects
from berth_apiserver import rules
from tests.apiserver.rules.builders import SAMPLES, created, replaced, written

TEXTS = (
    *("", "a", "0", "-1", "1e99", "1.5Gi", "1n", "5%", "9" * 5000, "..", "/", "a/b", "\0", "\u0663", "::1"),
    *("None", "Always", "Exists", "Gt", "cpu", "storage", "hugepages-0", "hugepages-", "example.com/x"),
)
STORED = {sample: created(sample) for sample in SAMPLES}


def scalar(field, random):
    if field.type == field.TYPE_STRING:
        return random.choice(TEXTS)
    if field.type == field.TYPE_BYTES:
        return random.choice([b"", b"\xff", b"{}"])
    if field.type == field.TYPE_BOOL:
        return random.choice([False, True])
    return random.choice([0, 1, -1, 2, 2**31 - 1 if field.type == field.TYPE_INT32 else 2**63 - 1])


def mutate(message, random):
    """Walk down at random, mostly along what is set, and change one thing."""
    present = [field for field, _ in message.ListFields()]
    field = random.choice(present if present and random.random() < 0.7 else list(message.DESCRIPTOR.fields))
    value, inner = getattr(message, field.name), field.message_type
    if random.random() < 0.05:
        message.ClearField(field.name)
    elif inner and inner.GetOptions().map_entry:
        key, held = random.choice([*sorted(value), *TEXTS]), inner.fields_by_name["value"]
        if held.message_type:
            mutate(value[key], random)
        else:
            value[key] = scalar(held, random)
    elif inner and field.is_repeated:
        mutate(random.choice(value[:]) if value and random.random() < 0.8 else value.add(), random)
    elif inner:
        mutate(value, random)
    elif field.is_repeated:
        value.append(scalar(field, random))
    else:
        setattr(message, field.name, scalar(field, random))


def mutated(obj, random):
    for _ in range(random.randint(1, 3)):
        mutate(obj, random)
    return obj


cases = given(st.sampled_from([*SAMPLES, *["Pod"] * 10]), st.randoms(use_true_random=True))


@settings(max_examples=1000)
@cases
def test_an_object_is_refused_as_invalid_or_else_is_stable_and_printable(sample, random):
    obj = mutated(written(sample), random)
    rules.inert_fields(obj)
    try:
        rules.prepare_create(obj, list)
    except Invalid as refusal:
        assert refusal.fields
    else:
        assert replaced(obj, objects.copy(obj)) == obj
        assert codec.to_manifest(obj)["kind"] == kinds.of(obj).name


@settings(max_examples=1000)
@cases
def test_a_change_raises_nothing_but_invalid_and_leaves_the_old_object_alone(sample, random):
    old = objects.copy(STORED[sample])
    with suppress(Invalid):
        rules.prepare_update(mutated(objects.copy(old), random), old, list)
    if kinds.of(old).has_status:
        obj = objects.copy(old)
        mutated(obj.status, random)
        with suppress(Invalid):
            rules.prepare_status(obj, old)
    assert old == STORED[sample]
