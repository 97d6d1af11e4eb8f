"""The process runtime, with real processes and no cluster."""

import asyncio
import json
import os
import shutil
import signal
import sys

import psutil
import pytest

from berth import api
from berth_agent.runtime import CannotStart, TerminalSize
from berth_agent.runtimes.process import command, shim
from tests.agent.builders import is_alive, python, shell
from tests.support import eventually_async

# Prints the id of a daemon that has left its parent's session, and whose parent is gone.
DAEMONIZE = """
import os, time
if not (child := os.fork()):
    os.setsid()
    if daemon := os.fork():
        print(daemon)
        os._exit(0)
    time.sleep(300)
os.waitpid(child, 0)
"""


@pytest.mark.parametrize(
    ("script", "code", "reason"),
    [("true", 0, "Completed"), ("exit 3", 3, "Error"), ("kill -9 $$$$", 137, "Error")],
)
async def test_output_and_exit_code_are_kept(bench, script, code, reason):
    bench.start(shell(f"echo out; echo err >&2; {script}"))
    assert await bench.output(follow=True) == "out\nerr\n"
    assert (bench.run.exit.code, bench.run.exit.reason) == (code, reason)
    assert await bench.output(tail_lines=1) == "err\n"


async def test_the_environment_is_only_what_the_pod_is_given(bench):
    bench.start({"name": "main", "command": ["env"], "env": [{"name": "A", "value": "é $HOME; x"}]})
    env = dict(line.split("=", 1) for line in (await bench.output(follow=True)).splitlines())
    home = str(bench.folder / "uid" / "work")
    assert env == {"PATH": command.PATH, "HOME": home, "HOSTNAME": "web", "A": "é $HOME; x"}


async def test_a_container_starts_in_its_own_session_and_folder(bench):
    bench.start(python("import os; print(os.getsid(0) == os.getpid(), os.getcwd(), os.read(0, 1))"))
    assert await bench.output(follow=True) == f"True {bench.folder}/uid/work b''\n"


async def test_a_container_ignores_no_signal_that_its_shim_did(bench):
    bench.start(shell("kill -PIPE $$$$"))
    assert (await bench.exit()).code == 128 + signal.SIGPIPE


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        (
            {"command": ["no-such-program"]},
            'cannot run "no-such-program": executable file not found in $PATH',
        ),
        ({"command": [os.devnull]}, "Permission denied"),
        ({"command": ["echo", "a\0b"]}, "null byte"),
        ({"command": ["true"], "workingDir": "/no/such"}, 'cannot enter the workingDir "/no/such"'),
    ],
)
async def test_a_command_that_cannot_run_is_a_start_error(bench, fields, message):
    bench.start({"name": "main", **fields})
    exit = await bench.exit()
    assert (exit.code, exit.reason) == (128, "StartError")
    assert message in exit.message


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux hands orphans to the shim")
async def test_nothing_outlives_the_main_process(bench):
    bench.start(python(DAEMONIZE))
    assert (await bench.exit()).code == 0
    assert not is_alive(*await bench.pids())


async def test_a_container_that_ignores_sigterm_can_be_killed(bench):
    bench.start(shell("trap '' TERM; sleep 300 & echo $$$$ $!; wait"))
    pids = await bench.pids()
    await eventually_async(lambda: bench.run.running)
    assert bench.runtime.stop(bench.pod, "main", force=False)
    assert not bench.runtime.stop(bench.pod, "main", force=False)
    bench.runtime.stop(bench.pod, "main", force=True)
    assert (await bench.exit()).code == 137
    assert not any(map(is_alive, pids))


async def test_logs_and_old_runs_are_bounded(bench):
    bench.start(python("print('x' * (30 << 20)); print('end')"))
    await bench.exit()
    output = await bench.output()
    assert output.endswith("x\nend\n") and shim.SEGMENT_BYTES // 2 < len(output) <= 2 * shim.SEGMENT_BYTES
    for number in (1, 2):
        bench.start(shell("true"), number)
        await bench.exit()
    assert sorted(os.listdir(bench.run_folder.parent)) == ["1", "2"]


async def test_a_run_is_adopted_before_it_has_recorded_anything(bench):
    bench.start(shell("exit 7"))
    await bench.reopen()
    assert (await bench.exit()).code == 7


@pytest.mark.parametrize("prepared", [[], [shim.FIFO]])
async def test_a_run_that_was_only_prepared_is_forgotten(bench, prepared):
    bench.run_folder.mkdir(parents=True)
    for name in prepared:
        os.mkfifo(bench.run_folder / name)
    await bench.reopen()
    assert not bench.run_folder.exists()
    bench.start(shell("true"))
    assert (await bench.exit()).code == 0


async def test_a_killed_shim_takes_its_container_along(bench):
    bench.start(shell("sleep 300 & echo $$$$ $!; wait"))
    pids = await bench.pids()
    psutil.Process(pids[0]).parent().kill()
    assert (await bench.exit()).reason == "ContainerStatusUnknown"
    await eventually_async(lambda: not any(map(is_alive, pids)))


async def test_after_a_reboot_whoever_has_the_process_id_is_left_alone(bench):
    bench.start(shell("true"))
    await bench.exit()
    with psutil.Popen(["sleep", "300"], start_new_session=True) as stranger:
        try:
            record = json.loads((bench.run_folder / shim.STARTED).read_text())
            shim.save(bench.run_folder / shim.STARTED, {**record, "pid": stranger.pid})
            (bench.run_folder / shim.EXIT).unlink()
            await bench.reopen()
            assert bench.run.exit.reason == "ContainerStatusUnknown"
        finally:
            stranger.terminate()
        assert stranger.wait() == -signal.SIGTERM


