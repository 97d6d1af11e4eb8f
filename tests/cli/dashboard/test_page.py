"""`berth dashboard` against one real cluster, in one real Chromium."""

import contextlib
import http.client
import json
import os
import re
import signal
import socket
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from berth import Client, api
from berth.component.election import term_of
from berth.conventions.gangs import LABEL as GANG
from tests import browsers, manifests, support

HTML = '<img src="http://127.0.0.1:1/x" onerror="document.title=1"><b>bold</b>'

expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def cluster():
    with support.running_cluster(schedulers=2, nodes=0, simulated_nodes=3) as cluster:
        yield cluster


@pytest.fixture
def client(cluster):
    with Client(cluster.connection) as client:
        yield client


@contextlib.contextmanager
def serving(cluster, *flags):
    """The link of a running `berth dashboard`, which must end quietly on Ctrl-C."""
    with cluster.popen("dashboard", *flags) as process:
        try:
            line = process.stdout.readline()
            assert line, process.stderr.read()
            yield line.strip()
            process.send_signal(signal.SIGINT)
            errors = process.communicate(timeout=30)[1]
            assert (process.returncode, errors.splitlines()[1:]) == (0, [])
        finally:
            process.kill()


@pytest.fixture(scope="module")
def opened(tmp_path_factory):
    """The file in which the stand-in for the user's browser notes what it was given."""
    return tmp_path_factory.mktemp("browser") / "opened"


@pytest.fixture(scope="module")
def link(cluster, opened):
    program = opened.with_name("browser")
    program.write_text('#!/bin/sh\necho "$1" > "$(dirname "$0")/opened"\n')
    program.chmod(0o700)
    cluster.environment["BROWSER"] = str(program)
    with serving(cluster) as link:
        yield link


@pytest.fixture(scope="module")
def browser():
    with browsers.chromium() as made:
        yield made


@pytest.fixture
def page(browser):
    """A page that, whatever the test does, must throw nothing, stay on loopback and leak no key."""
    requests, faults = [], []
    with browser.new_context() as context:
        page = context.new_page()
        page.on("request", lambda request: requests.append((request.url, request.headers.get("referer"))))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda said: "Content Security Policy" in said.text and faults.append(said.text))
        yield page
    assert faults == []
    assert {urlsplit(url)[:2] for url, _ in requests} == {urlsplit(requests[0][0])[:2]}
    assert requests[0][0].startswith("http://127.0.0.1:")
    assert not any(referer or "token=" in url.partition("#")[0] for url, referer in requests)


def visit(page, link):
    page.goto(link)
    expect(page.locator("#link")).to_have_text("Live")


def find(page, name):
    page.keyboard.press("/")
    page.keyboard.type(name)
    page.keyboard.press("Enter")
    expect(page.get_by_role("dialog")).to_have_accessible_name(name)
    return page.get_by_role("dialog")


def fetch(link, path, method="GET", **headers):
    with contextlib.closing(http.client.HTTPConnection(urlsplit(link).netloc, timeout=30)) as connection:
        connection.request(method, path, headers=headers)
        response = connection.getresponse()
        return response.status, response.read().decode(), response.headers


def bearer(link):
    return {"Authorization": f"Bearer {link.partition('=')[2]}"}


def pids(cluster):
    return {
        each["name"]: each["pid"]
        for each in json.loads(cluster.berth("status", "-o", "json").stdout)["processes"]
    }


def test_a_pending_pod_is_placed_without_a_reload_and_explained(page, link, client):
    visit(page, link)
    pending = page.get_by_role("region", name="Pending pods")
    page.evaluate("window.firstLoad = true")
    containers = [{"name": "app", "image": "app:1", "resources": {"requests": {"cpu": "24"}}}]
    client.apply([manifests.pod("picky", nodeSelector={"disk": "ssd"}, containers=containers)])
    expect(pending).to_contain_text("didn't match Pod's node affinity/selector")
    pending.get_by_role("link", name="default/picky").click()
    panel = page.get_by_role("dialog")
    expect(panel).to_contain_text("default/picky fits none of 3 nodes.")
    expect(panel).to_contain_text("It would fit if you:")

    def pixel():
        return page.evaluate(
            "[...document.querySelector('#map canvas').getContext('2d').getImageData(99, 34, 1, 1).data]"
        )

    idle, node = pixel(), client.list("nodes")[0]
    node.metadata.labels["disk"] = "ssd"
    client.update(node)
    name = node.metadata.name
    expect(panel).to_contain_text(f"default/picky is on {name}.")
    [scores] = [each["scores"] for each in client.why("picky")["nodes"]]
    shown = panel.get_by_role("group", name=f"Scores of {name}")
    expect(shown.locator("dt")).to_have_text(sorted(scores))
    widths = [bar.bounding_box()["width"] for bar in shown.locator(".meter > div").all()]
    wanted = [scores[plugin] / max(scores.values()) for plugin in sorted(scores)]
    assert [width / max(widths) for width in widths] == pytest.approx(wanted, abs=0.01)

    page.keyboard.press("Escape")
    expect(pending).to_contain_text("Nothing is waiting")
    expect(page.locator("#totals")).to_contain_text("24 of 96 CPU")
    expect(page.locator("#binds-sums")).to_contain_text(re.compile(r"[1-9]\d* since this dashboard started"))
    assert pixel() != idle
    assert page.evaluate("window.firstLoad")


