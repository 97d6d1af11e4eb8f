import pytest

from tests.agent.runtimes.cri.images import Registry
from tests.agent.runtimes.cri.machine import Cluster, Machine, lack
from tests.support import cannot_run


@pytest.fixture(scope="package")
def machine():
    """A real containerd, in namespaces of its own."""
    if reason := lack():
        cannot_run(reason)
    with Machine() as machine:
        yield machine


@pytest.fixture(scope="package")
def cluster(machine, tmp_path_factory):
    """Two nodes that run containers there."""
    with Cluster(machine, tmp_path_factory.mktemp("cluster"), "--nodes", "2") as cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    return cluster.client


@pytest.fixture
def registry(machine):
    with machine.call(Registry) as registry:
        yield registry
