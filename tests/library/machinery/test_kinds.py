import pytest
from google.protobuf.any_pb2 import Any

from berth import Invalid, UnknownKind, api
from berth.machinery import kinds


@pytest.mark.parametrize("kind", kinds.KINDS, ids=lambda kind: kind.name)
def test_every_name_of_a_kind_leads_to_it(kind):
    assert {kinds.find(name) for name in (kind.name, kind.plural, kind.qualified, *kind.short_names)} == {
        kind
    }
    assert kinds.of_manifest(kind.api_version, kind.name) is kind
    obj = kind.message(metadata={"name": "a"})
    assert kinds.unpack(kinds.pack(obj)) == obj


@pytest.mark.parametrize("name", ["DEPLOY", "deploy.apps", "deployments.v1.apps"])
def test_kubectls_spellings(name):
    assert kinds.find(name).message is api.Deployment


def test_a_misspelt_name_gets_a_suggestion():
    with pytest.raises(UnknownKind, match='did you mean "deployments"'):
        kinds.find("deploymnets")


@pytest.mark.parametrize(
    ("api_version", "name", "error", "words"),
    [
        ("extensions/v1beta1", "Deployment", Invalid, 'use "apps/v1"'),
        ("v1", "Deployment", Invalid, 'use "apps/v1"'),
        ("app/v1", "Deployment", Invalid, 'use "apps/v1"'),
        ("v1", "pod", Invalid, 'did you mean "Pod"'),
        ("apps/v1", "Deploymnet", UnknownKind, 'did you mean "Deployment"'),
        ("autoscaling/v1", "HorizontalPodAutoscaler", UnknownKind, "only as"),
        ("v1", "ComponentStatus", UnknownKind, "does not serve"),
        ("serving.knative.dev/v1", "Service", UnknownKind, "does not serve"),
    ],
)
def test_mistakes_differ_from_other_programs_kinds(api_version, name, error, words):
    with pytest.raises(Invalid, match=words) as caught:
        kinds.of_manifest(api_version, name)
    assert caught.type is error


def test_an_error_does_not_repeat_a_huge_name():
    with pytest.raises(UnknownKind) as caught:
        kinds.of_manifest("v" * 10**6, "K" * 10**6)
    assert len(str(caught.value)) < 500


@pytest.mark.parametrize(
    ("packed", "words"),
    [
        (Any(type_url="other"), "does not serve"),
        (Any(type_url=kinds.find("pod").type_url, value=b"\xff"), "not a Pod"),
    ],
)
def test_foreign_bytes_are_refused(packed, words):
    with pytest.raises(Invalid, match=words):
        kinds.unpack(packed)
