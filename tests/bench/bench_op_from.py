"""
How much more BPF time a sample takes with --op-from, for a string behind one pointer.

One busy process is recorded at the default rate, with and without the option in turn. The time is
the kernel's own count of the sampler's run time, after the unwind rows have been paged in. The
figure is the median of the differences between neighbouring runs.
"""
import statistics
import sys
import time
from pathlib import Path

from bpf_stats import counting, sampler_runs
from harness import WORKLOADS, recording, started, workload

PAIRS = 7
RATE = 997
GOAL = 1000  # ns
STATEMENT = "SELECT abalance FROM pgbench_accounts WHERE aid = 48213 AND bid = 7 ORDER BY aid;"


def cpu_ns(pid):
    return int(Path(f"/proc/{pid}/schedstat").read_text().split()[0])


def ns_per_sample(pid, *arguments):
    """The sampler also runs on other CPUs' ticks, so its time is divided by the target's own."""
    with recording("-p", pid, "-o", "/dev/null", *arguments) as loader:
        time.sleep(0.3)
        start, start_cpu = sampler_runs(loader.pid)[1], cpu_ns(pid)
        time.sleep(1)
        return (sampler_runs(loader.pid)[1] - start) / ((cpu_ns(pid) - start_cpu) * RATE / 1e9)


def main():
    program = workload("variables.c", WORKLOADS / "variables_library.c", library=[])
    has_missed = False
    for text in (STATEMENT, "x" * 255):
        with counting(), started(program, "texts", 600, text) as target:
            pairs = [(ns_per_sample(target.pid), ns_per_sample(target.pid, "--op-from=current:str"))
                     for _ in range(PAIRS)]
        low, more, high = statistics.quantiles(probed - plain for plain, probed in pairs)
        has_missed |= more > GOAL
        base = statistics.median(plain for plain, _ in pairs)
        print(f"a string of {len(text)} bytes: {more:.0f} ns more a sample (quartiles {low:.0f} to "
              f"{high:.0f}) on {base:.0f} ns; goal {GOAL}")
    return has_missed


sys.exit(main())
