"""A local cluster's or a machine's folder: its layout, and the settings that are kept between starts."""

import contextlib
import fcntl
import json
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TypeAlias

from berth.client.connection import UNFINISHED_RESTORE
from berth.errors import BerthError, Invalid
from berth.util import files
from berth_deploy import ports
from berth_deploy.cluster_spec import ClusterSpec

# Covers the folder's layout and every file that the launcher writes in it.
FORMAT = 2
# The names of the cluster's CA and of etcd's CA in the `pki` folder.
AUTHORITIES = ("ca", "etcd-ca")

# Takes a line of progress for the user.
Progress: TypeAlias = Callable[[str], None]


@dataclass(frozen=True)
class Settings:
    spec: ClusterSpec = field(default_factory=ClusterSpec)
    ports: dict[str, int] = field(default_factory=dict)
    # Nodes that an earlier spec had, and whose Node objects are still to be deleted.
    retired_nodes: list[str] = field(default_factory=list)

    def address(self, port_name: str) -> str:
        return f"{ports.HOST}:{self.ports[port_name]}"

    def addresses(self, role: str, port: Callable[[str], str] = str) -> tuple[str, ...]:
        """Of each process's main port, or of another `port` if the cluster has it yet."""
        return tuple(self.address(name) for name in map(port, self.spec.names(role)) if name in self.ports)


class Home:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.settings_file = path / "cluster.json"
        # In place of the settings, in a folder that `berth init` or `berth join` has prepared.
        self.machine_file = path / "machine.json"
        self.client_file = path / "client.json"
        self.scheduler_file = path / "scheduler.json"
        self.pki = path / "pki"
        self.etcd = path / "etcd"
        self.nodes = path / "nodes"
        self.volumes = path / "volumes"
        self.logs = path / "logs"
        self.run = path / "run"
        self.encryption_keys = self.pki / "encryption.json"
        # Opens the keys that a rotation sends to this machine. It is in no bundle and no backup.
        self.machine_key = self.pki / "machine.key"
        # Beside the folder, since a restore begins by emptying that.
        self.backups = path.parent / f"{path.name}-backups"
        # What `berth restore` leaves for the first API server to put into an empty etcd.
        self.seed = self.etcd / "seed"
        # The first file that `berth restore` writes, and which it deletes once all the others are there.
        self.unfinished_restore = path / UNFINISHED_RESTORE
        # Exists while `berth reset` is deleting the folder's contents.
        self.unfinished_reset = path / "reset-unfinished"
        self._folders = (self.pki, self.etcd, self.nodes, self.volumes, self.logs, self.run)
        self.contents = (self.client_file, self.scheduler_file, *self._folders)

    def log(self, process: str) -> Path:
        return self.logs / f"{process}.log"

    def audit_log(self, api_server: str) -> Path:
        return self.logs / f"{api_server}.audit"

    def connection_file(self, process: str) -> Path:
        """How a process reaches what it depends on: etcd for an API server, else the API servers."""
        return self.pki / f"{process}.json"

    @property
    def has_data(self) -> bool:
        return any(self.etcd.glob("*/member"))

    @property
    def is_restored(self) -> bool:
        """Whether `berth restore` has filled this folder, and nothing has run in it since."""
        return self.seed.exists() and not self.has_data

    def require_complete(self) -> None:
        markers = {"`berth reset` of": self.unfinished_reset, "`berth restore` into": self.unfinished_restore}
        for command, marker in markers.items():
            if os.path.lexists(marker):
                raise Invalid(
                    f"a {command} {self.path} has not finished: unless it is still running, run it again"
                )

    def load(self) -> Settings | None:
        """The stored settings; None if no local cluster was ever started here."""
        self.require_complete()
        self.require_local()
        return self.read_settings()

    def require_local(self) -> None:
        if os.path.lexists(self.machine_file):
            raise Invalid(
                f"{self.path} belongs to a machine whose services systemd runs: use `systemctl start` or "
                "`stop` with berth.target, and `berth status`. "
                "For a local cluster, set BERTH_HOME to another folder"
            )

    def read_settings(self) -> Settings | None:
        """`load`, whatever state the folder is in."""
        try:
            saved = json.loads(self.settings_file.read_bytes())
            if saved["format"] > FORMAT:
                raise Invalid(
                    f"{self.path} was written by a newer Berth (format {saved['format']}; "
                    f"this one reads {FORMAT}): upgrade this one"
                )
            spec = ClusterSpec(**saved["shape"])
            kept = {name: int(saved["ports"][name]) for name in ports.internal(spec)}
            # A port that this release has added is chosen at the next start.
            kept |= {name: int(port) for name, port in saved["ports"].items()}
            return Settings(spec, kept, [*map(str, saved["retired_nodes"])])
        except FileNotFoundError:
            return None
        except OSError as error:
            raise Invalid(f"cannot read {self.settings_file}: {error.strerror}") from error
        except (ValueError, KeyError, TypeError) as error:
            raise Invalid(
                f"{self.settings_file} is damaged, or is not Berth's ({error!r}): "
                "mend it, or set BERTH_HOME to another folder"
            ) from error

    def save(self, settings: Settings) -> None:
        saved = {"format": FORMAT, "shape": asdict(settings.spec), "ports": settings.ports}
        saved["retired_nodes"] = settings.retired_nodes
        files.write(self.settings_file, json.dumps(saved, indent=2) + "\n")
        for folder in self._folders:
            folder.mkdir(mode=0o700, exist_ok=True)

    def check_usable(self, progress: Progress, extra: Iterable[Path] = (), keep: Sequence[Path] = ()) -> None:
        """Check that a cluster can live in this folder without harm to what is in it.

        `extra` are further paths that will be written. Those in `keep` may exist already.
        """
        if self.settings_file.exists():
            if self.settings_file.stat().st_uid != os.geteuid():
                raise Invalid(f"the cluster in {self.path} is another user's: run this as that user")
            return
        ours = (*self.contents, *extra)
        restored = (self.pki, self.etcd, self.scheduler_file, self.volumes) if self.is_restored else ()
        in_the_way = [path.name for path in ours if os.path.lexists(path) and path not in (*restored, *keep)]
        if in_the_way:
            raise Invalid(
                f"{self.path} holds no cluster, but has {', '.join(in_the_way)}, which Berth would write to: "
                "set BERTH_HOME to an empty folder"
            )
        if {*self.path.iterdir()} - {*restored, *keep}:
            progress(f"{self.path} holds other files; they and its permissions are left as they are")
        elif self.path.stat().st_uid == os.geteuid():
            self.path.chmod(0o700)

    @contextlib.contextmanager
    def locked(self, progress: Progress) -> Iterator[None]:
        """Lock the folder, waiting for any other command that changes it."""
        descriptor = os.open(self.path, os.O_RDONLY | os.O_DIRECTORY)
        try:
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                progress("Waiting for another `berth` command in this folder to finish")
                fcntl.flock(descriptor, fcntl.LOCK_EX)
            yield
        finally:
            os.close(descriptor)

    @contextlib.contextmanager
    def wrapping_os_errors(self) -> Iterator[None]:
        """Turn the file system's errors into Berth's."""
        try:
            yield
        except FileExistsError as error:
            raise BerthError(f"cannot use {error.filename} for the cluster: it is not a folder") from error
        except OSError as error:
            raise BerthError(f"cannot use {error.filename or self.path}: {error.strerror}") from error
