"""`make fuzz` is worth something only while its first inputs reach the end of their parsers."""

import pytest

from tests.fuzz import targets


@pytest.mark.parametrize("target", targets.SEEDS, ids=lambda target: target.__name__)
def test_the_first_inputs_are_accepted(target):
    for seed in targets.SEEDS[target]:
        target(seed)
