"""What the upkeep service and `berth status` decide."""

from datetime import UTC, datetime, timedelta

import pytest

from berth_deploy.machines import health, services
from berth_deploy.machines.records import Records, Report, Wanted
from berth_deploy.upkeep import backups
from berth_deploy.upkeep.service import has_turn

NOW = datetime(2027, 3, 20, 12, 30, tzinfo=UTC)
THREE = {"a": "10.0.0.1", "b": "10.0.0.2", "c": "10.0.0.3"}


def report(generation=0, last_backup=1000, errors=()):
    return Report("0.2.0", "", generation, "", 0, last_backup, 100, [*errors])


def test_hourly_backups_thin_out_to_the_last_day_and_one_a_day():
    kept = set()
    for hours in range(30 * 24, -1, -1):
        kept.add(now := NOW - timedelta(hours=hours))
        kept -= backups.expired(kept, now, days=14)
    recent = {NOW - timedelta(hours=hours) for hours in range(24)}
    assert kept == recent | {NOW.replace(hour=0) - timedelta(days=days) for days in range(14)}


def test_a_machine_that_was_off_for_a_year_keeps_its_last_backups():
    old = [NOW - timedelta(days=365, hours=hours) for hours in range(24)]
    assert backups.expired([*old, NOW], NOW, days=14) == {old[-1]}


@pytest.mark.parametrize(
    ("generations", "turns"),
    [({"a": 0, "b": 0, "c": 0}, "a"), ({"a": 1, "b": 0, "c": 0}, "ab"), ({"b": 1, "c": 0}, "a")],
)
def test_machines_take_new_keys_one_after_the_other(generations, turns):
    now = Records(Wanted(THREE, 1), 1, {name: report(each) for name, each in generations.items()})
    assert [name for name in THREE if has_turn(name, now)] == [*turns]


def test_status_names_each_machine_that_needs_care():
    reports = {"a": report(), "b": report(last_backup=800, errors=["cannot back up: full"])}
    assert [*health.concerns(Records(Wanted(THREE, 0), 0, reports), [], 1100)] == [
        "b cannot back up: full",
        "b is late with its backups",
        "c does not report: it is down, or berth-upkeep does not run there",
    ]


@pytest.mark.parametrize(
    ("gibibytes", "has_control_plane", "reserved"),
    [
        (1, True, "cpu=500m,memory=512Mi"),
        (20, False, "cpu=100m,memory=1280Mi"),
        (20, True, "cpu=500m,memory=2304Mi"),
        (2000, False, "cpu=100m,memory=4352Mi"),
    ],
)
def test_the_reserve_grows_with_the_machine(gibibytes, has_control_plane, reserved):
    assert services.reserved(gibibytes << 30, has_control_plane) == reserved
