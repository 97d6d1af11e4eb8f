"""The real kubectl, Helm and Python client against one whole cluster. Outcomes are read over gRPC."""

import json
import re
import time
from pathlib import Path

import kubernetes
import pytest

from berth import Client
from berth.machinery import kinds, objects
from tests.apiserver.gateway.programs import Program
from tests.support import eventually

CHART = Path(__file__).with_name("chart")


@pytest.fixture
def client(cluster):
    with Client(cluster.connection) as client:
        yield client


@pytest.fixture
def stored(client, namespace):
    return lambda kind, name: client.get(kind, name, namespace=namespace)


@pytest.fixture
def names(client, namespace):
    others = {"namespace": namespace, "field_selector": "metadata.name!=kube-root-ca.crt"}
    return lambda kind: [obj.metadata.name for obj in client.list(kind, **others)]


def manifest(kind, name, **content):
    kind = kinds.find(kind)
    return {"apiVersion": kind.api_version, "kind": kind.name, "metadata": {"name": name}} | content


def containers(*images):
    return [{"name": image.partition(":")[0], "image": image} for image in images]


def workload(kind, *images, spec=None, **pod_spec):
    labels = {"app": "web"}
    template = {"metadata": {"labels": labels}, "spec": {"containers": containers(*images)} | pod_spec}
    return manifest(
        kind, "web", spec={"selector": {"matchLabels": labels}, "template": template} | (spec or {})
    )


def images(obj):
    return [container.image for container in obj.spec.template.spec.containers]


def test_kubectl_learns_what_the_server_is(kubectl):
    # A kubectl that is more than one version away from the server's warns of that.
    printed, _ = kubectl.warns("version -o json")
    assert json.loads(printed)["serverVersion"]["gitVersion"].startswith("v1.34")
    # Older versions print colours, also in a pipe.
    assert re.search(r"is running at \S*https://127.0.0.1:", kubectl("cluster-info"))
    resources = kubectl.table("api-resources")
    assert ["deployments", "deploy", "apps/v1", "true", "Deployment"] in resources
    assert {kind.name for kind in kinds.KINDS} <= {row[-1] for row in resources}


@pytest.mark.parametrize("words", ["pod.spec.affinity", "node", "pdb.spec", "sts --recursive"])
def test_kubectl_explains_as_berth_does(kubectl, cluster, words):
    kubectl.require((1, 27), "OpenAPI 3")
    theirs, ours = (
        kubectl(f"explain {words}").split(),
        cluster.berth("explain", *words.split()).stdout.split(),
    )
    # Berth has the layout of kubectl 1.34, to which a later one may add.
    assert theirs == ours if kubectl.version <= (1, 34) else set(theirs) >= set(ours)


def test_apply(kubectl, stored):
    first = workload("deploy", "web:1", "proxy:1")
    assert kubectl("apply -f -", first) == "deployment.apps/web created"
    assert kubectl("apply -f -", first) == "deployment.apps/web unchanged"
    assert kubectl("apply -f -", workload("deploy", "web:2", "proxy:1")) == "deployment.apps/web configured"
    assert images(stored("deploy", "web")) == ["web:2", "proxy:1"]

    items = [workload("deploy", "web:2"), manifest("cm", "settings", data={"a": "1"})]
    printed = kubectl("apply -f -", {"apiVersion": "v1", "kind": "List", "items": items})
    assert printed.splitlines() == ["deployment.apps/web configured", "configmap/settings created"]
    assert images(stored("deploy", "web")) == ["web:2"]
    assert stored("cm", "settings").data == {"a": "1"}


def test_a_dry_run_on_the_server(kubectl, stored):
    kubectl.require((1, 27), "OpenAPI 3")
    assert "created (server dry run)" in kubectl("apply --dry-run=server -f -", workload("deploy", "web:1"))
    kubectl("apply -f -", workload("deploy", "web:1"))
    kubectl("apply --dry-run=server -f -", workload("deploy", "web:2"))
    assert images(stored("deploy", "web")) == ["web:1"]


