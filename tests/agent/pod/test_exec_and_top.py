"""`berth exec` and `berth top`, through the tunnel to a real agent."""

import itertools
import os
import pty
import random
import select
import signal
import subprocess
import termios

import psutil
import pytest

from berth import AsyncClient, Client, Invalid, api
from berth_agent.node import usage
from berth_agent.runtime import Usage
from berth_deploy import programs
from tests.agent.builders import python, shell
from tests.agent.nodes import Node
from tests.support import Cluster, eventually

OWN_PLANE = True


@pytest.fixture(scope="module")
def node(plane, tmp_path_factory):
    with (
        Client(plane.connection) as client,
        Node(plane, client, tmp_path_factory.mktemp("n"), "--simulate") as node,
    ):
        yield node


@pytest.fixture(scope="module")
def pod(node):
    who = [{"name": "WHO", "value": "other"}]
    name = node.run(shell("echo $$$$; exec sleep 300"), shell("echo hi; exec sleep 300", "other", env=who))
    node.pid(name)
    return name


@pytest.fixture
def cli(plane):
    return Cluster(plane.home)


def is_running(marker):
    return any(each.info["cmdline"] == ["sleep", marker] for each in psutil.process_iter(["cmdline"]))


def test_the_command_line_keeps_streams_apart_and_exits_as_the_command_did(cli, pod):
    script = "cat; echo $WHO >&2; exit 7"
    done = cli.berth("exec", "-ic", "other", f"pod/{pod}", "--", "sh", "-c", script, input="a\n", check=False)
    assert (done.returncode, done.stdout) == (7, "a\n")
    assert done.stderr == "other\ncommand terminated with exit code 7\n"


def test_logs_of_all_containers(cli, pod):
    lines = cli.berth("logs", pod, "--all-containers", "--prefix").stdout.splitlines()
    assert [line.split()[0] for line in lines] == [f"[pod/{pod}/main]", f"[pod/{pod}/other]"]


def test_much_binary_data_comes_back_whole(node, pod):
    data = random.Random(0).randbytes(8 << 20)
    assert node.exec(pod, "cat", input=data) == (data, b"", 0)
    assert node.exec(pod, "cat") == (b"", b"", 0)


def test_input_is_read_no_faster_than_the_command_takes_it(node, pod):
    sent = itertools.count()
    endless = (bytes(1 << 20) for _ in sent)
    assert node.exec(pod, "sleep 1; head -c 3; exit 4", input=endless) == (bytes(3), b"", 4)
    assert next(sent) < 64


async def test_the_async_client_hears_of_the_end_while_it_still_sends(plane, pod):
    async def endless():
        while True:
            yield b"y\n" * 1000

    async with AsyncClient(plane.connection) as client:
        outputs = [each async for each in client.exec(pod, ["head", "-n1"], input=endless())]
        with pytest.raises(Invalid, match="no container"):
            await anext(client.exec(pod, ["true"], container="absent", input=endless()))
    assert outputs == [api.ExecOutput(stdout=b"y\n"), api.ExecOutput(exit_code=0)]


@pytest.mark.parametrize(
    ("command", "options", "said"),
    [
        ([], {}, "must name a pod and a command"),
        ("ls -l", {}, "a list of words"),
        (["a\0"], {}, "NUL"),
        ([""], {}, "name is empty"),
        (["true"], {"container": "absent"}, "only main, other"),
    ],
)
def test_bad_requests_are_refused(client, pod, command, options, said):
    with pytest.raises(Invalid, match=said):
        list(client.exec(pod, command, **options))


def test_ctrl_c_ends_the_command(cli, pod):
    marker = f"300.{os.getpid()}"
    with cli.popen("exec", pod, "--", "sleep", marker) as process:
        eventually(lambda: is_running(marker))
        process.send_signal(signal.SIGINT)
        assert process.wait(20) == 130
    eventually(lambda: not is_running(marker))


def test_a_terminal_passes_on_its_size_and_keys_and_is_restored(cli, pod):
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(ours, (31, 101))
    modes, seen = termios.tcgetattr(theirs), bytearray()

    def shows(text):
        while select.select([ours], [], [], 0)[0]:
            seen.extend(os.read(ours, 4096))
        return text in seen

    script = "trap 'exit 9' INT; while :; do stty size; sleep 0.1; done"
    command = programs.python("-m", "berth_cli", "exec", "-it", pod, "--", "sh", "-c", script)
    with subprocess.Popen(command, stdin=theirs, stdout=theirs, env=os.environ | cli.environment) as process:
        try:
            eventually(lambda: shows(b"31 101\r\n"))
            termios.tcsetwinsize(ours, (40, 120))
            process.send_signal(signal.SIGWINCH)
            eventually(lambda: shows(b"40 120\r\n"))
            os.write(ours, b"\x03")
            assert process.wait(20) == 9
        finally:
            process.kill()
    assert termios.tcgetattr(theirs) == modes
    os.close(ours)
    os.close(theirs)


def test_rates_need_two_readings():
    before = {"p": {"steady": Usage(1, 0), "restarted": Usage(9, 0), "ended": Usage(1, 0)}}
    after = {"p": {"steady": Usage(2, 5), "restarted": Usage(1, 6)}, "new": {"main": Usage(1, 7)}}
    found = [(each.name, each.cpu_millis, each.memory_bytes) for each in usage.rates(before, after, 2)]
    assert found == [("steady", 500, 5), ("restarted", 0, 6)]


def test_top_pods_shows_real_use_and_says_what_is_simulated(node, cli, pod):
    hog = node.run(python("held = b'x' * (80 << 20); print(1)\nwhile True: pass"))
    simulated = node.add()
    node.pid(hog)
    node.phase(simulated, "Running")
    heading, *rows = map(
        str.split, cli.berth("top", "pods", "-A", "--containers", "--sort-by=memory").stdout.splitlines()
    )
    node.client.delete("pod", hog)
    assert heading == ["NAMESPACE", "POD", "NAME", "CPU(cores)", "MEMORY(bytes)"]
    assert [row[1] for row in rows] == [hog, pod, pod, simulated]
    assert 10 < int(rows[0][3].removesuffix("m")) < 1500
    assert 80 <= int(rows[0][4].removesuffix("Mi")) < 160
    assert rows[-1][3:] == ["<simulated>"] * 2


def test_top_nodes_shows_a_frozen_node_as_unknown_beside_the_others(node, cli, plane, client, tmp_path):
    with Node(plane, client, tmp_path) as frozen:
        eventually(lambda: client.usage([frozen.name]))
        plane.processes[frozen.name].send_signal(signal.SIGSTOP)
        before = client.get("node", node.name)
        lines = cli.berth("top", "nodes", "--sort-by", "cpu", "--no-headers").stdout.splitlines()
    (name, _, _, memory, share), unknown = map(str.split, lines)
    assert (name, unknown) == (node.name, [frozen.name, *["<unknown>"] * 4])
    total = psutil.virtual_memory().total >> 20
    assert int(share.removesuffix("%")) == pytest.approx(
        100 * int(memory.removesuffix("Mi")) / total, abs=1.5
    )
    assert client.get("node", node.name) == before