async def test_a_run_whose_files_are_gone_counts_as_lost(bench):
    bench.start(shell("true"))
    await bench.exit()
    shutil.rmtree(bench.folder / "uid")
    await bench.reopen()
    bench.pod.status.container_statuses.add(name="main", restart_count=4).state.running.SetInParent()
    assert (bench.run.attempt.number, bench.run.exit.reason) == (4, "ContainerStatusUnknown")


async def test_exec_has_the_containers_environment_and_folder(bench, tmp_path):
    bench.start(shell("exec sleep 300", env=[{"name": "WHO", "value": "me"}], workingDir=str(tmp_path)))

    def run(*command):
        return bench.runtime.exec_sync(bench.pod, "main", command, 20)

    assert await run("sh", "-c", "echo $WHO; pwd >&2; exit 3") == (3, f"me\n{tmp_path}\n")
    assert await run("head", "-c", "1000000", "/dev/zero") == (0, "\0" * (10 << 10))
    assert await run("absent") == (128, 'cannot run "absent": executable file not found in $PATH')


@pytest.mark.parametrize("error", [TimeoutError, asyncio.CancelledError])
async def test_an_exec_that_is_cut_short_leaves_no_process(bench, tmp_path, error):
    bench.start(shell("exec sleep 300"))
    pids = tmp_path / "pids"
    script = (
        f"import sys; sys.stdout = open({str(pids)!r}, 'a', 1){DAEMONIZE}print(os.getpid()); time.sleep(300)"
    )
    timeout = 2 if error is TimeoutError else 300
    call = bench.runtime.exec_sync(bench.pod, "main", python(script)["command"], timeout)
    task = asyncio.create_task(call)
    await eventually_async(lambda: pids.exists() and len(pids.read_text().split()) == 2)
    if error is not TimeoutError:
        task.cancel()
    with pytest.raises(error):
        await task
    assert not any(is_alive(int(pid)) for pid in pids.read_text().split())


def start_exec(bench, command, inputs=None, tty=False):
    return bench.runtime.exec(bench.pod, api.ExecRequest(container="main", command=command, tty=tty), inputs)


async def exec_script(bench, script, *inputs, tty=False):
    async def typed():
        for item in inputs:
            yield item

    heard = [each async for each in start_exec(bench, ["sh", "-c", script], typed(), tty)]
    assert heard[-1].HasField("exit_code")
    return (
        heard[-1].exit_code,
        b"".join(each.stdout for each in heard),
        b"".join(each.stderr for each in heard),
    )


async def test_an_exec_through_pipes_loses_nothing(bench):
    bench.start(shell("exec sleep 300"))
    data, before = os.urandom(1 << 20), psutil.Process().num_fds()
    assert await exec_script(bench, "cat; echo $HOSTNAME >&2; exit 4", data) == (4, data, b"web\n")
    assert await exec_script(bench, "true", data) == (0, b"", b"")
    await eventually_async(lambda: psutil.Process().num_fds() <= before)


async def test_an_exec_may_have_a_terminal(bench):
    bench.start(shell("exec sleep 300"))
    script = "wc -c; stty size < /dev/tty >&2"
    heard = await exec_script(bench, script, TerminalSize(30, 100), b"abc\x04\x04", tty=True)
    assert heard == (0, b"abc3\r\n30 100\r\n", b"")


@pytest.mark.parametrize("ending", ["hang up", "container"])
async def test_an_exec_ends_with_its_user_or_its_container(bench, ending):
    bench.start(shell("exec sleep 300"))
    talk = start_exec(bench, ["sh", "-c", "echo $$; sleep 300"])
    pid = int((await anext(talk)).stdout)
    if ending == "container":
        bench.runtime.stop(bench.pod, "main", force=False)
        assert (await anext(talk)).exit_code == 137
    await talk.aclose()
    assert not is_alive(pid)


async def test_an_exec_needs_a_program_and_a_running_container(bench):
    bench.start(shell("exec sleep 300"))
    with pytest.raises(CannotStart, match='cannot run "absent"'):
        await anext(start_exec(bench, ["absent"], tty=True))
    bench.runtime.stop(bench.pod, "main", force=True)
    await bench.exit()
    with pytest.raises(CannotStart, match="not running"):
        await exec_script(bench, "true")


async def test_usage_counts_all_of_a_containers_processes(bench):
    work = """if True:
        import time
        held = b'x' * (40 << 20)
        while time.process_time() < 0.2: pass
        print(1); time.sleep(300)
    """
    bench.start({"name": "main", "command": ["sh", "-c", '"$@"; true', "sh", *python(work)["command"]]})
    await bench.pids()
    used = (await bench.runtime.usage())["uid"]["main"]
    assert 0.15 < used.cpu_seconds < 2 and 40 << 20 < used.memory_bytes < 80 << 20


async def test_the_previous_runs_log_is_kept(bench):
    assert await bench.say(shell("echo first")) == "first\n"
    assert await bench.output(previous=True) == ""
    bench.start(shell("echo second"), 1)
    assert [await bench.output(follow=True, previous=each) for each in (True, False)] == [
        "first\n",
        "second\n",
    ]


async def test_a_start_error_does_not_show_what_a_variable_holds(bench):
    container = {"name": "main", "command": ["$(A)"], "env": [{"name": "A", "value": "private"}]}
    assert await bench.say(container) == 'cannot run "$(A)": executable file not found in $PATH'
