"""Every RPC and every route of the gateway, tried by those who may make it and those who may not."""

import contextlib
import json

import pytest

from berth import BerthError, Client, Connection, Forbidden, Unauthenticated, api
from berth.client import wire
from berth.client.operations import Call
from berth.machinery import kinds
from berth_apiserver.gateway import routes
from berth_apiserver.pki import certificates
from tests.apiserver.access import people
from tests.manifests import message, plain, pod, workload
from tests.rest import MERGE, Rest

VIEWER, EDITOR, SCHEDULER, CONTROLLER, AGENT = "viewer", "editor", "scheduler", "controller", "own agent"
NO_ROLE, OTHER_EDITOR, OTHER_AGENT = "no role", "another namespace's editor", "another node's agent"
JOINER = "joiner"
EVERYONE = {VIEWER, EDITOR, SCHEDULER, CONTROLLER, AGENT, NO_ROLE, OTHER_EDITOR, OTHER_AGENT, JOINER}

DRY = api.WriteOptions(dry_run=True)
WEB = {"namespace": "shop", "name": "web"}
PODS = api.Selection(kind="pods", namespace="shop")
KEY = certificates.public_pem(certificates.new_key().public_key())


def writing(manifest):
    return api.WriteRequest(options=DRY, objects=[kinds.pack(message(manifest))])


# Each method's request about the pod shop/web on node-1, and who besides the admin may send it.
TABLE = {
    "Get": (api.GetRequest(kind="pod", **WEB), {VIEWER, EDITOR, SCHEDULER, AGENT}),
    "List": (api.ListRequest(selection=PODS), {VIEWER, EDITOR, SCHEDULER, CONTROLLER}),
    "Watch": (api.WatchRequest(selections=[PODS]), {VIEWER, EDITOR, SCHEDULER, CONTROLLER}),
    "Create": (writing(pod("new", "shop")), {EDITOR, CONTROLLER}),
    "Update": (writing(plain("ConfigMap", "settings", "shop")), {EDITOR, CONTROLLER}),
    "UpdateStatus": (writing(pod("web", "shop")), {SCHEDULER, CONTROLLER, AGENT}),
    "Apply": (
        api.ApplyRequest(options=DRY, manifests=[json.dumps(plain("ConfigMap", "settings", "shop"))]),
        {EDITOR},
    ),
    "Delete": (
        api.DeleteRequest(options=DRY, deletions=[api.Deletion(kind="pod", **WEB)]),
        {EDITOR, SCHEDULER, CONTROLLER, AGENT},
    ),
    "Evict": (api.EvictRequest(options=DRY, pod=WEB), {EDITOR}),
    "Bind": (api.BindRequest(options=DRY, bindings=[api.PodBinding(node="node-1", **WEB)]), {SCHEDULER}),
    "Logs": (api.LogsRequest(namespace="shop", pod="web", container="none"), {VIEWER, EDITOR}),
    "Exec": (api.ExecInput(start=api.ExecRequest(namespace="shop", pod="web")), {EDITOR}),
    "Usage": (api.UsageRequest(namespace="shop", containers=True), {VIEWER, EDITOR, SCHEDULER}),
    "Why": (api.WhyRequest(namespace="shop", name="none"), {VIEWER, EDITOR}),
    "Forecast": (api.ForecastRequest(), {SCHEDULER, CONTROLLER}),
    "Queue": (api.QueueRequest(), {VIEWER, EDITOR, OTHER_EDITOR, SCHEDULER, CONTROLLER}),
    "Accounting": (api.AccountingRequest(namespace="shop"), {VIEWER, EDITOR, SCHEDULER, CONTROLLER}),
    "Review": (api.ReviewRequest(), EVERYONE),
    "IssueCredential": (api.IssueRequest(user="mallory"), set()),
    "Definitions": (api.DefinitionsRequest(), EVERYONE),
    "IssueToken": (
        api.TokenRequest(
            namespace="shop", service_account="default", bound_to={"kind": "Pod", "name": "web"}
        ),
        {EDITOR, AGENT},
    ),
    "Join": (api.JoinRequest(node="node-3", public_key=KEY), {JOINER}),
    "RenewCertificate": (api.RenewCertificateRequest(), EVERYONE),
    "Campaign": (api.Candidacy(election="scheduler", identity="me", lease_seconds=1), {SCHEDULER}),
    "AcquireNodeLease": (api.AcquireNodeLeaseRequest(nodes=["node-1"], lease_seconds=1), {AGENT}),
    "RenewNodeLeases": (lambda world: api.RenewNodeLeasesRequest(ids=[world["lease"]]), {AGENT}),
    "Attach": (api.AttachRequest(nodes=["node-1"]), {AGENT}),
    "Answer": (lambda world: api.TunnelAnswer(id=world["call"], last=True), {AGENT}),
    "Listen": (lambda world: api.ListenRequest(id=world["call"]), {AGENT}),
}
METHODS = {method.name: method for method in wire.methods()}
# Only the peer that a call was sent to may answer it, and the admin is not that peer.
FOR_THE_PEER = ("Answer", "Listen")


