"""As much of systemd as the docs use, for where it isn't running. What ends is not restarted."""

import contextlib
import os
import shlex
import subprocess
import sys
from pathlib import Path

import psutil

_INSTALLED, _RUNNING = Path("/etc/systemd/system"), Path("/run/services")


def values(unit, key):
    return [line.partition("=")[2] for line in unit.read_text().splitlines() if line.startswith(f"{key}=")]


def services(unit):
    """The unit itself, or those that a target wants and the machine has."""
    if unit.suffix != ".target":
        return [unit.with_suffix(".service")]
    wanted = (unit.with_name(name) for line in values(unit, "Wants") for name in line.split())
    return [each for each in wanted if each.exists() and values(each, "ExecStart")]


def spawn(unit, logs):
    """Run a service's ExecStart, with no variables but those of its files."""
    variables = {"PATH": "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin"}
    if machines := os.environ.get("FOLDER"):
        # So that a service which calls systemctl gets this one.
        variables = {"PATH": f"{machines}/bin:{variables['PATH']}", "FOLDER": machines, "LOGS": str(logs)}
    for file in values(unit, "EnvironmentFile"):
        lines = Path(file.removeprefix("-")).read_text().splitlines()
        variables |= dict(line.split("=", 1) for line in lines if not line.startswith("#"))
    [command] = values(unit, "ExecStart")
    with (logs / f"{os.uname().nodename}-{unit.stem}.log").open("ab") as log:
        return subprocess.Popen(
            shlex.split(command),
            env=variables,
            cwd="/",
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )


def stop(unit):
    record = _RUNNING / unit.name
    with contextlib.suppress(FileNotFoundError, psutil.NoSuchProcess):
        pid = int(record.read_text())
        record.unlink()
        main = psutil.Process(pid)
        doomed = [main] if values(unit, "KillMode") == ["process"] else [main, *main.children(recursive=True)]
        for process in doomed:
            process.terminate()
        assert not psutil.wait_procs(doomed, timeout=30)[1], f"{unit.name} ignores SIGTERM"


def show(unit):
    record = _RUNNING / unit
    pid = int(record.read_text()) if record.exists() else 0
    is_up = pid and psutil.pid_exists(pid)
    print(f"MainPID={pid if is_up else 0}\nSubState={'running' if is_up else 'dead'}\nNRestarts=0")


def systemctl(verb, *words):
    verb = {"enable": "start", "disable": "stop"}[verb] if "--now" in words else verb
    assert verb in ("daemon-reload", "start", "stop", "restart")
    units = [each for word in words if not word.startswith("--") for each in services(_INSTALLED / word)]
    if verb != "start":
        for unit in reversed(units):
            stop(unit)
    if verb != "stop":
        _RUNNING.mkdir(exist_ok=True)
        for unit in units:
            if not (record := _RUNNING / unit.name).exists():
                record.write_text(str(spawn(unit, Path(os.environ["LOGS"])).pid))


if __name__ == "__main__":
    words = sys.argv[1:]
    if words[0] == "show":
        show(words[-1])
    elif "--no-block" in words:
        # The caller may be among those that are stopped, with all its children.
        words.remove("--no-block")
        subprocess.run(["sh", "-c", 'setsid --fork systemctl "$@" >/dev/null 2>&1', "sh", *words])
    else:
        systemctl(*words)
