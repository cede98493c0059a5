"""
What `--wall` adds to a switch, on a pipe ping-pong between two threads on one CPU, beside
libbpf-tools' offcputime: medians of 7 rounds in turn, each half a second. And how much of the two
threads' time is missing from the profile, and from their ops, at that rate.
"""
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from harness import ROOT, recording, running, started, wait_until, workload
from profiles import Profile

OFFCPUTIME = shutil.which("offcputime") or "/usr/sbin/offcputime"


def play(target):
    print(file=target.stdin, flush=True)
    return float(target.stdout.readline())


def is_attached(tool):
    assert tool.poll() is None, "offcputime does not run on this kernel"
    return any("bpf_link" in str(fd.resolve()) for fd in Path(f"/proc/{tool.pid}/fd").iterdir())


def loader_seconds(loader):
    return int(Path(f"/proc/{loader.pid}/schedstat").read_text().split()[0]) / 1e9


times = {"alone": [], "opscope": [], "offcputime": []}
missing, loader_costs, warnings = [], [], set()
with tempfile.TemporaryDirectory() as folder, \
        running(workload(ROOT / "tests/bench/pingpong.c")) as target:
    play(target)
    for _ in range(7):
        times["alone"].append(play(target))
        with recording("--wall", "-p", target.pid, "-o", f"{folder}/out.pb") as loader:
            before = loader_seconds(loader)
            times["opscope"].append(play(target))
            loader_costs.append((loader_seconds(loader) - before) / 0.5 * times["opscope"][-1])
            loader.terminate()
            loader.wait()
        profile = Profile(f"{folder}/out.pb")
        ops = profile.by("op", value="wall")
        missing += [1 - ops["pong"] / profile.raw.duration_nanos, max(0, 1 - ops["ping"] / 0.5e9),
                    1 - sum(ops.values()) / (2 * profile.raw.duration_nanos)]
        warnings |= {re.sub(r"[\d,]+", "N", warning) for warning in profile.warnings}
        with started(OFFCPUTIME, "-p", target.pid, stdout=subprocess.DEVNULL) as tool:
            wait_until(lambda: is_attached(tool))
            times["offcputime"].append(play(target))

alone, ours, theirs = (statistics.median(each) for each in times.values())
worst = max(map(abs, missing))
print(f"wall, a switch: {alone:.0f} ns alone; --wall adds {ours - alone:.0f} ns, offcputime "
      f"{theirs - alone:.0f} ns (goal: no more){'' if ours <= theirs else '  MISSED'}; the loader "
      f"spends {statistics.median(loader_costs):.0f} ns on another CPU")
is_whole = worst < 0.005 and not warnings and 1e9 / ours >= 100_000
print(f"wall, at {1e9 / ours:,.0f} switches a second: an op's total is off by at most {worst:.3%} "
      f"(goal: nothing missing at 100,000){'' if is_whole else '  MISSED'}", *warnings)
sys.exit(ours > theirs or not is_whole)
