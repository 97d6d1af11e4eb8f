"""`berth rollout`."""

from __future__ import annotations

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Annotated, Literal, get_args

from typer import Argument, Option

import berth
from berth import api
from berth.columns.table import NONE
from berth.conventions import revisions
from berth.errors import BerthError, Invalid, NotFound
from berth.machinery.kinds import Object
from berth_cli import terminal
from berth_cli.output import rollout_progress
from berth_cli.output.descriptions import layout, pod
from berth_cli.output.rollout_progress import Workload
from berth_cli.parsing import options
from berth_cli.resources import pods, session, targets, watching
from berth_cli.resources.targets import Target

_RESTARTED_AT = "kubectl.kubernetes.io/restartedAt"
Verb = Literal["status", "history", "undo", "restart", "pause", "resume"]


def rollout(
    verb: Annotated[Verb, Argument(metavar="VERB", help=f"One of: {', '.join(get_args(Verb))}.")],
    resources: options.Resources = None,
    revision: Annotated[
        int | None,
        Option(metavar="N", min=0, help="history: show its template. status: fail if another runs."),
    ] = None,
    to_revision: Annotated[
        int | None, Option(metavar="N", min=0, help="undo: where to go back to, if not the one before.")
    ] = None,
    timeout: Annotated[
        str | None, Option(metavar="DURATION", help="status: how long to wait, if not for ever.")
    ] = None,
    watch: Annotated[
        bool | None, Option("--watch/--no-watch", "-w", help="status: wait for the end, as by default.")
    ] = None,
    namespace: options.Namespace = "",
    selector: options.Selector = "",
    files: options.Files = None,
    recursive: options.Recursive = False,
) -> None:
    """Follow, undo or restart a workload's rollout.

    It takes Deployments, DaemonSets and StatefulSets. Only a Deployment can be paused and resumed.
    """
    for flag, value, verbs in (
        ("--revision", revision, ("status", "history")),
        ("--to-revision", to_revision, ("undo",)),
        ("--timeout", timeout, ("status",)),
        ("--watch", watch, ("status",)),
    ):
        if value is not None and verb not in verbs:
            raise Invalid(f"{flag} is for rollout {' and '.join(verbs)}, not for rollout {verb}")
    seconds = options.seconds(timeout or "0")
    if not (resources or files):
        raise Invalid(f"name a workload, as in `berth rollout {verb} deployment/NAME`")
    asked = targets.parse(resources, namespace, labels=selector, files=files, recursive=recursive)
    # A manifest often holds a Service or the like beside its workload.
    strays = [each for each in asked.wanted if not issubclass(each.kind.message, Workload)]
    if strays and (not files or strays == asked.wanted):
        raise Invalid(f"{strays[0].kind.plural} have no rollout: name a Deployment, DaemonSet or StatefulSet")
    asked.wanted = [each for each in asked.wanted if each not in strays]

    with session.start() as cluster:
        found, client = cluster.find_some(asked), cluster.client
        if verb == "status":
            _status(cluster, found, revision, watch is not False, seconds if seconds > 0 else None)
        elif verb == "history":
            for obj in found:
                try:
                    terminal.echo(history(obj, _records(obj, client), revision))
                except NotFound as error:
                    cluster.failures.add([NotFound(f"{Target.of(obj)}: {error}")])
        else:
            changes: dict[Verb, Callable[[Object], str]] = {
                "undo": lambda obj: undo(obj, _records(obj, client), to_revision),
                "restart": lambda obj: restart(obj, datetime.now(UTC)),
                "pause": lambda obj: set_paused(obj, True),
                "resume": lambda obj: set_paused(obj, False),
            }
            cluster.edit(found, changes[verb])


def _records(obj: Workload, client: berth.Client) -> dict[int, revisions.Record]:
    """The workload's ReplicaSets or ControllerRevisions by revision number, oldest first."""
    kind = "replicasets" if isinstance(obj, api.Deployment) else "controllerrevisions"
    found = sorted(pods.controlled(obj, kind, client), key=revisions.number)
    return {revisions.number(record): record for record in found}


