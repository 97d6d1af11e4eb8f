"""What the clients' methods do, free of I/O, so that `Client` and `AsyncClient` are one program.

An operation is a generator: it yields the calls to make and is sent their replies.
"""

import builtins
import json
import logging
import uuid
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias, TypeVar

from google.protobuf.message import Message

from berth import api
from berth.client import wire
from berth.errors import BerthError, Invalid, UnknownKind
from berth.machinery import kinds
from berth.machinery.kinds import Object

T = TypeVar("T")
# Large enough to fill an etcd transaction, small enough not to hold up other callers.
BATCH_ITEMS = 500
BATCH_BYTES = 4 << 20
_INPUT_BYTES = 64 << 10
_STREAMING = {method.name for method in wire.methods() if method.server_streaming}

log = logging.getLogger(__name__)

_NEEDED_KINDS = [kind.__name__ for kind in kinds.APPLIED_FIRST]


class Call(NamedTuple):
    """One request. The reply to a streaming method is the list of its messages."""

    method: str
    request: Message

    @property
    def streams(self) -> bool:
        return self.method in _STREAMING

    def count_attempt(self) -> None:
        """Tell the server, when this is sent again, that it has been sent before."""
        if (options := getattr(self.request, "options", None)) and options.request_id:
            options.attempt += 1


Operation: TypeAlias = Generator[Call, Any, T]


@dataclass(frozen=True, slots=True)
class Result:
    """What became of one item of a batch."""

    _reply: api.WriteResult

    @property
    def outcome(self) -> str:
        """`created`, `changed`, `unchanged`, `deleted`, `failed`, or `withheld` for a neighbour's fault."""
        return str(api.WriteResult.Outcome.Name(self._reply.outcome)).lower()

    @property
    def error(self) -> BerthError | None:
        return wire.from_failure(self._reply.failure) if self._reply.HasField("failure") else None

    @property
    def object(self) -> Object:
        """The object as stored; None if the item failed, or the call returns no objects."""
        return kinds.unpack(self._reply.object) if self._reply.HasField("object") else None

    @property
    def version(self) -> int:
        """A watch that has reached this version shows the write, or the state that it was refused on."""
        return self._reply.version

    @property
    def inert_fields(self) -> builtins.list[str]:
        """From `apply`: settings that are stored but not acted on."""
        return [*self._reply.inert_fields]

    @property
    def warnings(self) -> builtins.list[str]:
        """What the server has to say about a write that succeeded, such as a Pod Security warning."""
        return [*self._reply.warnings]


Results: TypeAlias = builtins.list[Result]


class Listing(builtins.list[Object]):
    """The objects of a `list`. Watch from its `version` to miss nothing."""

    version = 0


def as_version(version: int | str) -> int:
    """From a number, or an object's `metadata.resource_version`."""
    text = str(version or 0)
    if not (text.isascii() and text.isdigit() and len(text) <= 20 and int(text) < 2**64):
        raise Invalid(f'"{text[:40]}" is not a resourceVersion')
    return int(text)


def get(kind: str, name: str, namespace: str = "default") -> Operation[Object]:
    """Read one object."""
    return kinds.unpack((yield Call("Get", api.GetRequest(kind=kind, namespace=namespace, name=name))))


def list(
    kind: str, namespace: str | None = None, *, label_selector: str = "", field_selector: str = ""
) -> Operation[Listing]:
    """Read all matching objects as of one moment. With no namespace, from every namespace."""
    version, found = yield from scan(kind, namespace, label_selector, field_selector)
    listing = Listing(found)
    listing.version = version
    return listing


def scan(
    kind: str, namespace: str | None, labels: str, fields: str
) -> Operation[tuple[int, Iterator[Object]]]:
    """`list` and its version. Each object is parsed as it is taken, which saves memory and so time."""
    selection = api.Selection(kind=kind, namespace=namespace, label_selector=labels, field_selector=fields)
    chunks = yield Call("List", api.ListRequest(selection=selection))
    return chunks[0].version, (kinds.unpack(packed) for chunk in chunks for packed in chunk.objects[:])


