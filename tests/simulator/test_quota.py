"""What quotas and LimitRanges count, default and refuse, by the API server's own steps."""

import re

import pytest

from berth import api
from berth.errors import Forbidden, Invalid
from berth.machinery import objects
from berth_sim.store import Store
from tests.manifests import message

GOLD = "gold.storageclass.storage.k8s.io"
FRACTION = "berth.dev/gpu-fraction"


def made(kind, name="it", annotations=None, **spec):
    metadata = {"name": name, "namespace": "default", "annotations": annotations or {}}
    return message({"apiVersion": "v1", "kind": kind, "metadata": metadata, "spec": spec})


def container(name="app", restartPolicy=None, **resources):
    return {"name": name, "image": "app", "resources": resources, "restartPolicy": restartPolicy}


def pod(*containers, **more):
    return made("Pod", containers=[*containers] or [container()], **more)


def claim(size="1Gi", **more):
    asked = {"requests": {"storage": size}}
    return made("PersistentVolumeClaim", accessModes=["ReadWriteOnce"], resources=asked, **more)


def service(**more):
    return made("Service", ports=[{"name": "a", "port": 1}, {"name": "b", "port": 2}], **more)


def quota(hard, **more):
    return made("ResourceQuota", "team", hard=hard, **more)


def ranges(**item):
    return made("LimitRange", limits=[{"type": "Container", **item}])


def store_of(*found):
    store = Store(1000)
    store.create(api.PriorityClass(metadata={"name": "urgent"}, value=5))
    default = {"storageclass.kubernetes.io/is-default-class": "true"}
    store.create(api.StorageClass(metadata={"name": "gold", "annotations": default}, provisioner="a.b/c"))
    for obj in found:
        store.create(obj)
    return store


def refused(why):
    return pytest.raises(Forbidden, match=re.escape(why))


BIG = pod(
    container(requests={"cpu": "500m"}, limits={"cpu": 1, "memory": "1Gi", "ephemeral-storage": "2G"}),
    container("b", limits={"cpu": "250m", "memory": "512Mi", "hugepages-2Mi": "4Mi", "a.io/dongle": 2}),
    initContainers=[container("side", "Always", limits={"cpu": "100m", "memory": "512Mi"})],
    overhead={"cpu": "10m"},
)


@pytest.mark.parametrize(
    ("obj", "resource", "amount"),
    [
        *((BIG, name, "860m") for name in ("cpu", "requests.cpu")),
        (BIG, "limits.cpu", "1360m"),
        *((BIG, name, "2Gi") for name in ("memory", "requests.memory", "limits.memory")),
        *((BIG, f"{side}ephemeral-storage", "2G") for side in ("", "requests.", "limits.")),
        *((BIG, f"{side}hugepages-2Mi", "4Mi") for side in ("", "requests.")),
        (BIG, "requests.a.io/dongle", "2"),
        *((pod(nodeName="mine"), name, "1") for name in ("pods", "count/pods")),
        (pod(resources={"limits": {"cpu": 3}}), "limits.cpu", "3"),
        (pod(annotations={FRACTION: ".25"}), "requests.nvidia.com/gpu", "250m"),
        *((claim(), f"{of}requests.storage", "1Gi") for of in ("", f"{GOLD}/")),
        *((claim(), f"{of}persistentvolumeclaims", "1") for of in ("", "count/", f"{GOLD}/")),
        (service(), "services", "1"),
        (service(type="NodePort"), "services.nodeports", "2"),
        (service(type="LoadBalancer"), "services.nodeports", "2"),
        (service(type="LoadBalancer"), "services.loadbalancers", "1"),
        (api.Secret(metadata={"name": "it", "namespace": "default"}), "secrets", "1"),
        (
            api.Role(metadata={"name": "it", "namespace": "default"}),
            "count/roles.rbac.authorization.k8s.io",
            "1",
        ),
    ],
)
def test_what_an_object_takes(obj, resource, amount):
    why = f"exceeded quota: team, requested: {resource}={amount}, used: {resource}=0, limited: {resource}=0"
    with refused(f'"it" is forbidden: {why}'):
        store_of(quota({resource: 0}), obj)