def test_pod_security_warns_refuses_and_tells_the_workload(kubectl, client, stored):
    kubectl("run old --image=old:1")
    _, warnings = kubectl.warns(f"label ns {kubectl.namespace} pod-security.kubernetes.io/enforce=restricted")
    assert "Warning: old: runAsNonRoot != true" in warnings
    assert 'violates PodSecurity "restricted:latest"' in kubectl.fails("run new --image=new:1")

    for kind in ("deploy", "sts"):
        _, warnings = kubectl.warns("apply -f -", workload(kind, "web:1"))
        assert re.fullmatch(r"Warning: would violate PodSecurity .*RuntimeDefault or Localhost\)\n", warnings)
    assert "would violate" in kubectl.warns("set image deploy/web web=web:2")[1]

    def refused():
        events = client.list("events", kubectl.namespace)
        found = (each for each in events if each.reason == "FailedCreate" and "PodSecurity" in each.message)
        return {each.involved_object.kind for each in found}

    eventually(lambda: refused() == {"ReplicaSet", "StatefulSet"})
    eventually(lambda: objects.condition(stored("deploy", "web"), "ReplicaFailure"))

    shared = {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}}
    for kind in ("deploy", "sts"):
        mended = workload(kind, "web:3", securityContext=shared)
        own = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
        mended["spec"]["template"]["spec"]["containers"][0]["securityContext"] = own
        kubectl("apply -f -", mended)
        kubectl(f"rollout status {kind}/web")


def test_what_is_refused_says_why(kubectl, names):
    # Older versions don't ask the server to be strict, and get only a warning.
    if kubectl.version >= (1, 24):
        misspelt = workload("deploy", "web:1", spec={"replica": 2})
        assert 'unknown field "spec.replica"' in kubectl.fails("apply -f -", misspelt)
    negative = workload("deploy", "web:1", spec={"replicas": -1})
    assert 'The Deployment "web" is invalid: spec.replicas' in kubectl.fails("apply -f -", negative)
    assert "(NotFound)" in kubectl.fails("get deploy web")
    assert names("deploy") == []


def test_create_expose_get_and_delete(kubectl, client, stored, names):
    kubectl(f"create namespace {kubectl.namespace}-2")
    assert client.get("ns", f"{kubectl.namespace}-2").status.phase == "Active"
    # It comes as protobuf, in which an unset time reads the same.
    kubectl("create configmap settings --from-literal=startTime=1970-01-01T00:00:00Z")
    assert stored("cm", "settings").data == {"startTime": "1970-01-01T00:00:00Z"}
    kubectl("create deployment web --image=web:1 --replicas=2")
    kubectl("expose deployment web --port=8080")
    assert stored("svc", "web").spec.selector == {"app": "web"}
    kubectl("run other --image=other:1 --overrides " + """'{"spec": {"nodeName": "node-2"}}'""")
    kubectl("wait deploy/web --for=condition=Available")

    listed = {row[0].partition("/")[0] for row in kubectl.table("get all") if row}
    assert listed == {"NAME", "pod", "service", "deployment.apps", "replicaset.apps"}
    heading, *rows = kubectl.table("get pods -l app=web -o wide --chunk-size=1")
    assert heading[:7] == ["NAME", "READY", "STATUS", "RESTARTS", "AGE", "IP", "NODE"]
    assert [row[0] for row in rows] == [name for name in names("pods") if name != "other"]
    assert all(stored("pod", row[0]).spec.node_name in row for row in rows)
    assert (
        kubectl("get pods --field-selector spec.nodeName=node-2,metadata.name=other -o name") == "pod/other"
    )

    kubectl("delete deploy/web svc/web pod/other")
    assert names("deploy") == names("svc") == []
    eventually(lambda: not names("pods"))


