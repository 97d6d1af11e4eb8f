import pytest

from berth import api
from tests.scheduler.pool import Pool


@pytest.fixture
def pool(client, namespace):
    yield Pool(client, namespace)
    for node in client.list("nodes"):
        client.delete("node", node.metadata.name)
    client.delete_many(
        api.Deletion(kind="Pod", namespace=namespace, name=pod.metadata.name, grace_period_seconds=0)
        for pod in client.list("pods", namespace)
    )
