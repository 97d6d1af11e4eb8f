"""Pods, nodes and runs for the agent's tests."""

import sys

import psutil

from berth.machinery import codec
from berth_agent.runtime import Attempt, Exit, Run


def manifest(name="pod", *containers, metadata=None, **spec):
    containers = list(containers) or [{"name": "main", "image": "example"}]
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, **(metadata or {})},
        "spec": {"containers": containers, **spec},
    }


def pod(*args, **kwargs):
    return codec.from_manifest(manifest(*args, **kwargs))


def shell(script, name="main", **fields):
    return {"name": name, "command": ["sh", "-c", script], **fields}


def python(script, name="main", **fields):
    return {"name": name, "command": [sys.executable, "-S", "-u", "-c", script], **fields}


def asking(**requests):
    return {"name": "main", "image": "example", "resources": {"requests": requests}}


def starting(number=0):
    return Run(f"run-{number}", Attempt(number), None)


def running(number=0, since=0):
    return Run(f"run-{number}", Attempt(number), since)


def exited(code, at=100, *, since=99, number=0, streak=0, interrupted=False):
    exit = Exit(code, at, "Error" if code else "Completed", interrupted=interrupted)
    return Run(f"run-{number}", Attempt(number, streak), since, exit)


def is_alive(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
