"""The flags and tables of `berth usage` and `berth queue`."""

import csv

import pytest

from berth import Invalid
from berth_cli.main import run
from berth_cli.output import queue_text, usage_text
from berth_cli.parsing import times
from tests.scheduler import test_line

NOW = 1_800_000_000
MARCH = 1_772_323_200


@pytest.mark.parametrize(
    ("text", "moment"),
    [
        ("90m", NOW - 5400),
        ("2d12h", NOW - 216_000),
        ("1w1d", NOW - 8 * 86_400),
        ("now", NOW),
        ("999999999d", 0),
        ("2026-03", MARCH),
        ("2026-03-01", MARCH),
        ("2026-03-01T01:00+01:00", MARCH),
        ("0001-01-01T00:00+01:00", 0),
    ],
)
def test_a_time_is_a_duration_or_a_date(text, moment):
    assert times.moment("--since", text, NOW) == moment


@pytest.mark.parametrize("text", ["7", "-1h", "d", "2026-13", "1h2d", "yesterday", "\0"])
def test_anything_else_is_refused(text):
    with pytest.raises(Invalid, match=r"--since: .* is not a time"):
        times.moment("--since", text, NOW)


def test_a_period_must_run_forwards(capsys):
    assert run(["usage", "--since", "1h", "--until", "2h"]) == 1
    assert capsys.readouterr().err == "error: --since must be earlier than --until\n"


def report(*rows):
    keys = "namespace", "localQueue", "clusterQueue", "cpuHours", "gpuHours", "memoryGiBHours"
    return {"since": "then", "until": "now", "rows": [dict(zip(keys, row, strict=True)) for row in rows]}


def test_rows_add_up_by_queue():
    found = report(("a", "x", "gpu", 1, 2, 0.001), ("b", "y", "gpu", 10.5, 2, 0), ("b", "", "", 1, 0, 0))
    assert usage_text.lines(usage_text.grouped(found, "queue"), "queue")[2:] == [
        "CLUSTERQUEUE   CPU-HOURS   GPU-HOURS   MEMORY(GiB-HOURS)",
        "<none>              1.00        0.00                0.00",
        "gpu                11.50        4.00               <0.01",
        "TOTAL              12.50        4.00               <0.01",
    ]


def test_csv_holds_no_formula():
    text = usage_text.as_csv(report(("a", '=HYPERLINK("x","y")', "\t@b", 1e-6, 0, 2)), None)
    assert [*csv.reader(text.splitlines())][1] == [
        *("a", '\'=HYPERLINK("x","y")', "'\\t@b"),
        *("0.000001", "0.000000", "2.000000", "then", "now"),
    ]


def test_the_line_as_a_table():
    lines = queue_text.lines(test_line.listing(test_line.with_head()), wide=False)
    assert [" ".join(line.split()) for line in (lines[0], *lines[3:])] == [
        "NAMESPACE NAME QUEUE STATE POSITION PODS REQUESTS TIME START REASON",
        "b pod/b-wide <none> Waiting 3 0/1 cpu=2 19m ~8m20s behind a/a-big",
        "c pod/c-run <none> Running - 1/1 cpu=3 3m20s - -",
    ]
