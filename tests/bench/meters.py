"""What the kernel counts of a process: its CPU time, and the runs of its BPF program."""
import contextlib
import ctypes
import os
import re
from pathlib import Path

SYS_BPF, BPF_ENABLE_STATS, PROG_TYPE_PERF_EVENT = 321, 32, 7
libc = ctypes.CDLL(None, use_errno=True)


def syscall(number, *arguments):
    result = libc.syscall(number, *arguments)
    assert result >= 0, os.strerror(ctypes.get_errno())
    return result


@contextlib.contextmanager
def counting():
    """Run times are counted for as long as a descriptor is held; no setting is changed."""
    fd = syscall(SYS_BPF, BPF_ENABLE_STATS, ctypes.create_string_buffer(8), 8)
    try:
        yield
    finally:
        os.close(fd)


def sampler_runs(pid):
    """How often a tool's timer program has run, and for how many ns; zeros before it is loaded."""
    runs = 0, 0
    for path in Path(f"/proc/{pid}/fdinfo").iterdir():
        with contextlib.suppress(FileNotFoundError):
            fields = dict(re.findall(r"(\w+):\s*(\d+)\n", path.read_text()))
            if fields.get("prog_type") == str(PROG_TYPE_PERF_EVENT):
                runs = max(runs, (int(fields["run_cnt"]), int(fields["run_time_ns"])))
    return runs


def cpu_seconds(pid):
    threads = Path(f"/proc/{pid}/task").iterdir()
    return sum(int((thread / "schedstat").read_text().split()[0]) for thread in threads) / 1e9
