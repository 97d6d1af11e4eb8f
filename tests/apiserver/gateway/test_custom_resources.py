"""Custom resources, server-side apply and the kinds that charts carry, with the real kubectl and `berth`."""

import dataclasses
import json

import pytest

from berth import Client, Forbidden, api
from berth.client.operations import Call
from berth.machinery import codec
from tests import support
from tests.apiserver.access import people
from tests.apiserver.gateway.test_clients import manifest, workload
from tests.rest import Rest
from tests.support import eventually

APPLY = "application/apply-patch+yaml"


@pytest.fixture
def client(cluster):
    with Client(cluster.connection) as client:
        yield client


def definition(kind, scope="Namespaced", **more):
    count = {"type": "integer", "minimum": 0}
    spec = {
        "type": "object",
        "properties": {
            "replicas": count | {"default": 1},
            "color": {"type": "string", "description": "Its hue."},
        },
        "x-kubernetes-validations": [{"rule": "self.replicas < 10", "message": "is too large"}],
    }
    status = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
    scale = {"specReplicasPath": ".spec.replicas", "statusReplicasPath": ".status.replicas"}
    version = {
        "served": True,
        "schema": {"openAPIV3Schema": {"type": "object", "properties": {"spec": spec, "status": status}}},
        "subresources": {"status": {}, "scale": scale},
        "additionalPrinterColumns": [{"name": "Color", "type": "string", "jsonPath": ".spec.color"}],
        "selectableFields": [{"jsonPath": ".spec.color"}],
    }
    versions = [version | {"name": "v1beta1", "storage": False}, version | {"name": "v1", "storage": True}]
    names = {"kind": kind, "plural": f"{kind.lower()}s", "shortNames": [kind.lower()[:3]]}
    spec = {"group": "example.com", "scope": scope, "names": names, "versions": versions} | more
    return manifest("crd", f"{kind.lower()}s.example.com", spec=spec)


def custom(kind, name, version="v1", **spec):
    return {"apiVersion": f"example.com/{version}", "kind": kind, "metadata": {"name": name}, "spec": spec}


def test_a_custom_kind_from_definition_to_deletion(kubectl, client):
    kubectl.require((1, 27), "explain and subresources")
    kubectl("apply -f -", definition("Widget"))
    kubectl("wait crd/widgets.example.com --for=condition=Established")
    with kubectl.running("get wid -w --no-headers") as watch:
        kubectl("apply -f -", custom("Widget", "a", color="red") | {"status": {"replicas": 5}})
        assert next(watch.stdout).split() == ["a", "red"]
    kubectl("apply --server-side -f -", custom("Widget", "b", "v1beta1", color="blue"))
    assert kubectl.table("get widgets --field-selector spec.color=blue") == [["NAME", "COLOR"], ["b", "blue"]]
    assert kubectl("get widgets.v1beta1.example.com a -o jsonpath={.apiVersion}") == "example.com/v1beta1"
    assert "Its hue." in kubectl("explain widget.spec.color")

    assert "spec.replicas" in kubectl.fails("apply -f -", custom("Widget", "c", replicas=-1))
    assert "is too large" in kubectl.fails("scale widget/a --replicas=10")
    assert 'unknown field "spec.colour"' in kubectl.fails("apply -f -", custom("Widget", "c", colour="red"))
    kubectl("scale widget/a --replicas=3")
    kubectl(
        """patch widget a --subresource=status --type=merge -p '{"status":{"ok":1},"spec":{"color":"x"}}'"""
    )
    stored = codec.to_manifest(client.get("widgets.example.com", "a", kubectl.namespace))
    assert (stored["spec"], stored["status"]) == ({"color": "red", "replicas": 3}, {"ok": 1})
    assert stored["metadata"]["generation"] == 2

    assert "cannot list" in kubectl.fails("get widgets --as ann")
    kubectl("create role widgets --verb=list --resource=widgets")
    kubectl("create rolebinding widgets --role=widgets --user=ann")
    assert len(kubectl.table("get widgets --as ann")) == 3

    owned = manifest("cm", "owned")
    owned["metadata"]["ownerReferences"] = [{key: stored[key] for key in ("apiVersion", "kind")}]
    owned["metadata"]["ownerReferences"][0] |= {key: stored["metadata"][key] for key in ("name", "uid")}
    kubectl("create -f -", owned)
    kubectl("""patch widget b --type=merge -p '{"metadata":{"finalizers":["example.com/hold"]}}'""")
    kubectl.warns("delete crd widgets.example.com --wait=false")
    kubectl("wait cm/owned --for=delete")
    assert "being deleted" in kubectl.fails("create -f -", custom("Widget", "late"))
    kubectl("""patch widget b --type=merge -p '{"metadata":{"finalizers":null}}'""")
    kubectl("wait crd/widgets.example.com --for=delete")
    kubectl("apply -f -", definition("Widget"))
    assert client.list("widgets") == []


