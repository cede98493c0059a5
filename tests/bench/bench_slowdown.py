"""
How much slower a program gets. A shared machine drifts by more than that from second to second, so
opscope, `perf record -g` and a bare timer all stay attached, and their timers are switched on in
turn for some tens of ms. A figure compares each such slice with the unprofiled one of its round.

The SQLite example runs the same round of statements in each slice. redis-server serves
redis-benchmark (GET and SET, 50 clients, no pipelining) on a Unix socket, so the client is slowed
too; the loader competes with both for a CPU. A bystander is a program that is not the target.
"""
import contextlib
import re
import socket
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from figures import Figure, finish, in_turn, judge, show
from harness import ROOT, recording, started, wait_until, workload
from profiles import Profile
from timers import RATE, bare_timers, event_numbers, ticking, timers_of

ROUNDS = 800
REDIS_SLICE = 0.03


def middle_half(values):
    """The mean between the quartiles: stalls of the host do not move it, and ticks do."""
    cut = len(values) // 4
    return statistics.fmean(sorted(values)[cut:len(values) - cut])


@contextlib.contextmanager
def attached(pid, folder):
    """The timers of each tool, all off."""
    perf_data, profile = folder / "perf.data", folder / "out.pb"
    perf_data.unlink(missing_ok=True)
    with recording("-p", pid, "--no-dwarf", "-o", profile) as loader, \
            started("perf", "record", "-q", "-N", "-B", "-g", "-e", "cpu-clock", "-F", RATE, "-p",
                    pid, "-o", perf_data) as perf:
        wait_until(lambda: event_numbers(perf.pid))
        time.sleep(1)
        with bare_timers() as bare, timers_of(loader.pid) as ours, timers_of(perf.pid) as theirs:
            yield {"nothing": [], "the bare timer": bare, "opscope": ours, "perf record -g": theirs}
        loader.terminate()
        assert loader.wait() == 0
    assert Profile(profile).facts("samples")["lost"] == 0


def slowdowns(tools, seconds_for_work):
    """In percent, for each tool and round."""
    def under(timers):
        with ticking(timers):
            return seconds_for_work()

    times = in_turn(ROUNDS, {name: lambda t=timers: under(t) for name, timers in tools.items()})
    alone = times.pop("nothing")
    return {name: [100 * (a / b - 1) for a, b in zip(each, alone)] for name, each in times.items()}


def compare(title, percents):
    def over(peer):
        return Figure.of((a - b for a, b in zip(percents["opscope"], percents[peer])), middle_half)

    for name, each in percents.items():
        show(f"slowdown, {title}, {name}: {Figure.of(each, middle_half):.2f} %")
    perf, timer = over("perf record -g"), over("the bare timer")
    judge(f"slowdown, {title}, opscope less perf: {perf:+.2f} points, less the timer: {timer:+.2f}",
          "no more than perf", perf.value <= 0, "within 0.3 of the timer", timer.value <= 0.3)


def sqlite(folder):
    def one_round():
        print(file=target.stdin, flush=True)
        return float(target.stdout.readline())

    with started(workload(ROOT / "tests/bench/sqlite_rounds.c", "-lsqlite3")) as target:
        one_round()
        with attached(target.pid, folder) as tools:
            compare("SQLite", slowdowns(tools, one_round))
        with started("sleep", 3600) as other, attached(other.pid, folder) as tools:
            del tools["perf record -g"]  # its timer runs only with its target
            for name, each in slowdowns(tools, one_round).items():
                show(f"slowdown, a bystander, {name}: {Figure.of(each, middle_half):.2f} %")


def redis(folder):
    def commands():
        asker.sendall(b"INFO stats\r\n")
        reply = asker.recv(65536)
        return time.monotonic(), int(re.search(rb"total_commands_processed:(\d+)", reply)[1])

    def seconds_a_command():
        start, before = commands()
        time.sleep(REDIS_SLICE)
        end, after = commands()
        return (end - start) / (after - before)

    path = folder / "redis.socket"
    with started("redis-server", "--port", 0, "--unixsocket", path, "--save", "", "--dir", folder,
                 stdout=subprocess.DEVNULL) as server, socket.socket(socket.AF_UNIX) as asker:
        wait_until(lambda: asker.connect_ex(str(path)) == 0)
        with started("redis-benchmark", "-s", path, "-q", "-l", "-t", "get,set", "-n", 1_000_000,
                     stdout=subprocess.DEVNULL), attached(server.pid, folder) as tools:
            compare("redis", slowdowns(tools, seconds_a_command))


with tempfile.TemporaryDirectory() as name:
    sqlite(Path(name))
    redis(Path(name))
finish()
