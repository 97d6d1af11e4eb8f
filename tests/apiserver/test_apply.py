import pytest

from berth import Invalid, NotFound, UnknownKind, api
from berth.client.operations import BATCH_ITEMS, Call
from berth.machinery import kinds
from tests.manifests import names, plain, pod, workload


def outcomes(results):
    return [result.outcome for result in results]


def test_apply_removes_what_the_file_dropped_and_keeps_what_others_set(client, namespace):
    manifest = workload("Deployment", "web", namespace, nodeSelector={"disk": "ssd"})
    manifest["metadata"]["labels"] = {"old": "1"}
    del manifest["spec"]["replicas"]
    (first,) = client.apply([manifest])
    scaled = first.object
    scaled.spec.replicas, scaled.metadata.labels["theirs"] = 7, "1"
    client.update(scaled)

    manifest["metadata"]["labels"] = {"new": "1"}
    del manifest["spec"]["template"]["spec"]["nodeSelector"]
    second, third = client.apply([manifest, manifest])

    assert outcomes([first, second, third]) == ["created", "changed", "unchanged"]
    assert second.object.metadata.labels == {"new": "1", "theirs": "1"}
    assert second.object.spec.replicas == 7
    assert not second.object.spec.template.spec.node_selector


def test_reapplying_a_bound_pod_changes_nothing(client, namespace):
    manifest = pod("web", namespace, tolerations=[{"key": "gpu", "operator": "Exists"}])
    client.apply([manifest])
    client.bind_many([api.PodBinding(namespace=namespace, name="web", node="a")])
    assert outcomes(client.apply([manifest])) == ["unchanged"]


def test_one_invalid_manifest_withholds_the_rest(client, namespace):
    results = client.apply(
        [pod("good", namespace), pod("bad", namespace, restartPolicy="Maybe")], check=False
    )
    assert outcomes(results) == ["withheld", "failed"]
    assert [fault.path for fault in results[1].error.fields] == ["spec.restartPolicy"]
    assert client.list("pods", namespace) == []


def test_a_fault_that_only_an_earlier_manifest_reveals_withholds_both(client, namespace):
    results = client.apply([pod("a", namespace), pod("a", namespace, restartPolicy="Never")], check=False)
    assert outcomes(results) == ["withheld", "failed"]
    assert client.list("pods", namespace) == []


def test_an_unserved_kind_is_skipped(client, namespace):
    route = {"apiVersion": "gateway.networking.k8s.io/v1", "kind": "HTTPRoute", "metadata": {"name": "web"}}
    assert outcomes(client.apply([route, pod("web", namespace)], check=False)) == ["failed", "created"]
    with pytest.raises(UnknownKind, match="HTTPRoute"):
        client.apply([route, *(plain("ConfigMap", f"c{i}", namespace) for i in range(BATCH_ITEMS))])
    assert len(client.list("cm", namespace)) == BATCH_ITEMS


def test_a_deployment_that_would_disown_its_replicasets_is_refused(client, namespace):
    manifest = workload("Deployment", "web", namespace)
    manifest["spec"]["selector"]["matchExpressions"] = [
        {"key": "pod-template-hash", "operator": "DoesNotExist"}
    ]
    with pytest.raises(Invalid, match=r"spec\.selector: may not use"):
        client.apply([manifest])


@pytest.mark.parametrize("dry_run", [True, False])
def test_manifests_may_use_a_namespace_and_priority_that_come_before_them(client, dry_run):
    name = f"fresh-{dry_run}".lower()
    urgent = {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": name}}
    pods = [pod(f"p{i}", name, priorityClassName=name) for i in range(BATCH_ITEMS + 1)]
    results = client.apply([plain("Namespace", name), urgent | {"value": 9}, *pods], dry_run=dry_run)
    assert set(outcomes(results)) == {"created"}
    assert {result.object.spec.priority for result in results[2:]} == {9}
    assert len(client.list("pods", name)) == (0 if dry_run else len(pods))
    assert (name in names(client.list("ns"))) != dry_run


def test_a_secrets_values_stay_out_of_its_annotation_and_can_be_dropped(client, namespace):
    client.apply([plain("Secret", "s", namespace, data={"a": "aHVudGVyMg==", "b": "eA=="})])
    (result,) = client.apply([plain("Secret", "s", namespace, data={"a": "aHVudGVyMg=="})])
    assert result.object.data == {"a": b"hunter2"}
    assert "aHVudGVyMg" not in str(result.object.metadata.annotations)


def test_a_damaged_annotation_does_not_block_apply(client, namespace):
    (result,) = client.apply([plain("ConfigMap", "c", namespace)])
    obj = result.object
    (key,) = obj.metadata.annotations
    obj.metadata.annotations[key] = "[not json"
    client.update(obj)
    assert client.apply([plain("ConfigMap", "c", namespace, data={"a": "1"})])[0].object.data == {"a": "1"}


def test_the_default_namespace_is_the_callers_to_choose(client, namespace):
    client.apply([plain("ConfigMap", "here")], namespace)
    assert client.get("cm", "here", namespace).metadata.namespace == namespace
    with pytest.raises(NotFound):
        client.get("cm", "here")


@pytest.mark.parametrize(
    "text", ["", "[]", "{", "[" * 100_000, "{}", '{"apiVersion": 1, "kind": []}'], ids=len
)
def test_text_that_is_no_manifest_is_refused(client, text):
    (result,) = client._call(Call("Apply", api.ApplyRequest(manifests=[text]))).results
    assert result.failure.reason == Invalid.__name__


def test_every_kind_can_be_listed(client):
    assert {kind.name for kind in kinds.KINDS if client.list(kind.plural)} >= {"Namespace", "PriorityClass"}


def test_an_unknown_key_that_is_null_may_be_any_text(client, namespace):
    manifest = pod("web", namespace) | {"\ud800": None}
    assert outcomes(client.apply([manifest]) + client.apply([manifest])) == ["created", "unchanged"]


def test_a_manifest_with_only_a_generate_name_makes_a_new_object_each_time(client, namespace):
    manifest = pod("", namespace)
    manifest["metadata"] = {"generateName": "run-", "namespace": namespace}
    results = [*client.apply([manifest, manifest]), *client.apply([manifest])]
    assert [each.outcome for each in results] == ["created"] * 3
    assert len(client.list("pods", namespace)) == 3