def test_the_table_has_every_method():
    assert TABLE.keys() == METHODS.keys()


@pytest.fixture(scope="module")
def callers(plane, login):
    with Client(plane.connection, retry_for=0) as admin:
        admin.apply(plain("Namespace", name) for name in ("shop", "lab"))
        admin.apply([pod("web", "shop", nodeName="node-1"), plain("ConfigMap", "settings", "shop")])
        admin.apply([workload("Deployment", "web", "shop")])
        ours = plane.connection
        with Client(Connection(ours.token_servers, ours.ca, gateways=ours.gateways), retry_for=0) as nobody:
            yield {
                "nobody": nobody,
                NO_ROLE: login(token=True),
                VIEWER: login(None, "view", namespace="shop"),
                OTHER_EDITOR: login(None, "edit", namespace="lab"),
                OTHER_AGENT: people.agent(login, "node-2"),
                EDITOR: login(None, "edit", namespace="shop", token=True),
                SCHEDULER: login("system:kube-scheduler"),
                CONTROLLER: login("system:kube-controller-manager"),
                JOINER: login(groups=["system:bootstrappers"], token=True),
                "admin": admin,
                AGENT: people.agent(login, "node-1"),
            }


def stub(client, name):
    return client._servers._queue[0].stubs[name]


@contextlib.contextmanager
def prepared(callers):
    """A lease of node-1, and a command on its way to that node's agent. node-2's agent is attached too."""
    lease = callers[AGENT]._call(
        Call("AcquireNodeLease", api.AcquireNodeLeaseRequest(nodes=["node-1"], lease_seconds=60))
    )
    start = api.ExecRequest(namespace="shop", pod="web", command=["true"])
    streams = [
        stub(callers[AGENT], "Attach")(api.AttachRequest(nodes=["node-1"])),
        stub(callers[OTHER_AGENT], "Attach")(api.AttachRequest(nodes=["node-2"])),
        stub(callers["admin"], "Exec")(iter([api.ExecInput(start=start)])),
    ]
    try:
        yield {"lease": lease.id, "call": next(streams[0]).id}
    finally:
        for stream in streams:
            stream.cancel()


def refusal(client, name, request):
    """The class of the error that keeps the caller out, or None if it got past the gate."""
    method = METHODS[name]
    request = iter([request]) if method.client_streaming else request
    try:
        if name == "Attach":
            # It has nothing to say to one who is let in.
            next(client._stream(name, request, timeout=0.5))
        elif method.server_streaming:
            with contextlib.closing(client._stream(name, request)) as replies:
                reply = next(replies, None)
            if isinstance(reply, api.ExecOutput):
                raise wire.from_failure(reply.failure)
        else:
            reply = client._call(Call(name, request))
            if isinstance(reply, api.WriteResponse) and reply.results[0].HasField("failure"):
                raise wire.from_failure(reply.results[0].failure)
    except BerthError as error:
        return type(error) if isinstance(error, Forbidden | Unauthenticated) else None
    return None


@pytest.mark.parametrize("name", TABLE)
def test_only_those_with_the_right_get_in(callers, name):
    request, allowed = TABLE[name]
    allowed = allowed if name in FOR_THE_PEER else allowed | {"admin"}
    with prepared(callers) if callable(request) else contextlib.nullcontext() as world:
        request = request(world) if world else request
        got = {who: refusal(client, name, request) for who, client in callers.items()}
    expected = {who: None if who in allowed else Forbidden for who in callers}
    assert got == expected | {"nobody": Unauthenticated}


