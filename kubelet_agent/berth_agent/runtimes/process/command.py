"""What a shim is told to run for a process container. No I/O."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from berth import api
from berth_agent.runtimes.process.identity import Identity
from berth_agent.runtimes.process.mount_view import Bind, is_within
from berth_agent.volumes.manager import RunOptions

PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
# Where a container finds its pod's folder if it could not get to the folder's own path.
SPARE_HOME = "/pod-home"


class View(NamedTuple):
    """The arguments of `mount_view.build`."""

    bubblewrap: str
    hidden: Sequence[str]
    binds: Sequence[Bind] = ()


class Command(NamedTuple):
    argv: list[str]
    # The program as the manifest spells it, for messages: expanded, it may hold a Secret.
    shown: str
    env: dict[str, str]
    home: str
    # Relative to `home`.
    cwd: str
    identity: Identity
    view: View | None
    cgroups: dict[str, dict[str, str]]
    oom_score: int = 0
    # Folders whose files, if `nobody` owns them, are given to the container's user before it starts.
    inherited: Sequence[str] = ()


def compose(
    pod: api.Pod,
    container: api.Container,
    setup: RunOptions,
    work: Path,
    identity: Identity,
    is_agents_user: bool,
    view: View | None,
    cgroups: dict[str, dict[str, str]],
) -> Command:
    """`work` is the pod's folder, and `view` what every pod of the node gets, if it has mount namespaces."""
    home = str(work)
    if view:
        binds = [(str(each.source), each.target, each.read_only) for each in setup.mounts]
        if not is_agents_user or any(is_within(home, mount.target) for mount in setup.mounts):
            home = SPARE_HOME
        view = view._replace(binds=[(str(work), home, False), *binds])
    env = {"PATH": PATH, "HOME": home, "HOSTNAME": pod.spec.hostname or pod.metadata.name, **setup.env}
    argv = [*setup.command, *setup.args]
    return Command(argv, container.command[0], env, home, container.working_dir, identity, view, cgroups)
