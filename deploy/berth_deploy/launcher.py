"""Starting a local cluster."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Callable

from berth import Client
from berth.client.connection import Connection
from berth.errors import BerthError, Invalid
from berth.util.wording import counted
from berth_agent.shutdown import Shutdown
from berth_deploy import (
    credentials,
    default_class,
    etcd,
    etcd_binary,
    nodes,
    ports,
    processes,
    programs,
    scheduler_config,
    shutdown,
    targets,
)
from berth_deploy.home import Home, Say, Settings
from berth_deploy.members import Members
from berth_deploy.processes import SUPERVISOR
from berth_deploy.programs import Program
from berth_deploy.readiness import Readiness
from berth_deploy.shape import Shape


def up(home: Home, reshape: Callable[[Shape], Shape], say: Say, config: str | None = None) -> None:
    """Return once the cluster is ready. `reshape` turns the stored shape into the one wanted.

    `config` is the schedulers' configuration file: "" for the default, or None to keep the stored one.
    If it fails or is interrupted, a cluster that was stopped is left stopped, and the stored one stays.
    """
    # Refuses bad flags before anything is written.
    nodes.check_runtime(reshape(Shape()))
    wanted = None if config is None else scheduler_config.checked(config)
    with home.explained():
        home.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        with home.locked(say):
            stored = home.load()
            home.claim(say)
            stored = stored or Settings()
            shape = reshape(stored.shape)
            alive = processes.living(home)
            _check_change(home, stored.shape, shape, running=bool(alive))
            if not alive:
                nodes.check_runtime(shape)
            _restart_unfinished_members(home, stored.shape, say)
            before = scheduler_config.stored(home)
            try:
                if SUPERVISOR in alive:
                    say(f"The cluster in {home.path} is already running")
                    credentials.provide(home, stored)
                    scheduler_config.install(home, wanted or before, say)
                    _finish(home, stored, say)
                else:
                    _finish(home, _start(home, stored, shape, wanted or before, say), say)
            except BaseException:
                if not alive and processes.records(home):
                    say("Stopping what was started")
                    # The first error is the one to show.
                    with contextlib.suppress(BerthError):
                        shutdown.stop(home, say)
                if scheduler_config.stored(home) != before:
                    say("Going back to the schedulers' earlier configuration")
                    scheduler_config.install(home, before, say)
                raise


def _check_change(home: Home, before: Shape, after: Shape, running: bool) -> None:
    if after.etcds != before.etcds and home.has_data:
        raise Invalid(
            f"the cluster in {home.path} was made without --ha, and its etcd cannot gain members. "
            "Set BERTH_HOME to another folder, or delete this cluster and its data with `berth reset`"
        )
    if after != before and running:
        raise Invalid(
            f"the cluster in {home.path} is running with other settings: "
            "run `berth down` first, which keeps the data"
        )
    for node in reversed(before.real_node_names[after.nodes :]):
        if held := sorted(each.name for each in (home.volumes / node).glob("[!.]*")):
            raise Invalid(
                f"--nodes {after.nodes} would remove {node}, and no other node can reach its "
                f"{counted(len(held), 'volume')}, such as {home.volumes / node / held[0]}. "
                "Run `berth up` without --nodes and delete the claims (see `berth get pv`), "
                f"or move the data out of {home.volumes / node}"
            )


def _restart_unfinished_members(home: Home, shape: Shape, say: Say) -> None:
    for member in shape.names("etcd"):
        if etcd.has_empty_log(home, member):
            if running := processes.living(home).get(member):
                processes.end([running], grace=0)
            etcd.discard_if_empty(home, member, say)


def _start(home: Home, stored: Settings, shape: Shape, config: bytes, say: Say) -> Settings:
    """Prepare the folder and start a supervisor, which adopts whatever still runs."""
    binary = etcd_binary.find(say, etcd_binary.of_data(home))
    survivors = processes.living(home)
    say(f"{'Resuming' if survivors else 'Starting'} the cluster in {home.path}")
    chosen = ports.choose(shape, stored.ports, running=survivors)
    moved = [name for name, port in stored.ports.items() if chosen.get(name, port) != port]
    peers = [ports.peer(member) for member in shape.names("etcd")]
    if len(peers) > 1 and set(peers) <= set(moved) and home.has_data:
        taken = ", ".join(str(stored.ports[peer]) for peer in peers)
        raise BerthError(f"etcd's members find each other on ports {taken}, which are all taken: free one")
    for name in moved:
        say(f"Port {stored.ports[name]} is taken, so {name} moves to {chosen[name]}")
    if moved or not survivors:
        processes.stop(survivors.values())  # They know only the old ports.
        processes.forget(home)
    if stored.shape.cri != shape.cri:
        # A cluster that died without `berth down` has left containers in its earlier runtime.
        Shutdown(say).stop_pods(nodes.state_folders(home))

    had = {*stored.retired_nodes, *(stored.shape.agents if home.has_data or home.is_restored else ())}
    settings = Settings(shape, chosen, sorted(had - shape.agents.keys()))
    home.save(settings)
    etcd_binary.adopt(home, binary, say)
    targets.write(home, settings)
    credentials.provide(home, settings)
    scheduler_config.install(home, config, say)
    command = programs.python("-m", "berth_deploy.supervisor", "--home", home.path, "--etcd", binary)
    processes.start(home, Program(SUPERVISOR, SUPERVISOR, command))
    return settings


def _finish(home: Home, settings: Settings, say: Say) -> None:
    scheduler_config.describe(home, say)
    connection = Connection.load(home.client_file)
    with Client(connection, timeout=10, retry_for=0) as client, Members(home, settings) as members:
        Readiness(home, settings, client, members).wait(say)
    with Client(connection) as client:
        default_class.offer(client)
    if retired := settings.retired_nodes:
        say(f"Deleting the nodes that this cluster no longer has ({len(retired)})")
        with Client(connection) as client:
            nodes.retire(home, client, set(retired), say)
        home.save(dataclasses.replace(settings, retired_nodes=[]))
