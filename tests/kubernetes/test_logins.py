"""Kubeconfigs as people have them, and the calls that are made with them."""

import asyncio
import base64
import json
import ssl
import sys
import tempfile
from datetime import UTC, datetime

import pytest
import yaml
from aiohttp import web
from kubernetes.config import incluster_config

from berth import BerthError, Conflict, Fenced, Invalid, Unauthenticated, Unavailable, api
from berth.machinery import envelope
from berth_apiserver.pki import certificates
from berth_apiserver.pki.certificates import Identity
from berth_deploy.certificates import CertificateAuthority
from berth_scheduler.kubernetes import wire
from berth_scheduler.kubernetes.client import KubernetesClient
from berth_scheduler.kubernetes.credentials import Kubeconfig
from berth_scheduler.kubernetes.informer import Informer
from berth_scheduler.kubernetes.resources import ATTACHMENTS
from berth_scheduler.kubernetes.session import Session


@pytest.fixture(autouse=True)
def no_cluster_of_this_machine(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("KUBECONFIG", "KUBERNETES_SERVICE_HOST", "POD_NAMESPACE"):
        monkeypatch.delenv(name, raising=False)


def write(path, name="one", server="https://127.0.0.1:1", **user):
    config = {
        "current-context": name,
        "clusters": [{"name": name, "cluster": {"server": server, "insecure-skip-tls-verify": True}}],
        "users": [{"name": name, "user": user}],
        "contexts": [{"name": name, "context": {"cluster": name, "user": name, "namespace": f"of-{name}"}}],
    }
    path.write_text(yaml.safe_dump(config))
    return str(path)


def plugin(script):
    return {
        "apiVersion": "client.authentication.k8s.io/v1",
        "command": sys.executable,
        "args": ["-c", script],
    }


def test_of_several_files_the_first_names_the_context(tmp_path, monkeypatch):
    (tmp_path / "empty").touch()
    files = [write(tmp_path / name, name, token=name) for name in ("one", "two")]
    monkeypatch.setenv("KUBECONFIG", ":".join([str(tmp_path / "absent"), str(tmp_path / "empty"), *files]))
    for context, name in ("", "one"), ("two", "two"):
        found = Kubeconfig(context=context).load()
        assert (found.namespace, found.headers) == (f"of-{name}", [("Authorization", f"Bearer {name}")])


def test_a_file_with_a_bom_and_crlf_reads_alike(tmp_path):
    write(file := tmp_path / "config", token="secret")
    file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
    assert Kubeconfig(str(file)).load().headers == [("Authorization", "Bearer secret")]


def test_a_user_who_acts_as_another_gets_only_that_ones_rights(tmp_path):
    file = write(tmp_path / "config", **{"token": "t", "as": "viewer", "as-groups": ["a"]})
    assert Kubeconfig(file).load().headers[1:] == [("Impersonate-User", "viewer"), ("Impersonate-Group", "a")]


def test_the_other_users_uid_and_extras_are_sent_too(tmp_path):
    user = {"as": "viewer", "as-uid": "7", "as-user-extra": {"example.org/scopes": ["a", "b"]}}
    assert Kubeconfig(write(tmp_path / "config", **user)).load().headers[1:] == [
        ("Impersonate-Uid", "7"),
        ("Impersonate-Extra-example.org%2Fscopes", "a"),
        ("Impersonate-Extra-example.org%2Fscopes", "b"),
    ]


@pytest.mark.parametrize(("text", "token"), [("rotated\n", "rotated"), ("", "inline"), (None, "inline")])
def test_a_token_file_wins_over_a_token_if_it_holds_one(tmp_path, text, token):
    if text is not None:
        (tmp_path / "token").write_text(text)
    file = write(tmp_path / "config", token="inline", tokenFile="token")
    assert Kubeconfig(file).load().headers == [("Authorization", f"Bearer {token}")]


def test_in_a_pod_the_namespace_is_the_pods(tmp_path, monkeypatch):
    CertificateAuthority(tmp_path, "ca")
    (tmp_path / "token").write_text("t")
    monkeypatch.setattr(incluster_config, "SERVICE_TOKEN_FILENAME", str(tmp_path / "token"))
    monkeypatch.setattr(incluster_config, "SERVICE_CERT_FILENAME", str(tmp_path / "ca.crt"))
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", "1")
    assert Kubeconfig().load().namespace == "default"
    (tmp_path / "namespace").write_text("shop\n")
    assert Kubeconfig().load().namespace == "shop"
    monkeypatch.setenv("POD_NAMESPACE", "chosen")
    assert Kubeconfig().load().namespace == "chosen"


def test_an_embedded_key_is_left_in_no_file(tmp_path, monkeypatch):
    CertificateAuthority(tmp_path, "ca").issue("me", Identity("me"))
    files = {"client-certificate-data": "me.crt", "client-key-data": "me.key"}
    user = {key: base64.b64encode((tmp_path / name).read_bytes()).decode() for key, name in files.items()}
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    for _ in range(2):
        assert Kubeconfig(write(tmp_path / "config", **user)).load().context == "one"
        assert not [*scratch.iterdir()]


def test_a_token_is_not_sent_in_the_clear(tmp_path):
    assert Kubeconfig(write(tmp_path / "config", server="http://127.0.0.1:1", token="t")).load().headers == []


def answer(**status):
    return json.dumps({"apiVersion": plugin("")["apiVersion"], "kind": "ExecCredential", "status": status})


def printing(text):
    return plugin(f"print({text!r})")


def test_an_exec_plugin_gives_the_token_and_its_end(tmp_path):
    gives = printing(answer(token="fresh", expirationTimestamp="2100-01-01T00:00:00Z"))
    found = Kubeconfig(write(tmp_path / "config", exec=gives)).load()
    assert (found.headers, found.stale_at) == ([("Authorization", "Bearer fresh")], 4102444800 - 10)


def test_an_exec_plugin_may_give_null_for_what_it_lacks(tmp_path):
    gives = printing(answer(token="fresh", expirationTimestamp=None, clientKeyData=None))
    file = write(tmp_path / "config", exec=gives | {"env": None})
    assert Kubeconfig(file).load().headers == [("Authorization", "Bearer fresh")]


def test_an_exec_plugin_is_found_beside_the_kubeconfig_and_runs_in_our_folder(tmp_path, monkeypatch):
    (folder := tmp_path / "kube").mkdir()
    (script := folder / "login").write_text('#!/bin/sh\necho "$KUBERNETES_EXEC_INFO" > "$TO"; cat answer')
    script.chmod(0o755)
    (tmp_path / "answer").write_text(answer(token="fresh"))
    monkeypatch.chdir(tmp_path)
    more = {"command": "./login", "env": [{"name": "TO", "value": "asked"}], "provideClusterInfo": True}
    write(folder / "config", exec=plugin("") | more | {"interactiveMode": "Never"})
    assert Kubeconfig("kube/config").load().headers == [("Authorization", "Bearer fresh")]
    assert json.loads((tmp_path / "asked").read_text())["spec"] == {
        "interactive": False,
        "cluster": {"server": "https://127.0.0.1:1", "insecure-skip-tls-verify": True, "config": None},
    }


def test_a_token_is_used_in_place_of_an_exec_plugin(tmp_path):
    file = write(tmp_path / "config", token="own", exec=plugin("exit(1)"))
    assert Kubeconfig(file).load().headers == [("Authorization", "Bearer own")]


def test_what_an_exec_plugin_tells_the_user_is_shown(tmp_path, capfd):
    with pytest.raises(Invalid, match="failed with exit code 1"):
        Kubeconfig(write(tmp_path / "config", exec=plugin("import sys; sys.exit('log in first')"))).load()
    assert "log in first" in capfd.readouterr().err


@pytest.mark.parametrize(
    ("given", "complaint"),
    [
        (plugin("") | {"command": "absent-login", "installHint": "Get it."}, "is not installed. Get it."),
        ({"command": "true"}, "needs a command and an apiVersion"),
        (printing("hunter2"), "printed no valid ExecCredential"),
        (printing("[]"), "printed no valid ExecCredential"),
        (printing(answer()), "needs a token"),
        (printing(answer(token="hunter2", clientKeyData="hunter2")), "both clientCertificateData and"),
        (printing(answer(token="hunter2").replace("/v1", "/v1beta1")), "its apiVersion is not"),
    ],
)
def test_a_bad_exec_plugin_is_named(tmp_path, given, complaint):
    with pytest.raises(Invalid, match=complaint) as raised:
        Kubeconfig(write(tmp_path / "config", exec=given)).load()
    assert "hunter2" not in str(raised.value)


@pytest.mark.parametrize(
    ("text", "context", "complaint"),
    [
        (None, "", "there is no kubeconfig in"),
        ("users: [{token: hunter2\nb", "", r"config:2: this kubeconfig is not valid YAML"),
        ("- a list", "", "is not a kubeconfig"),
        ("kind: Pod", "", "no current-context"),
        ("contexts: [{name: a, context: {}}]", "b", 'no context "b". It has: a'),
        ("contexts: [{name: a, context: {cluster: gone}}]", "a", "gone"),
    ],
)
def test_a_bad_kubeconfig_is_named(tmp_path, text, context, complaint):
    file = tmp_path / "config"
    if text:
        file.write_text(text)
    with pytest.raises(Invalid, match=complaint) as raised:
        Kubeconfig(str(file), context).load()
    assert str(file) in str(raised.value) and "hunter2" not in str(raised.value)


@pytest.fixture
async def serving(tmp_path):
    """Starts a server with this handler, for what kube-apiserver can't be made to do on cue."""
    CertificateAuthority(tmp_path, "ca").issue("server", Identity("server", names=("127.0.0.1",)))
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "server.crt", tmp_path / "server.key")
    tls.load_verify_locations(tmp_path / "ca.crt")
    tls.verify_mode = ssl.CERT_OPTIONAL
    runners = []

    async def start(handler, **user):
        runners.append(runner := web.ServerRunner(web.Server(handler)))
        await runner.setup()
        await web.TCPSite(runner, "127.0.0.1", 0, ssl_context=tls).start()
        server = f"https://127.0.0.1:{runner.addresses[0][1]}"
        return Session(Kubeconfig(write(tmp_path / "config", server=server, **user)))

    yield start
    for runner in runners:
        await runner.cleanup()