def _status(
    cluster: session.Session, found: list[Workload], revision: int | None, watch: bool, limit: float | None
) -> None:
    uids = {Target.of(obj): obj.metadata.uid for obj in found}
    said: dict[Target, str] = {}

    def is_over(target: Target, obj: Workload | None) -> bool:
        try:
            if obj is None or obj.metadata.uid != uids[target]:
                raise NotFound(f"{target} has been deleted")
            if revision and rollout_progress.is_observed(obj):
                running = max(_records(obj, cluster.client), default=0)
                if running != revision:
                    raise Invalid(
                        f"desired revision ({revision}) is different from the running revision ({running})"
                    )
            line, done = rollout_progress.of(obj)
        except BerthError as error:
            cluster.failures.add([error])
            return True
        if said.get(target) != line:
            said[target] = line
            terminal.echo([line])
        return done or not watch

    late = watching.until(uids, is_over, limit)
    cluster.failures.add(BerthError(f"timed out waiting for the condition on {target}") for target in late)


def history(obj: Workload, records: dict[int, revisions.Record], revision: int | None) -> list[str]:
    if revision:
        section: layout.Section = {"Pod Template": pod.template(revisions.template(_pick(records, revision)))}
        return [f"{Target.of(obj)} with revision #{revision}", *layout.render(section), ""]
    rows = [
        (number, each.metadata.annotations.get(revisions.CHANGE_CAUSE) or NONE)
        for number, each in records.items()
    ]
    table = terminal.TabWriter().lines([("REVISION", "CHANGE-CAUSE"), *rows])
    return [str(Target.of(obj)), *(table if rows else ["No rollout history found."]), ""]


def undo(obj: Workload, records: dict[int, revisions.Record], revision: int | None) -> str:
    """Put an earlier template back: by default the latest that differs from the present one."""
    _refuse_paused(obj, "roll back")
    present = revisions.as_data(revisions.without_hash(obj.spec.template))

    def differs(record: revisions.Record) -> bool:
        return revisions.as_data(revisions.without_hash(revisions.template(record))) != present

    record = _pick(records, revision) if revision else next(filter(differs, reversed(records.values())), None)
    if record is None:
        raise NotFound("no rollout history found: it has no earlier revision")
    if not differs(record):
        return f"skipped rollback (current template already matches revision {revision})"
    obj.spec.template.CopyFrom(revisions.template(record))
    if isinstance(obj, api.Deployment):
        # Restore the annotations too, or the controller would copy the current change-cause to the earlier
        # ReplicaSet.
        for key in revisions.copied_annotations(obj):
            del obj.metadata.annotations[key]
        obj.metadata.annotations.update(revisions.copied_annotations(record))
    return "rolled back"


def restart(obj: Workload, now: datetime) -> str:
    _refuse_paused(obj, "restart")
    # To the microsecond, so that every restart changes the template.
    obj.spec.template.metadata.annotations[_RESTARTED_AT] = now.strftime("%Y-%m-%dT%H:%M:%S.%fZ")
    return "restarted"


def set_paused(obj: Workload, paused: bool) -> str:
    if not isinstance(obj, api.Deployment):
        raise Invalid(
            "only a Deployment can be paused and resumed: use the OnDelete strategy to hold updates back"
        )
    if obj.spec.paused == paused:
        raise Invalid("it is already paused" if paused else "it is not paused")
    obj.spec.paused = paused
    return "paused" if paused else "resumed"


def _pick(records: dict[int, revisions.Record], revision: int) -> revisions.Record:
    if revision not in records:
        known = ", ".join(map(str, records)) or "none"
        raise NotFound(f"unable to find the specified revision {revision}: its history has {known}")
    return records[revision]


def _refuse_paused(obj: Workload, action: str) -> None:
    if isinstance(obj, api.Deployment) and obj.spec.paused:
        raise Invalid(f"cannot {action} a paused deployment: run `berth rollout resume` first")
