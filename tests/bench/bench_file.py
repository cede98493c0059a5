"""
The file that a minute of the SQLite example gives: its size, and the time from the signal that
ends the recording until the file has its name, with --no-dwarf. Five loaders record that same
minute, each begun and ended 2 s after the one before, and so does `perf record --call-graph dwarf`,
which is timed until it exits and leaves the naming to `perf report`.
"""
import contextlib
import signal
import tempfile
import time
from pathlib import Path

from figures import Figure, finish, judge, show
from harness import BUILD, OPSCOPE, started
from profiles import Profile
from timers import RATE

SECONDS, APART, LOADERS = 60, 2, 5


def seconds_until(tool, has_finished):
    start = time.monotonic()
    tool.send_signal(signal.SIGINT)
    while not has_finished():
        assert time.monotonic() - start < 60
        time.sleep(0.001)
    return time.monotonic() - start


with tempfile.TemporaryDirectory() as folder, contextlib.ExitStack() as stack:
    target = stack.enter_context(started(BUILD / "examples" / "sqlite_mix", 600))
    log = stack.enter_context(open(f"{folder}/log", "w"))
    theirs, lined = Path(folder, "perf.data"), Path(folder, "lines.pb.gz")
    plain = [Path(folder, f"{index}.pb.gz") for index in range(LOADERS)]
    commands = {
        **{path: [OPSCOPE, "record", "--no-dwarf"] for path in plain},
        lined: [OPSCOPE, "record"],
        theirs: ["perf", "record", "-N", "-e", "cpu-clock", "-F", RATE, "--call-graph", "dwarf"]}
    tools, waits = {}, {}
    for path, command in commands.items():
        tools[path] = (stack.enter_context(started(*command, "-p", target.pid, "-o", path,
                                                   stderr=log)), time.monotonic() + SECONDS)
        time.sleep(APART)
    for path, (tool, end) in tools.items():
        time.sleep(max(0, end - time.monotonic()))
        waits[path] = seconds_until(tool, (lambda: tool.poll() is not None) if path == theirs
                                    else path.exists)
    assert all(Profile(path).total() > 0.8 * SECONDS * RATE for path in [*plain, lined])
    sizes = {path: path.stat().st_size for path in commands}

ratio = Figure.of(sizes[theirs] / sizes[path] for path in plain)
show(f"file, with source lines: {sizes[lined] / 1e3:.0f} kB, 1/{sizes[theirs] / sizes[lined]:.0f} "
     f"of perf's, finished in {waits[lined]:.3f} s")
judge(f"file: {Figure.of(sizes[path] / 1e3 for path in plain):.0f} kB, 1/{ratio:.0f} of perf's "
      f"{sizes[theirs] / 1e6:.0f} MB", "1/100", ratio.value >= 100, "1/500", ratio.value >= 500)
wait = Figure.of(waits[path] for path in plain)
judge(f"file: finished in {wait:.3f} s; perf in {waits[theirs]:.3f} s",
      "0.5 s", wait.value <= 0.5, "0.1 s", wait.value <= 0.1)
finish()
