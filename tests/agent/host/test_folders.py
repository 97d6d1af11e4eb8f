import contextlib
import os
import subprocess
import sys

import pytest

from berth_agent.host import folders
from berth_agent.host.folders import Refused


@pytest.fixture
def root(tmp_path):
    for folder in ("root/a/volume/sub", "outside/volume/sub"):
        (tmp_path / folder).mkdir(parents=True)
        (tmp_path / folder / "file").write_text("data")
    yield tmp_path / "root"
    assert (tmp_path / "outside/volume/sub/file").read_text() == "data"


def delete(path, *roots, **options):
    folders.delete(folders.locate(str(path), roots), **options)


@pytest.mark.parametrize(
    "path", ["", "/", "/.", "/../outside/volume", "/a/../../outside", "-2/a", "/a/volume/sub/file"]
)
def test_only_a_folder_below_a_root_is_deleted(root, path):
    with pytest.raises(Refused):
        delete(f"{root}{path}", root)
    assert (root / "a/volume/sub/file").exists()


@pytest.mark.parametrize("path", ["a", "a/volume"])
def test_a_root_inside_another_is_safe(root, path):
    with pytest.raises(Refused, match="storage root"):
        delete(root / path, root, root / "a/volume")


@pytest.mark.parametrize("path", ["link", "link/volume", "link/volume/sub"])
def test_no_link_on_the_way_is_followed(root, path):
    (root / "link").symlink_to("../outside")
    with pytest.raises(Refused, match="symbolic link"):
        delete(root / path, root)


def test_links_inside_are_deleted_as_links_and_the_root_may_be_one(root):
    (root / "a/volume/sub/out").symlink_to(root.parent / "outside")
    (alias := root.with_name("alias")).symlink_to(root)
    delete(root / "a/volume", alias, keep_folder=True)
    assert [*(root / "a/volume").iterdir()] == []
    for _ in range(2):
        delete(alias / "a/volume", alias)
    assert [*(root / "a").iterdir()] == []


@pytest.mark.parametrize("swapped", ["a", "a/volume", "a/volume/sub"])
@pytest.mark.parametrize("after", range(1, 7))
def test_a_link_that_is_swapped_in_at_any_step_leads_nowhere(root, monkeypatch, swapped, after):
    opens, real_open = iter(range(1, 99)), os.open

    def swapping_open(*args, **options):
        if next(opens) == after:
            (root / swapped).rename(root / "moved")
            (root / swapped).symlink_to(root.parent / swapped.replace("a", "outside", 1))
        return real_open(*args, **options)

    # Whether it finishes depends on the moment. The fixture checks that the data outside is whole.
    with monkeypatch.context() as patch, contextlib.suppress(Refused, OSError):
        patch.setattr(os, "open", swapping_open)
        delete(root / "a/volume", root)
    assert (root / "moved").is_dir()


def test_depth_is_no_obstacle(root):
    folder = os.open(root / "a/volume", os.O_RDONLY)
    for _ in range(1100):
        os.mkdir("deep", dir_fd=folder)
        folder, above = os.open("deep", os.O_RDONLY, dir_fd=folder), folder
        os.close(above)
    os.close(folder)
    delete(root / "a/volume", root)
    assert not (root / "a/volume").exists()


@pytest.mark.parametrize("at", ["a", "a/volume", "a/volume/sub"])
def test_no_mount_is_crossed(root, at):
    """A bind mount, in a namespace of the test's own, has the same device as what is around it."""
    if subprocess.run(["sh", "-c", "unshare -rm true"], capture_output=True).returncode:
        pytest.skip("needs a mount namespace")
    (root / "a/volume/own").write_text("data")
    script = """if True:
        import pathlib, subprocess, sys
        from berth_agent.host import folders
        root = pathlib.Path(sys.argv[1])
        subprocess.run(["mount", "--bind", root.parent / "outside", root / sys.argv[2]], check=True)
        folders.delete(folders.Place(root, ("a", "volume")))
    """
    done = subprocess.run(
        ["unshare", "-rm", sys.executable, "-c", script, root, at], capture_output=True, text=True
    )
    assert "is a mount point" in done.stderr and (root / "a/volume/own").exists()
