"""`berth delete`."""

from __future__ import annotations

from typing import Annotated, Literal

from typer import Option

import berth
from berth import api
from berth.errors import BerthError, Invalid, NotFound
from berth.machinery.kinds import Object
from berth_cli import terminal
from berth_cli.parsing import options
from berth_cli.parsing.options import DryRun
from berth_cli.resources import session, targets, watching
from berth_cli.resources.targets import Target

Cascade = Literal["background", "foreground", "orphan"]


def delete(
    resources: options.Resources = None,
    namespace: options.Namespace = "",
    all_namespaces: options.AllNamespaces = False,
    everything: options.Everything = False,
    selector: options.Selector = "",
    field_selector: options.FieldSelector = "",
    files: options.Files = None,
    recursive: options.Recursive = False,
    cascade: Annotated[
        Cascade, Option(help="Delete dependents afterwards, delete them first, or keep them.")
    ] = "background",
    grace_period: options.GracePeriod = -1,
    now: Annotated[bool, Option("--now", help="The same as --grace-period=1.")] = False,
    force: Annotated[bool, Option("--force", help="Remove pods without waiting for their nodes.")] = False,
    wait: Annotated[bool, Option(help="Return only once the objects are gone.")] = True,
    timeout: options.Timeout = "0",
    ignore_not_found: options.IgnoreNotFound = False,
    dry_run: options.DryRunFlag = DryRun.NONE,
) -> None:
    """Delete objects, and wait until they are gone."""
    grace, limit = grace_seconds(grace_period, now, force), options.seconds(timeout)
    asked = targets.parse(
        resources,
        namespace,
        all_namespaces=all_namespaces,
        labels=selector,
        fields=field_selector,
        files=files,
        recursive=recursive,
        everything=everything,
    )
    with session.start() as cluster:
        found = cluster.find(asked, ignore_not_found)
        if not (found or cluster.failures.count or ignore_not_found):
            terminal.echo(["No resources found"])
        if found and force:
            terminal.note(
                "Warning: a forced deletion does not wait for processes to end. They may go on running."
            )

        deleted = {}
        for obj, error in zip(found, _delete(cluster.client, found, grace, cascade, dry_run), strict=True):
            # NotFound counts as deleted: the object just existed, so it went with its owner or namespace.
            if error and not isinstance(error, NotFound):
                cluster.failures.add([error])
            else:
                deleted[Target.of(obj)] = obj.metadata.uid
        terminal.echo(_report(target, force) + dry_run.suffix for target in deleted)

        def is_gone(target: Target, obj: Object) -> bool:
            return obj is None or obj.metadata.uid != deleted[target]

        if wait and dry_run is DryRun.NONE:
            left = watching.until(deleted, is_gone, limit if limit > 0 else None)
            cluster.failures.add(BerthError(f"timed out waiting for {target} to go") for target in left)


def grace_seconds(grace_period: int, now: bool, force: bool) -> int | None:
    """The grace period to ask for. Only `--force` gives 0, which does not wait for the node."""
    if now and grace_period >= 0:
        raise Invalid("--now and --grace-period cannot be specified together")
    if force and grace_period > 0:
        raise Invalid("--force and --grace-period greater than 0 cannot be specified together")
    if force:
        return 0
    return 1 if now else None if grace_period < 0 else max(grace_period, 1)


def _delete(
    client: berth.Client, found: list[Object], grace: int | None, cascade: Cascade, dry_run: DryRun
) -> list[BerthError | None]:
    if dry_run is DryRun.CLIENT:
        return [None] * len(found)
    deletions = [
        api.Deletion(
            kind=Target.of(obj).kind.resource,
            namespace=obj.metadata.namespace,
            name=obj.metadata.name,
            uid=obj.metadata.uid,
            grace_period_seconds=grace,
            propagation_policy=cascade.capitalize(),
        )
        for obj in found
    ]
    if dry_run is DryRun.SERVER:
        return [_dry_run(client, deletion) for deletion in deletions]
    return [result.error for result in client.delete_many(deletions)]


def _dry_run(client: berth.Client, deletion: api.Deletion) -> BerthError | None:
    try:
        client.delete(deletion.kind, deletion.name, deletion.namespace, uid=deletion.uid, dry_run=True)
    except berth.Unavailable:
        raise
    except BerthError as error:
        return error
    return None


def _report(target: Target, force: bool) -> str:
    where = f" from {target.namespace} namespace" if target.namespace else ""
    return f'{target.kind.qualified} "{target.name}" {"force deleted" if force else "deleted"}{where}'
