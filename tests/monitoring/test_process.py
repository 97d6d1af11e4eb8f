"""One process's health pages, exporters and log."""

import contextlib
import json
import signal
import socket
import subprocess
from pathlib import Path

import pytest

from berth import Client, NotFound
from berth.telemetry import endpoint, settings
from berth.telemetry.traces import ANNOTATION
from berth_deploy import logs, programs, targets
from tests import manifests, support
from tests.monitoring import tools
from tests.monitoring.tools import SHIPPED, get, total
from tests.support import eventually, require


def spare_address():
    with socket.create_server(("127.0.0.1", 0)) as spare:
        return f"127.0.0.1:{spare.getsockname()[1]}"


def python(script, *arguments):
    return subprocess.run(programs.python("-c", script, *arguments), capture_output=True, text=True)


@pytest.fixture
def address(plane):
    return targets.monitor_address(plane.settings, "apiserver-1")


def test_with_tracing_off_a_pod_has_no_mark_whatever_it_came_with(client, namespace):
    pod = manifests.pod("copy", namespace)
    pod["metadata"]["annotations"] = {ANNOTATION: f"00-{'a' * 32}-{'b' * 16}-01"}
    assert not client.create(manifests.message(pod)).metadata.annotations


def test_calls_are_counted_by_method_and_code(client, address):
    def missed():
        page = get(address, "/metrics")[1]
        names = ("berth_apiserver_requests_total", "berth_apiserver_request_duration_seconds_count")
        return [total(page, name, method="Get", code="NotFound") for name in names]

    before = missed()
    with pytest.raises(NotFound):
        client.get("pod", "absent")
    assert missed() == [count + 1 for count in before]


def test_odd_and_idle_connections_keep_no_probe_out(plane, address):
    host, port = address.split(":")
    with contextlib.ExitStack() as stack:
        idle = [
            stack.enter_context(socket.create_connection((host, int(port)), timeout=5))
            for _ in range(2 * endpoint.MAX_CONNECTIONS)
        ]
        idle[-1].sendall(b"\x16\x03\x01 no HTTP\r\n\r\n")
        assert get(address, "/healthz?verbose") == (200, "ok\n")
        assert idle[0].recv(1) == b""
    assert get(address, "/") == (404, "try /metrics, /healthz, /readyz\n")
    assert "Traceback" not in plane.log("apiserver-1")


def test_a_stuck_event_loop_is_not_alive():
    script = """if True:
        import sys
        from berth.component import service
        from berth.telemetry import monitoring
        monitoring._STUCK_SECONDS = 0.2
        async def main():
            sys.stdin.read()
        service.run(main, "scheduler", "one", sys.argv[1])
    """
    address = spare_address()
    with subprocess.Popen(programs.python("-c", script, address), stdin=subprocess.PIPE):
        eventually(lambda: get(address, "/healthz") == (503, "the event loop has not run for 0.2 s\n"))


def test_a_taken_port_is_a_clear_error(address):
    command = programs.python("-m", "berth_controller", "--monitor", address)
    ended = subprocess.run(command, capture_output=True, text=True)
    assert ended.returncode == 1
    assert json.loads(ended.stderr)["message"].startswith(f"--monitor: cannot listen at {address}: Address")


def test_without_etcd_all_are_alive_and_none_is_ready(plane, address):
    controller = spare_address()
    plane.start("controller", "-m", "berth_controller", "--monitor", controller)
    for each in (address, controller):
        eventually(lambda each=each: get(each, "/readyz")[0] == 200)
    plane.processes["etcd-1"].send_signal(signal.SIGSTOP)
    try:
        eventually(lambda: get(address, "/readyz")[0] == 503)
        assert "no quorum" in get(address, "/readyz")[1]
        eventually(lambda: get(controller, "/readyz") == (503, "no API server answers\n"))
        assert get(address, "/healthz")[0] == get(controller, "/healthz")[0] == 200
        assert total(get(address, "/metrics")[1], "etcd_request_errors_total") > 0
    finally:
        plane.processes["etcd-1"].send_signal(signal.SIGCONT)
    for each in (address, controller):
        eventually(lambda each=each: get(each, "/readyz")[0] == 200)
    plane.kill("controller")


