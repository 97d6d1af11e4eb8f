"""A machine's reports, which `berth status` and key rotations rely on."""

import contextlib
import threading
from collections import Counter

import pytest

from berth.errors import Unavailable
from berth_deploy.machines import records
from tests.support import ControlPlane, eventually


@pytest.mark.long
def test_reports_go_on_after_each_restart_of_etcd():
    sent, done, names = Counter(), threading.Event(), ("a", "b", "c")

    def report(name):
        reporter = records.Reporter(name)
        while not done.wait(0.002):
            with contextlib.suppress(Unavailable):
                reporter.send(plane.etcd_connection, records.Report("1", "", 1, "", 0, 0, 0))
                sent[name] += 1

    with ControlPlane(etcd_only=True) as plane, contextlib.ExitStack() as cleanup:
        cleanup.callback(done.set)
        for name in names:
            threading.Thread(target=report, args=[name], daemon=True).start()
        for _ in range(8):
            eventually(lambda: len(sent) == len(names))
            plane.processes["etcd-1"].terminate()
            plane.processes["etcd-1"].wait()
            sent.clear()
            plane.restart("etcd-1")
        eventually(lambda: len(sent) == len(names))
