"""What the kernel counts of a loader's BPF programs."""
import contextlib
import ctypes
import os
import re
from pathlib import Path

SYS_BPF, BPF_ENABLE_STATS, PROG_TYPE_PERF_EVENT = 321, 32, 7


@contextlib.contextmanager
def counting():
    """Run times are counted for as long as a descriptor is held; no setting is changed."""
    attributes = ctypes.create_string_buffer(8)
    fd = ctypes.CDLL(None, use_errno=True).syscall(SYS_BPF, BPF_ENABLE_STATS, attributes, 8)
    assert fd >= 0, os.strerror(ctypes.get_errno())
    try:
        yield
    finally:
        os.close(fd)


def sampler_runs(pid):
    """How often a loader's sampler has run, and for how many ns; zeros before it is loaded."""
    for path in Path(f"/proc/{pid}/fdinfo").iterdir():
        with contextlib.suppress(FileNotFoundError):
            fields = dict(re.findall(r"(\w+):\s*(\d+)\n", path.read_text()))
            if fields.get("prog_type") == str(PROG_TYPE_PERF_EVENT):
                return int(fields["run_cnt"]), int(fields["run_time_ns"])
    return 0, 0
