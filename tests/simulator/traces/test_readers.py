import gzip
import json
from datetime import UTC, datetime

import pytest

from berth.errors import Invalid
from berth_sim.replay import readers
from berth_sim.replay.dividing import divided
from berth_sim.replay.readers.files import MAX_LINES
from berth_sim.replay.trace import GPU, Job

GIB = 2**30
MARCH_4 = datetime(2025, 3, 4, 10, tzinfo=UTC).timestamp()


def parse(text, *named, unit=""):
    return readers.parse(text if isinstance(text, bytes) else text.encode(), "file", named, unit)


def left_out(trace):
    return [(each.reason, each.count, each.line, each.field) for each in trace.left_out]


def swf(number, submit, run, allocated, requested, limit, status=1):
    return f"{number} {submit} 5 {run} {allocated} -1 -1 {requested} {limit} -1 {status} 7 1 -1 -1 -1 -1 -1\n"


SWF = "; MaxNodes: 4\n; MaxProcs: 16\n" + swf(1, 30, 100, 8, 6, 200) + swf(2, 10, 0, 2, -1, -1)


@pytest.mark.parametrize(
    "data", [SWF.encode(), gzip.compress(SWF.encode(), mtime=0), SWF.replace("\n", "\r\n").encode("utf-16")]
)
def test_swf(data):
    trace = parse(data)
    assert (trace.format, trace.processors, trace.left_out) == ("swf", 16, [])
    assert trace.jobs == [
        Job("2", 10, 0, {"cpu": 1}, 2, None, "7"),
        Job("1", 30, 100, {"cpu": 1}, 6, 200, "7"),
    ]


@pytest.mark.parametrize("legend", ["; Job, Submit, Wait, Run", " ;id|submit|run", "; id; submit; run"])
def test_an_swf_comment_that_names_the_fields_is_not_a_csv_header(legend):
    assert parse(f"{legend}\n{SWF}") == parse(SWF)


def test_a_csv_header_may_start_with_a_semicolon():
    assert parse(";submit;run\n0;5;10\n").format == "csv"


@pytest.mark.parametrize("count", ["1024", "1,024", "1.024", "1'024", "1024, 512 each", "1024 (512 512)"])
def test_the_size_of_an_swf_machine_may_have_thousands_separators(count):
    assert parse(SWF.replace("MaxProcs: 16", f"MaxProcs: {count}")).processors == 1024


def test_swf_rows_that_cannot_be_used_are_counted():
    bad = [swf(3, 0, -1, 1, 1, 9), swf(4, 0, -1, 1, 1, 9), swf(5, 0, 0, 1, 1, 9, 5), swf(1, 0, 9, 1, 1, 9, 2)]
    trace = parse(SWF + "".join(bad) + swf(6, "nan", 1, 1, 1, 1) + "7 0 0")
    assert len(trace.jobs) == 2
    assert str(trace.left_out[0]) == '2 rows left out: no run time (first on line 5: field 4 (run time) "-1")'
    assert [each.line for each in trace.left_out] == [5, 7, 8, 9, 10]


CSV = """job_id,user,submit_time,duration,cpu
a,Zoë,2025-03-04 10:00:00,1200.5,2
b,bob,2025-03-14 10:00:00,30,0.5
"""
EUROPEAN = CSV.replace(",", ";").replace("1200.5", "1.200,5").replace("0.5", "0,5")


def dated(first, second):
    return CSV.replace("2025-03-04 10:00:00", first).replace("2025-03-14 10:00:00", second)