def test_a_pod_is_watched_described_and_read(kubectl):
    overrides = json.dumps({"spec": {"runtimeClassName": "process", "nodeSelector": {"disk": "ssd"}}})
    kubectl(f"run job --image=none --restart=Never --overrides '{overrides}' --command -- echo ahoy")
    with kubectl.running("get pods -w --no-headers") as watch:
        assert watch.stdout.readline().split()[:3] == ["job", "0/1", "Pending"]
        eventually(lambda: "FailedScheduling" in kubectl("describe pod job"))
        assert kubectl("logs job") == kubectl("logs -l run=job") == ""
        kubectl("label node node-1 disk=ssd")
        assert any("Completed" in line for line in watch.stdout)
    kubectl("label node node-1 disk-")
    assert kubectl("logs job") == "ahoy"
    described = kubectl("describe pod job")
    assert re.search(r"Node: +node-1/", described)
    assert re.search(r"Events:.*Normal +Scheduled", described, re.DOTALL)


def test_rollout(kubectl, stored):
    kubectl("apply -f -", workload("deploy", "web:1"))
    kubectl("scale deploy/web --replicas=2")
    assert "Expected replicas to be 1" in kubectl.fails("scale deploy/web --current-replicas=1 --replicas=9")
    kubectl("scale deploy/web --current-replicas=2 --replicas=3")
    kubectl("set image deploy/web web=web:2")
    assert kubectl("rollout status deploy/web").endswith("successfully rolled out")
    rolled = stored("deploy", "web")
    assert (images(rolled), rolled.status.updated_replicas, rolled.status.available_replicas) == (
        ["web:2"],
        3,
        3,
    )
    assert [row[0] for row in kubectl.table("rollout history deploy/web")[2:]] == ["1", "2"]
    kubectl("rollout undo deploy/web")
    assert images(stored("deploy", "web")) == ["web:1"]


@pytest.mark.parametrize("kind", ["daemonset", "statefulset"])
def test_a_rollout_kept_in_controller_revisions_is_undone(kubectl, stored, kind):
    kubectl("create -f -", workload(kind, "web:1"))
    kubectl(f"rollout status {kind}/web")
    kubectl(f"set image {kind}/web web=web:2")
    kubectl(f"rollout status {kind}/web")
    kubectl(f"rollout undo {kind}/web")
    assert images(stored(kind, "web")) == ["web:1"]
    kubectl(f"delete {kind}/web --cascade=foreground")


def test_node_maintenance(kubectl, client, stored, names):
    kubectl.require((1, 24), "policy/v1, and finding a node's Events by its UID")

    def node():
        return client.get("node", "node-3")

    kubectl("taint node node-3 repair=soon:PreferNoSchedule")
    assert [(taint.key, taint.value) for taint in node().spec.taints] == [("repair", "soon")]
    kubectl("taint node node-3 repair-")
    assert not node().spec.taints

    kubectl("apply -f -", workload("deploy", "web:1", nodeSelector={"kubernetes.io/hostname": "node-3"}))
    kubectl("create pdb web --selector=app=web --min-available=1")
    eventually(lambda: stored("pdb", "web").status.current_healthy == 1)
    (pod,) = names("pods")
    kubectl("cordon node-3")
    assert node().spec.unschedulable

    with kubectl.running("drain node-3 --force --ignore-daemonsets") as drain:
        assert any("disruption budget" in line for line in drain.stdout)
    assert not stored("pod", pod).metadata.HasField("deletion_timestamp")
    client.create(objects.event(node(), "a-person", "Normal", "Repairing", "a new fan", time.time()))
    assert re.search(f"{pod}.*Events:.*Repairing.*a new fan", kubectl("describe node node-3"), re.DOTALL)

    kubectl("""patch pdb web -p '{"spec": {"minAvailable": 0}}'""")
    eventually(lambda: stored("pdb", "web").status.disruptions_allowed)
    assert f"pod/{pod} evicted" in kubectl("drain node-3 --pod-selector app=web")
    assert pod not in names("pods")
    kubectl("uncordon node-3")
    eventually(lambda: stored("deploy", "web").status.ready_replicas and not node().spec.unschedulable)


