import pytest

from berth import Invalid, api
from berth.machinery import kinds
from berth_apiserver.store.matching import matches_fields, parse_fields


@pytest.mark.parametrize(
    ("text", "matches"),
    [
        ("spec.nodeName=", True),
        ("spec.hostNetwork=false,status.phase!=Failed", True),
        ("status.phase==Failed", False),
        (r"metadata.name=a\,b\\,status.phase=Running", True),
    ],
)
def test_field_selectors(text, matches):
    pod = api.Pod(metadata={"name": "a,b\\"}, status={"phase": "Running"})
    assert matches_fields(parse_fields(kinds.find("pod"), text), pod) is matches


@pytest.mark.parametrize("kind", kinds.KINDS, ids=lambda kind: kind.name)
def test_every_selectable_field_exists(kind):
    text = ",".join(f"{field}!=x" for field in ("metadata.name", *kind.fields))
    assert matches_fields(parse_fields(kind, text), kind.message())


@pytest.mark.parametrize(("text", "words"), [("spec.image=a", "only by metadata.name"), ("a", "field=value")])
def test_a_bad_field_selector_says_what_would_work(text, words):
    with pytest.raises(Invalid, match=words):
        parse_fields(kinds.find("pod"), text)
