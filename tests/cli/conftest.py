import pytest

from tests import support


@pytest.fixture
def cli(plane):
    """The real command, pointed at the test's control plane."""
    return support.Cluster(plane.home)


@pytest.fixture
def berth(cli, namespace):
    """Runs the command in the test's own namespace."""
    return lambda *args, **options: cli.berth("-n", namespace, *args, **options)
