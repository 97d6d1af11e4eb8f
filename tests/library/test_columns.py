import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from berth import api, columns
from berth.columns.table import duration
from berth.machinery import codec, kinds

NOW = 1_800_000_000
RUNNING = {"ready": True, "state": {"running": {}}}


def cells(obj):
    table = columns.of(kinds.of(obj))
    return {column.name: cell for column, cell in zip(table.columns, table.row(obj, NOW), strict=True)}


def waiting(reason):
    return {"state": {"waiting": {"reason": reason}}}


def ended(code, reason="", signal=0):
    return {"state": {"terminated": {"exit_code": code, "reason": reason, "signal": signal}}}


def pod(phase, *main, init=(), sidecar=False, deleting=False, **status):
    def named(prefix, statuses):
        return [{"name": f"{prefix}{index}", **each} for index, each in enumerate(statuses)]

    return api.Pod(
        metadata={"deletion_timestamp": {"seconds": NOW}} if deleting else {},
        spec={
            "containers": named("c", [{}] * (len(main) or 1)),
            "init_containers": named("i", [{"restart_policy": "Always"} if sidecar else {}] * len(init)),
        },
        status={
            "phase": phase,
            "container_statuses": named("c", main),
            "init_container_statuses": named("i", init),
            **status,
        },
    )


@pytest.mark.parametrize("kind", kinds.KINDS, ids=lambda kind: kind.name)
def test_every_kind_has_a_cell_for_each_column_and_is_left_as_it_was(kind):
    obj = kind.message(metadata={"name": "x"})
    assert cells(obj)["Name"] == "x"
    assert obj == kind.message(metadata={"name": "x"})


@pytest.mark.parametrize(
    ("seconds", "text"),
    [
        *(
            (-5, "<invalid>"),
            (-1, "0s"),
            (0.9, "0s"),
            (119, "119s"),
            (120, "2m"),
            (330, "5m30s"),
            (601, "10m"),
        ),
        *((10799, "179m"), (10860, "3h1m"), (8 * 3600 + 60, "8h"), (47 * 3600, "47h"), (50 * 3600, "2d2h")),
        *((200 * 3600, "8d"), (729 * 86400, "729d"), (731 * 86400, "2y1d"), (3000 * 86400, "8y")),
    ],
)
def test_ages(seconds, text):
    assert duration(seconds) == text


@pytest.mark.parametrize(
    ("obj", "ready", "status"),
    [
        (pod("Pending"), "0/1", "Pending"),
        (
            pod("Pending", conditions=[{"type": "PodScheduled", "reason": "SchedulingGated"}]),
            "0/1",
            "SchedulingGated",
        ),
        (pod("Pending", waiting("ContainerCreating")), "0/1", "ContainerCreating"),
        (
            pod("Pending", waiting("PodInitializing"), init=[ended(0), {"state": {"running": {}}}]),
            "0/1",
            "Init:1/2",
        ),
        (pod("Pending", init=[waiting("PodInitializing")]), "0/1", "Init:0/1"),
        (pod("Pending", init=[waiting("CrashLoopBackOff")]), "0/1", "Init:CrashLoopBackOff"),
        (pod("Failed", init=[ended(3)]), "0/1", "Init:ExitCode:3"),
        (pod("Running", RUNNING, init=[ended(0)]), "1/1", "Running"),
        (pod("Running", RUNNING, init=[RUNNING | {"started": True}], sidecar=True), "2/2", "Running"),
        (pod("Running", RUNNING, waiting("CrashLoopBackOff")), "1/2", "CrashLoopBackOff"),
        (pod("Running", ended(0, "Completed"), RUNNING), "1/2", "NotReady"),
        (pod("Running", RUNNING | {"container_id": "simulated://1"}), "1/1", "Running (simulated)"),
        (pod("Running", RUNNING, deleting=True), "1/1", "Terminating"),
        (pod("Running", deleting=True, reason="NodeLost"), "0/1", "Unknown"),
        (pod("Succeeded", ended(0, "Completed"), deleting=True), "0/1", "Completed"),
        (pod("Failed", ended(0, "Completed"), ended(1, "Error")), "0/2", "Error"),
        (pod("Failed", ended(137, signal=9)), "0/1", "Signal:9"),
        (pod("Failed", reason="OutOfcpu"), "0/1", "OutOfcpu"),
    ],
)
def test_pod_status(obj, ready, status):
    assert (cells(obj)["Ready"], cells(obj)["Status"]) == (ready, status)


