"""Puts the relay between a cluster's processes, and tells it which links are broken."""

from __future__ import annotations

import dataclasses
import json
import subprocess
from typing import IO

from berth.errors import BerthError
from berth_deploy import ports, programs
from berth_deploy.drills.relay import BrokenLink
from berth_deploy.home import Settings
from berth_deploy.programs import Program


class Network:
    """The relay listens on the ports that everyone knows, and the servers on `hidden` ones."""

    def __init__(self, settings: Settings, log: IO[bytes]) -> None:
        known = {f"known {name}": port for name, port in settings.ports.items()}
        self.hidden = Settings(settings.spec, ports.choose(settings.spec, known))
        relayed = ports.internal(settings.spec)
        self._moves = {settings.address(name): self.hidden.address(name) for name in relayed}
        targets = {settings.ports[name]: self.hidden.ports[name] for name in relayed}
        self._relay = subprocess.Popen(
            programs.python("-m", "berth_deploy.drills.relay", json.dumps(targets)),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            bufsize=0,
            start_new_session=True,
        )
        self.breaks: list[BrokenLink] = []
        self.set_breaks([])

    def behind_relay(self, program: Program) -> Program:
        def moved(word: str) -> str:
            address = word[word.rfind(ports.HOST) :]
            return word.replace(address, self._moves[address]) if word.startswith("--listen") else word

        return dataclasses.replace(program, command=[*map(moved, program.command)])

    def set_breaks(self, breaks: list[BrokenLink]) -> None:
        assert self._relay.stdin and self._relay.stdout
        self.breaks = breaks
        self._relay.stdin.write(json.dumps(breaks).encode() + b"\n")
        if not self._relay.stdout.readline():
            raise BerthError("the drill's relay has ended")

    def close(self) -> None:
        with self._relay:
            self._relay.kill()