def test_auth_can_i(kubectl):
    assert kubectl("auth can-i delete pods") == "yes"
    kubectl("create role reader --verb=get --resource=pods")
    kubectl("create rolebinding reader --role=reader --user=alice")
    assert kubectl("auth can-i get pods --as alice") == "yes"
    assert kubectl.fails("auth can-i delete pods --as alice") == "no\n"


def test_what_cannot_work_names_another_way(kubectl):
    kubectl("run web --image=web:1")
    kubectl("wait pod/web --for=condition=Ready")
    assert "it is simulated" in kubectl.fails("exec web -- true")
    assert "use `kubectl port-forward`" in kubectl.fails(
        f"get --raw /api/v1/namespaces/{kubectl.namespace}/pods/web/proxy"
    )


def test_the_python_client_acts_as_a_scheduler(kubeconfig, namespace, stored):
    models = kubernetes.client
    with kubernetes.config.new_client_from_config(str(kubeconfig)) as connection:
        core = models.CoreV1Api(connection)
        node = core.list_node().items[1].metadata.name
        before = core.list_namespaced_pod(namespace)
        assert before.items == []
        spec = {"schedulerName": "mine", "containers": containers("web:1")}
        core.create_namespaced_pod(namespace, manifest("pod", "web", spec=spec))

        since = {"resource_version": before.metadata.resource_version, "timeout_seconds": 30}
        for event in kubernetes.watch.Watch().stream(core.list_namespaced_pod, namespace, **since):
            pod = event["object"]
            if event["type"] == "ADDED":
                assert not pod.spec.node_name
                target = models.V1ObjectReference(kind="Node", name=node)
                binding = models.V1Binding(metadata=models.V1ObjectMeta(name="web"), target=target)
                core.create_namespaced_pod_binding("web", namespace, binding)
            elif pod.status.phase == "Running":
                break
    assert (pod.status.phase, stored("pod", "web").spec.node_name) == ("Running", node)


def test_the_python_client_reads_every_kind(kubeconfig):
    """It raises if an answer lacks a field that Kubernetes always sends."""
    with kubernetes.config.new_client_from_config(str(kubeconfig)) as connection:
        for kind in kinds.KINDS:
            if kind.group in ("berth.dev", "scheduling.x-k8s.io", "kueue.x-k8s.io"):
                custom = kubernetes.client.CustomObjectsApi(connection)
                found = custom.list_cluster_custom_object(*kind.api_version.split("/"), kind.plural)
                assert found["kind"] == f"{kind.name}List"
                continue
            group = "".join(map(str.title, kind.group.removesuffix(".k8s.io").split("."))) or "Core"
            calls = getattr(kubernetes.client, f"{group}V{kind.api_version[-1]}Api")(connection)
            name = re.sub(r"(?<=.)(?=[A-Z][a-z])", "_", kind.name).lower()
            listed = getattr(calls, f"list_{name}{'_for_all_namespaces' * kind.namespaced}")()
            assert listed.kind == f"{kind.name}List"

        storage = kubernetes.client.StorageV1Api(connection)
        assert storage.delete_storage_class("standard", dry_run="All").metadata.name == "standard"


def test_helm(kubeconfig, namespace, stored, names):
    helm = Program("helm", kubeconfig, namespace)
    helm.require((3, 7), "uninstall --wait")

    helm(f"install shop {CHART} --wait")
    assert stored("deploy", "shop").status.available_replicas == 1
    assert stored("cm", "sidecar").data == {"kubernetes": "34"}

    helm(f"upgrade shop {CHART} --wait --set replicas=2,image=shop:2,sidecar=false")
    upgraded = stored("deploy", "shop")
    assert (images(upgraded), upgraded.status.updated_replicas, names("cm")) == (["shop:2"], 2, [])

    helm("rollback shop 1")
    assert (images(stored("deploy", "shop")), names("cm")) == (["shop:1", "proxy:1"], ["sidecar"])

    helm("uninstall shop --wait")
    assert [*names("deploy"), *names("svc"), *names("cm"), *names("secrets")] == []