def test_restarts_say_when_the_last_was():
    crashed = RUNNING | {
        "restart_count": 2,
        "last_state": {"terminated": {"finished_at": {"seconds": NOW - 30}}},
    }
    assert cells(pod("Running", crashed, RUNNING | {"restart_count": 1}))["Restarts"] == "3 (30s ago)"


@pytest.mark.parametrize(
    ("kind", "body", "expected"),
    [
        (
            "node",
            {
                "metadata": {"labels": {"node-role.kubernetes.io/gpu": ""}},
                "spec": {"unschedulable": True},
                "status": {"conditions": [{"type": "Ready", "status": "Unknown"}]},
            },
            {"Status": "NotReady,SchedulingDisabled", "Roles": "gpu", "Internal-IP": "<none>"},
        ),
        (
            "service",
            {"spec": {"type": "LoadBalancer", "ports": [{"port": 80, "nodePort": 30080, "protocol": "TCP"}]}},
            {"External-IP": "<pending>", "Port(s)": "80:30080/TCP", "Selector": "<none>"},
        ),
        (
            "pv",
            {"spec": {"capacity": {"storage": "5Gi"}, "accessModes": ["ReadWriteMany", "ReadWriteOnce"]}},
            {"Capacity": "5Gi", "Access Modes": "RWO,RWX", "Claim": ""},
        ),
        ("job", {"spec": {"parallelism": 3}}, {"Status": "Running", "Completions": "0/1 of 3"}),
        ("pdb", {"spec": {"minAvailable": "50%"}}, {"Min Available": "50%", "Max Unavailable": "N/A"}),
        (
            "endpointslice",
            {"endpoints": [{"addresses": [f"10.0.0.{n}"]} for n in range(5)]},
            {"Endpoints": "10.0.0.0,10.0.0.1,10.0.0.2 + 2 more...", "Ports": "<unset>"},
        ),
    ],
)
def test_cells(kind, body, expected):
    found = kinds.find(kind)
    obj = codec.from_manifest({"apiVersion": found.api_version, "kind": found.name, **body})
    assert cells(obj).items() >= expected.items()


@given(
    phase=st.sampled_from(["Running", "Pending"]),
    main=st.lists(
        st.builds(
            lambda state, more: state | more,
            st.sampled_from([RUNNING, RUNNING, RUNNING | {"ready": False}, waiting("Slow"), ended(0)]),
            st.sampled_from([{}, {}, {"restart_count": 2}, {"container_id": "simulated://x"}]),
        ),
        max_size=2,
    ),
    more=st.sampled_from(
        [{}, {}, {"deleting": True}, {"reason": "NodeLost"}, {"init": [RUNNING], "sidecar": True}]
    ),
)
@settings(max_examples=300)
def test_the_quick_row_of_a_running_pod_is_the_full_one(phase, main, more):
    made = pod(phase, *main, **more)
    assert [*cells(made).values()][1:4] == [*columns.pod._status_cells(made, NOW)]


def test_a_cron_job_of_process_containers_shows_no_images():
    job = {"template": {"spec": {"containers": [{"name": "a"}, {"name": "b"}]}}}
    shown = cells(api.CronJob(spec={"job_template": {"spec": job}}))
    assert (shown["Containers"], shown["Images"]) == ("a,b", "<none>")
