"""Roles, credentials and the audit log, on two API servers."""

import contextlib
import json
import queue
import socket
import ssl
import stat
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509

from berth import AlreadyExists, Client, Forbidden, Invalid, Unauthenticated, Unavailable, api
from berth.client.operations import Call
from berth.component import renewal
from berth.machinery import kinds
from berth.util import files
from berth_apiserver.pki import certificates, tls
from berth_apiserver.pki.certificates import CERTIFICATE_LIFE, Identity
from berth_deploy.home import Home
from tests.apiserver.access import people
from tests.apiserver.access.people import rule
from tests.manifests import message, names, plain, pod, workload
from tests.rest import MERGE, Rest
from tests.support import Cluster, ControlPlane, eventually

RBAC = "rbac.authorization.k8s.io"


@pytest.fixture(scope="module")
def plane():
    with ControlPlane(api_servers=2) as plane:
        yield plane


def role(namespace, name, *rules):
    return api.Role(metadata={"namespace": namespace, "name": name}, rules=rules)


def bound(namespace, kind, name):
    return api.RoleBinding(
        metadata={"namespace": namespace, "name": f"to-{name}"},
        role_ref={"kind": kind, "name": name},
        subjects=[{"kind": "User", "name": "friend"}],
    )


def test_each_item_of_a_batch_is_judged_alone(login, client, namespace):
    editor = login(None, "edit", namespace=namespace)
    results = editor.create_many(message(pod("web", where)) for where in ("default", namespace))
    assert [type(result.error) for result in results] == [Forbidden, type(None)]
    results = editor.apply([pod("also", namespace), pod("also", "default")], check=False)
    assert [result.outcome for result in results] == ["withheld", "failed"]
    assert names(client.list("pods", namespace)) == ["web"] and not client.list("pods", "default")


def test_each_selection_of_a_watch_is_judged(login, namespace):
    viewer = login(None, "view", namespace=namespace)
    selections = [api.Selection(kind=kind, namespace=namespace) for kind in ("pods", "secrets")]
    with pytest.raises(Forbidden, match='cannot watch resource "secrets"'):
        next(viewer._stream("Watch", api.WatchRequest(selections=selections)))
    with pytest.raises(Forbidden, match="at the cluster scope"):
        viewer.list("pods", field_selector=f"metadata.namespace={namespace}")


def test_a_refusal_does_not_tell_whether_the_object_exists(login, client, namespace):
    stranger, secret = login(), plain("Secret", "key", namespace)

    def told():
        deletion = api.Deletion(kind="secret", namespace=namespace, name="key")
        results = [*stranger.apply([secret], check=False), *stranger.delete_many([deletion])]
        return [str(result.error) for result in results]

    before = told()
    client.apply([secret])
    assert told() == before and all("forbidden" in each for each in before)


def test_one_users_request_id_is_nothing_to_another(login, namespace):
    request = api.WriteRequest(objects=[kinds.pack(message(plain("Secret", "key", namespace)))])
    request.options.request_id = namespace
    first, second = (login(None, "edit", namespace=namespace) for _ in range(2))
    assert first._call(Call("Create", request)).results[0].outcome == api.WriteResult.CREATED
    request.options.attempt = 1
    assert second._call(Call("Create", request)).results[0].failure.reason == "AlreadyExists"
    request.objects[0].CopyFrom(kinds.pack(message(plain("ConfigMap", "key", namespace))))
    first._call(Call("Create", request))
    assert len({first.get(kind, "key", namespace).metadata.uid for kind in ("secret", "configmap")}) == 2


@pytest.mark.parametrize("token", [False, True])
def test_a_new_credential_and_role_hold_at_once_on_another_server(plane, namespace, token):
    with Client(plane.connection.to_each_server()[0]) as admin:
        for count in range(5):
            connection = people.connection(plane, admin, f"{namespace}-{count}", token=token)
            with Client(connection.to_each_server()[1]) as user:
                people.grant(admin, f"{namespace}-{count}", "view", namespace)
                assert user.list("pods", namespace) == []


@pytest.mark.parametrize(("taken", "error"), [("rolebindings", Forbidden), ("credentials", Unauthenticated)])
def test_taking_a_right_away_ends_the_watches_that_rest_on_it(login, client, namespace, taken, error):
    viewer = login(namespace, "view", namespace=namespace)
    client.apply([pod("before", namespace)])
    changes = viewer.watch("pods", namespace, timeout=30)
    assert next(changes).object.metadata.name == "before"
    (held,) = client.list(taken, namespace, field_selector=f"user={namespace}" * (taken == "credentials"))
    client.delete(
        taken, held.metadata.name, namespace, propagation_policy="Foreground" * (taken == "credentials")
    )
    client.apply([pod("after", namespace)])
    with pytest.raises(error):
        next(changes)
    with pytest.raises(error):
        viewer.list("pods", namespace)