def test_html_shows_as_text(page, link, client):
    # A label can't hold HTML, but these can.
    pod = manifests.pod("markup", labels={"tier": "front"}, schedulerName="other")
    pod["metadata"]["annotations"] = {"note": HTML}
    client.apply([pod])
    stored = client.get("pod", "markup")
    stored.status.conditions.add(type="PodScheduled", status="False", message=HTML)
    client.update_status(stored)
    visit(page, link)
    expect(page.locator("#pending h3")).to_have_text(HTML)
    panel = find(page, "default/markup")
    expect(panel.locator("section", has_text="Annotations").locator("dd")).to_have_text(HTML)
    expect(panel.locator("section", has_text="Labels").locator("dd")).to_have_text("front")
    assert (page.locator("b, img:not([src='icon.svg'])").count(), page.title()) == (0, "Berth")
    client.delete("pod", "markup")
    expect(panel).to_contain_text("This pod is gone")


def test_the_keyboard_reaches_everything(page, link, client):
    node = client.list("nodes")[1]
    node.spec.taints.add(key="team", value="ml", effect="NoSchedule")
    client.update(node)
    client.apply([manifests.pod("pinned", nodeName=node.metadata.name)])
    visit(page, link)

    def press(*keys):
        for key in keys:
            page.keyboard.press(key)

    press("Tab", "Tab", "Enter")
    expect(page.locator("html")).to_have_css("color-scheme", "dark")
    press("Tab", "ArrowRight", "ArrowRight")
    expect(page.get_by_role("radio", name="GPU")).to_be_checked()
    expect(page.locator("#nodes-note")).to_contain_text("No node offers a GPU")
    press("Tab", "End", "ArrowLeft")
    expect(page.locator("#cursor")).to_be_visible()
    expect(page.locator("#map-says")).to_contain_text(f"{node.metadata.name}. zone-b. Ready")
    press("Enter")
    panel = page.get_by_role("dialog", name=node.metadata.name)
    expect(panel).to_contain_text(re.compile("team=ml:NoSchedule.*ConditionsReadyTrue.*default/pinned"))
    press("Tab", "Tab", "Tab", "Enter")
    expect(page.get_by_role("dialog", name="default/pinned")).to_contain_text("is pinned to")
    press("Shift+Tab", "Enter")
    expect(panel).to_be_visible()
    press("Escape")
    expect(page.get_by_role("application")).to_be_focused()


SCREENS = pytest.mark.parametrize(
    ("width", "theme"), [(1280, "light"), (375, "dark")], ids=["desk", "phone in the dark"]
)


def on_screen(page, link, width, theme):
    page.set_viewport_size({"width": width, "height": 720})
    page.emulate_media(color_scheme=theme)
    visit(page, link)


@SCREENS
def test_the_address_names_what_is_open_and_holds_no_key(page, link, client, namespace, width, theme):
    node, key, root = client.list("nodes")[0].metadata.name, f"{namespace}/linked", link.partition("#")[0]
    client.apply([manifests.pod("linked", namespace, nodeName=node)])
    on_screen(page, link, width, theme)
    panel = find(page, key)
    panel.get_by_role("link", name=node, exact=True).first.click()
    expect(page).to_have_url(f"{root}#node/{node}")
    page.reload()
    expect(panel).to_have_accessible_name(node)
    page.go_back()
    expect(page).to_have_url(f"{root}#pod/{key}")
    expect(panel).to_have_accessible_name(key)

    other_tab = page.context.new_page()
    other_tab.goto(page.url)
    expect(other_tab.get_by_role("dialog")).to_contain_text("Running")
    other_tab.close()
    page.keyboard.press("Escape")
    expect(page).to_have_url(root)
    page.go_back()
    expect(panel).to_have_accessible_name(key)
    client.delete("pod", "linked", namespace, grace_period_seconds=0)
    expect(panel).to_contain_text("This pod is gone")


