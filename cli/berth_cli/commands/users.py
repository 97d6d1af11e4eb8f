"""`berth user`: giving out credentials, and taking them back."""

from __future__ import annotations

import contextlib
import dataclasses
import math
import re
import shlex
import tempfile
import time
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

import berth
from berth import api
from berth.errors import AlreadyExists, BerthError, Forbidden, Invalid, NotFound
from berth.machinery import kinds
from berth.machinery.kinds import Object
from berth.util import files
from berth_cli import terminal
from berth_cli.output.tables import TableView
from berth_cli.parsing import options
from berth_cli.resources import session

_RBAC = "rbac.authorization.k8s.io"
_LONGEST_LIFE = 2**32 - 1
Task = Literal["add", "list", "revoke"]


def user(
    task: Annotated[Task, Argument(metavar="(add | list | revoke)", help="What to do.")],
    name: Annotated[str, Argument(metavar="[NAME]", help="The user.")] = "",
    group: Annotated[
        list[str] | None, Option(metavar="NAME", help="Put the user in this group. Repeatable.")
    ] = None,
    role: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Grant this ClusterRole, such as view, edit or admin. Repeatable."),
    ] = None,
    namespace: Annotated[
        str, Option("-n", "--namespace", metavar="NAME", help="Where roles are granted, if not `default`.")
    ] = "",
    everywhere: Annotated[
        bool, Option("-A", "--all-namespaces", help="Grant them across the cluster.")
    ] = False,
    token: Annotated[bool, Option("--token", help="Issue a bearer token instead of a certificate.")] = False,
    expires: Annotated[
        str, Option(metavar="DURATION", help="As in 8h. By default it lasts until revoked.")
    ] = "",
    folder: Annotated[
        Path | None, Option("--dir", metavar="DIR", help="The folder to make for the user. Default: ./NAME.")
    ] = None,
) -> None:
    """Issue, list or revoke credentials.

    `add` writes a folder that is all the user needs: BERTH_HOME=DIR berth get pods. `revoke` ends all of a
    user's credentials at once; `berth delete credential NAME` ends one.
    """
    if task != "add" and any((group, role, namespace, everywhere, token, expires, folder)):
        raise Invalid(f"`berth user {task}` takes no flags")
    if task != "list" and not name:
        raise Invalid(f"name the user: berth user {task} NAME")
    if (namespace or everywhere) and (not role or (namespace and everywhere)):
        raise Invalid("-n or -A says where a --role is granted: give one of them, with --role")
    seconds = math.ceil(options.seconds(expires)) if expires else 0
    if expires and not 0 < seconds <= _LONGEST_LIFE:
        raise Invalid("--expires must be more than nothing and less than 136 years")
    with session.start() as cluster:
        if task == "add":
            scope = "" if everywhere else namespace or "default"
            bindings = [binding(name, each, scope) for each in role or ()]
            _add(cluster.client, name, group or [], bindings, token, seconds, folder or _folder_for(name))
            return
        found = [each for each in cluster.client.list("credentials") if name in ("", each.user)]
        if task == "revoke":
            _revoke(cluster, name, found)
        elif found:
            view = TableView(
                kinds.of(found[0]), wide=False, namespaces=False, labels=False, heading=True, qualified=False
            )
            for each in found:
                view.add(each, time.time())
            terminal.echo(view.take_lines())
        else:
            terminal.note("No credentials found")


def binding(name: str, role: str, namespace: str) -> Object:
    """A RoleBinding of the ClusterRole to the user, or with no namespace a ClusterRoleBinding."""
    # The name of an RBAC object cannot contain "/" or "%".
    own_name = re.sub(r"[/%]", "_", f"user:{name}:{role}")
    return (api.RoleBinding if namespace else api.ClusterRoleBinding)(
        metadata=api.ObjectMeta(namespace=namespace, name=own_name),
        role_ref=api.RoleRef(api_group=_RBAC, kind="ClusterRole", name=role),
        subjects=[api.Subject(api_group=_RBAC, kind="User", name=name)],
    )


def _folder_for(name: str) -> Path:
    return Path(re.sub(r"^[.-]|[^\w.@-]", "_", name))


def _add(
    client: berth.Client,
    name: str,
    groups: list[str],
    bindings: list[Object],
    token: bool,
    seconds: int,
    folder: Path,
) -> None:
    if token and not client.connection.token_servers:
        raise Invalid(
            "the cluster's connection file has no tokenServers: its API servers need --token-listen"
        )
    if client.connection.token and not token:
        raise Invalid("a token's folder doesn't name the port that takes certificates: add --token")
    if folder.exists() and not (folder.is_dir() and not any(folder.iterdir())):
        raise Invalid(f"{folder} is in the way: name a new or empty folder with --dir")
    for each in bindings:
        with contextlib.suppress(Forbidden):
            client.get("clusterrole", each.role_ref.name)
        _grant(client, each, dry_run=True)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".berth-user.") as draft:
        credential = _issue_into(Path(draft), client, name, groups, token, seconds)
        try:
            Path(draft).rename(folder)
        except OSError:
            client.delete("credential", credential)
            raise
    terminal.echo([f"credential.berth.dev/{credential} created"])
    for each in bindings:
        terminal.echo([f"{kinds.of(each).qualified}/{each.metadata.name} {_grant(client, each)}"])
    terminal.note(
        f"Hand over {folder} in private. To use it: BERTH_HOME={shlex.quote(str(folder))} berth auth whoami"
    )


def _issue_into(
    folder: Path, client: berth.Client, name: str, groups: list[str], token: bool, seconds: int
) -> str:
    from berth_apiserver.pki import certificates

    ours, key = client.connection, certificates.new_key()
    files.write(folder / "ca.crt", ours.pems()[0])
    public = b"" if token else certificates.public_pem(key.public_key())
    issued = client.issue_credential(name, groups, public_key=public, seconds=seconds)
    if token:
        theirs = dataclasses.replace(
            ours, servers=ours.token_servers, certificate=None, key=None, token=issued.token
        )
    else:
        theirs = dataclasses.replace(ours, certificate=folder / "user.crt", key=folder / "user.key")
        files.write(folder / "user.key", certificates.key_pem(key))
        files.write(folder / "user.crt", issued.certificate)
    theirs = dataclasses.replace(theirs, ca=folder / "ca.crt")
    files.write(folder / "client.json", theirs.dumps(folder))
    return str(issued.credential.metadata.name)


def _grant(client: berth.Client, wanted: Object, dry_run: bool = False) -> str:
    try:
        client.create(wanted, dry_run=dry_run)
    except AlreadyExists:
        there = client.get(kinds.of(wanted).name, wanted.metadata.name, wanted.metadata.namespace)
        if there.role_ref != wanted.role_ref or wanted.subjects[0] not in there.subjects:
            raise
        return "unchanged"
    return "created"


def _revoke(cluster: session.Session, name: str, found: list[Object]) -> None:
    if not found:
        raise NotFound(
            f'the user "{name}" has no credential: see `berth user list`. '
            "The certificates in a cluster's own folder have none, and cannot be revoked"
        )
    for each in found:
        try:
            cluster.client.delete("credential", each.metadata.name, uid=each.metadata.uid)
            terminal.echo([f"credential.berth.dev/{each.metadata.name} revoked"])
        except BerthError as error:
            cluster.failures.add([error])