def test_nobody_grants_more_than_they_hold(login, client, namespace):
    admin = login(namespace, "admin", namespace=namespace)
    admin.create(bound(namespace, "ClusterRole", "edit"))
    held = admin.create(role(namespace, "reader", rule("get", "pods")))
    held.rules.append(rule("update", "pods/status"))
    client.create(role(namespace, "strong", rule("*", "*")))
    for attempt, obj in (
        (admin.update, held),
        (admin.create, role(namespace, "all", rule("*", "pods"))),
        (admin.create, bound(namespace, "ClusterRole", "cluster-admin")),
        (admin.create, bound(namespace, "ClusterRole", "host-access")),
        (admin.create, bound(namespace, "Role", "strong")),
    ):
        with pytest.raises(Forbidden, match="not currently held"):
            attempt(obj)
    with pytest.raises(Forbidden, match="does not exist"):
        admin.create(bound(namespace, "Role", "yet-to-come"))

    may_bind = api.ClusterRole(metadata={"name": namespace}, rules=[rule("bind", "roles", [RBAC], "strong")])
    people.grant(client, namespace, client.create(may_bind).metadata.name, namespace)
    admin.create(bound(namespace, "Role", "strong"))


def test_a_role_that_gathers_others_takes_every_right(login, client, namespace):
    rules = [rule("create", "clusterroles", [RBAC])]
    maker = login(
        None, client.create(api.ClusterRole(metadata={"name": namespace}, rules=rules)).metadata.name
    )
    with pytest.raises(Forbidden, match="not currently held"):
        maker.create(
            api.ClusterRole(metadata={"name": "all"}, aggregation_rule={"cluster_role_selectors": [{}]})
        )


def test_nobody_issues_a_credential_for_one_whom_they_may_not_be(login, client, namespace):
    rules = [rule("create", "credentials", ["berth.dev"]), rule("impersonate", "users", names="ci")]
    issuer = login(
        None, client.create(api.ClusterRole(metadata={"name": namespace}, rules=rules)).metadata.name
    )
    assert issuer.issue_credential("ci").token
    for user, groups in (("admin", []), ("ci", ["system:masters"])):
        with pytest.raises(Forbidden, match="impersonate"):
            issuer.issue_credential(user, groups)
    with pytest.raises(Forbidden, match="kept by Berth"):
        client.create(api.Credential(metadata={"name": "forged"}, user="admin"))


def test_power_over_a_host_is_a_permission_of_its_own(login, client, namespace):
    editor = login(namespace, "edit", namespace=namespace)
    template = {"metadata": {"labels": {"a": "b"}}, "spec": pod("p", namespace, hostPID=True)["spec"]}
    spec = {"selector": {"matchLabels": {"a": "b"}}, "template": template}
    deployment = plain("Deployment", "web", namespace, spec=spec) | {"apiVersion": "apps/v1"}
    with pytest.raises(Forbidden, match=r'"hostNamespaces", which spec.template.spec.hostPID'):
        editor.apply([deployment])

    client.apply([deployment, pod("strong", namespace, hostPID=True, nodeName="node-1")])
    stored = editor.get("pod", "strong", namespace)
    stored.metadata.labels["seen"] = "yes"
    stored = editor.update(stored)
    stored.spec.containers[0].image = "mine"
    with pytest.raises(Forbidden, match="host power"):
        editor.update(stored)
    with pytest.raises(Forbidden, match="host power"):
        next(editor.exec("strong", ["id"], namespace))
    template["spec"]["hostPID"] = False
    with pytest.raises(Forbidden, match="host power"):
        editor.apply([deployment])
    people.grant(client, namespace, "host-access", namespace)
    editor.update(stored)


def test_a_command_takes_no_more_input_once_its_host_power_is_gone(login, client, namespace):
    editor = login(namespace, "edit", "host-access", namespace=namespace)
    client.apply([pod("strong", namespace, hostPID=True, nodeName=namespace)])
    agent, typed = people.agent(login, namespace), queue.Queue()
    with ThreadPoolExecutor() as pool, contextlib.ExitStack() as cleanup:
        cleanup.callback(typed.put, None)
        running = pool.submit(list, editor.exec("strong", ["cat"], namespace, input=iter(typed.get, None)))
        calls = agent._stream("Attach", api.AttachRequest(nodes=[namespace]))
        cleanup.callback(calls.close)
        heard = agent._stream("Listen", api.ListenRequest(id=next(calls).id), timeout=2)
        typed.put(b"one")
        assert next(heard).stdin == b"one"
        client.delete("rolebinding", f"user:{namespace}:host-access", namespace)
        typed.put(b"two")
        with pytest.raises(Forbidden, match="hostpowers"):
            running.result()
        with pytest.raises(Unavailable):
            next(heard)


