import gc
import os
import signal
import uuid

import pytest
from hypothesis import HealthCheck, settings

from berth import Client, api
from tests import support

settings.register_profile(
    "berth",
    derandomize=True,
    max_examples=50,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.register_profile("fast", settings.get_profile("berth"), max_examples=10)
settings.load_profile("berth")

# Or now and then, two workers' clusters would choose the same port before either has taken it.
if worker := os.environ.get("PYTEST_XDIST_WORKER"):
    _share = 18_000 // int(os.environ["PYTEST_XDIST_WORKER_COUNT"])
    _first = 12_000 + _share * int(worker.removeprefix("gw"))
    os.environ["BERTH_PORTS"] = f"{_first}-{_first + _share - 1}"

# A shell's background job ignores SIGINT, and so would every command that a test interrupts.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """All that is imported and collected stays in use, so keep the garbage collector away from it."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.set_threshold(50_000, 20, 100)  # As in Berth's own services.
        gc.enable()


@pytest.fixture(scope="module")
def plane():
    """etcd and one API server, fresh for each test module."""
    with support.ControlPlane() as plane:
        yield plane


@pytest.fixture
def client(plane):
    with Client(plane.connection) as client:
        yield client


@pytest.fixture
def namespace(client):
    """The name of a namespace that no other test uses."""
    name = f"test-{uuid.uuid4().hex[:8]}"
    client.create(api.Namespace(metadata=api.ObjectMeta(name=name)))
    return name


@pytest.fixture(scope="module")
def cluster():
    """A whole cluster with three nodes, fresh for each test module."""
    with support.running_cluster() as cluster:
        yield cluster


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.failed and (tails := support.log_tails()):
        report.sections.append(("Ends of the cluster's logs", tails))
    return report
