import pytest

from berth import Invalid
from berth.machinery import kinds, schema
from berth_cli.commands.explain import explanation
from berth_cli.main import run


def test_a_field_is_explained_with_no_cluster(capsys, monkeypatch, tmp_path):
    monkeypatch.setenv("BERTH_HOME", str(tmp_path))
    assert run(["explain", "pod.spec.affinity"]) == 0
    printed = capsys.readouterr().out
    assert printed.startswith("KIND:       Pod\nVERSION:    v1\n\nFIELD: affinity <Affinity>\n")
    assert "this pod should be near or far from" in printed
    assert "\n  podAntiAffinity <PodAntiAffinity>\n    " in printed


@pytest.mark.parametrize(
    ("path", "line"),
    [
        ("deploy", "  apiVersion <string>"),
        ("deploy.apps", "GROUP:      apps"),
        ("deployments.v1.apps.spec.replicas", "FIELD: replicas <integer>"),
        ("roles.rbac.authorization.k8s.io.rules", "FIELD: rules <[]PolicyRule>"),
        ("po.kind", "FIELD: kind <string>"),
        ("pod.spec.containers[0].resources", "  limits <map[string]Quantity>"),
        ("pod.spec.volumes", "  emptyDir <EmptyDirVolumeSource>"),
        ("svc.spec.ports.targetPort", "FIELD: targetPort <IntOrString>"),
    ],
)
def test_paths_and_types(path, line):
    assert line in explanation(path, recursive=False)


def test_recursive_lists_names_only():
    lines = explanation("deploy.spec.strategy", recursive=True)
    assert lines[lines.index("FIELDS:") + 1 :] == [
        "  rollingUpdate <RollingUpdateDeployment>",
        "    maxSurge <IntOrString>",
        "    maxUnavailable <IntOrString>",
        "  type <string>",
    ]


@pytest.mark.parametrize(
    ("path", "words"),
    [
        ("deploymnt.spec", 'did you mean "deployment"'),
        ("pod.spec.afinity", 'pod.spec has no field "afinity": did you mean "affinity"'),
        ("pod.spec.nodeAffinity", 'under "affinity"'),
        ("pod.zzz", '"berth explain pod" lists them'),
        ("pod.spec.nodeName.x", "pod.spec.nodeName has no fields"),
    ],
)
def test_a_wrong_path_gets_help(path, words):
    with pytest.raises(Invalid, match=words):
        explanation(path, recursive=False)


def undescribed(message):
    for name, member in schema.members(message).items():
        assert bool(member.scalar) != bool(member.message)
        if not member.description:
            yield message.name, name
        if member.message:
            yield from undescribed(member.message)


def test_only_rare_volume_sources_have_fields_with_no_description():
    blank = {found for kind in kinds.KINDS for found in undescribed(kind.message.DESCRIPTOR)}
    rare = ("VolumeSource", "ClusterTrustBundleProjection", "PodCertificateProjection")
    assert {(owner, name) for owner, name in blank if not owner.endswith(rare)} == set()
