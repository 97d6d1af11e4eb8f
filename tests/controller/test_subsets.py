"""Endpoints objects, from slices and to slices."""

from berth import api
from berth.conventions import services
from berth_controller.reconcilers.services import subsets
from tests.controller.builders import run, stored


def service(**spec):
    return stored(api.Service(metadata={"name": "web", "namespace": "default"}, spec=spec))


def test_the_object_lists_a_services_first_thousand_pods():
    web = service(selector={"app": "web"})
    labels = {services.SERVICE_NAME: "web", services.MANAGED_BY: services.SLICE_CONTROLLER}
    states = [{"ready": False, "terminating": True}, {"ready": False}, *[{"ready": True}] * 1000]
    endpoints = [{"addresses": [f"10.0.{n >> 8}.{n & 255}"], "conditions": it} for n, it in enumerate(states)]
    meta = {"name": "web-1", "namespace": "default", "labels": labels}
    pods = stored(api.EndpointSlice(metadata=meta, endpoints=endpoints, ports=[{"port": 80}]), web)
    (made,) = run(subsets, web, pods).create
    (subset,) = made.subsets
    assert (len(subset.addresses), [it.ip for it in subset.not_ready_addresses]) == (999, ["10.0.0.1"])
    assert [*made.metadata.annotations.values()] == ["truncated"]
    assert run(subsets, web, pods, stored(made)).update == []


def test_slices_follow_the_users_object():
    web, subset = (
        service(),
        {"addresses": [{"ip": "192.0.2.1"}], "ports": [{"port": 5432, "protocol": "TCP"}]},
    )
    users = stored(api.Endpoints(metadata={"name": "web", "namespace": "default"}, subsets=[subset]))
    (mirror,) = run(subsets, web, users).create
    assert (mirror.endpoints[0].addresses, mirror.ports[0].port) == (["192.0.2.1"], 5432)
    mirror.metadata.name = "web-1"
    plan = run(subsets, web, users, mirror := stored(mirror))
    assert (plan.create, plan.update, plan.delete) == ([], [], [])

    users.subsets[0].addresses[0].ip = "192.0.2.2"
    assert run(subsets, web, users, mirror).update[0].endpoints[0].addresses == ["192.0.2.2"]
    assert [each.name for each in run(subsets, web, mirror).delete] == ["web-1"]


def test_a_mirrored_slice_keeps_each_ports_app_protocol():
    ports = [{"name": "grpc", "port": 81, "app_protocol": "kubernetes.io/h2c"}, {"name": "plain", "port": 80}]
    subset = {"addresses": [{"ip": "192.0.2.1"}], "ports": ports}
    users = stored(api.Endpoints(metadata={"name": "web", "namespace": "default"}, subsets=[subset]))
    (mirror,) = run(subsets, service(), users).create
    assert mirror.ports[0].app_protocol == "kubernetes.io/h2c"
    assert not mirror.ports[1].HasField("app_protocol")
