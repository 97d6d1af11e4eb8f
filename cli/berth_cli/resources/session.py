"""One command's use of the cluster: connecting, finding and changing objects, and partial failure."""

from __future__ import annotations

import contextlib
import signal
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import typer

import berth
from berth.conventions import releases
from berth.errors import BerthError, Conflict, NotFound
from berth.machinery import objects
from berth.machinery.kinds import Object
from berth_cli import terminal
from berth_cli.parsing.options import DryRun
from berth_cli.resources.targets import Target, Targets

T = TypeVar("T")
# How long a command keeps retrying once it has reached the cluster: enough for an API server's restart.
RETRY_SECONDS = 60
_MOST_ERRORS = 100
_EDIT_ATTEMPTS = 20


class Failures:
    """Errors that don't stop a command. They are shown as they come, and make its exit status 1."""

    def __init__(self) -> None:
        self.count = 0

    def add(self, errors: Iterable[BerthError]) -> None:
        for error in errors:
            self.count += 1
            if self.count <= _MOST_ERRORS:
                terminal.note(f"error: {error}")

    def __enter__(self) -> Failures:
        return self

    def __exit__(self, raised: type[BaseException] | None, *_: object) -> None:
        if self.count > _MOST_ERRORS:
            terminal.note(f"error: {self.count - _MOST_ERRORS} more errors are not shown")
        if self.count and not raised:
            raise typer.Exit(1)


def connect() -> berth.Client:
    """Fail fast if the cluster is down. Otherwise return a client that retries through outages."""
    from berth.component import renewal

    with berth.Client(timeout=10, retry_for=0.7) as probe:
        try:
            review = probe.review()
        except berth.Unavailable:
            renewal.check_dates(probe.connection)
            raise
        try:
            if review.renewal_due:
                renewal.save(probe.connection, probe._call(renewal.CALL))
        except (BerthError, OSError) as error:
            terminal.note(f"Warning: cannot renew {probe.connection.certificate}: {error}")
    if why := releases.skew(releases.VERSION, review.cluster.version, "the API server"):
        terminal.note(f"Warning: {why}")
    return berth.Client(probe._servers.best_first, retry_for=RETRY_SECONDS)


class Session:
    def __init__(self, client: berth.Client, failures: Failures) -> None:
        self.client = client
        self.failures = failures

    def fetch(self, target: Target) -> list[Object]:
        return [*self._fetch_lazily(target)]

    def _fetch_lazily(self, target: Target) -> Iterable[Object]:
        kind, namespace, name, labels, fields = target
        if name:
            return [self.client.get(kind.resource, name, namespace)]
        return self.client._scan(kind.resource, namespace, labels, fields)[1]

    def find(self, targets: Targets, missing_ok: bool = False) -> list[Object]:
        """The objects that exist. Those that don't are failures."""
        return [*self.each(targets, missing_ok)]

    def each(self, targets: Targets, missing_ok: bool = False) -> Iterator[Object]:
        """`find`, for a caller that needs only one at a time."""
        self.failures.add(targets.skipped)
        for target in targets.wanted:
            try:
                yield from self._fetch_lazily(target)
            except NotFound as error:
                self.failures.add([] if missing_ok else [error])

    def find_some(self, targets: Targets) -> list[Object]:
        """`find`, with a note if there is nothing."""
        found = self.find(targets)
        if not found and not self.failures.count:
            terminal.note(targets.none_found)
        return found

    def edit(
        self, found: list[Object], change: Callable[[Object], str], dry_run: DryRun = DryRun.NONE
    ) -> list[Object]:
        """Update each object by `change`, which alters it in place and returns the word to report.

        Returns those for which that went well.
        """
        edited = []
        for obj in found:
            try:
                terminal.echo([f"{Target.of(obj)} {self.update(obj, change, dry_run)}{dry_run.suffix}"])
                edited.append(obj)
            except berth.Unavailable:
                raise
            except BerthError as error:
                self.failures.add([BerthError(f"{Target.of(obj)}: {error}")])
        return edited

    def update(self, obj: Object, change: Callable[[Object], T], dry_run: DryRun = DryRun.NONE) -> T:
        """Apply `change` to a copy and store it. On a conflict, reread the object and try again."""
        for _ in range(_EDIT_ATTEMPTS):
            changed = objects.copy(obj)
            outcome = change(changed)
            with contextlib.suppress(Conflict):
                if dry_run is not DryRun.CLIENT:
                    self.client.update(changed, dry_run=dry_run is DryRun.SERVER)
                return outcome
            [obj] = self.fetch(Target.of(obj))
        raise Conflict("others keep changing it: try again")


@contextlib.contextmanager
def start() -> Iterator[Session]:
    with Failures() as failures, connect() as client:
        yield Session(client, failures)


def interrupt_on_hang_up() -> None:
    """Have SIGTERM and SIGHUP end the command as Ctrl-C does, so that it tidies up. nohup is respected."""
    for ending in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(ending) is signal.SIG_DFL:
            signal.signal(ending, signal.default_int_handler)