def test_berth_applies_gets_and_backs_up_custom_resources(cluster, client, namespace, tmp_path):
    documents = [
        custom("Thing", "a", color="red", replicas=2),
        definition("Thing"),
        definition("Zone", "Cluster"),
    ]
    text = "\n---\n".join(map(json.dumps, [*documents, custom("Zone", "z")]))
    assert (
        "thing.example.com/a created" in cluster.berth("apply", "-f", "-", "-n", namespace, input=text).stdout
    )
    cluster.berth("label", "thing", "a", "tier=1", "-n", namespace)
    cluster.berth("apply", "-f", "-", "-n", namespace, input=json.dumps(custom("Thing", "a", color="blue")))
    assert cluster.berth("get", "thi", "-l", "tier=1", "-n", namespace).stdout.split() == [
        "NAME",
        "COLOR",
        "a",
        "blue",
    ]
    assert "replicas: 1" in cluster.berth("describe", "thing/a", "-n", namespace).stdout
    wrong = cluster.berth(
        "apply", "-f", "-", input=json.dumps(custom("Zone", "y", colour="red")), check=False
    )
    assert "spec.colour: unknown field" in wrong.stderr

    cluster.berth("backup", str(tmp_path / "backup"))
    with support.Cluster(tmp_path / "restored") as restored:
        restored.berth("restore", str(tmp_path / "backup"))
        restored.berth("up")
        assert restored.berth("get", "things,zones", "-A", "-o", "name").stdout.split() == [
            "thing.example.com/a",
            "zone.example.com/z",
        ]
    cluster.berth("delete", "zone", "z")
    cluster.berth("delete", "namespace", namespace)
    assert [*client.list("things"), *client.list("zones")] == []


def test_a_definition_too_large_for_kubectls_annotation_can_be_applied(client):
    large = definition("Tome")
    fields = {f"f{n}": {"type": "string", "description": "word " * 100} for n in range(400)}
    large["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"] |= fields
    assert [client.apply(large)[0].outcome for _ in range(2)] == ["created", "unchanged"]


def test_a_quota_counts_custom_resources(kubectl):
    kubectl("apply -f -", definition("Bolt"))
    kubectl("create quota few --hard=count/bolts.example.com=1")
    kubectl("create -f -", custom("Bolt", "a"))
    assert "exceeded quota" in kubectl.fails("create -f -", custom("Bolt", "b"))


def test_a_node_has_no_rights_over_a_custom_kind_that_is_called_nodes(kubectl):
    kubectl("apply -f -", definition("Node"))
    as_node = "--as system:node:node-1 --as-group system:nodes"
    assert "cannot get" in kubectl.fails(f"{as_node} get nodes.example.com node-1")
    assert "cannot create" in kubectl.fails(f"{as_node} create -f -", custom("Node", "node-1"))


def test_server_side_apply_takes_over_from_client_side_and_shares_fields(kubectl, client):
    def stored():
        return client.get("deploy", "web", kubectl.namespace)

    kubectl("apply -f -", workload("deploy", "web:1", "proxy:1"))
    kubectl("label deploy web team=a")
    assert not stored().metadata.managed_fields
    kubectl("apply --server-side -f -", workload("deploy", "web:2"))
    assert [each.image for each in stored().spec.template.spec.containers] == ["web:2"]
    assert stored().metadata.labels["team"] == "a"

    kubectl("scale deploy web --replicas=3")
    wanted = workload("deploy", "web:2", spec={"replicas": 2})
    refusal = kubectl.fails("apply --server-side -f -", wanted)
    assert 'conflict with "kubectl" with subresource "scale": .spec.replicas' in refusal
    kubectl("apply --server-side --force-conflicts -f -", wanted)
    assert stored().spec.replicas == 2
    kubectl("rollout status deploy/web")
    assert not any(pod.metadata.managed_fields for pod in client.list("pods", kubectl.namespace))


def test_yaml_bodies_and_an_apply_that_changes_nothing(cluster, namespace):
    rest, path = Rest(cluster.connection), f"/api/v1/namespaces/{namespace}/secrets"
    text = b"\xef\xbb\xbfapiVersion: v1\r\nkind: Secret\r\nmetadata: {name: s}\r\nstringData: {a: b}\r\n"
    first, again = (rest("PATCH", f"{path}/s?fieldManager=me", text, APPLY) for _ in range(2))
    assert (first.code, again.code, again.body) == (201, 200, first.body)
    assert rest("PATCH", f"{path}/s", text, APPLY).code == 422
    assert "line 2" in rest("POST", path, b"a: 1\n b: [", "application/yaml").body["message"]
    assert rest("POST", path, text, "application/yaml").code == 409
    # Under a taken name too.
    assert rest("POST", path, text + b"type: kubernetes.io/tls", "application/yaml").code == 422
    forget = {"metadata": {"managedFields": [{}]}}
    assert (
        "managedFields"
        not in rest("PATCH", f"{path}/s", forget, "application/merge-patch+json").body["metadata"]
    )