def selecting(scope, operator, *values):
    return {
        "scopeSelector": {
            "matchExpressions": [{"scopeName": scope, "operator": operator, "values": [*values]}]
        }
    }


TERM = {"topologyKey": "zone", "namespaceSelector": {}}
FAR = {
    "podAffinity": {
        "preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1, "podAffinityTerm": TERM}]
    }
}
URGENT = pod(priorityClassName="urgent")


@pytest.mark.parametrize(
    ("scope", "inside", "outside"),
    [
        ({"scopes": ["Terminating"]}, pod(activeDeadlineSeconds=5), pod()),
        ({"scopes": ["NotTerminating"]}, pod(), pod(activeDeadlineSeconds=5)),
        ({"scopes": ["BestEffort"]}, pod(), BIG),
        ({"scopes": ["NotBestEffort", "NotTerminating"]}, BIG, pod()),
        ({"scopes": ["CrossNamespacePodAffinity"]}, pod(affinity=FAR), pod()),
        ({"scopes": ["PriorityClass"]}, URGENT, pod()),
        (selecting("PriorityClass", "In", "urgent"), URGENT, pod()),
        (selecting("PriorityClass", "NotIn", "urgent"), pod(), URGENT),
        (selecting("PriorityClass", "DoesNotExist"), pod(), claim()),
        (selecting("VolumeAttributesClass", "In", "fast"), claim(volumeAttributesClassName="fast"), claim()),
    ],
)
def test_scopes(scope, inside, outside):
    store_of(quota({"count/pods": 0, "count/persistentvolumeclaims": 0}, **scope), outside)
    with refused("exceeded quota"):
        store_of(quota({"count/pods": 0, "count/persistentvolumeclaims": 0}, **scope), inside)


def test_under_a_quota_on_cpu_or_memory_each_container_must_name_it():
    store = store_of(quota({"limits.cpu": 9, "memory": "9Gi", "ephemeral-storage": "1Gi"}))
    with refused("failed quota: team: must specify limits.cpu for: a,b; memory for: b"):
        store.create(pod(container("b"), container("a", requests={"memory": "1Mi"})))
    with refused("must specify limits.cpu for: app"):
        store.create(pod(resources={"limits": {"memory": "1Mi"}}))


def changed(store, obj, change):
    obj = objects.copy(store.get(type(obj), "default", "it"))
    change(obj)
    return store.update(obj)


@pytest.mark.parametrize(
    ("limit", "obj", "change", "why"),
    [
        (quota({"services.nodeports": 1}), service(), {"spec": {"type": "NodePort"}}, "exceeded"),
        (
            quota({"pods": 0}, scopes=["Terminating"]),
            pod(),
            {"spec": {"active_deadline_seconds": 9}},
            "exceeded",
        ),
        (
            quota({"requests.nvidia.com/gpu": 1}),
            pod(annotations={FRACTION: "1"}),
            {"metadata": {"annotations": {FRACTION: "0.001"}}},
            "cannot change",
        ),
        (
            quota({f"{GOLD}/requests.storage": "1Gi"}),
            claim(),
            {"metadata": {"annotations": {"volume.beta.kubernetes.io/storage-class": "tin"}}},
            "cannot change",
        ),
    ],
)
def test_an_update_is_no_way_round(limit, obj, change, why):
    with refused(why):
        changed(store_of(limit, obj), obj, lambda it: it.MergeFrom(type(obj)(**change)))


def test_what_is_past_a_lowered_quota_or_range_can_still_be_changed():
    bounds = made("LimitRange", limits=[{"type": "PersistentVolumeClaim", "max": {"storage": "1Mi"}}])
    store = store_of(pod(), claim(), quota({"cpu": 0, "pods": 0, "requests.storage": 0}), bounds)
    for obj in (pod(), claim()):
        assert changed(store, obj, lambda it: it.metadata.labels.update(a="b")).metadata.labels