async def test_an_exec_plugin_may_give_a_certificate_with_its_token(serving, tmp_path):
    async def handler(request):
        subject = dict(part[0] for part in request.get_extra_info("peercert")["subject"])
        return web.Response(text=f"{subject['commonName']}, {request.headers['Authorization']}")

    CertificateAuthority(tmp_path, "ca").issue("me", Identity("me"))
    certificate, key = ((tmp_path / f"me.{each}").read_text() for each in ("crt", "key"))
    gives = printing(answer(token="fresh", clientCertificateData=certificate, clientKeyData=key))
    async with await serving(handler, exec=gives) as session:
        assert await session.call("GET", "/") == b"me, Bearer fresh"


async def test_a_rotated_token_is_read_again_but_the_context_stays(serving, tmp_path):
    (token := tmp_path / "token").write_text("old\n")

    async def handler(request):
        return web.Response(status=200 if request.headers["Authorization"] == "Bearer new" else 401)

    async with await serving(handler, tokenFile="token") as session:
        with pytest.raises(Unauthenticated):
            await session.call("GET", "/")
        token.write_text("new\n")
        file = tmp_path / "config"
        file.write_text(file.read_text().replace("current-context: one", "current-context: other"))
        assert await session.call("GET", "/") == b""


async def test_a_token_that_ends_during_a_pause_is_read_again(serving, tmp_path):
    (token := tmp_path / "token").write_text("old")

    async def handler(request):
        if token.read_text() == "old":
            token.write_text("new")
            return web.Response(status=429, headers={"Retry-After": "0"})
        return web.Response(status=200 if request.headers["Authorization"] == "Bearer new" else 401)

    async with await serving(handler, tokenFile="token") as session:
        assert await session.call("GET", "/") == b""


