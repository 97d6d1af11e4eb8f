import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from berth import Invalid, api
from berth.machinery import selectors
from berth.machinery.selectors import Requirement

LABELS = {"app": "web", "example.com/cores": "8", "blank": ""}


@pytest.mark.parametrize(
    ("text", "matches"),
    [
        ("", True),
        ("app=web", True),
        (" app == web , blank= ", True),
        ("app=web,tier=db", False),
        ("app!=web", False),
        ("tier!=db", True),
        ("app in (db, web)", True),
        ("tier in (db)", False),
        ("app notin (db,web)", False),
        ("tier notin (db)", True),
        ("blank", True),
        ("!blank", False),
        ("!tier", True),
        ("tier=", False),
        ("example.com/cores>7", True),
        ("example.com/cores<8", False),
        ("app>1", False),
    ],
)
def test_label_selectors(text, matches):
    assert selectors.matches(selectors.parse(text), LABELS) is matches


@pytest.mark.parametrize(
    "text",
    ["=a", "a=b,", ",", "a b", "a in b", "a in (b", "!a=b", "a>b", "a=b=c", "a" * 20_000],
    ids=lambda text: text[:10],
)
def test_a_malformed_label_selector_is_refused(text):
    with pytest.raises(Invalid):
        selectors.parse(text)


def test_a_message_needs_all_its_parts_and_leaves_the_labels_alone():
    message = api.LabelSelector(
        match_labels={"app": "web"}, match_expressions=[{"key": "old", "operator": "DoesNotExist"}]
    )
    selector, labels = selectors.from_message(message), api.ObjectMeta(labels={"app": "web"}).labels
    assert selectors.matches(selector, labels)
    assert dict(labels) == {"app": "web"}
    assert not selectors.matches(selector, {"app": "web", "old": ""})


KEYS = st.sampled_from(["a", "in", "example.com/b"])
VALUES = st.lists(st.sampled_from(["", "x", "1.0", "in"]), min_size=1, max_size=3).map(sorted).map(tuple)
REQUIREMENTS = (
    st.builds(Requirement, KEYS, st.sampled_from(["In", "NotIn"]), VALUES)
    | st.builds(Requirement, KEYS, st.sampled_from(["Exists", "DoesNotExist"]), st.just(()))
    | st.builds(Requirement, KEYS, st.sampled_from(["Gt", "Lt"]), st.tuples(st.integers(-9, 9).map(str)))
)


@settings(derandomize=True, deadline=None)
@given(st.lists(REQUIREMENTS, max_size=4).map(tuple))
def test_a_shown_selector_reads_back(selector):
    assert selectors.parse(selectors.show(selector)) == selector