def apply(
    manifests: Iterable[Mapping[str, Any]],
    namespace: str = "default",
    *,
    dry_run: bool = False,
    check: bool = True,
) -> Operation[Results]:
    """Create or update objects from manifests, in batches. A batch with an invalid one writes nothing.

    Raises the first error, and sends no more batches; but kinds that Berth doesn't serve are skipped, and
    raise UnknownKind once the rest is applied. With `check=False` errors are left in the results.
    """
    if isinstance(manifests, Mapping):
        manifests = [manifests]
    results: Results = []
    # A dry run stores nothing, so later batches must bring along what their objects depend on.
    needed: builtins.list[str] = []
    for batch in _batches(map(_as_json, manifests), len):
        options = _with_request_id(api.WriteOptions(dry_run=dry_run))
        request = api.ApplyRequest(options=options, manifests=needed + batch, namespace=namespace)
        answered = [Result(reply) for reply in (yield Call("Apply", request)).results[len(needed) :]]
        if check:
            _checked([result for result in answered if not isinstance(result.error, UnknownKind)])
        if dry_run:
            valid = (text for text, result in zip(batch, answered, strict=True) if not result.error)
            needed += [text for text in valid if json.loads(text)["kind"] in _NEEDED_KINDS]
        results += answered
    if check:
        _checked(results)
    return results


def create(obj: Object, *, dry_run: bool = False, fence: api.Fence | None = None) -> Operation[Object]:
    """Create one object, and return it as stored."""
    return _only((yield from _write("Create", [obj], api.WriteOptions(dry_run=dry_run, fence=fence))))


def update(obj: Object, *, dry_run: bool = False, fence: api.Fence | None = None) -> Operation[Object]:
    """Replace an object, except its status. Raises Conflict if it has changed since it was read."""
    return _only((yield from _write("Update", [obj], api.WriteOptions(dry_run=dry_run, fence=fence))))


def update_status(obj: Object, *, fence: api.Fence | None = None) -> Operation[Object]:
    """Replace an object's status. Raises Conflict if the object has changed since it was read."""
    return _only((yield from _write("UpdateStatus", [obj], api.WriteOptions(fence=fence))))


def delete(
    kind: str,
    name: str,
    namespace: str = "default",
    *,
    uid: str = "",
    version: int | str = 0,
    grace_period_seconds: int | None = None,
    propagation_policy: str = "",
    dry_run: bool = False,
    fence: api.Fence | None = None,
) -> Operation[Result]:
    """Delete one object. The outcome is `deleted` if it is gone, and otherwise it is on its way.

    `propagation_policy` says what becomes of its dependents: Background, Foreground or Orphan.
    """
    # With a UID, a call that has to be repeated can't hit a successor of the same name.
    uid = uid or (yield from get(kind, name, namespace)).metadata.uid
    deletion = api.Deletion(
        kind=kind,
        namespace=namespace,
        name=name,
        uid=uid,
        version=as_version(version),
        grace_period_seconds=grace_period_seconds,
        propagation_policy=propagation_policy,
    )
    return _checked((yield from _delete([deletion], api.WriteOptions(dry_run=dry_run, fence=fence))))[0]


def evict(
    pod: str,
    namespace: str = "default",
    *,
    uid: str = "",
    grace_period_seconds: int | None = None,
    dry_run: bool = False,
    fence: api.Fence | None = None,
) -> Operation[Result]:
    """`delete` a pod, if its disruption budget allows. Raises DisruptionRefused while it doesn't."""
    uid = uid or (yield from get("pods", pod, namespace)).metadata.uid
    request = api.EvictRequest(
        options=_with_request_id(api.WriteOptions(dry_run=dry_run, fence=fence)),
        pod=api.Deletion(namespace=namespace, name=pod, uid=uid, grace_period_seconds=grace_period_seconds),
    )
    return _checked((yield from _call("Evict", request)))[0]


def create_many(objects: Iterable[Object], *, fence: api.Fence | None = None) -> Operation[Results]:
    """Create objects. Like every `_many` call it returns one result each, with errors but no objects."""
    return _write("Create", objects, api.WriteOptions(fence=fence, omit_objects=True))


def update_many(objects: Iterable[Object], *, fence: api.Fence | None = None) -> Operation[Results]:
    """Replace objects, except their status."""
    return _write("Update", objects, api.WriteOptions(fence=fence, omit_objects=True))


