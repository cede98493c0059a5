"""
Two things that the kernel does now and then spoil whatever recording runs just then. Its own
counters say when, and only then is anything repeated.
"""
import functools
import re
import warnings
from pathlib import Path

import pytest
from _pytest.runner import runtestprotocol

COUNTERS = {
    # BPF cannot read a page that is being moved, as compaction does.
    "migrated pages": (Path("/proc/vmstat"), r"pgmigrate_success (\d+)"),
    # See docs/record.md.
    "paused a CPU's timers": (Path("/proc/timer_list"), r"nr_hangs +: (\d+)"),
}


def read_counters():
    return {event: re.findall(pattern, path.read_text())
            for event, (path, pattern) in COUNTERS.items()}


def events_since(before):
    return [event for event, counts in read_counters().items() if counts != before[event]]


def undisturbed(make_recording):
    """For a recording that tests share. What it contains has no say in whether it is repeated."""
    @functools.wraps(make_recording)
    def repeat(*arguments, **options):
        before = read_counters()
        made = make_recording(*arguments, **options)
        return make_recording(*arguments, **options) if events_since(before) else made
    return repeat


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_protocol(item, nextitem):
    """A test that failed meanwhile runs once more. The summary's warnings list its failure."""
    item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
    before = read_counters()
    reports = runtestprotocol(item, log=False, nextitem=nextitem)
    failures = [report for report in reports if report.failed and report.when == "call"]
    if failures and (events := events_since(before)):
        warnings.warn(f"repeated, since the kernel {' and '.join(events)} while it failed with: "
                      f"{failures[0].longrepr.reprcrash}")
        reports = runtestprotocol(item, log=False, nextitem=nextitem)
    for report in reports:
        item.ihook.pytest_runtest_logreport(report=report)
    item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
    return True