async def test_the_clusters_ca_need_not_be_a_root(serving, tmp_path):
    async def handler(request):
        return web.Response()

    await serving(handler)
    now, ca = (
        datetime.now(UTC),
        certificates.Pair.parse(*((tmp_path / f"ca.{each}").read_bytes() for each in ("crt", "key"))),
    )
    intermediate = certificates.cross_sign(certificates.new_authority("root", now), ca.certificate, now)
    (tmp_path / "intermediate.crt").write_bytes(certificates.pem(intermediate))
    CertificateAuthority(tmp_path, "other")
    text = (file := tmp_path / "config").read_text()

    async def call_trusting(name):
        file.write_text(text.replace("insecure-skip-tls-verify: true", f"certificate-authority: {name}.crt"))
        async with Session(Kubeconfig(str(file))) as session:
            await session.call("GET", "/")

    await call_trusting("intermediate")
    with pytest.raises(Unavailable, match="CERTIFICATE_VERIFY_FAILED"):
        await call_trusting("other")


async def test_a_watch_that_ends_at_once_is_broken_and_not_opened_again_at_once(serving):
    reasons, times = [], asyncio.Queue()

    async def handler(request):
        if "watch" in request.query:
            reasons.append(informer.unready_reason())
            times.put_nowait(asyncio.get_running_loop().time())
            return web.Response()
        listing = {"apiVersion": "v1", "kind": "List", "metadata": {"resourceVersion": "1"}, "items": []}
        discovery = {"resources": [{"name": ATTACHMENTS.plural}]}
        return web.json_response(discovery if request.path == ATTACHMENTS.root else listing)

    async with await serving(handler) as session, asyncio.TaskGroup() as tasks:
        informer = Informer(session, [ATTACHMENTS], print)
        running = tasks.create_task(informer.run())
        first, second = await times.get(), await times.get()
        running.cancel()
    assert "cannot watch" in reasons[1] and second - first > 0.2