def update_status_many(objects: Iterable[Object], *, fence: api.Fence | None = None) -> Operation[Results]:
    """Replace objects' status. Each needs only its name, namespace, preconditions and status."""
    return _write("UpdateStatus", objects, api.WriteOptions(fence=fence, omit_objects=True))


def delete_many(deletions: Iterable[api.Deletion], *, fence: api.Fence | None = None) -> Operation[Results]:
    """Delete objects."""
    return _delete(deletions, api.WriteOptions(fence=fence, omit_objects=True))


def bind_many(
    bindings: Iterable[api.PodBinding], *, together: bool = False, fence: api.Fence | None = None
) -> Operation[Results]:
    """Assign pods to nodes. Repeating a binding that succeeded succeeds again.

    With `together`, up to 100 are made in one transaction, or else none is.
    """
    options = api.WriteOptions(fence=fence, omit_objects=True)
    if together:
        return _call("Bind", api.BindRequest(options=options, bindings=bindings, together=True))
    return _send("Bind", bindings, lambda batch: api.BindRequest(options=options, bindings=batch))


def why(pod: str | api.Pod, namespace: str = "default") -> Operation[dict[str, Any]]:
    """Ask the scheduler about a stored pod, by name, or about one that might be created. Writes nothing."""
    request = api.WhyRequest(name=pod) if isinstance(pod, str) else api.WhyRequest(candidate=pod)
    request.namespace = namespace
    return _ask(Call("Why", request))


def forecast(moves: Iterable[api.PodMove], *, cordoned: Iterable[str] = ()) -> Operation[dict[str, Any]]:
    """Ask the scheduler where these pods' replacements would go, taken together. Writes nothing."""
    return _ask(Call("Forecast", api.ForecastRequest(moves=moves, cordoned=cordoned)))


def queue(
    namespace: str = "", *, queue: str = "", services: bool = False, limit: int = 0
) -> Operation[dict[str, Any]]:
    """Ask the scheduler which jobs wait and run: by default, in every namespace that the caller may see."""
    request = api.QueueRequest(namespace=namespace, queue=queue, services=services, limit=limit)
    return _ask(Call("Queue", request))


def accounting(
    namespace: str = "", *, queue: str = "", since: float = 0, until: float = 0
) -> Operation[dict[str, Any]]:
    """Ask the scheduler what was held between two times, in seconds since 1970: by default, ever."""
    request = api.AccountingRequest(namespace=namespace, queue=queue, since=int(since), until=int(until))
    return _ask(Call("Accounting", request))


def usage(
    nodes: Iterable[str], *, containers: bool = False, namespace: str = ""
) -> Operation[builtins.list[api.NodeUsage]]:
    """Ask these nodes' agents what is in use now. Nodes that don't answer are left out.

    With a `namespace`, only its pods' containers are reported, which takes rights in that namespace only.
    """
    request = api.UsageRequest(nodes=_one_or_many(nodes), containers=containers, namespace=namespace)
    return [node for report in (yield Call("Usage", request)) for node in report.nodes]


def review(
    action: api.Action | None = None, *, user: str = "", groups: Iterable[str] = ()
) -> Operation[api.ReviewResponse]:
    """Ask who the caller is, and whether it (or else `user`) may do something."""
    request = api.ReviewRequest(action=action, user=user, groups=_one_or_many(groups))
    response: api.ReviewResponse = yield Call("Review", request)
    return response


def issue_credential(
    user: str, groups: Iterable[str] = (), *, public_key: bytes = b"", seconds: int = 0
) -> Operation[api.Issued]:
    """Make a Credential, with a certificate for a PEM `public_key` or else a token. Delete it to revoke."""
    request = api.IssueRequest(
        user=user, groups=_one_or_many(groups), public_key=public_key, lifetime_seconds=seconds
    )
    issued: api.Issued = yield Call("IssueCredential", request)
    return issued


def join(node: str, public_key: bytes) -> Operation[api.Issued]:
    """Get the certificate of a new node's agent."""
    issued: api.Issued = yield Call("Join", api.JoinRequest(node=node, public_key=public_key))
    return issued


