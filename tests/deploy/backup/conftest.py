import pytest

from berth.client import retry
from tests.deploy.backup import stores
from tests.support import ControlPlane


@pytest.fixture(scope="module")
def only_etcd():
    with ControlPlane(etcd_only=True) as plane:
        yield plane


@pytest.fixture
async def etcd(only_etcd):
    """An empty one, that no API server uses."""
    async with stores.opened(only_etcd) as etcd:
        await retry.within(30)(stores.wipe, etcd)
        yield etcd