def test_what_charts_carry(kubectl, client):
    kubectl.require((1, 34), "autoscaling/v2")
    kubectl("apply -f -", workload("deploy", "web:1"))
    for line in ("create ingress web --rule=example.com/*=web:80", "autoscale deploy web --max=3 --cpu=50%"):
        assert "Berth stores but does not act on" in kubectl.warns(line)[1]
    assert kubectl.table("get ing,hpa")[1][:3] == ["ingress.networking.k8s.io/web", "<none>", "example.com"]
    for kind in (
        "ValidatingWebhookConfiguration",
        "MutatingWebhookConfiguration",
        "ValidatingAdmissionPolicy",
    ):
        guard = {"apiVersion": "admissionregistration.k8s.io/v1", "kind": kind, "metadata": {"name": "guard"}}
        for line in ("apply -f -", "apply --server-side -f -"):
            assert "Berth does not enforce admission" in kubectl.fails(line, guard | {"webhooks": []})
    converting = definition("Nut", conversion={"strategy": "Webhook"})
    assert "no conversion webhooks" in kubectl.fails("apply -f -", converting)

    kubectl("create cronjob nightly --image=job:1 '--schedule=0 3 * * *'")
    kubectl("create job now --from=cronjob/nightly")
    eventually(lambda: client.get("cj", "nightly", kubectl.namespace).status.active)
    assert (
        kubectl("get nodes -l beta.kubernetes.io/os=linux,beta.kubernetes.io/arch -o name").count("node/")
        == 3
    )


def test_prune(kubectl):
    for name in ("old", "new"):
        wanted = manifest("cm", name)
        wanted["metadata"]["labels"] = {"app": "mine"}
        printed, _ = kubectl.warns("apply --prune -l app=mine -f -", wanted)
    assert printed.splitlines() == ["configmap/new created", "configmap/old pruned"]


def test_a_cron_jobs_template_takes_the_same_powers_as_a_pod(kubectl, client):
    people.grant(client, "ann", "edit", kubectl.namespace)
    pod = {"containers": [{"name": "a", "image": "a"}], "restartPolicy": "Never", "hostNetwork": True}
    cron = manifest(
        "cj", "sly", spec={"schedule": "@daily", "jobTemplate": {"spec": {"template": {"spec": pod}}}}
    )
    assert "spec.jobTemplate.spec.template.spec.hostNetwork" in kubectl.fails("--as ann create -f -", cron)


def test_a_token_gives_nothing_until_a_role_is_bound_and_ends_with_its_account(cluster, kubectl, client):
    kubectl.require((1, 24), "create token")
    kubectl("create serviceaccount robot")
    rest = Rest(dataclasses.replace(cluster.connection, certificate=None, key=None))

    def code(token):
        return rest(
            "GET", f"/api/v1/namespaces/{kubectl.namespace}/pods", Authorization=f"Bearer {token}"
        ).code

    token = kubectl("create token robot")
    assert code(token) == 403
    kubectl(f"create rolebinding robot --clusterrole=view --serviceaccount={kubectl.namespace}:robot")
    assert [*map(code, (token, token[:-3], kubectl("create token robot --audience=vault")))] == [
        200,
        401,
        401,
    ]
    assert "serviceaccounts/token" in kubectl.fails(
        "create token robot --as system:node:node-1 --as-group system:nodes"
    )
    kubectl("delete serviceaccount robot")
    kubectl("create serviceaccount robot")
    assert code(token) == 401


def test_a_pod_follows_its_account(kubectl, client):
    assert 'serviceaccount "robot" not found' in kubectl.fails("create -f -", _pod_of("robot"))
    settings = {"imagePullSecrets": [{"name": "login"}], "automountServiceAccountToken": False}
    kubectl("create -f -", manifest("sa", "robot", **settings))
    kubectl("apply -f -", _pod_of("robot"))
    kubectl("apply -f -", _pod_of("robot"))
    assert settings.items() <= codec.to_manifest(client.get("pod", "p", kubectl.namespace))["spec"].items()
    client.apply([_pod_of("robot")], kubectl.namespace)


def _pod_of(account):
    return manifest(
        "pod", "p", spec={"containers": [{"name": "a", "image": "a"}], "serviceAccountName": account}
    )


def test_the_right_to_write_leases_does_not_reach_berths_own(cluster, kubectl, client):
    kubectl("create clusterrole leases --verb=* --resource=leases")
    kubectl("create clusterrolebinding leases --clusterrole=leases --user=operator")
    kubectl("--as operator -n kube-system create -f -", manifest("lease", "mine"))
    for line in ("-n kube-system delete lease scheduler", "-n kube-node-lease label lease node-1 a=b"):
        assert "kept by Berth itself" in kubectl.fails(f"--as operator {line}")
    assert "kept by Berth itself" in kubectl.fails(
        "-n kube-node-lease create -f -", manifest("lease", "gone")
    )
    with Client(people.connection(cluster.plane, client, "operator")) as operator, pytest.raises(Forbidden):
        operator._call(
            Call("AcquireNodeLease", api.AcquireNodeLeaseRequest(nodes=["node-1"], lease_seconds=5))
        )


def test_the_api_service_comes_back_as_it_was(client):
    before = client.get("service", "kubernetes")
    client.delete("service", "kubernetes")
    (after,) = eventually(lambda: client.list("services", "default"))
    assert after.spec == before.spec
