"""`berth describe`."""

import time

from berth.errors import NotFound
from berth.machinery.kinds import Object
from berth_cli import terminal
from berth_cli.output import descriptions
from berth_cli.parsing import options
from berth_cli.resources import session, targets
from berth_cli.resources.targets import Target


def describe(
    resources: options.Resources = None,
    namespace: options.Namespace = "",
    all_namespaces: options.AllNamespaces = False,
    selector: options.Selector = "",
    files: options.Files = None,
    recursive: options.Recursive = False,
) -> None:
    """Show objects in detail, with their events.

    A name that no object has is taken as the start of a name.
    """
    asked = targets.parse(
        resources, namespace, all_namespaces=all_namespaces, labels=selector, files=files, recursive=recursive
    )
    with session.start() as cluster:
        if files:
            found = cluster.find(asked)
        else:
            found = [obj for target in asked.wanted for obj in _by_name_or_prefix(cluster, target)]
        if not found and not cluster.failures.count:
            terminal.note(asked.none_found)
        for position, obj in enumerate(found):
            lines = descriptions.describe(obj, cluster.client, time.time())
            terminal.echo(["", "", *lines] if position else lines)


def _by_name_or_prefix(cluster: session.Session, target: Target) -> list[Object]:
    try:
        return cluster.fetch(target)
    except NotFound as error:
        others = cluster.fetch(target._replace(name=""))
        found = [obj for obj in others if obj.metadata.name.startswith(target.name)]
        cluster.failures.add([] if found else [error])
        return found
