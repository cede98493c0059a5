import contextlib
import fcntl
import platform

import pytest

from arm64_guest import CACHE, CROSS_BUILD, SERIES, Arm64Guest


def pytest_configure(config):
    config.addinivalue_line("markers", "large_pages: make test-arm64 runs it with pages of 16 KiB")


@pytest.fixture(scope="session")
def guest(request, tmp_path_factory):
    if platform.machine() != "x86_64":
        pytest.skip("these tests cross-build on x86-64")
    if (CACHE / "unavailable").exists():
        pytest.skip((CACHE / "unavailable").read_text().strip())
    kernel = CACHE / SERIES
    assert (kernel / "vmlinuz").exists(), f"there is no kernel in {kernel}: run tests/deps/arm64.sh"
    has_extras = any(test.get_closest_marker("large_pages") for test in request.session.items)
    with open(CROSS_BUILD / "lock", "w") as lock:  # two guests are made from the same programs
        fcntl.flock(lock, fcntl.LOCK_EX)
        machine = Arm64Guest(kernel, tmp_path_factory.mktemp("guest"), has_extras)
    with contextlib.closing(machine):
        assert machine.read_line() == b"ready\n"
        assert machine.run("uname -mr").stdout.startswith(f"{SERIES}.")
        yield machine
