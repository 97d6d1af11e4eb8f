import subprocess

import pytest

from tests.agent.bench import bench, need
from tests.support import ControlPlane

__all__ = ["bench"]


@pytest.fixture(scope="package")
def shared_plane():
    with ControlPlane() as plane:
        yield plane


@pytest.fixture(scope="module")
def plane(request):
    """Most modules look only at their own nodes and pods, and share one. The others set `OWN_PLANE`."""
    if getattr(request.module, "OWN_PLANE", False):
        with ControlPlane() as plane:
            yield plane
    else:
        yield request.getfixturevalue("shared_plane")


@pytest.fixture
def small_disk(tmp_path):
    need(root=True)
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=40m,nr_inodes=2000", "tmpfs", tmp_path], check=True)
    yield tmp_path
    subprocess.run(["umount", "--lazy", tmp_path], check=True)