def test_a_deleted_pod_counts_until_well_after_its_grace_period():
    store = store_of(quota({"pods": 1}), pod(nodeName="lost"))
    store.delete(api.Deletion(kind="pods", namespace="default", name="it"))
    store.now += 60
    with refused("exceeded quota"):
        store.create(pod(name="next"))
    store.now += 1
    store.create(pod(name="next"))


def test_a_limit_range_gives_defaults_and_says_so():
    store = store_of(ranges(max={"cpu": 2}, defaultRequest={"cpu": "100m"}, min={"memory": "1Mi"}))
    found = store.create(pod(container(limits={"cpu": 1}), initContainers=[container("first")]))
    own, first = found.spec.containers[0].resources, found.spec.init_containers[0].resources
    assert [each["cpu"].string for each in (own.requests, first.requests, first.limits)] == ["1", "100m", "2"]
    assert found.status.qos_class == "Burstable"
    assert found.metadata.annotations["kubernetes.io/limit-ranger"] == (
        "LimitRanger plugin set: memory request for container app; "
        "cpu, memory request for init container first; cpu limit for init container first"
    )


def cpu(request, limit):
    return pod(container(requests={"cpu": request}, limits={"cpu": limit}))


@pytest.mark.parametrize(
    ("item", "obj", "why"),
    [
        ({"min": {"cpu": 1}}, cpu("500m", 1), "minimum cpu usage per Container is 1, but request is 500m"),
        ({"max": {"cpu": 1}}, cpu(1, 2), "maximum cpu usage per Container is 1, but limit is 2"),
        (
            {"maxLimitRequestRatio": {"cpu": 2}},
            cpu(2, 5),
            "per Container is 2, but provided ratio is 2.500000",
        ),
        ({"maxLimitRequestRatio": {"cpu": 2}}, pod(), "but no request is specified or request is 0"),
        ({"type": "Pod", "max": {"memory": "1Gi"}}, BIG, "memory usage per Pod is 1Gi, but limit is 2Gi"),
        ({"type": "Pod", "max": {"cpu": 1}}, pod(), "maximum cpu usage per Pod is 1.  No limit is specified"),
        ({"type": "PersistentVolumeClaim", "max": {"storage": "1Mi"}}, claim(), "is 1Mi, but request is 1Gi"),
    ],
)
def test_what_is_out_of_range(item, obj, why):
    with refused(why):
        store_of(ranges(**item), obj)


@pytest.mark.parametrize(
    ("obj", "path"),
    [
        (quota({"deployments": 1}), "spec.hard[deployments]"),
        (quota({"pods": "1.5"}), "spec.hard[pods]"),
        (quota({"services": "1.5"}), "spec.hard[services]"),
        (quota({"cpu": "-1"}), "spec.hard[cpu]"),
        (quota({"cpu": 1}, scopes=["BestEffort"]), "spec.scopes"),
        (quota({}, scopes=["Terminating", "NotTerminating"]), "spec.scopes"),
        (quota({}, scopes=["terminating"]), "spec.scopes[0]"),
        (quota({}, **selecting("BestEffort", "In", "a")), "spec.scopeSelector.matchExpressions[0].operator"),
        (quota({}, **selecting("PriorityClass", "In")), "spec.scopeSelector.matchExpressions[0].values"),
        (ranges(type="container"), "spec.limits[0].type"),
        (ranges(max={"cpus": 1}), "spec.limits[0].max[cpus]"),
        (ranges(default={"cpu": 2}, max={"cpu": 1}), "spec.limits[0].default[cpu]"),
        (ranges(type="Pod", default={"cpu": 1}), "spec.limits[0].default"),
        (ranges(type="PersistentVolumeClaim"), "spec.limits[0]"),
        (ranges(maxLimitRequestRatio={"cpu": "0.5"}), "spec.limits[0].maxLimitRequestRatio[cpu]"),
        (
            ranges(default={"a.io/b": 2}, defaultRequest={"a.io/b": 1}),
            "spec.limits[0].defaultRequest[a.io/b]",
        ),
    ],
)
def test_what_is_invalid(obj, path):
    with pytest.raises(Invalid) as caught:
        store_of(obj)
    assert path in [each.path for each in caught.value.fields]
