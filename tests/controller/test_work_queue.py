import pytest

from berth_controller.work_queue import WorkQueue


def test_a_failing_key_waits_longer_each_time_however_often_it_is_added():
    queue, key, now, waits = WorkQueue(), ("r", "uid"), 0, []
    for _ in range(12):
        queue.failed(key, now)
        queue.add(key)
        assert queue.pop(now) is None
        waits.append(queue.next_timer() - now)
        now = queue.next_timer()
        queue.fire_timers(now)
        assert (queue.pop(now), queue.pop(now)) == (key, None)
    assert waits[:2] + waits[-1:] == pytest.approx([0.05, 0.1, 30])
