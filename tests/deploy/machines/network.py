"""Machines made of namespaces, on a bridge that is in a namespace too. Nothing leads out of it."""

import contextlib
import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import psutil

from tests import support

CHECKOUT = Path(__file__).parents[3]

# Process 1, which reaps orphans. When its input ends, even if the tests were killed, so does everything.
_SWITCH = """set -e
ip link add switch type bridge
ip link set switch up
for machine in "$@"; do
  name=${machine%=*}
  read -r pid < <(unshare --mount --net --uts bash -ec '
    for folder in /run /var/lib /etc/systemd/system; do mount -t tmpfs -o mode=755 tmpfs $folder; done
    hostname $0; ip link set lo up; echo $$; exec sleep infinity' $name)
  echo $pid >"$FOLDER/$name.pid"
  ip link add $name type veth peer name eth0 netns $pid
  ip link set $name master switch up
  nsenter --target $pid --net sh -ec "ip address add ${machine#*=}/24 dev eth0; ip link set eth0 up"
done
echo ready
read -r line || true
"""
_COMMANDS = {
    "ssh": 'name=$1; shift; exec nsenter --target "$(cat "$FOLDER/$name.pid")" -m -n -u bash -ec "$*"',
    "systemctl": f'exec {shlex.join([sys.executable, str(Path(__file__).with_name("systemctl.py"))])} "$@"',
    "berth": f'exec "${{PYTHON:-{sys.executable}}}" -P -m berth_cli "$@"',
}


def lack():
    """Why there can be no such machines here, or None."""
    if os.geteuid():
        return "making network namespaces needs root"
    if missing := [each for each in ("unshare", "nsenter", "ip", "nft", "bwrap") if not shutil.which(each)]:
        return f"not installed: {', '.join(missing)}"
    tried = subprocess.run(["unshare", "-mnupf", "--mount-proc", "true"], capture_output=True, text=True)
    return f"cannot make namespaces: {tried.stderr.strip()}" if tried.returncode else None


@contextlib.contextmanager
def machines(folder, addresses):
    """Yields `run(name, script)`, which returns the script's output. Each has its own /var/lib and /run."""
    for each in ("bin", "logs"):
        (folder / each).mkdir()
    for name, script in _COMMANDS.items():
        (folder / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
        (folder / "bin" / name).chmod(0o755)
    variables = {
        "PATH": f"{folder / 'bin'}:{os.environ['PATH']}",
        "FOLDER": str(folder),
        "LOGS": str(folder / "logs"),
        "BERTH_ETCD": str(support.etcd_path()),
    }
    command = ["unshare", "-mnpf", "--mount-proc", "bash", "-c", _SWITCH, "switch"]
    command += [f"{name}={address}" for name, address in addresses.items()]
    with subprocess.Popen(
        command, env=variables, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True
    ) as switch:
        assert switch.stdout.readline() == b"ready\n"
        [first] = psutil.Process(switch.pid).children()

        def run(name, script, check=True):
            enter = ["nsenter", f"--target={first.pid}", "-m", "-n", "-p", folder / "bin/ssh", name]
            done = subprocess.run(
                [*enter, f"set -o pipefail; cd {shlex.quote(str(CHECKOUT))}\n{script}"],
                env=variables,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                timeout=400,
            )
            assert not (check and done.returncode), f"on {name}:\n{script}\n{done.stdout}{done.stderr}"
            return done.stdout

        support.homes_in_use.append(folder)
        try:
            yield run
        finally:
            support.homes_in_use.remove(folder)
