"""Runs the programs that configure the kernel's network."""

import asyncio
import json
import os
import shutil
from typing import Any

from berth.errors import BerthError

# By program, Debian's package.
PACKAGES = {"nft": "nftables", "ip": "iproute2", "bridge": "iproute2", "conntrack": "conntrack"}


class Failed(BerthError):
    """A program ended with an error."""


def find(program: str) -> str | None:
    return shutil.which(program, path=f"{os.environ.get('PATH', os.defpath)}:/usr/sbin:/sbin")


def missing_packages() -> list[str]:
    return sorted({package for program, package in PACKAGES.items() if not find(program)})


async def run(program: str, *arguments: str, script: str = "") -> str:
    if not (path := find(program)):
        raise Failed(f"{program} is not installed: it is in the package {PACKAGES[program]}")
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(path, *arguments, stdin=pipe, stdout=pipe, stderr=pipe)
    output, errors = await process.communicate(script.encode())
    if process.returncode:
        said = " ".join(errors[:300].decode(errors="replace").split())
        raise Failed(f"{program} failed: {said or process.returncode}")
    return output.decode(errors="replace")


async def ask(program: str, *arguments: str) -> Any:
    return json.loads(await run(program, "-j", *arguments) or "[]")