POD, SCALE = "/api/v1/namespaces/shop/pods/web", "/apis/apps/v1/namespaces/shop/deployments/web/scale"
COLLECTION, DRY_RUN = POD.removesuffix("/web"), "?dryRun=All"
LISTERS = {VIEWER, EDITOR, SCHEDULER, CONTROLLER}
# By verb and subresource.
ROUTES = {
    ("get", ""): (("GET", POD), {VIEWER, EDITOR, SCHEDULER, AGENT}),
    ("list", ""): (("GET", COLLECTION), LISTERS),
    ("watch", ""): (("GET", f"{COLLECTION}?watch=true"), LISTERS),
    ("create", ""): (("POST", COLLECTION + DRY_RUN, pod("new", "shop")), {EDITOR, CONTROLLER}),
    ("update", ""): (("PUT", POD + DRY_RUN, pod("web", "shop")), {EDITOR, CONTROLLER}),
    ("patch", ""): (("PATCH", POD + DRY_RUN, {}, MERGE), {EDITOR}),
    ("delete", ""): (("DELETE", POD + DRY_RUN), {EDITOR, SCHEDULER, CONTROLLER, AGENT}),
    ("deletecollection", ""): (("DELETE", COLLECTION + DRY_RUN), {EDITOR}),
    ("get", "status"): (("GET", f"{POD}/status"), {VIEWER, EDITOR}),
    ("update", "status"): (
        ("PUT", f"{POD}/status{DRY_RUN}", pod("web", "shop")),
        {SCHEDULER, CONTROLLER, AGENT},
    ),
    ("patch", "status"): (("PATCH", f"{POD}/status{DRY_RUN}", {}, MERGE), set()),
    ("get", "scale"): (("GET", SCALE), {VIEWER, EDITOR}),
    ("update", "scale"): (("PUT", SCALE + DRY_RUN, {"metadata": {"name": "web"}}), {EDITOR}),
    ("patch", "scale"): (("PATCH", SCALE + DRY_RUN, {}, MERGE), {EDITOR}),
    ("get", "log"): (("GET", f"{POD}/log?container=none"), {VIEWER, EDITOR}),
    ("create", "binding"): (("POST", f"{POD}/binding{DRY_RUN}", {"target": {"name": "node-1"}}), {SCHEDULER}),
    ("create", "eviction"): (("POST", f"{POD}/eviction{DRY_RUN}", {}), {EDITOR}),
    ("create", "token"): (("POST", "/api/v1/namespaces/shop/serviceaccounts/default/token", {}), {EDITOR}),
    **{
        (verb, part): ((method, f"{POD}/{part}?command=id"), {EDITOR})
        for verb, method in (("get", "GET"), ("create", "POST"))
        for part in routes.STREAMS
    },
    **{
        ("create", plural): (
            ("POST", f"/apis/{version}/{plural}", {}),
            EVERYONE if "self" in plural else set(),
        )
        for plural, (version, _) in routes.REVIEWS.items()
    },
}
OTHER_PATHS = {
    "discovery": (("GET", "/apis/apps/v1"), EVERYONE),
    "schemas": (("GET", "/openapi/v3"), EVERYONE),
    "a path that is not served": (("GET", "/apis/batch/v1/widgets"), EVERYONE),
    "pods' usage": (
        ("GET", "/apis/metrics.k8s.io/v1beta1/namespaces/shop/pods"),
        {VIEWER, EDITOR, SCHEDULER},
    ),
    "nodes' usage": (("GET", "/apis/metrics.k8s.io/v1beta1/nodes"), {SCHEDULER}),
    "bindings": (
        (
            "POST",
            f"/api/v1/namespaces/shop/bindings{DRY_RUN}",
            {"metadata": WEB, "target": {"name": "node-1"}},
        ),
        {SCHEDULER},
    ),
}


def test_the_table_has_every_route():
    served = {
        (verb, part) for kind in kinds.KINDS for part, verbs in routes.verbs(kind).items() for verb in verbs
    }
    assert ROUTES.keys() == served | {("create", plural) for plural in routes.REVIEWS}


def http_refusal(client, *request, **headers):
    with Rest(client.connection).opened(*request, **headers) as response:
        assert response.status < 500
        return response.status if response.status in (401, 403) else None


@pytest.mark.parametrize("name", ROUTES | OTHER_PATHS, ids=str)
def test_the_gateway_lets_in_only_those_with_the_right(callers, name):
    request, allowed = (ROUTES | OTHER_PATHS)[name]
    got = {who: http_refusal(client, *request) for who, client in callers.items()}
    assert got == {who: None if who in {*allowed, "admin"} else 403 for who in callers} | {"nobody": 401}


def test_only_the_admin_may_act_as_another(callers):
    as_admin = {"Impersonate_User": "root", "Impersonate_Group": "system:masters"}
    got = {who: http_refusal(client, "GET", POD, **as_admin) for who, client in callers.items()}
    assert got == dict.fromkeys(callers, 403) | {"nobody": 401, "admin": None}
