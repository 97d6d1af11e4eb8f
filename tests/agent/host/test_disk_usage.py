"""Measuring folders that pods control."""

import asyncio
import os
import subprocess

from berth_agent.host import disk_usage, state


def du(folder, *flags):
    return int(subprocess.check_output(["du", "--summarize", *flags, folder]).split()[0])


async def test_a_folder_is_counted_as_du_counts_it(tmp_path):
    (outside := tmp_path / "outside").mkdir()
    (outside / "big").write_bytes(bytes(1 << 20))
    (top := tmp_path / "top").mkdir()
    (top / "a/b").mkdir(parents=True)
    (top / "a/b/data").write_bytes(bytes(100_000))
    (top / "a/again").hardlink_to(top / "a/b/data")
    (top / "to a folder").symlink_to(outside)
    (top / "to a file").symlink_to(outside / "big")
    os.mkfifo(top / os.fsdecode(b"\xff"))
    with (top / "sparse").open("w") as file:
        file.truncate(1 << 30)
    used = await disk_usage.measure(top)
    assert used[:3] == (top.stat().st_dev, du(top, "--block-size=1"), du(top, "--inodes"))
    assert used.bytes < 1 << 20
    for nothing in (top / "to a folder", top / "missing"):
        assert await disk_usage.measure(nothing) == disk_usage.DiskUsage()


async def test_no_mount_is_entered(small_disk):
    for name in ("top/bound", "outside"):
        (small_disk / name).mkdir(parents=True)
    (small_disk / "outside/big").write_bytes(bytes(1 << 20))
    subprocess.run(["mount", "--bind", small_disk / "outside", small_disk / "top/bound"], check=True)
    assert (await disk_usage.measure(small_disk / "top"))[1:3] == (0, 1)


async def test_a_tree_may_be_deeper_than_any_path_and_holds_up_no_other(tmp_path):
    (top := tmp_path / "top").mkdir()
    folder = os.open(top, os.O_RDONLY)
    try:
        for _ in range(2100):
            os.mkdir("deeper", dir_fd=folder)
            folder, above = os.open("deeper", os.O_RDONLY, dir_fd=folder), folder
            os.close(above)
        deep = asyncio.create_task(disk_usage.measure(top))
        await asyncio.create_task(disk_usage.measure(tmp_path / "missing"))
        assert not deep.done() and (await deep).inodes == 2101
    finally:
        os.close(folder)
        state.discard(top)


async def test_a_folder_that_is_moved_away_meanwhile_does_not_lead_the_walk_out(tmp_path):
    top, names = tmp_path / "top", ("a", "b", "c")
    for name in names:
        (top / name).mkdir(parents=True)
        for number in range(1100):
            (top / name / str(number)).touch()
        (tmp_path / "outside" / name).mkdir(parents=True)
    # The walk takes the last one first, and the other measurement ends while it is in there.
    first = os.listdir(top)[-1]
    walk = asyncio.create_task(disk_usage.measure(top))
    await asyncio.create_task(disk_usage.measure(tmp_path / "missing"))
    (top / first).rename(tmp_path / "outside/moved")
    assert (await walk).inodes == 1 + 3 * 1101
