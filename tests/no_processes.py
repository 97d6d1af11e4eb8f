"""The pytest plugin of `make test-fast`, which skips each test at the moment that it would start a process.

So there is no list or marker to keep up to date: the tests that run to their end are those that start none.
"""

import sys

import pytest

REASON = "starts a process"
# https://docs.python.org/3/library/audit_events.html
_EVENTS = {"subprocess.Popen", "os.fork", "os.forkpty", "os.posix_spawn", "os.spawn", "os.system"}
_refused = []


def _refuse_processes(event, _args):
    if event in _EVENTS:
        _refused.append(event)
        pytest.skip(REASON)


def pytest_collection_finish():
    # Not earlier, because pytest-xdist's workers are processes, and some libraries start one on import.
    sys.addaudithook(_refuse_processes)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """A thread or an asyncio task may have swallowed the skip, and the test then failed for lack of it."""
    report = yield
    if _refused and report.failed:
        report.outcome, report.longrepr = "skipped", (str(item.path), item.location[1], REASON)
    if report.when == "teardown":
        _refused.clear()
    return report