def test_grpc_a_named_sampler_and_metrics_by_otlp_are_all_sent_by_the_exit(monkeypatch):
    with tools.Receiver() as receiver:
        for name, value in {
            "OTEL_EXPORTER_OTLP_ENDPOINT": receiver.grpc,
            "OTEL_EXPORTER_OTLP_PROTOCOL": "grpc",
            "OTEL_METRICS_EXPORTER": "otlp",
            "OTEL_SERVICE_NAME": "front",
            "OTEL_TRACES_SAMPLER": "traceidratio",
            "OTEL_TRACES_SAMPLER_ARG": "0.5",
            "no_proxy": "127.0.0.1",
        }.items():
            monkeypatch.setenv(name, value)
        with support.ControlPlane() as plane, Client(plane.connection) as client:
            client.create_many(manifests.message(manifests.pod(f"p{n}")) for n in range(400))
            marked = sum(ANNOTATION in pod.metadata.annotations for pod in client.list("pods"))
            assert 140 < marked < 260
            plane.processes["apiserver-1"].terminate()
            eventually(lambda: len(receiver.spans) == marked)
            eventually(lambda: "berth_apiserver_request_duration_seconds" in receiver.metrics)
            assert {span.resource["service.name"] for span in receiver.spans} == {"front"}


ENDPOINT = {"OTEL_EXPORTER_OTLP_ENDPOINT": "http://127.0.0.1:4318"}


@pytest.mark.parametrize(
    ("environment", "traces", "metrics"),
    [
        ({}, None, None),
        (ENDPOINT, "http/protobuf", None),
        ({"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": "http://127.0.0.1:4317/"}, "grpc", None),
        ({"OTEL_TRACES_EXPORTER": "otlp", "OTEL_METRICS_EXPORTER": "OTLP"}, "http/protobuf", "http/protobuf"),
        (ENDPOINT | {"OTEL_EXPORTER_OTLP_TRACES_PROTOCOL": "grpc"}, "grpc", None),
        (ENDPOINT | {"OTEL_SDK_DISABLED": "True", "OTEL_METRICS_EXPORTER": "otlp"}, None, None),
        (ENDPOINT | {"OTEL_TRACES_EXPORTER": "none"}, None, None),
        (ENDPOINT | {"OTEL_TRACES_EXPORTER": "zipkin"}, None, None),
        (ENDPOINT | {"OTEL_EXPORTER_OTLP_PROTOCOL": "http/json"}, None, None),
    ],
)
def test_what_the_variables_turn_on(environment, traces, metrics):
    assert [settings.protocol(signal, environment) for signal in ("TRACES", "METRICS")] == [traces, metrics]


def test_no_text_forges_a_log_line_and_a_crash_reads_well_in_a_tail(tmp_path):
    script = """if True:
        import logging, sys
        from berth.component import service
        async def main():
            logging.warning("pod %s", sys.argv[1])
            raise KeyError("boom")
        service.run(main, "scheduler", "one")
    """
    forged = 'x"}\n{"level": "error"}\r\x1b[2J\u2028\x85'
    ended = python(script, forged)
    first, last = map(json.loads, ended.stderr.splitlines())
    assert (ended.returncode, first["message"], last["level"]) == (1, f"pod {forged}", "critical")

    (tmp_path / "log").write_text(ended.stderr)
    shown = logs.tail(tmp_path / "log", 100).split("\n")
    assert all(line.isprintable() for line in shown)
    assert len([line for line in shown if not line.startswith("    ")]) == 2
    assert "KeyError: 'boom'" in logs.tail(tmp_path / "log")


def test_nothing_loads_opentelemetry_until_it_is_needed():
    script = """if True:
        import sys, berth_cli.main, berth_apiserver.server, berth_scheduler.service.replica
        from berth.component import service
        async def main():
            print([name for name in sys.modules if name.startswith(("opentelemetry", "prometheus"))])
        service.run(main, "scheduler", "one", sys.argv[1])
    """
    assert python(script, spare_address()).stdout == "[]\n"


def test_promtool_accepts_the_config_and_the_rules_fire_when_they_should():
    promtool = require("promtool")
    subprocess.run([promtool, "check", "config", SHIPPED / "prometheus.yml"], check=True)
    subprocess.run([promtool, "test", "rules", Path(__file__).with_name("alerts_test.yml")], check=True)
