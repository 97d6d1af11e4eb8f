"""Calling a function in a process that gets SIGKILL just before one of its changes to a folder.

Each is forked from this module, run as a program that keeps its imports, so that it takes milliseconds.
"""

import contextlib
import os
import pickle
import signal
import subprocess
import sys

_CHANGES = ("os.mkdir", "os.rename", "os.remove", "os.rmdir")


@contextlib.contextmanager
def killer():
    """Yields `is_killed_after`, which is False if the function returned first."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen([sys.executable, "-P", "-B", __file__], **pipes) as parent:

        def is_killed_after(changes, function, *arguments):
            pickle.dump((changes, dict(os.environ), function, arguments), parent.stdin)
            status = int(parent.stdout.readline())
            assert status in (0, -signal.SIGKILL)
            return bool(status)

        yield is_killed_after


def _call(changes, environment, function, arguments):
    def count(event, details):
        nonlocal changes
        if event in _CHANGES or (event == "open" and details[2] & os.O_CREAT):
            changes -= 1
            if changes < 0:
                os.kill(os.getpid(), signal.SIGKILL)

    os.dup2(2, 1)
    os.environ.update(environment)
    sys.addaudithook(count)
    function(*arguments)
    os._exit(0)


if __name__ == "__main__":
    while sys.stdin.buffer.peek():
        call = pickle.load(sys.stdin.buffer)
        if not (child := os.fork()):
            _call(*call)
        print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]), flush=True)
