"""
What attaching and unwinding cost.

Start: from just before opscope is spawned until the kernel has counted a run of the sampler, on a
target that is busy; the median of five. Memory: the loader's peak resident size, with the ring
buffer and the naming of frames but without DWARF, for three seconds of clang, which maps
100 MB of libLLVM.

Sampler and loader: the kernel's count of the sampler's run time, divided by the target's samples,
and the loader's CPU time as a share of the target's, over two seconds after one of warm-up. The
sampler's time includes its ticks on other CPUs. Stacks that cannot be followed by frame pointers
end at once, so only the last target says much about --unwind=fp.
"""
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import stock
from bpf_stats import counting, sampler_runs
from harness import BUILD, OPSCOPE, recording, run, started, wait_until
from profiles import Profile
from stack_checks import cases_program

missed = []


def report(text, ok=True):
    print(text + ("" if ok else "  MISSED"), flush=True)
    missed.append(not ok)


def cpu_seconds(pid):
    threads = Path(f"/proc/{pid}/task").iterdir()
    return sum(int((thread / "schedstat").read_text().split()[0]) for thread in threads) / 1e9


def time_to_first_sample(pid, output):
    start = time.monotonic()
    with started(OPSCOPE, "record", "-p", pid, "-d", "50ms", "--no-dwarf", "-o", output,
                 stderr=subprocess.DEVNULL) as loader:
        while sampler_runs(loader.pid)[0] == 0:
            assert loader.poll() is None
            time.sleep(0.002)
        times = time.monotonic() - start, cpu_seconds(loader.pid)
        assert loader.wait() == 0
    assert set(Profile(output).by(lambda sample: sample.incomplete)) == {None}
    return times


def measure_attach(name, command, output):
    with started(*command) as target:
        wait_until(lambda: cpu_seconds(target.pid) > 0.3)
        rounds = [time_to_first_sample(target.pid, output) for _ in range(5)]
        start, cpu = (statistics.median(times) * 1000 for times in zip(*rounds))
        report(f"attach, {name}: first sample after {start:.0f} ms (goal 150), {cpu:.0f} ms of CPU",
               start <= 150)
        result = run("/usr/bin/time", "-f", "%M", OPSCOPE, "record", "-p", target.pid, "-d", "3s",
                     "--no-dwarf", "-o", output)
        size = int(result.stderr.split()[-1]) * 1024 / 1e6
        report(f"attach, {name}: loader memory {size:.0f} MB (goal 100)", size <= 100)


def measure_cost(name, command, mode, output):
    with started(*command) as target, \
            recording("-p", target.pid, "--unwind", mode, "--no-dwarf", "-o", output) as loader:
        readings = []
        for seconds in (1, 2):
            time.sleep(seconds)
            readings.append((sampler_runs(loader.pid)[1], cpu_seconds(loader.pid),
                             cpu_seconds(target.pid)))
        loader.send_signal(signal.SIGINT)
        assert loader.wait() == 0
    sampler, own, targets = (after - before for before, after in zip(*readings))
    profile = Profile(output)
    depth = sum(len(s.user) * s.count for s in profile.samples) / profile.total()
    report(f"cost, {name}, {mode}: sampler {sampler / (targets * 997) / 1000:.1f} µs a sample, "
           f"loader {own / targets:.1%} of the target's CPU time; {depth:.0f} frames a stack")


with tempfile.TemporaryDirectory() as folder, counting():
    output = os.path.join(folder, "out.pb.gz")
    targets = {"sqlite_mix": [BUILD / "examples" / "sqlite_mix", 100],
               "clang": stock.clang(folder, 100),
               "32 frames": [cases_program("-fno-omit-frame-pointer"), 100, "depth=26"]}
    for name in ("sqlite_mix", "clang"):
        measure_attach(name, targets[name], output)
    for name, command in targets.items():
        for mode in ("tables", "copy", "fp"):
            measure_cost(name, command, mode, output)
sys.exit(any(missed))