def test_the_gateway_checks_what_a_patch_or_a_scale_arrives_at(login, client, namespace):
    editor, path = (
        Rest(login(None, "edit", namespace=namespace).connection),
        f"/apis/apps/v1/namespaces/{namespace}/deployments",
    )
    client.apply(
        [
            workload("Deployment", "plain", namespace),
            workload("Deployment", "strong", namespace, hostPID=True),
        ]
    )
    for tail, spec in (
        ("plain", {"template": {"spec": {"hostPID": True}}}),
        ("strong/scale", {"replicas": 9}),
    ):
        assert "host power" in editor("PATCH", f"{path}/{tail}", {"spec": spec}, MERGE).body["message"]


def test_revoking_a_token_ends_its_watch_on_the_gateway(login, client, namespace):
    viewer = Rest(login(namespace, "view", namespace=namespace, token=True).connection)
    with viewer.watch(f"/api/v1/namespaces/{namespace}/pods?watch=true") as events:
        client.delete(
            "credential", client.list("credentials", field_selector=f"user={namespace}")[0].metadata.name
        )
        client.apply([pod("after", namespace)])
        assert [(each["type"], each["object"]["code"]) for each in events] == [("ERROR", 401)]


def test_a_server_gives_built_in_roles_back_what_they_lack(plane, client):
    view = client.get("clusterrole", "view")
    whole, extra = [*view.rules], rule("get", "nodes")
    client.update(
        api.ClusterRole(metadata=view.metadata, rules=[extra], aggregation_rule=view.aggregation_rule)
    )
    plane.restart("apiserver-2")
    assert [*client.get("clusterrole", "view").rules] == [extra, *whole]
    with pytest.raises(Forbidden, match="part of the cluster"):
        client.delete("clusterrole", "view")


def test_a_token_ends_at_its_time(login):
    short = login(token=True, seconds=1)

    def is_refused():
        try:
            short.review()
        except Unauthenticated:
            return True

    eventually(is_refused)


@pytest.mark.parametrize(
    ("user", "key", "says"),
    [("", b"", "1 to 64"), ("é" * 33, b"", "1 to 64"), ("a\nb", b"", "printable"), ("a", b"junk", "PEM")],
)
def test_a_bad_name_or_key_gets_no_credential(client, user, key, says):
    with pytest.raises(Invalid, match=says):
        client.issue_credential(user, public_key=key)


def test_a_join_token_gets_new_nodes_only(plane, login, client):
    joiner = login(groups=["system:bootstrappers"], token=True)
    key, other = certificates.new_key(), certificates.public_pem(certificates.new_key().public_key())
    first, again = (joiner.join("new", certificates.public_pem(key.public_key())) for _ in range(2))
    assert first.credential == again.credential
    with Client(people.saved(plane, key, again.certificate)) as agent:
        assert agent.review().user == "system:node:new"
    client.create(api.Node(metadata={"name": "old"}))
    for node, error in (
        ("new", AlreadyExists),
        ("old", AlreadyExists),
        ("sim-0001", Invalid),
        ("A/b", Invalid),
    ):
        with pytest.raises(error):
            joiner.join(node, other)


def ending_in(plane, seconds, identity, key=None):
    """A connection whose certificate was made almost a year ago."""
    folder, key = Home(plane.home).pki, key or certificates.new_key()
    made = datetime.now(UTC) - CERTIFICATE_LIFE + timedelta(seconds=seconds)
    old = certificates.sign(
        tls.authority(folder / "ca.crt", folder / "ca.key"), identity, key.public_key(), made
    )
    return people.saved(plane, key, certificates.pem(old))


def test_an_open_client_outlives_its_certificate_by_renewing_it(plane, client, namespace):
    people.grant(client, namespace, "view", namespace)
    key = certificates.new_key()
    issued = client.issue_credential(namespace, public_key=certificates.public_pem(key.public_key()))
    identity = Identity(namespace, credential=issued.credential.metadata.uid)
    with Client(ending_in(plane, 600, identity)) as forger, pytest.raises(Forbidden, match="not the one"):
        forger._call(renewal.CALL)
    renewing, idle = (ending_in(plane, 3, identity, key) for _ in range(2))
    client.apply([pod("before", namespace)])
    with Client(renewing) as kept, Client(idle, retry_for=0) as lapsed:
        changes = kept.watch("pods", namespace, timeout=30)
        next(changes)
        assert lapsed.review().renewal_due and renewal.save(renewing, kept._call(renewal.CALL))

        def has_lapsed():
            try:
                lapsed.review()
            except Unavailable:
                return True

        eventually(has_lapsed)
        client.apply([pod("after", namespace)])
        assert next(changes).object.metadata.name == "after"
        assert not kept.review().renewal_due
    with pytest.raises(Unauthenticated, match="expired on"):
        renewal.check_dates(idle)


