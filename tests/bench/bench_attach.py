"""
What attaching to a busy process costs. Start: from just before opscope is spawned to the time of
its first sample of the target; likewise for bpftrace. That time is read from the tool's output,
since watching the tool would take CPU time from it. Memory: the loader's peak resident size, with
the ring buffer and the naming of frames but without DWARF, over three seconds. clang maps
100 MB of libLLVM.
"""
import re
import tempfile
import time
from pathlib import Path

import stock
from figures import Figure, finish, in_turn, judge
from harness import BUILD, OPSCOPE, run, started, wait_until
from meters import cpu_seconds
from profiles import Profile
from timed_profiles import MS, runs_of
from timers import RATE

ROUNDS = 9
# A tracepoint that was detached a moment ago is attached again only after an RCU grace period.
PAUSE = 0.3


def start_of_opscope(pid, output):
    time.sleep(PAUSE)
    start = time.time_ns()
    run(OPSCOPE, "record", "-p", pid, "-d", "50ms", "--no-dwarf", "-o", output)
    profile = Profile(output)
    broken = [sample.frames for sample in profile.samples if sample.incomplete]
    assert not broken, broken
    first = min(each.end for raw in profile.raw.sample for each in runs_of(profile.raw, raw, 0))
    return (first - start) / MS


def start_of_bpftrace(pid):
    script = (f"profile:hz:{RATE} /pid == {pid}/ {{ @[kstack, ustack] = count(); "
              "if (!@first) { @first = nsecs; } } interval:ms:50 { exit(); } END { clear(@); }")
    time.sleep(PAUSE)
    start = time.clock_gettime_ns(time.CLOCK_BOOTTIME)
    first = int(re.search(r"@first: (\d+)", run("bpftrace", "-e", script).stdout)[1])
    return (first - start) / MS


def measure(name, pid, output):
    ours, theirs = map(Figure.of, in_turn(ROUNDS, {
        "opscope": lambda: start_of_opscope(pid, output),
        "bpftrace": lambda: start_of_bpftrace(pid)}).values())
    judge(f"attach, {name}: first sample after {ours:.0f} ms; bpftrace's after {theirs:.0f} ms",
          "75 ms", ours.value <= 75, "40 ms", ours.value <= 40)
    result = run("/usr/bin/time", "-f", "%M", OPSCOPE, "record", "-p", pid, "-d", "3s",
                 "--no-dwarf", "-o", output)
    size = int(result.stderr.split()[-1]) * 1024 / 1e6
    judge(f"attach, {name}: loader memory {size:.0f} MB", "100 MB", size <= 100)


with tempfile.TemporaryDirectory() as folder:
    for title, command in {"SQLite": [BUILD / "examples" / "sqlite_mix", 100],
                           "clang": stock.clang(folder, 100)}.items():
        with started(*command) as target:
            wait_until(lambda: cpu_seconds(target.pid) > 0.3)
            measure(title, target.pid, Path(folder, "out.pb.gz"))
finish()
