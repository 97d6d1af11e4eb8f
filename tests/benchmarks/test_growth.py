"""The generator of `make bench-growth`. Nothing is timed here."""

import contextlib

import pytest

from benchmarks.growth import cases, generator, measuring, processes
from berth.errors import Invalid
from berth.machinery import codec, kinds

EVERY_PLACE = [field for kind in generator.writable_kinds() for field in generator.fields(kind)]
# Each declared field once, at the first place that has it.
DECLARED = [*{field.descriptor: field for field in reversed(EVERY_PLACE)}.values()]


def held(manifest, field):
    for step in field.steps[:-1]:
        manifest = manifest[step.field.json_name][0] if step.is_list else manifest[step.field.json_name]
    return manifest[field.descriptor.json_name]


def test_every_list_and_map_of_every_kind_grows_unless_no_valid_object_has_two_items_in_it():
    faults = {}
    for field in EVERY_PLACE:
        manifest = generator.manifest(field.kind, {field: 2})
        assert len(held(codec.to_manifest(codec.from_manifest(manifest)), field)) >= 2, str(field)
        try:
            cases.stored(manifest)
        except Invalid as error:
            if not cases.why_fixed(str(error)):
                faults[str(field)] = str(error)
    assert not faults


@pytest.mark.parametrize("field", DECLARED, ids=str)
def test_a_field_is_accepted_at_its_limit_and_refused_by_name_one_past_it(field):
    with pytest.raises(Invalid) as past:
        cases.stored(generator.manifest(field.kind, {field: field.limit + 1}))
    assert cases.names_limit(str(past.value), field)
    sizes, refusal = cases.Case((field,)).largest()
    size = sizes[field]
    # The rest of an object takes its share of a total, and a request comes with its limit.
    assert (
        size == field.most or cases.why_fixed(refusal) or ("in all" in refusal and size > field.most * 0.45)
    )


def test_a_seed_gives_one_object_and_another_seed_other_names():
    field = next(field for field in EVERY_PLACE if str(field) == "Pod spec.tolerations")
    first, again, other = (generator.manifest(field.kind, {field: 3}, seed) for seed in (1, 1, 2))
    assert first == again != other


def test_a_cost_that_grows_with_the_square_is_found():
    def square(grown, step):
        with step("pairs"):
            [
                (a, b)
                for a in grown.manifest["spec"]["tolerations"]
                for b in range(len(grown.obj.spec.tolerations))
            ]
        with step("copies"):
            [str(grown.manifest) for _ in range(50)]

    case = next(case for case in cases.of(kinds.find("pods")) if str(case) == "Pod spec.tolerations")
    results, errors = measuring.measure(case, case.largest()[0], {"square": processes.Process(square)}, 0, 1)
    too_fast = {
        each.step: each.growth > measuring.MOST_GROWTH for each in results if each.unit == measuring.BYTES
    }
    assert (too_fast, errors) == ({"pairs": True, "copies": False}, {})


@pytest.mark.parametrize("name", processes.ALL)
def test_each_process_takes_the_grown_objects(name):
    process, steps = processes.ALL[name], []
    for kind in generator.writable_kinds():
        if issubclass(kind.message, process.reads):
            manifest = generator.manifest(kind, {generator.fields(kind)[0]: 3})
            process.run(processes.Grown(manifest, 2), lambda step: contextlib.nullcontext(steps.append(step)))
    assert steps
