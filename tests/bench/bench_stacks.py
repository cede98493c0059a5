"""
The share of stacks that reach their thread's entry point, on stock programs, each launched by the
profiler and sampled at 997 Hz from its first instruction to its exit. Every sample counts, also
those of a process that is being torn down and has no user stack any more.

opscope's stack is whole if it has no [incomplete] frame. perf does not say, so its stack is taken
as whole if one of its two outermost frames is _start, __libc_start_main or clone.
`perf --call-graph dwarf` copies its default of 8 KB a sample.
"""
import contextlib
import re
import subprocess
import tempfile
from pathlib import Path

import stock
from figures import finish, judge
from harness import BUILD, OPSCOPE, run, started, wait_until
from profiles import Profile

GOAL = 0.995


@contextlib.contextmanager
def no_load(folder):
    yield


@contextlib.contextmanager
def redis_load(folder):
    socket = folder / "redis.socket"
    with started("sh", "-c", """
            until [ -S "$0" ]; do sleep 0.05; done
            redis-benchmark -s "$0" -q -P 16 -r 100000 -n 250000 -t set,get,lpush,zadd,hset
            redis-cli -s "$0" shutdown nosave""", socket, stdout=subprocess.DEVNULL) as client:
        yield
        wait_until(lambda: client.poll() is not None)


def with_opscope(mode, command, output):
    run(OPSCOPE, "record", "--unwind", mode, "--no-dwarf", "-o", output, "--", *command)
    profile = Profile(output)
    return profile.total(lambda sample: not sample.incomplete), profile.facts("samples")["taken"]


def with_perf(graph, command, output):
    run("perf", "record", "-q", "-N", "-e", "cpu-clock", "-F", 997, "--call-graph", graph, "-o",
        output, "--", *command)
    text = run("perf", "script", "-i", output, "-F", "tid,ip,sym", "--no-inline", "--no-demangle",
               "--max-stack", 1024, timeout=600).stdout
    stacks = [re.findall(r"^\t *\w+ (.*)", part, re.M) for part in text.split("\n\n") if part]
    entry = re.compile(r"(_start|_*(GI___)?clone3?|__libc_start_main.*|_dl_start_user)$")
    return sum(any(map(entry.match, stack[-2:])) for stack in stacks), len(stacks)


with tempfile.TemporaryDirectory() as name:
    folder = Path(name)
    redis = ["redis-server", "--port", 0, "--unixsocket", folder / "redis.socket", "--save", "",
             "--dir", folder]
    for title, command, load in [("sqlite_mix", [BUILD / "examples" / "sqlite_mix", 1.5], no_load),
                                 ("sqlite3", stock.sqlite3(600_000), no_load),
                                 ("python3", stock.python3(1.5), no_load),
                                 ("redis-server", redis, redis_load),
                                 ("clang", stock.clang(folder, 6), no_load)]:
        figures, is_met = [], True
        for label, profiler, how in [("opscope", with_opscope, "tables"),
                                     ("--unwind=copy", with_opscope, "copy"),
                                     ("perf -g", with_perf, "fp"),
                                     ("perf dwarf", with_perf, "dwarf")]:
            with load(folder):
                whole, total = profiler(how, command, folder / f"{how}.pb")
            is_met &= profiler is with_perf or whole >= GOAL * total
            figures.append(f"{label} {whole / total:.2%} of {total}")
        judge(f"whole stacks, {title}: {', '.join(figures)}", f"{GOAL:.1%}", is_met)
finish()
