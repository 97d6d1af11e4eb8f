"""A machine in QEMU, under software emulation. Commands reach it through QEMU's guest agent."""

import base64
import contextlib
import json
import os
import platform
import shutil
import socket
import subprocess

from tests import support
from tests.support import eventually
from tests.vm import image

BOOT_SECONDS = COMMAND_SECONDS = 600
_PACKAGES = {"qemu-system-x86_64": "qemu-system-x86", "debootstrap": "debootstrap", "mkfs.ext4": "e2fsprogs"}


def lack():
    """Why there can be no such machine here, or None."""
    if os.geteuid() or platform.machine() != "x86_64":
        return "building the disk needs root, on x86-64"
    if missing := [package for program, package in _PACKAGES.items() if not shutil.which(program)]:
        return f"not installed: apt-get install {' '.join(missing)}"
    return None


class Guest:
    def __init__(self, channel):
        self._channel = channel

    def _ask(self, command, timeout=COMMAND_SECONDS, **arguments):
        with socket.socket(socket.AF_UNIX) as link:
            link.settimeout(timeout)
            link.connect(str(self._channel))
            # The id tells our answer from one to an earlier question that timed out.
            asked = {"execute": command, "arguments": arguments, "id": os.urandom(8).hex()}
            link.sendall(json.dumps(asked).encode() + b"\n")
            answers = map(json.loads, link.makefile("rb"))
            return next(each for each in answers if each.get("id") == asked["id"])["return"]

    def answers(self):
        with contextlib.suppress(OSError, StopIteration):
            return self._ask("guest-ping", timeout=2) == {}
        return False

    def run(self, name, script, check=True, input=b""):
        """As `run` of `network.machines`."""
        words = ["-ec", f"set -o pipefail; export HOME=/root; cd /root/berth\n{script}"]
        more = {"capture-output": True, "input-data": base64.b64encode(input or b"\n").decode()}
        pid = self._ask("guest-exec", path="/bin/bash", arg=words, **more)["pid"]

        def ended():
            said = self._ask("guest-exec-status", pid=pid)
            return said["exited"] and said

        said = eventually(ended, COMMAND_SECONDS)
        out, errors = (base64.b64decode(said.get(f"{each}-data", "")).decode() for each in ("out", "err"))
        assert not check or said.get("exitcode") == 0, f"on {name}:\n{script}\n{out}{errors}"
        return out

    def reboot(self):
        def is_back():
            with contextlib.suppress(OSError, KeyError):
                return self.answers() and self._boot_id() != before

        before = self._boot_id()
        self.run("", "systemd-run --on-active=1 --timer-property=AccuracySec=1ms systemctl reboot")
        eventually(is_back, BOOT_SECONDS)

    def _boot_id(self):
        handle = self._ask("guest-file-open", timeout=5, path="/proc/sys/kernel/random/boot_id")
        text = self._ask("guest-file-read", timeout=5, handle=handle)["buf-b64"]
        self._ask("guest-file-close", timeout=5, handle=handle)
        return text


@contextlib.contextmanager
def machine(folder):
    """Its console, with the journal, is among the logs that a failed test shows."""
    disk, channel = folder / "disk.img", folder / "agent.sock"
    kernel, initrd = image.build(disk)
    (folder / "logs").mkdir()
    command = [
        *("qemu-system-x86_64", "-nodefaults", "-display", "none", "-nic", "none"),
        *(
            "-accel",
            "tcg",
            "-cpu",
            "Nehalem",
            "-smp",
            "2",
            "-m",
            "4096",
            "-kernel",
            kernel,
            "-initrd",
            initrd,
        ),
        *(
            "-append",
            "root=/dev/vda rw console=ttyS0 quiet mitigations=off systemd.journald.forward_to_console",
        ),
        *("-drive", f"file={disk},format=raw,if=virtio,cache=unsafe", "-device", "virtio-rng-pci"),
        *("-serial", f"file:{folder}/logs/console.log"),
        *("-chardev", f"socket,id=agent,path={channel},server=on,wait=off", "-device", "virtio-serial"),
        *("-device", "virtserialport,chardev=agent,name=org.qemu.guest_agent.0"),
    ]
    with contextlib.ExitStack() as stack:
        stack.callback(disk.unlink)
        # It ends with the tests, even if those are killed.
        qemu = subprocess.Popen(["setpriv", "--pdeathsig", "KILL", *command], stdin=subprocess.DEVNULL)
        stack.callback(stack.enter_context(qemu).kill)
        support.homes_in_use.append(folder)
        stack.callback(support.homes_in_use.remove, folder)
        guest = Guest(channel)
        eventually(guest.answers, BOOT_SECONDS)
        yield guest
