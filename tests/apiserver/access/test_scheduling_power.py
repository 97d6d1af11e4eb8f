"""What lets a pod hold up other namespaces takes a right that `edit` and `admin` lack."""

import pytest

from berth import Forbidden, Invalid, api
from berth.conventions import identities, powers
from berth.machinery import objects
from berth.machinery.kinds import WORKLOADS
from berth_apiserver.access import scheduling_power
from tests.apiserver.access import people
from tests.manifests import message, pod, workload
from tests.rest import MERGE, Rest

CRITICAL = {"priorityClassName": "system-node-critical"}


def term(side="podAntiAffinity", **reach):
    required = [{"topologyKey": "kubernetes.io/os", "labelSelector": {}, **reach}]
    return {"affinity": {side: {"requiredDuringSchedulingIgnoredDuringExecution": required}}}


@pytest.mark.parametrize(
    ("spec", "asked"),
    [
        (CRITICAL, ["systemPriority"]),
        ({"priorityClassName": "high"}, []),
        (term(), []),
        (term(namespaces=["ours"]), []),
        (term(namespaces=["ours", "theirs"]), ["crossNamespaceAntiAffinity"]),
        (term(namespaceSelector={}), ["crossNamespaceAntiAffinity"]),
        (term("podAffinity", namespaceSelector={}), []),
    ],
)
def test_a_power_is_found_in_a_pod_and_in_every_workload(spec, asked):
    one = message(pod("p", "ours", **spec))
    owners = [kind(metadata=one.metadata, spec={"template": {"spec": one.spec}}) for kind in WORKLOADS]
    for obj in (one, *owners):
        assert [*scheduling_power.asked_by_write(obj, None)] == asked


@pytest.mark.parametrize(
    ("earlier", "present", "has_more"),
    [
        (CRITICAL, {}, True),
        (CRITICAL, CRITICAL, False),
        ({}, CRITICAL, False),
        (term(namespaceSelector={}), term(namespaces=["ours"]), True),
        (term(namespaces=["theirs"]), term(namespaces=["ours"]), True),
        (term(), {}, False),
    ],
)
def test_no_pod_is_made_from_a_revision_with_a_power_that_was_given_up(earlier, present, has_more):
    templates = (api.PodTemplateSpec(spec=message(pod("p", **each)).spec) for each in (earlier, present))
    assert powers.has_more(*templates) == has_more


@pytest.mark.parametrize("spec", [CRITICAL, term(namespaceSelector={})])
def test_it_takes_a_role_of_its_own(login, client, namespace, spec):
    user = login(namespace, "admin", "host-access", namespace=namespace)
    for manifest in (pod("p", namespace, **spec), workload("Deployment", "web", namespace, **spec)):
        with pytest.raises(Forbidden, match=r'scheduling power .* the role "scheduling-access"'):
            user.apply([manifest])
    with pytest.raises(Forbidden, match="not currently held"):
        people.grant(user, namespace, "scheduling-access", namespace)
    login(None, identities.CONTROLLER).create(message(pod("made", namespace, **spec)))
    people.grant(client, namespace, "scheduling-access", namespace)
    user.apply([pod("p", namespace, **spec)])


def test_an_editor_cannot_get_round_it(login, client, namespace):
    editor = login(None, "edit", namespace=namespace)
    with pytest.raises(Invalid, match="comes from the PriorityClass"):
        editor.create(message(pod("p", namespace, priority=2_000_001_000)))
    client.apply([workload("Deployment", "plain", namespace)])
    owner = client.create(message(workload("Deployment", "strong", namespace, **CRITICAL)))
    for manifest in (workload("ReplicaSet", "set", namespace, **CRITICAL), pod("p", namespace, **CRITICAL)):
        owned = message(manifest)
        reference = {"api_version": "apps/v1", "kind": "Deployment", "name": "strong"}
        owned.metadata.owner_references.add(uid=owner.metadata.uid, **reference)
        client.create(owned)

    def patch(path, body):
        group = "api" if path.startswith("pods") else "apis/apps"
        return Rest(editor.connection)("PATCH", f"/{group}/v1/namespaces/{namespace}/{path}", body, MERGE)

    give_up = {"spec": {"template": {"spec": {"priorityClassName": None}}}}
    for path, body in (
        ("deployments/plain", {"spec": {"template": {"spec": CRITICAL}}}),
        ("deployments/strong/scale", {"spec": {"replicas": 9}}),
        ("replicasets/set", give_up),
        ("replicasets/set", {"metadata": {"finalizers": ["example.com/stay"]}}),
        ("pods/p", {"metadata": {"labels": {"app": "other"}}}),
        ("pods/p", {"metadata": {"ownerReferences": None}}),
    ):
        assert "scheduling power" in patch(path, body).body.get("message", ""), path
    for kind, path, query in (
        ("apis/apps", "replicasets/set", "propagationPolicy=Orphan"),
        ("api", "pods/p", "gracePeriodSeconds=999999"),
    ):
        answer = Rest(editor.connection)("DELETE", f"/{kind}/v1/namespaces/{namespace}/{path}?{query}")
        assert "scheduling power" in answer.body.get("message", ""), path
    assert patch("pods/p", {"metadata": {"annotations": {"seen": "yes"}}}).code == 200
    assert patch("deployments/strong", give_up).code == 200
    editor.delete("pod", "p", namespace)


def test_an_editor_cannot_nominate_a_node(login, namespace):
    editor, planted = login(None, "edit", namespace=namespace), message(pod("p", namespace))
    planted.status.nominated_node_name = "node-1"
    stored = editor.create(planted)
    planted = objects.copy(stored)
    planted.status.nominated_node_name = "node-1"
    assert not stored.status.nominated_node_name and editor.update(planted).status == stored.status
    with pytest.raises(Forbidden):
        editor.update_status(planted)
