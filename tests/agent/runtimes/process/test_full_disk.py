"""A run's end is not lost to a full disk."""

import contextlib

from tests.agent.builders import shell
from tests.agent.nodes import Node


def test_a_pod_that_succeeds_on_a_full_disk_is_reported_so(plane, client, small_disk):
    with Node(plane, client, small_disk / "state") as node:
        name = node.run(shell("echo $$$$; until [ -e go ]; do sleep 0.02; done"), restartPolicy="OnFailure")
        node.pid(name)
        work = node.files(name) / "work"
        (work / "wait").touch()
        node.kill()
        with contextlib.suppress(OSError):
            (small_disk / "bytes").write_bytes(bytes(41 << 20))
        with contextlib.suppress(OSError):
            for number in range(2000):
                (small_disk / str(number)).touch()
        (work / "wait").rename(work / "go")
        node.start()
        entry = node.phase(name, "Succeeded").status.container_statuses[0]
        assert (entry.restart_count, entry.state.terminated.reason) == (0, "Completed")