def test_a_certificate_that_cannot_be_revoked_is_not_renewed_for_the_asking(plane):
    with Client(ending_in(plane, 600, Identity("root", ("system:masters",)))) as holder:
        assert not holder._call(renewal.CALL).certificate


def test_a_folders_certificates_are_renewed_when_due_and_served_at_once(plane):
    folder = Home(plane.home).pki

    def ends():
        read = {path.stem: x509.load_pem_x509_certificate(path.read_bytes()) for path in folder.glob("*.crt")}
        return {name: certificate.not_valid_after_utc for name, certificate in read.items()}

    def served_ends():
        return {served_end(each[0]) for each in (plane.connection.token_servers, plane.connection.gateways)}

    def served_end(address):
        host, _, port = address.partition(":")
        context = ssl.create_default_context(cafile=plane.connection.ca)
        context.set_alpn_protocols(["h2"])
        with context.wrap_socket(socket.create_connection((host, port)), server_hostname=host) as link:
            return x509.load_der_x509_certificate(link.getpeercert(True)).not_valid_after_utc

    fresh, then = ends(), datetime.now(UTC) - timedelta(days=200)
    for name, ca in (("apiserver-1", "ca"), ("etcd-1", "etcd-ca")):
        signer = tls.authority(folder / f"{ca}.crt", folder / f"{ca}.key")
        present = x509.load_pem_x509_certificate((folder / f"{name}.crt").read_bytes())
        files.write(folder / f"{name}.crt", certificates.pem(certificates.renew(signer, present, then)))
    aged = ends()
    eventually(lambda: served_ends() == {aged["apiserver-1"]})
    tls.renew(folder)
    renewed = ends()
    assert {name for name in aged if renewed[name] != aged[name]} == {"apiserver-1", "etcd-1"}
    assert renewed["apiserver-1"] >= fresh["apiserver-1"]
    eventually(lambda: served_ends() == {renewed["apiserver-1"]})


def test_the_audit_log_has_writes_and_refusals_but_no_contents(plane, login, namespace):
    editor, path = login(namespace, "edit", namespace=namespace), Home(plane.home).audit_log("apiserver-1")
    secret = plain("Secret", "key", namespace, stringData={"k": "hunter2"})
    editor.apply([secret])
    editor.get("secret", "key", namespace)
    editor.delete_many([api.Deletion(kind="node", name='a"\nb')])
    editor.apply([secret | {"data": {"k": "hunter2!"}}], dry_run=True, check=False)
    with pytest.raises(Forbidden):
        editor.list("nodes")
    lines = [line for line in map(json.loads, path.read_text().splitlines()) if line["user"] == namespace]
    told = [(line["call"], [[*item.values()] for item in line["items"]], line.get("error")) for line in lines]
    assert told == [
        ("Apply", [["create", "secrets", namespace, "key", "created"]], None),
        ("Delete", [["delete", "nodes", "", 'a"?b', "Forbidden"]], None),
        ("List", [], "Forbidden"),
    ]
    assert "hunter2" not in path.read_text() and stat.S_IMODE(path.stat().st_mode) == 0o600


def test_calls_that_change_nothing_cannot_crowd_out_the_audit_log(plane, login, namespace):
    stranger, path = login(namespace), Home(plane.home).audit_log("apiserver-1")
    for _ in range(150):
        stranger.delete_many(api.Deletion(kind="pod", name=str(n).ljust(253, "\1")) for n in range(30))
    lines = [line for line in path.read_text().splitlines() if json.loads(line)["user"] == namespace]
    assert 100 <= len(lines) < 150 and max(map(len, lines)) < 5000 and json.loads(lines[0])["moreItems"] == 20


def test_from_the_command_line(plane, namespace, tmp_path):
    admin, alice = Cluster(plane.home), Cluster(tmp_path / "a b")
    admin.berth("user", "add", "alice", "--role=view", "-n", namespace, "--group=devs", "--dir", alice.home)
    assert stat.S_IMODE(alice.home.stat().st_mode) == 0o700
    assert "[devs system:authenticated]" in alice.berth("auth", "whoami").stdout
    for verb, status, answer in (("get", 0, "yes\n"), ("delete", 1, "no\n")):
        asked = alice.berth("auth", "can-i", verb, "deploy/web", "-n", namespace, check=False)
        assert (asked.returncode, asked.stdout) == (status, answer)
    admin.berth("user", "revoke", "alice")
    assert "has been revoked" in alice.berth("get", "pods", "-n", namespace, check=False).stderr
