import subprocess

import pytest

from tests.agent.bench import bench, need

__all__ = ["bench"]


@pytest.fixture
def small_disk(tmp_path):
    need(root=True)
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=40m,nr_inodes=2000", "tmpfs", tmp_path], check=True)
    yield tmp_path
    subprocess.run(["umount", "--lazy", tmp_path], check=True)
