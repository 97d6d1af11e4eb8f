import pytest

from berth_controller.agenda import Agenda


def test_a_failing_job_waits_longer_each_time_however_often_it_is_added():
    agenda, job, now, waits = Agenda(), ("r", "uid"), 0, []
    for _ in range(12):
        agenda.failed(job, now)
        agenda.add(job)
        assert agenda.pop(now) is None
        waits.append(agenda.next_timer() - now)
        now = agenda.next_timer()
        assert (agenda.pop(now), agenda.pop(now)) == (job, None)
    assert waits[:2] + waits[-1:] == pytest.approx([0.05, 0.1, 30])