SAVED = {
    "clean": CSV,
    "mark": CSV.encode("utf-8-sig"),
    "powershell": ("#TYPE Job\n" + CSV).replace("\n", "\r\n").encode("utf-16"),
    "old mac": CSV.replace("\n", "\r"),
    "tabs": CSV.replace(",", "\t"),
    "bars": CSV.replace(",", "|"),
    "spaces": CSV.replace(",", " , "),
    "european": "sep=;\n" + EUROPEAN,
    "thousands": CSV.replace("1200.5", '"1,200.5"'),
    "title": "Jobs, March\n\n" + CSV.replace("\nb", "\n,,,,\n \nb"),
    "words": CSV.replace("job_id", "Job ID").replace("submit_time", "SUBMIT TIME"),
    "trailing": CSV.replace("\n", ",\n"),
    "joined": CSV.replace("\nb", "\n\ufeff" + CSV.split("\n")[0] + "\nb"),
    "decomposed": CSV.replace("ë", "e\u0308"),
    "day first": dated("04/03/2025 10:00", "14/03/2025 10:00"),
    "month first": dated("3/4/2025 10:00 AM", "3/14/2025 10:00 AM"),
    "dots": dated("04.03.2025 10:00", "14.03.2025 10:00"),
    "names": dated("4 Mar 2025 10:00", "Fri Mar 14 10:00:00 UTC 2025"),
    "zones": dated("2025-03-04T11:00:00+01:00", "2025/03/14 10:00"),
    "clock": CSV.replace("1200.5", "00:20:00.5").replace(",30,0.5", ",30s,500m"),
}


@pytest.mark.parametrize("saved", SAVED)
def test_csv_as_people_save_it(saved):
    trace = parse(SAVED[saved])
    assert (trace.format, trace.left_out) == ("csv", [])
    assert trace.jobs == [
        Job("a", MARCH_4, 1200.5, {"cpu": 2}, user="Zoë"),
        Job("b", MARCH_4 + 10 * 86400, 30, {"cpu": 0.5}, user="bob"),
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (dated("03/04/2025", "05/04/2025"), 'file:2: submit_time "03/04/2025" may have the day or the month'),
        (dated("45720.41", "45730.41"), "spreadsheet's count of days.*submit=submit_time:d"),
        (dated("1741082400000", "1741082500000"), "too large for seconds.*submit_time:ms"),
        (dated("4 Mar 2025 10:00 CST", "4 Mar 2025"), "zone's abbreviation"),
        ("submit;run\n0;1.500\n", 'file:2: run "1.500" may have decimals or thousands'),
        ('submit,run\n0,"1,500"\n', "may have decimals or thousands"),
        ("submit,run\n0,1:30\n", "hours and minutes, or minutes and seconds"),
        ("submit,run,memory\n0,1,512\n", "has no unit.*memory=memory:MiB"),
        ("when,run\n0,1\n", "file:1: no column for the submit time.*The columns are: when, run"),
        ("submit,end\n0,1\n", "no column for the run time"),
        ('submit,run,user\n0,1,"ann\n0,1,bob\n', "file:2: a field is badly quoted"),
        ("submit,run\n", "holds no job"),
        ("JobID|Submit|Elapsed\n7.0|2025-01-01T00:00:00|00:01:00\n", "passed over 1 job step"),
        ("submit,run\nsoon,1\n", "holds no job to replay\n1 row left out: neither a number nor a date"),
        ("JobID   Submit\n------ -------\n", "sacct --parsable2"),
        (" \n", "is empty"),
        (CSV.encode("latin-1"), "file:2: not UTF-8"),
        (gzip.compress(SWF.encode(), mtime=0)[:-12], "damaged gzip"),
        pytest.param("a\n" * (MAX_LINES + 1), "more than 2,000,000 lines", id="long"),
    ],
)
def test_what_cannot_be_read_is_refused_with_its_cause(text, message):
    with pytest.raises(Invalid, match=message):
        parse(text)


def test_csv_rows_that_cannot_be_used_are_counted():
    rows = ['"two\nlines",0,1,1', "b,0,,1", "c,0,-5,1", "d,0,1,1.5", "e,0", "f,0,,1", "Total,0,9,4"]
    trace = parse("\n".join(["name,submit,run,pods", *rows]))
    assert [job.name for job in trace.jobs] == ["two\nlines"]
    assert [each[1:] for each in left_out(trace)] == [
        (2, 4, "run"),
        (1, 5, "run"),
        (1, 6, "pods"),
        (1, 7, ""),
        (1, 9, "name"),
    ]