async def test_a_first_listing_that_expires_between_pages_starts_again(serving):
    pages = ["more", None, ""]

    async def handler(request):
        if request.path == ATTACHMENTS.root:
            return web.json_response({"resources": [{"name": ATTACHMENTS.plural}]})
        if "watch" in request.query:
            running.cancel()
            return web.Response()
        if (token := pages.pop(0)) is None:
            return web.json_response({"message": "the continue token is too old"}, status=410)
        metadata = {"resourceVersion": "1", "continue": token}
        return web.json_response({"apiVersion": "v1", "kind": "List", "metadata": metadata, "items": []})

    async with await serving(handler) as session, asyncio.TaskGroup() as tasks:
        running = tasks.create_task(Informer(session, [ATTACHMENTS], print).run())
    assert pages == []


async def test_a_bind_waits_as_long_as_it_is_told_and_is_not_sent_once_the_lease_is_over(serving):
    times, loop = [], asyncio.get_running_loop()

    async def handler(request):
        times.append(loop.time())
        return web.Response(status=429, headers={"Retry-After": "1" if len(times) == 1 else "0"})

    def check():
        if len(times) == 2:
            raise Fenced("over")

    async with await serving(handler) as session:
        [result] = await KubernetesClient(session, check, bool).bind_many([api.PodBinding(name="a")])
    assert isinstance(result.error, Fenced) and len(times) == 2 and times[1] - times[0] >= 1


@pytest.mark.parametrize(
    ("uid", "node", "error"), [("u", "a", type(None)), ("u", "b", Conflict), ("new", "a", Conflict)]
)
async def test_a_bind_whose_answer_was_lost_succeeds_again(serving, uid, node, error):
    async def handler(request):
        stored = api.Pod(metadata={"uid": uid}, spec={"node_name": node})
        return (
            web.Response(status=409)
            if request.method == "POST"
            else web.Response(body=envelope.wrapped(stored, "v1"))
        )

    async with await serving(handler) as session:
        binding = api.PodBinding(namespace="default", name="web", uid="u", node="a")
        [result] = await KubernetesClient(session, bool, bool).bind_many([binding])
    assert type(result.error) is error


@pytest.mark.parametrize(
    ("code", "body", "error"),
    [
        (500, b'{"message": "etcdserver: request timed out"}', Unavailable),
        (500, b'{"message": "Internal error occurred: failed calling webhook"}', BerthError),
        (502, b"<html>", Unavailable),
    ],
)
def test_only_a_write_that_may_have_landed_is_in_doubt(code, body, error):
    assert type(wire.response_error(code, body)) is error
