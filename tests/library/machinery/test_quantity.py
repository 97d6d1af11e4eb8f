from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from berth import Invalid
from berth.machinery import quantity


@pytest.mark.parametrize(
    ("text", "value", "canonical"),
    [
        ("0.5", Fraction(1, 2), "500m"),
        ("+.5", Fraction(1, 2), "500m"),
        ("1.", 1, "1"),
        ("1000m", 1, "1"),
        ("-1500m", Fraction(-3, 2), "-1500m"),
        ("2000", 2000, "2k"),
        ("1024", 1024, "1024"),
        ("1024Mi", 2**30, "1Gi"),
        ("1.5Gi", 3 * 2**29, "1536Mi"),
        ("0.5Ki", 512, "512"),
        ("1.1Ki", Fraction(11264, 10), "1126400m"),
        ("12e6", 12_000_000, "12e6"),
        ("1E", 10**18, "1E"),
        ("1E3", 1000, "1e3"),
        ("0Gi", 0, "0"),
        ("0.1n", Fraction(1, 10**9), "1n"),
        ("9Ei", 2**63 - 1, str(2**63 - 1)),
    ],
)
def test_value_and_canonical_form(text, value, canonical):
    assert (quantity.parse(text), quantity.canonical(text)) == (value, canonical)


@pytest.mark.parametrize(
    "text", ["", "Mi", "1MB", "1K", "1mi", "1 Gi", "1\n", "1e", "1.2.3", "٣", "1e9999", "9" * 99]
)
def test_what_is_no_quantity_is_refused(text):
    with pytest.raises(Invalid, match="not a quantity"):
        quantity.parse(text)


@pytest.mark.parametrize(
    ("resource", "text", "count"),
    [
        ("cpu", "1.5", 1500),
        ("cpu", "100u", 1),
        ("cpu", "", 0),
        ("memory", "1500m", 2),
        ("cpu", "8Ei", 2**63 - 1),
    ],
)
def test_amounts_round_up_and_fit_64_bits(resource, text, count):
    assert quantity.amount(resource, text) == count


@settings(derandomize=True, deadline=None)
@given(st.decimals(-9999, 9999, places=4), st.sampled_from(["", "n", "m", "k", "G", "Ki", "Gi", "e3", "e-4"]))
def test_the_canonical_form_keeps_the_value(number, suffix):
    text = f"{number:f}{suffix}"
    assert quantity.parse(quantity.canonical(text)) == quantity.parse(text)


@settings(derandomize=True, deadline=None)
@given(st.sampled_from(["cpu", "memory", "pods"]), st.integers(0, 2**50), st.sampled_from([1, 1000, 1024]))
def test_a_shown_amount_reads_back(resource, count, unit):
    assert quantity.amount(resource, quantity.show(resource, count * unit)) == count * unit