def test_columns_and_units_can_be_named():
    text = "When,Took,Max (h),RAM,n,cpus,priority\n2,3,1,512,2,5,high\n"
    named = ("submit=when", "run=Took:s", "limit=Max (h)", "memory=RAM:MiB", "pods=n", "priority=")
    assert parse(text, *named, unit="m").jobs == [
        Job("line-2", 120, 3, {"cpu": 2.5, "memory": GIB / 2}, 2, 3600)
    ]
    with pytest.raises(Invalid, match='no column "Tok" \\(did you mean "Took"'):
        parse(text, "run=Tok")
    with pytest.raises(Invalid, match='did you mean "submit"'):
        parse(text, "sumbit=When")
    with pytest.raises(Invalid, match="do not apply"):
        parse(SWF, unit="m")


def test_titles_give_units_and_the_run_may_come_from_start_and_end():
    trace = parse(
        "name,cpu_milli,memory_mib,creation_time,scheduled_time,deletion_time\np,1500,1024,5,7,17\n"
    )
    assert trace.jobs == [Job("p", 5, 10, {"cpu": 1.5, "memory": GIB})]


def test_a_job_may_ask_for_nothing_but_has_to_say_so():
    trace = divided(parse("submit,run,num_gpu\n0,1,0\n0,1,\n"), [{GPU: 8}])
    assert [job.requests for job in trace.jobs] == [{}]
    assert left_out(trace) == [("no requests", 1, 3, "num_gpu")]


def test_repeated_names_are_told_apart():
    trace = parse("name,submit,run\na,0,1\na,1,1\na#2,2,1\n")
    assert [job.name for job in trace.jobs] == ["a", "a#3", "a#2"]


def test_a_total_that_fits_no_node_is_divided():
    trace = parse("submit,run,num_gpu\n0,1,8\n1,1,32\n2,1,12\n3,1,9\n")
    jobs = divided(trace, [{"cpu": 64}, {GPU: 4}, {GPU: 8}]).jobs
    assert [(job.pods, job.requests[GPU]) for job in jobs] == [(1, 8), (4, 8), (2, 6), (3, 3)]
    one_pod = parse("submit,run,gpu\n0,1,32\n")
    assert divided(one_pod, [{GPU: 8}]) == divided(one_pod, []) == one_pod


SACCT = """JobID|JobName|User|Submit|Start|End|Elapsed|Timelimit|NNodes|AllocTRES|Priority|State
1|"big|ann|{t}|{t}|{t}|1-02:03:04|2-00:00:00|2|cpu=16,gres/gpu:a100=4,gres/gpu=4,mem=1.50G,node=2|9|COMPLETED
1.batch|batch||{t}|{t}|{t}|1-02:03:04||1|cpu=8,mem=1G,node=1||COMPLETED
2_1|array|bob|{t}|{t}|{t}|05:30|UNLIMITED|1|billing=1,cpu=1,gres/gpu:t4=1,gres/gpumem=9G|9|CANCELLED by 7
2_1.0|step||{t}|{t}|{t}|05:30||1|cpu=1||CANCELLED
2_[2-9]|array|bob|{t}|Unknown|Unknown|00:00:00|Partition_Limit|1||9|PENDING
3|gone|bob|{t}|None|{t}|00:00:00|10:00|1||9|CANCELLED by 7
4|gone|bob|{t}|{t}|{t}|00:00:00|10:00|1||9|CANCELLED by 7
5|on|bob|{t}|{t}|Unknown|00:10:00|20:00|1|cpu=1|9|RUNNING
6|a|b|bob|{t}|{t}|{t}|00:10:00|20:00|1|cpu=1|9|FAILED
""".format(t="2025-03-04T10:00:00")


