import dataclasses
import signal

import pytest

from berth_deploy import logs, ports, processes
from berth_deploy.cluster_spec import ClusterSpec
from berth_deploy.home import Home, Settings
from berth_deploy.programs import Program
from berth_deploy.supervisor import backoff
from tests.support import eventually


@pytest.fixture
def home(tmp_path):
    home = Home(tmp_path)
    home.save(Settings(ClusterSpec(), ports.choose(ClusterSpec(), {})))
    return home


@pytest.fixture
def start(home):
    children = []

    def run(script):
        child, record = processes.start(home, Program("job", "agent", ["sh", "-c", script]))
        children.append(child)
        return child, record

    yield run
    for child in children:
        child.kill()
        child.wait()


def test_pauses_double_up_to_a_limit_and_start_over_after_a_steady_run():
    pauses = [0]
    for _ in range(7):
        pauses.append(backoff(pauses[-1], ran_for=1))
    assert pauses[1:] == [0.5, 1, 2, 4, 8, 15, 15]
    assert backoff(15, ran_for=60) == 0.5


def test_a_process_that_only_shares_the_pid_is_left_alone(home, start):
    child, record = start("exec sleep 600")
    assert processes.running(home) == {"job": record}
    dataclasses.replace(record, birth="before a reboot").save(home)
    assert processes.running(home) == {}
    processes.stop(processes.records(home).values())
    assert child.poll() is None


def test_a_frozen_process_gets_to_end_cleanly(start):
    child, record = start("exec sleep 600")
    record.send(signal.SIGSTOP)
    processes.end([record])
    assert child.wait() == -signal.SIGTERM


def test_a_process_that_ignores_sigterm_is_killed(home, start):
    child, record = start("trap '' TERM; echo deaf; exec sleep 600")
    eventually(home.log("job").read_text)
    processes.end([record], grace=0.1)
    assert child.wait() == -signal.SIGKILL


def test_a_full_log_is_moved_aside_and_its_writer_carries_on(home):
    log = home.log("job")
    with log.open("ab", buffering=0) as writer:
        writer.write(b"x" * 3 * logs.MAX_BYTES + b"before")
        logs.rotate(log)
        writer.write(b"after")
        logs.rotate(log)
    older = log.with_name("job.log.1").read_bytes()
    assert (len(older), older[-6:], log.read_bytes()) == (logs.MAX_BYTES, b"before", b"after")
