import os
import shutil
import tempfile
from pathlib import Path

import pytest

import harness
from disturbances import pytest_runtest_protocol  # noqa: F401 (a hook)


def pytest_configure(config):
    config.addinivalue_line("markers", "unsanitized: it cannot hold for a sanitized build")
    config.addinivalue_line("markers", "alone: its timers, added to those of other tests, would "
                            "make the kernel pause the timers (see docs/record.md)")


def pytest_sessionstart(session):
    """Tests that cannot load the real BPF programs would prove nothing, so they do not run."""
    if os.geteuid() != 0:
        pytest.exit("these tests load BPF programs, which needs root: use ./run test", 1)
    result = harness.opscope("record", "-o", "/dev/null", "--", "true", check=False)
    if result.returncode != 0:
        pytest.exit(f"opscope cannot record on this machine: {result.stderr}", 1)


@pytest.fixture
def public():
    """A folder that any user can write to, with a copy of opscope that any user can run."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        shutil.copy(harness.OPSCOPE, folder)
        yield Path(folder)


@pytest.fixture(scope="session")
def driver():
    """One browser serves all the tests of the page."""
    from browser import chromium
    with chromium() as started:
        yield started


@pytest.fixture
def show(driver, tmp_path):
    """Opens the page that a command writes, and fails if the browser has complained by the end."""
    from browser import Page
    pages = []

    def open_page(*arguments, state="", command="flame"):
        path = tmp_path / f"{len(pages)}.html"
        harness.opscope(command, "-o", path, *arguments)
        pages.append(Page(driver, path.as_uri() + state))
        return pages[-1]

    yield open_page
    driver.execute_cdp_cmd("Emulation.clearDeviceMetricsOverride", {})
    assert pages[-1].errors == []


@pytest.fixture(scope="module")
def mount():
    return Path(harness.run("findmnt", "-nfo", "TARGET", "-t", "cgroup2").stdout.strip())


@pytest.fixture
def top(mount):
    """A cgroup of the test's own."""
    folder = Path(tempfile.mkdtemp(prefix="opscope-test-", dir=mount))
    yield folder
    for path, _, _ in os.walk(folder, topdown=False):
        harness.wait_until(lambda: harness.run("rmdir", path, check=False).returncode == 0)