@pytest.mark.parametrize("ending", ["\n", "|\n"])
def test_sacct(ending):
    trace = parse(SACCT.replace("\n", ending))
    assert trace.format == "sacct"
    assert trace.jobs == [
        Job("1", MARCH_4, 93784, {"cpu": 8, GPU: 2, "memory": 0.75 * GIB}, 2, 172800, "ann"),
        Job("2_1", MARCH_4, 330, {"cpu": 1, GPU: 1}, 1, None, "bob"),
    ]
    assert left_out(trace) == [
        ("the job had not finished", 2, 6, "State"),
        ("the job never started", 2, 7, "Start"),
        ("not as many fields as the header", 1, 10, ""),
    ]
    assert "2 job steps" in trace.notes[0]


@pytest.mark.parametrize(("asked", "each"), [("8G", 4), ("8Gn", 8), ("1024Mc", 1024)])
def test_sacct_without_trackable_resources(asked, each):
    trace = parse(f"JobIDRaw|Submit|ElapsedRaw|TimelimitRaw|NCPUS|NNodes|ReqMem\n7|100|60|2|2K|2|{asked}\n")
    assert trace.jobs == [Job("7", 100, 60, {"cpu": 1024, "memory": each * GIB}, 2, 120)]


def at(minute):
    return f"2025-03-04T10:{minute:02}:00Z"


def pod(name, created, start, end, job="", group="", cpu="500m"):
    owners = [{"apiVersion": "batch/v1", "kind": "Job", "name": job, "controller": True}] * bool(job)
    labels = {"scheduling.x-k8s.io/pod-group": group} if group else {}
    meta = {"name": name, "namespace": "lab", "creationTimestamp": at(created), "labels": labels}
    ended = [{"name": "c", "state": {"terminated": {"finishedAt": at(end)}}}] if end else []
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": meta | {"ownerReferences": owners},
        "spec": {
            "nodeName": "gone",
            "containers": [{"name": "c", "image": "i", "resources": {"requests": {"cpu": cpu}}}],
        },
        "status": {
            "phase": "Succeeded" if end else "Running",
            "startTime": at(start),
            "containerStatuses": ended,
        },
    }


def batch_job(name, status, **spec):
    template = {"spec": {"containers": [{"name": "c", "image": "i", "resources": {"limits": {GPU: 1}}}]}}
    meta = {"name": name, "namespace": "lab", "creationTimestamp": at(0)}
    spec["template"] = template
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": meta, "spec": spec, "status": status}


def test_a_dump():
    failed = {"type": "Failed", "status": "True", "lastTransitionTime": at(9)}
    items = [
        batch_job("train", {}, activeDeadlineSeconds=900),
        pod("train-a", 1, 2, None, "train"),
        pod("train-a", 1, 2, 5, "train"),
        pod("train-b", 1, 2, 6, "train"),
        pod("train-retry", 7, 7, 8, "train"),
        pod("launcher", 2, 3, 4, "one", "mpi"),
        pod("worker", 3, 3, 4, "other", "mpi", cpu="2"),
        pod("web", 0, 0, None),
        batch_job("bare", {"startTime": at(1), "conditions": [failed]}, parallelism=4, completions=3),
        batch_job("active", {"startTime": at(1)}),
        {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web"}},
    ]
    trace = parse(json.dumps({"kind": "List", "items": items}, indent=1))
    assert [(j.name, j.submit - MARCH_4, j.run, j.pods, j.requests, j.limit) for j in trace.jobs] == [
        ("bare", 0, 480, 3, {GPU: 1}, None),
        ("train", 60, 240, 2, {"cpu": 0.5}, 900),
        ("mpi", 120, 60, 2, {"cpu": 2}, None),
        ("train#2", 420, 60, 1, {"cpu": 0.5}, 900),
    ]
    assert {(job.user, job.template.spec.node_name) for job in trace.jobs} == {("lab", "")}
    assert [(each.reason, each.count) for each in trace.left_out] == [("the job had not finished", 2)]
    assert len(trace.notes) == 4
