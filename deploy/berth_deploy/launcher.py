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
from berth_deploy.cluster_spec import ClusterSpec
from berth_deploy.home import Home, Progress, Settings
from berth_deploy.members import EtcdMembers
from berth_deploy.processes import SUPERVISOR
from berth_deploy.programs import Program
from berth_deploy.readiness import Readiness


def up(
    home: Home, update: Callable[[ClusterSpec], ClusterSpec], progress: Progress, config: str | None = None
) -> None:
    """Return once the cluster is ready. `update` turns the stored spec into the wanted one.

    `config` is the schedulers' configuration file: "" for the default, or None to keep the stored one.
    If it fails or is interrupted, a cluster that was stopped stays stopped, with its old configuration.
    """
    # Refuses bad flags before anything is written.
    nodes.check_runtime(update(ClusterSpec()))
    wanted = None if config is None else scheduler_config.checked(config)
    with home.wrapping_os_errors():
        home.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        with home.locked(progress):
            stored = home.load()
            home.check_usable(progress)
            stored = stored or Settings()
            spec = update(stored.spec)
            alive = processes.running(home)
            _check_change(home, stored.spec, spec, running=bool(alive))
            if not alive:
                nodes.check_runtime(spec)
            _restart_unfinished_members(home, stored.spec, progress)
            before = scheduler_config.stored(home)
            try:
                if SUPERVISOR in alive:
                    progress(f"The cluster in {home.path} is already running")
                    credentials.provide(home, stored)
                    scheduler_config.install(home, wanted or before, progress)
                    _finish(home, stored, progress)
                else:
                    _finish(home, _start(home, stored, spec, wanted or before, progress), progress)
            except BaseException:
                if not alive and processes.records(home):
                    progress("Stopping what was started")
                    # The first error is the one to show.
                    with contextlib.suppress(BerthError):
                        shutdown.stop(home, progress)
                if scheduler_config.stored(home) != before:
                    progress("Going back to the schedulers' earlier configuration")
                    scheduler_config.install(home, before, progress)
                raise


def _check_change(home: Home, before: ClusterSpec, after: ClusterSpec, running: bool) -> None:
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


def _restart_unfinished_members(home: Home, spec: ClusterSpec, progress: Progress) -> None:
    for member in spec.names("etcd"):
        if etcd.has_empty_log(home, member):
            if running := processes.running(home).get(member):
                processes.end([running], grace=0)
            etcd.discard_if_empty(home, member, progress)


def _start(home: Home, stored: Settings, spec: ClusterSpec, config: bytes, progress: Progress) -> Settings:
    """Prepare the folder and start a supervisor, which adopts whatever still runs."""
    binary = etcd_binary.find(progress, etcd_binary.of_data(home))
    survivors = processes.running(home)
    progress(f"{'Resuming' if survivors else 'Starting'} the cluster in {home.path}")
    chosen = ports.choose(spec, stored.ports, running=survivors)
    moved = [name for name, port in stored.ports.items() if chosen.get(name, port) != port]
    peers = [ports.peer(member) for member in spec.names("etcd")]
    if len(peers) > 1 and set(peers) <= set(moved) and home.has_data:
        taken = ", ".join(str(stored.ports[peer]) for peer in peers)
        raise BerthError(f"etcd's members find each other on ports {taken}, which are all taken: free one")
    for name in moved:
        progress(f"Port {stored.ports[name]} is taken, so {name} moves to {chosen[name]}")
    if moved or not survivors:
        processes.stop(survivors.values())  # They were started with the old ports.
        processes.forget(home)
    if stored.spec.cri != spec.cri:
        # A cluster that died without `berth down` has left containers in its earlier runtime.
        Shutdown(progress).stop_pods(nodes.state_folders(home))

    had = {*stored.retired_nodes, *(stored.spec.agents if home.has_data or home.is_restored else ())}
    settings = Settings(spec, chosen, sorted(had - spec.agents.keys()))
    home.save(settings)
    etcd_binary.adopt(home, binary, progress)
    targets.write(home, settings)
    credentials.provide(home, settings)
    scheduler_config.install(home, config, progress)
    command = programs.python("-m", "berth_deploy.supervisor", "--home", home.path, "--etcd", binary)
    processes.start(home, Program(SUPERVISOR, SUPERVISOR, command))
    return settings


def _finish(home: Home, settings: Settings, progress: Progress) -> None:
    scheduler_config.describe(home, progress)
    connection = Connection.load(home.client_file)
    with Client(connection, timeout=10, retry_for=0) as client, EtcdMembers(home, settings) as members:
        Readiness(home, settings, client, members).wait(progress)
    with Client(connection) as client:
        default_class.offer(client)
        if retired := settings.retired_nodes:
            progress(f"Deleting the nodes that this cluster no longer has ({len(retired)})")
            nodes.retire(home, client, set(retired), progress)
            home.save(dataclasses.replace(settings, retired_nodes=[]))