def test_a_link_that_is_opened_without_a_key_waits_for_one(page, link, client):
    node = client.list("nodes")[0].metadata.name
    page.goto(f"{link.partition('#')[0]}#node/{node}")
    expect(page.locator("#health")).to_contain_text("no valid key")
    expect(page.get_by_role("dialog")).to_be_hidden()
    visit(page, link)
    expect(page.get_by_role("dialog")).to_have_accessible_name(node)
    assert page.url.endswith(f"#node/{node}")


@SCREENS
def test_what_is_wrong_shows_on_the_first_screen(page, link, client, namespace, width, theme):
    broken = manifests.pod("broken", namespace, restartPolicy="OnFailure")
    broken["metadata"]["annotations"] = {"berth.dev/simulated-seconds": "soon"}
    containers = [{"name": "app", "image": "app:1", "resources": {"requests": {"cpu": "1"}}}]
    rule = {"labelSelector": {"matchLabels": {GANG: "train"}}, "topologyKey": "kubernetes.io/hostname"}
    apart = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [rule]}}
    spec = {
        "containers": containers,
        "affinity": apart,
        "tolerations": [{"key": "team", "operator": "Exists"}],
    }
    client.create(api.PodGroup(metadata={"name": "train", "namespace": namespace}, spec={"min_member": 5}))
    client.create(api.Node(metadata={"name": "down"}, spec={"unschedulable": True}))
    client.apply(
        [broken, *(manifests.pod(f"rank-{n}", namespace, {GANG: "train"}, **spec) for n in range(5))]
    )
    on_screen(page, link, width, theme)

    failing = page.get_by_role("region", name="Pods that do not run")
    expect(failing.get_by_role("link", name=f"{namespace}/broken")).to_be_in_viewport()
    expect(failing).to_contain_text("must be a number of seconds")
    gang = page.locator("#pending .groups > li", has_text=f"Gang {namespace}/train")
    expect(gang).to_contain_text(re.compile("5 pods.*3 of the 5 that it needs fit"))
    expect(page.locator("#pending")).not_to_contain_text("rank-")
    expect(page.locator("#totals")).to_contain_text("1 NotReady, 1 cordoned")
    assert page.evaluate("document.documentElement.scrollWidth") <= width

    panel = find(page, "down")
    expect(panel.locator(".facts .pill")).to_have_text(["NotReady", "Cordoned"])
    client.delete("node", "down")
    expect(panel).to_contain_text("This node is gone")
    page.keyboard.press("Escape")
    client.delete("namespace", namespace)
    expect(failing).to_be_hidden()
    expect(gang).to_be_hidden()


def test_without_the_token_there_is_no_data(page, link):
    page.goto(link.partition("#")[0])
    expect(page.locator("#health")).to_contain_text("no valid key")
    expect(page.locator("main")).to_be_hidden()
    visit(page, link)
    assert "token" not in page.url
    page.reload()
    expect(page.locator("#link")).to_have_text("Live")
    assert page.context.cookies() == []

    for what in ("state", "node", "pod", "why", "reason", "failure", "search", "token"):
        for headers in ({}, {"Authorization": "Bearer wröng"}):
            assert fetch(link, f"/api/{what}", **headers)[0] == 401


def test_the_server_refuses_what_its_page_never_sends(link):
    key = bearer(link)
    status, _, headers = fetch(link, "/api/state", **key)
    assert (status, headers["Content-Security-Policy"][:18]) == (200, "default-src 'none'")
    assert fetch(link, "/api/state", Host="rebound.example", **key)[0] == 421
    assert fetch(link, "/api/state", "POST", **key)[0] == 405
    assert fetch(link, "/api/state?q=x", **key)[0] == 400
    for path in ("/../server.py", "/api/secret", "/api/node?q=%ff", "/api/why?q=default/none"):
        assert fetch(link, path, **key)[0] == 404
    with socket.create_connection(("127.0.0.1", urlsplit(link).port)) as raw:
        raw.sendall(b"GET / HTTP/1.1\r\nno colon\r\n\r\n")
        assert b" 400 " in raw.recv(100)


def test_the_browser_is_given_a_key_that_works_once(page, link, opened):
    given = support.eventually(lambda: opened.read_text().strip())
    assert link.partition("=")[2] not in given
    assert fetch(link, "/api/state", **bearer(given))[0] == 401
    visit(page, given)
    assert fetch(link, "/api/token", **bearer(given))[0] == 401


def test_a_port_in_use_is_named(cluster, link):
    port = urlsplit(link).port
    refused = cluster.berth("dashboard", "--port", str(port), check=False)
    assert refused.stderr == f"error: --port: cannot listen at 127.0.0.1:{port}: Address already in use\n"


