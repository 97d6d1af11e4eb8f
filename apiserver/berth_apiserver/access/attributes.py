"""The RBAC actions that each kind of request needs. For writes, see `Step.action`."""

from collections.abc import Iterable, Iterator

from berth import api
from berth.conventions import identities, volumes
from berth.conventions.node_health import LEASES_NAMESPACE
from berth.machinery import kinds, selectors
from berth.machinery.catalog import Catalog
from berth.machinery.kinds import ANY_CUSTOM, ELECTIONS_NAMESPACE, Kind
from berth_apiserver.access.actions import METRICS, Action
from berth_apiserver.access.node_authorizer import CLAIM, VOLUME
from berth_apiserver.access.registry import CREDENTIAL
from berth_apiserver.store import naming
from berth_apiserver.store.cache import POD
from berth_apiserver.store.matching import parse_fields
from berth_apiserver.store.store import LEASE

Actions = Iterator[Action]
# The Lease subresource that allows leading one of Berth's own elections, or holding a node's lease.
# Permission to update Leases must not be enough for that, since many Helm charts ask for it.
HOLDER = "holder"


def get(catalog: Catalog, request: api.GetRequest) -> Actions:
    kind = catalog.find(request.kind)
    yield Action.on("get", kind, *naming.name(kind, request.namespace, request.name))


def list_(catalog: Catalog, request: api.ListRequest) -> Actions:
    yield _selecting("list", catalog.find(request.selection.kind), request.selection)


def watched_kind(catalog: Catalog, selection: api.Selection) -> Kind:
    return ANY_CUSTOM if selection.kind == ANY_CUSTOM.plural else catalog.find(selection.kind)


def watch(catalog: Catalog, request: api.WatchRequest) -> Actions:
    for selection in request.selections:
        yield _selecting("watch", watched_kind(catalog, selection), selection)


def on_pod(verb: str, subresource: str, namespace: str, name: str) -> Action:
    return Action.on(verb, POD, *naming.name(POD, namespace, name), subresource)


def logs(request: api.LogsRequest) -> Actions:
    yield on_pod("get", "log", request.namespace, request.pod)


def exec_(first: api.ExecInput) -> Actions:
    yield of_exec(first.start)


def of_exec(request: api.ExecRequest) -> Action:
    subresource = "portforward" if request.port else "attach" if request.attach else "exec"
    return on_pod("create", subresource, request.namespace, request.pod)


def why(request: api.WhyRequest) -> Actions:
    yield on_pod("get", "why", request.candidate.metadata.namespace or request.namespace, request.name)


def usage(request: api.UsageRequest) -> Actions:
    if not request.namespace:
        yield Action("list", METRICS, "nodes")
    if request.namespace or request.containers:
        yield Action("list", METRICS, "pods", request.namespace)


def forecast(_: api.ForecastRequest) -> Actions:
    yield Action.on("list", POD)
    yield Action.on("list", kinds.find("nodes"))


def jobs(request: api.QueueRequest | api.AccountingRequest) -> Actions:
    """Without a namespace, the handler limits the answer to the namespaces that the caller may see."""
    if request.namespace:
        yield Action.on("list", POD, request.namespace)


def leading(election: str) -> Action:
    return Action.on(
        "update", LEASE, ELECTIONS_NAMESPACE, election, HOLDER * (election in identities.ELECTIONS)
    )


def node_lease(node: str) -> Action:
    return Action.on("update", LEASE, LEASES_NAMESPACE, node, HOLDER)


def campaign(first: api.Candidacy) -> Actions:
    yield leading(first.election)


def acquire(request: api.AcquireNodeLeaseRequest) -> Actions:
    yield from map(node_lease, request.nodes or [""])


def attach(request: api.AttachRequest) -> Actions:
    yield from map(node_lease, request.nodes)
    if request.scheduler or not request.nodes:
        yield leading("scheduler")


def review(request: api.ReviewRequest) -> Actions:
    if request.user or request.groups:
        yield from impersonating(request.user, request.groups)


def issue(request: api.IssueRequest) -> Actions:
    yield Action.on("create", CREDENTIAL)
    # Issuing a credential amounts to impersonating its user, including any rights granted later.
    yield from impersonating(request.user, request.groups)


def join(request: api.JoinRequest) -> Actions:
    yield Action.on("create", CREDENTIAL, name=request.node, subresource="join")


def impersonating(user: str, groups: Iterable[str]) -> Actions:
    yield Action("impersonate", "", "users", name=user)
    for group in groups:
        yield Action("impersonate", "", "groups", name=group)


def _selecting(verb: str, kind: Kind, selection: api.Selection) -> Action:
    fields = _fixed(parse_fields(kind, selection.field_selector))
    action = Action.on(verb, kind, selection.namespace, fields.get("metadata.name", ""))
    return action._replace(node=_node(kind, fields, selection))


def _node(kind: Kind, fields: dict[str, str], selection: api.Selection) -> str:
    if kind in (VOLUME, CLAIM):
        return _fixed(selectors.parse(selection.label_selector)).get(volumes.WORKER, "")
    return fields.get("spec.nodeName", "") if kind is POD else ""


def _fixed(selector: selectors.Selector) -> dict[str, str]:
    """The keys that can have only one value. All terms must hold, so any one of them bounds the selection."""
    return {each.key: each.values[0] for each in selector if each.operator == "In" and len(each.values) == 1}
