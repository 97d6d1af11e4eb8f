"""A team can read its LocalQueues, and has no way round them."""

import pytest

from berth import Forbidden, Invalid, api
from berth.conventions import identities
from tests.controller.test_queues import kueue
from tests.manifests import message, names, pod


def test_a_namespaces_admin_cannot_lift_its_limits(login, client, namespace):
    local = kueue("LocalQueue", "default", clusterQueue="all")
    local["metadata"]["namespace"] = namespace
    with pytest.raises(Invalid, match="nodeName"):
        client.apply([local, pod("pinned", namespace, nodeName="a")])
    client.apply([local])
    user = login(None, "admin", namespace=namespace)
    assert names(user.list("localqueues", namespace)) == ["default"]
    for attempt in (
        lambda: user.apply([local]),
        lambda: user.delete("localqueues", "default", namespace),
        lambda: user.list("clusterqueues"),
    ):
        with pytest.raises(Forbidden):
            attempt()
    assert not login(None, "view").list("clusterqueues")


def test_only_the_scheduler_and_cluster_admins_bind_a_queued_pod(login, client, namespace):
    rule = api.PolicyRule(verbs=["create"], api_groups=[""], resources=["pods/binding"])
    client.create(api.ClusterRole(metadata={"name": "binder"}, rules=[rule]))
    binders = login(None, "binder"), login(None, "cluster-admin"), login(identities.SCHEDULER)
    errors = []
    for number, binder in enumerate(binders):
        client.create(message(pod(f"p{number}", namespace, {"kueue.x-k8s.io/queue-name": "main"})))
        (result,) = binder.bind_many([api.PodBinding(namespace=namespace, name=f"p{number}", node="a")])
        errors.append(result.error)
    assert "is in a queue" in str(errors[0])
    assert errors[1:] == [None, None]
