"""The statistics, the CSV and the report, from outcomes that are written out here."""

import csv
import io

import numpy as np
import pytest

from berth_sim.replay import job_times, report, statistics, tables
from berth_sim.replay.report import series
from berth_sim.replay.trace import GPU, Job, LeftOut, Outcome, Run, Trace
from tests import browsers

MARKUP = '<img src=x onerror="document.title=1"></svg> $\\x$ 急\x1b'
A = Job("a", 100, 100, {"cpu": 1}, 4, user="ann")
B = Job("=1+1", 110, 2, {"cpu": 1}, user=MARKUP)
C = Job("c", 120, 500, {"cpu": 2}, limit=50, user="ann")
HUGE = Job("huge", 0, 10, {"cpu": 1}, 99, user="ann")
TRACE = Trace(MARKUP, "csv", [HUGE, A, B, C], left_out=[LeftOut("not a number", 3, 7, "run", MARKUP)])
NEVER = Outcome(HUGE, reason="too large")
CUT = Outcome(C, 250, 300, [(205, 215)], cut_at_limit=True)
FAIR = Run("fair", [NEVER, Outcome(A, 100, 200), Outcome(B, 200, 202), CUT], {"cpu": 4})
STARVING = Run("_<b>starving", [NEVER, Outcome(A, 100, 200), Outcome(B), Outcome(C)], {"cpu": 4})
RUNS = [FAIR, STARVING]


def test_the_figures_of_a_run():
    summary = statistics.summary(TRACE, [FAIR])
    expected = {
        "jobs": 4,
        "finished": 3,
        "meanWaitSeconds": pytest.approx((0 + 90 + 130) / 3),
        "p95WaitSeconds": 130,
        "maxWaitSeconds": 130,
        "meanBoundedSlowdown": pytest.approx((1 + 92 / 10 + 180 / 50) / 3),
        "utilisation": (400 + 2 + 100) / 800,
        "preemptions": 1,
        "cutAtLimit": 1,
        "unfinished": [{"name": "huge", "reason": "too large"}],
    }
    run = summary["runs"][0]
    assert {key: run[key] for key in expected} == expected
    assert [(each["user"], each["utilisation"]) for each in run["byUser"]] == [
        ("ann", 0.625),
        (MARKUP, 0.0025),
    ]
    sizes = [(each["size"], each["meanWaitSeconds"]) for each in run["bySize"]]
    assert sizes == [("1", 90), ("2", 130), ("3-4", 0), ("65-128", None)]
    assert summary["trace"]["rowsLeftOut"] == 3


def test_leaving_jobs_unfinished_does_not_flatter_a_policy():
    fair, starving = statistics.summary(TRACE, RUNS)["runs"]
    for key in ("meanWaitSeconds", "p95WaitSeconds", "maxWaitSeconds", "meanBoundedSlowdown"):
        assert starving[key] > fair[key]
    assert starving["utilisation"] < fair["utilisation"]


def test_utilisation_is_of_gpus_where_jobs_use_them():
    job = Job("a", 0, 10, {"cpu": 1, GPU: 2})
    run = Run("", [Outcome(job, 0, 10)], {"cpu": 10, GPU: 4})
    figures = statistics.summary(Trace("", "csv", [job]), [run])["runs"][0]
    assert (figures["utilisation"], figures["utilisationByResource"]) == (0.5, {"cpu": 0.1, GPU: 0.5})


def test_levels_over_time():
    jobs, edges = statistics.measure([FAIR])[0], np.array([100.0, 200, 300])
    assert series.means(series.running(jobs, "cpu"), edges) == pytest.approx([4, 1.22])
    assert series.means(series.waiting(jobs), edges) == pytest.approx([1.7, 0.4])


def test_durations():
    shown = map(tables.duration, (0, 59.6, 725, 7199, 86399, 190000, None))
    assert list(shown) == ["0s", "1m", "12m5s", "2h", "24h", "2d5h", "-"]


def test_job_times():
    rows = list(csv.DictReader(io.StringIO(job_times.render(RUNS))))
    assert [[*row.values()][:4] for row in rows[:4]] == [
        ["huge", "0", "", ""],
        ["a", "100", "100", "200"],
        ["'=1+1", "110", "200", "202"],
        ["c", "120", "250", "300"],
    ]
    assert [row["config"] for row in rows] == ["fair"] * 4 + [STARVING.config] * 4


@pytest.mark.filterwarnings("error")
def test_a_report_in_which_nothing_ran():
    trace, runs = Trace("file", "csv", [HUGE]), [Run("default", [NEVER])]
    assert "1 job never finished" in report.render(trace, runs)


def test_the_report_in_a_browser(tmp_path):
    path = tmp_path / "report.html"
    path.write_text(report.render(TRACE, RUNS))
    seen = []
    with browsers.chromium() as browser:
        page = browser.new_page(viewport={"width": 360, "height": 700})
        page.on("request", lambda request: seen.append(request.url))
        page.on("console", lambda said: seen.append(said.text))
        page.goto(path.as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        assert [300 < plot.bounding_box()["width"] < 360 for plot in page.locator("svg").all()] == [True] * 6
        assert page.locator("svg text", has_text=STARVING.config).count() == 4
        assert page.locator("svg text", has_text="<img").count() == 3
        assert page.locator("td", has_text="onerror").count() == 2
        assert page.locator("li", has_text="3 rows left out").count() == 1
        assert page.locator("img, b, script").count() == 0
    assert seen == [path.as_uri()]
