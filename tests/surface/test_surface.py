"""Programs keep working: what was public stays so, and nothing becomes public by accident."""

import pytest

from tests.surface import listing

each_part = pytest.mark.parametrize("part", listing.PARTS, ids=lambda part: part.__name__)


@each_part
def test_every_promise_is_kept(part):
    broken = sorted(listing.promised(part) - {*part()})
    assert not broken, "this would break users' programs: keep the old form beside the new"


@each_part
def test_all_that_is_public_was_meant_to_be(part):
    new = sorted({*part()} - listing.promised(part))
    assert not new, "to promise these for good, run `python -m tests.surface.listing`"
