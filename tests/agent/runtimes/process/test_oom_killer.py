"""Memory limits on a node whose agent may not make cgroups."""

import pytest

from berth_agent.host import cgroups
from tests.agent.bench import need
from tests.agent.builders import python, shell
from tests.agent.nodes import Node

LIMIT = {"resources": {"limits": {"memory": "64Mi"}}}
# It ends by itself, well before the machine is in danger.
LEAK = "import time; held = [time.sleep(0.02) or b'x' * (8 << 20) for _ in range(30)]; time.sleep(15)"


@pytest.fixture
def node(plane, client, tmp_path):
    node = Node(plane, client, tmp_path)
    if "memory" in cgroups.find():
        need(root=True)
        node.wrapper = ("unshare", "--mount", "sh", "-c", 'umount --lazy /sys/fs/cgroup && exec "$@"', "sh")
    with node:
        yield node


def test_a_container_over_its_memory_limit_is_killed(node, tmp_path):
    def killed(name, state):
        end = getattr(node.container(name, lambda each: getattr(each, state).terminated.reason), state)
        return (end.terminated.exit_code, end.terminated.reason) == (137, "OOMKilled")

    # Neither pages that processes share nor those of a mapped file add up to the limit.
    (big := tmp_path / "big").write_bytes(bytes(80 << 20))
    sharing = f"""import mmap, os, time
file = open('{big}'); pages = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ); sum(pages[::4096])
held = b'x' * (30 << 20)
if os.fork() and os.fork() and os.fork(): print(os.getpid())
time.sleep(300)"""
    within = node.run(python(sharing, **LIMIT))
    node.pid(within)
    leak = python(LEAK, **LIMIT)
    # It takes both children, of which one is an orphan.
    half = "import time; held = b'x' * (40 << 20); time.sleep(300)"
    pair = shell('("$0" -Sc "$1" &); "$0" -Sc "$1"; sleep 300', args=[leak["command"][0], half], **LIMIT)
    restarts, ends = node.run(leak), node.run(pair, restartPolicy="Never")
    adopted = node.run(shell("exec sleep 300", **LIMIT), restartPolicy="Never")
    assert killed(restarts, "last_state") and killed(ends, "state")
    node.phase(adopted, "Running")

    node.start()
    node.logs(adopted)
    assert [*node.client.exec(adopted, leak["command"])][-1].exit_code == 137
    assert killed(adopted, "state") and killed(ends, "state")
    assert node.client.get("pod", within).status.container_statuses[0].restart_count == 0
