"""
What naming costs. Each figure is the median of five recordings of a process that is already busy:
the wall time of `record -d 200ms` beyond those 200 ms, and the peak resident memory of the loader
or its child, whichever is larger. The C library has its debug package, libc6-dbg, throughout.
"""
import tempfile
import time

from figures import Figure, finish, judge
from harness import OPSCOPE, run, started, workload

SECONDS = 0.2
SOURCE = "#include <regex>\n" + "".join(
    f'bool f{i}(std::string s) {{ return std::regex_match(s, std::regex("{i}")); }}\n'
    for i in range(3000))


def measure(command, flags):
    times, peaks = [], []
    for _ in range(5):
        with tempfile.NamedTemporaryFile("r") as peak, started(*command) as target:
            time.sleep(0.1)
            start = time.monotonic()
            run("/usr/bin/time", "-f", "%M", "-o", peak.name, OPSCOPE, "record", "-p", target.pid,
                "-d", SECONDS, "-o", "/dev/null", *flags)
            times.append(time.monotonic() - start - SECONDS)
            peaks.append(int(peak.read()) * 1024 / 1e6)
    return Figure.of(times), Figure.of(peaks)


with tempfile.NamedTemporaryFile("w", suffix=".cc") as source:
    source.write(SOURCE)
    source.flush()
    small = [workload("named_inlined.c", "-g"), 60]
    clang = ["clang++", "-O2", "-c", "-o", "/dev/null", source.name]
    for name, command, flags, goal in [
            ("a small program and libc, with DWARF", small, [], 1.0),
            ("the same with --no-dwarf", small, ["--no-dwarf"], 0.5),
            ("clang, with libLLVM (over 100 MB, no DWARF)", clang, [], 1.5)]:
        seconds, megabytes = measure(command, flags)
        judge(f"symbols, {name}: {seconds:.2f} s to start and finish, {megabytes:.0f} MB",
              f"{goal} s and 100 MB", seconds.value <= goal and megabytes.value <= 100)
finish()