def definitions() -> Operation[builtins.list[api.CustomResourceDefinition]]:
    """Ask which custom kinds there are. Their schemas are left out, and anyone may ask."""
    return [*(yield Call("Definitions", api.DefinitionsRequest())).definitions]


def issue_token(
    service_account: str,
    namespace: str = "default",
    *,
    audiences: Iterable[str] = (),
    seconds: int = 0,
    bound_to: api.ObjectReference | None = None,
) -> Operation[api.Token]:
    """Make a token for a ServiceAccount, by default for an hour. It ends with what it is `bound_to`."""
    request = api.TokenRequest(
        namespace=namespace,
        service_account=service_account,
        audiences=_one_or_many(audiences),
        lifetime_seconds=seconds,
        bound_to=bound_to,
    )
    token: api.Token = yield Call("IssueToken", request)
    return token


def port_start(pod: str, port: int, namespace: str) -> api.ExecInput:
    return api.ExecInput(start=api.ExecRequest(namespace=namespace, pod=pod, port=port, stdin=True))


def exec_start(
    pod: str, command: Sequence[str], namespace: str, container: str, stdin: bool, tty: bool
) -> api.ExecInput:
    if isinstance(command, str):
        raise Invalid('a command is a list of words, as in ["sh", "-c", "echo hello"]')
    request = api.ExecRequest(
        namespace=namespace, pod=pod, container=container, command=command, stdin=stdin, tty=tty
    )
    return api.ExecInput(start=request)


def exec_inputs(item: bytes | api.TerminalSize) -> Iterator[api.ExecInput]:
    if isinstance(item, api.TerminalSize):
        yield api.ExecInput(size=item)
    else:
        for start in range(0, len(item), _INPUT_BYTES):
            yield api.ExecInput(stdin=item[start : start + _INPUT_BYTES])


def exec_output(output: api.ExecOutput) -> api.ExecOutput:
    if output.HasField("failure"):
        raise wire.from_failure(output.failure)
    return output


def _call(method: str, request: Message) -> Operation[Results]:
    return [*map(Result, (yield Call(method, request)).results)]


def _one_or_many(names: Iterable[str]) -> Iterable[str]:
    return [names] if isinstance(names, str) else names


def _ask(call: Call) -> Operation[dict[str, Any]]:
    answer: dict[str, Any] = json.loads(b"".join(chunk.data for chunk in (yield call)))
    return answer


def _write(method: str, objects: Iterable[Object], options: api.WriteOptions) -> Operation[Results]:
    packed = map(kinds.pack, objects)
    return _send(
        method, packed, lambda batch: api.WriteRequest(options=_with_request_id(options), objects=batch)
    )


def _delete(deletions: Iterable[api.Deletion], options: api.WriteOptions) -> Operation[Results]:
    return _send(
        "Delete",
        deletions,
        lambda batch: api.DeleteRequest(options=_with_request_id(options), deletions=batch),
    )


def _with_request_id(options: api.WriteOptions) -> api.WriteOptions:
    options.request_id = uuid.uuid4().hex
    return options


def _send(
    method: str, items: Iterable[Message], request: Callable[[builtins.list[Any]], Message]
) -> Operation[Results]:
    results: Results = []
    for batch in _batches(items, lambda item: item.ByteSize()):
        results += yield from _call(method, request(batch))
    return results


def _batches(items: Iterable[T], size: Callable[[T], int]) -> Iterator[builtins.list[T]]:
    batch: builtins.list[T] = []
    total = 0
    for item in items:
        batch.append(item)
        total += size(item)
        if len(batch) == BATCH_ITEMS or total >= BATCH_BYTES:
            yield batch
            batch, total = [], 0
    if batch:
        yield batch


def _as_json(manifest: Mapping[str, Any]) -> str:
    try:
        return json.dumps(manifest, separators=(",", ":"))
    except (TypeError, ValueError, RecursionError) as error:
        raise Invalid(f"a manifest must hold only what JSON can: {error}") from error


def _checked(results: Results) -> Results:
    """Raises the first error, if there is one."""
    for result in results:
        if error := result.error:
            raise error
    return results


def _only(results: Results) -> Object:
    # The caller gets only the object. Unless logging is set up, Python prints these on stderr.
    for warning in _checked(results)[0].warnings:
        log.warning("Warning: %s", warning)
    return results[0].object