def test_queues_and_the_line_show_here_and_in_the_commands(page, link, cluster, client, tmp_path):
    def asking(name, namespace, cpu):
        containers = [{"name": "app", "image": "app:1", "resources": {"requests": {"cpu": cpu}}}]
        spec = {"containers": containers, "restartPolicy": "Never", "activeDeadlineSeconds": 600}
        return manifests.pod(name, namespace, **spec)

    cluster.berth("apply", "-f", str(Path(__file__).parents[3] / "examples" / "queues.yaml"))
    client.apply([asking("first", "vision", "6")])
    support.eventually(lambda: client.get("pod", "first", "vision").spec.node_name)
    client.apply([asking("next", "vision", "2")])
    visit(page, link)
    view = page.get_by_role("region", name="Queues")
    expect(view).to_contain_text("borrowing: 6 of 4 CPU")
    expect(view.get_by_role("row").filter(has_text="pod/next")).to_contain_text(re.compile("~.*over quota"))
    view.get_by_role("link", name="pod/next").click()
    expect(page.get_by_role("dialog")).to_contain_text("It is over quota")

    cluster.berth("user", "add", "sam", "--role", "view", "-n", "speech", "--dir", str(tmp_path / "home"))
    with Client(support.Cluster(tmp_path / "home").connection) as sam:
        found = sam.queue()
        assert (found["jobs"], [each["name"] for each in found["queues"]]) == ([], ["speech"])
        assert sam.accounting()["rows"] == []
    assert re.search(r"vision +pod/first +default +Running", cluster.berth("queue", "-q", "vision").stdout)
    client.delete("namespace", "vision")
    support.eventually(lambda: not client.list("pods", "vision"))
    assert "\nvision,default,vision,0." in cluster.berth("usage", "-o", "csv").stdout


def test_a_viewer_sees_one_namespace_until_revoked(page, cluster, client, namespace, tmp_path):
    client.apply([manifests.pod("mine", namespace, schedulerName="other"), manifests.pod("theirs")])
    cluster.berth("user", "add", "viewer", "--role", "view", "-n", namespace, "--dir", str(tmp_path / "home"))
    with serving(support.Cluster(tmp_path / "home"), "--no-open", "-n", namespace) as link:
        visit(page, link)
        for text in (f"{namespace}/mine", "viewer may not watch nodes", "Leaders and failovers are hidden"):
            expect(page.locator("main")).to_contain_text(text)
        assert fetch(link, "/api/pod?q=default/theirs", **bearer(link))[0] == 404
        expect(find(page, f"{namespace}/mine")).to_contain_text("is not for this scheduler")

        for credential in client.list("credentials"):
            client.delete("credential", credential.metadata.name)
        expect(page.locator("#health")).to_contain_text("no longer accepts your credential")
        support.eventually(lambda: "mine" not in fetch(link, "/api/search?q=mine", **bearer(link))[1])
    expect(page.locator("#health")).to_contain_text("Lost the dashboard's server")


def test_failovers_show_and_the_page_recovers_from_losses(page, link, cluster, client):
    visit(page, link)
    plane, running = page.get_by_role("region", name="Control plane"), pids(cluster)
    old = client.get("lease", "scheduler", "kube-system").spec.holder_identity
    expect(plane).to_contain_text(re.compile(rf"{old} leadsscheduler-\d on standby"))
    os.kill(running[old], signal.SIGKILL)
    expect(plane).to_contain_text(f"{old} → scheduler-")
    expect(plane).to_contain_text(f"term {term_of(client.get('lease', 'scheduler', 'kube-system'))} ")

    page.context.set_offline(True)
    expect(page.locator("#health")).to_contain_text("Lost the dashboard's server")
    page.context.set_offline(False)
    expect(page.locator("#link")).to_have_text("Live")

    os.kill(running["apiserver-1"], signal.SIGSTOP)
    try:
        expect(page.locator("#health")).to_contain_text("Lost the cluster")
    finally:
        os.kill(running["apiserver-1"], signal.SIGCONT)
    client.apply([manifests.pod("afterwards", schedulerName="other")])
    expect(page.locator("#pending")).to_contain_text("default/afterwards")
    expect(page.locator("#health")).to_be_empty()


def test_a_restart_of_the_cluster_is_no_failover(page, link, cluster):
    def plane():
        return json.loads(fetch(link, "/api/state", **bearer(link))[1])["plane"]

    def terms():
        return {each["term"] for each in plane()["leaders"].values()}

    visit(page, link)
    support.eventually(lambda: len(terms()) == 2)
    before, count = terms(), plane()["failoverCount"]
    cluster.berth("down")
    cluster.berth("up")
    support.eventually(lambda: len(terms() - before) == 2)
    expect(page.locator(".failovers")).to_contain_text(f"{count or 'none'} since this dashboard started")
