"""What probes decide, and single probes against servers that the test runs."""

import asyncio

import grpc
import pytest
from aiohttp import web
from grpc_health.v1 import health, health_pb2, health_pb2_grpc

from berth import api
from berth_agent.pod.lifecycle import decide
from berth_agent.pod.probes import checks
from berth_agent.pod.probes import results as verdicts
from berth_agent.pod.probes.results import Result
from berth_agent.runtime import Health
from berth_agent.runtimes.simulated import SimulatedRuntime
from berth_apiserver.rules.schema import validate
from tests.agent.builders import exited, pod, running

LOCAL = "127.0.0.1"


@pytest.mark.parametrize(
    ("kind", "results", "expected"),
    [
        ("readiness", "+", Health(False, False)),
        ("readiness", "+-+", Health(False, False)),
        ("readiness", "++", Health(False, True)),
        ("readiness", "++--+--", Health(False, True)),
        ("readiness", "++---", Health(False, False)),
        ("startup", "--++", Health(True, False)),
        ("startup", "---", Health(False, False, "startup", 130)),
        ("liveness", "--+--", Health(False, False)),
        ("liveness", "---", Health(False, False, "liveness", 130)),
    ],
)
def test_thresholds(kind, results, expected):
    probe = api.Probe(success_threshold=2, failure_threshold=3)
    health, streak = Health(False, False), verdicts.Streak()
    for result in results:
        streak = streak.after(result == "+")
        health = verdicts.next_health(health, kind, probe, streak, api.PodSpec(), 100)
    assert health == expected


@pytest.mark.parametrize(
    ("now", "expected"),
    [(99, Health(False, False, until=105)), (105, Health(True, False, until=108)), (108, Health())],
)
def test_simulated_probes_pass_after_their_delays(now, expected):
    container = api.Container(
        startup_probe={"initial_delay_seconds": 5}, readiness_probe={"initial_delay_seconds": 8}
    )
    assert verdicts.simulated_health(container, 100, now, may_be_ready=True) == expected


@pytest.mark.parametrize(("now", "stop", "wake"), [(100, False, 130), (130, True, None)])
def test_a_failed_container_gets_its_grace_period(now, stop, wake):
    plan = decide(pod().spec, {"main": running()._replace(health=Health(failed="liveness", until=130))}, now)
    assert (plan.stop, plan.wake, plan.ending) == ({"main": stop}, wake, False)


@pytest.mark.parametrize(("policy", "phase"), [("OnFailure", "Running"), ("Never", "Succeeded")])
def test_a_failed_container_that_exits_with_0(policy, phase):
    run = exited(0)._replace(health=Health(failed="liveness", until=130))
    assert decide(pod(restartPolicy=policy).spec, {"main": run}, 101).phase == phase


@pytest.mark.parametrize("started", [False, True])
def test_containers_wait_for_a_sidecars_startup_probe(started):
    spec = pod(initContainers=[{"name": "side", "restartPolicy": "Always"}]).spec
    assert bool(decide(spec, {"side": running()._replace(health=Health(started))}, 101).start) == started


@pytest.mark.parametrize(("ended", "phase"), [(99, "Succeeded"), (100, "Failed")])
def test_a_deadline_spares_work_that_ended_in_time(ended, phase):
    spec = pod(restartPolicy="Never").spec
    assert decide(spec, {"main": exited(0, at=ended)}, 500, stop_by=530, deadline=100).phase == phase


async def check(**probe):
    subject = pod("p", {"name": "main", "readinessProbe": {"timeoutSeconds": 20, **probe}})
    container = subject.spec.containers[0]
    assert not [*validate(container)]
    return await checks.check(SimulatedRuntime(print), subject, container, container.readiness_probe, LOCAL)


@pytest.fixture
async def site(unused_tcp_port):
    """Yields its port and the requests that it got. It answers as the query says."""
    requests, done = [], asyncio.Event()

    async def answer(request):
        requests.append(request)
        query = request.query
        if "hang" in query:
            await done.wait()
        if "loop" in query:
            raise web.HTTPFound("/?loop")
        return web.Response(status=int(query.get("code", 200)), headers={"Location": query.get("to", "")})

    runner = web.ServerRunner(web.Server(answer))
    await runner.setup()
    await web.TCPSite(runner, LOCAL, unused_tcp_port).start()
    yield unused_tcp_port, requests
    done.set()
    await runner.cleanup()


@pytest.mark.parametrize(
    ("path", "passed", "said", "requests"),
    [
        ("/", True, "", 1),
        ("healthz?code=204", True, "", 1),
        ("/?code=304", True, "", 1),
        ("/?code=400", False, "statuscode: 400", 1),
        ("/?code=302&to=/%3Fcode%3D503", False, "statuscode: 503", 2),
        # The same server under another name: a second request would show.
        ("/?code=302&to=http://localhost:PORT/", True, "another host", 1),
        ("/?loop", False, "10 redirects", 10),
    ],
)
async def test_http_answers(site, path, passed, said, requests):
    port, seen = site
    outcome = await check(httpGet={"port": port, "path": path.replace("PORT", str(port))})
    assert (outcome.passed, len(seen)) == (passed, requests)
    assert said in outcome.message if said else not outcome.message


async def test_http_headers_and_no_proxy(site, monkeypatch):
    port, seen = site
    monkeypatch.setenv("http_proxy", f"http://{LOCAL}:{port}")
    monkeypatch.setenv("no_proxy", "")
    headers = [("host", "shop.example"), ("accept", ""), ("X-Tag", "a"), ("X-Tag", "b")]
    await check(
        httpGet={"port": port, "httpHeaders": [{"name": name, "value": value} for name, value in headers]}
    )
    (request,) = seen
    assert (request.raw_path, request.host, request.headers.getall("X-Tag")) == (
        "/",
        "shop.example",
        ["a", "b"],
    )
    assert (request.headers["User-Agent"], request.headers.get("Accept")) == ("kube-probe/1.34", None)


async def test_a_slow_answer_is_a_failure(site):
    assert await check(httpGet={"port": site[0], "path": "/?hang"}, timeoutSeconds=1) == Result(
        False,
        "timed out after 1s",
    )


async def test_an_unknown_port_name_is_no_result():
    assert await check(tcpSocket={"port": "web"}) == Result(None, 'the container has no port named "web"')


async def test_grpc_asks_for_the_named_service():
    server, servicer = grpc.aio.server(), health.aio.HealthServicer()
    health_pb2_grpc.add_HealthServicer_to_server(servicer, server)
    port = server.add_insecure_port(f"{LOCAL}:0")
    await servicer.set("down", health_pb2.HealthCheckResponse.NOT_SERVING)
    await server.start()
    outcomes = [await check(grpc={"port": port, "service": name}) for name in ("", "down", "absent")]
    await server.stop(0)
    assert outcomes[:2] == [Result(True), Result(False, "the service is NOT_SERVING")]
    assert outcomes[2].passed is False and "NOT_FOUND" in outcomes[2].message
