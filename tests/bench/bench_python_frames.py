"""
Python frames: how many stacks are whole, what 20 frames add to a sample, how many instructions the
sample takes, and how much the target is slowed, beside py-spy.

The time is that of the BPF program, by the kernel's own count, with a target on every CPU. The same
target is sampled with and without its frames being read: a copy of the interpreter whose exported
names are spoilt is not recognised. Instructions are counted in three processes.

Recursion: a loop that only reads the clock finds how long each sample interrupts it, from the first
sample of its function on.
"""
import contextlib
import sys
import tempfile
import time
from pathlib import Path

from figures import Figure, finish, in_turn, judge
from harness import WORKLOADS, record, recording, running, started, wait_until
from instructions import can_count, count, counting_guest
from meters import counting, sampler_runs
from python_checks import UNKNOWN, names
from python_package import VERSIONS, WEB_PYTHON, find_python
from timers import CPUS, RATE

ROUNDS = 5
DEPTH = 20
WORKLOAD = WORKLOADS / "python_depth.py"
PY_SPY = WEB_PYTHON.with_name("py-spy")
WARM_UP = 1.3  # before 3.12, code is copied for each sample during its first second


def whole_stacks():
    expected = ["<module>", *(f"level{n}" for n in reversed(range(DEPTH - 3))), "work"]
    for version in filter(find_python, VERSIONS):
        with running(find_python(version), WORKLOAD, DEPTH, 0) as target:
            profile = record("--no-dwarf", "-p", target.pid, "-d", "1s")
        whole = profile.total(lambda s: names(s) in (expected, [*expected, "leaf"]) and
                              UNKNOWN not in s.frames) / profile.total()
        judge(f"Python {version}, whole Python stacks: {whole:.2%} of {profile.total()}",
              "99%", whole >= 0.99)


def microseconds_a_sample(python):
    with contextlib.ExitStack() as stack:
        pids = [stack.enter_context(running("taskset", "-c", cpu, python, WORKLOAD, DEPTH, 0)).pid
                for cpu in CPUS]
        with recording("--no-dwarf", "-p", ",".join(map(str, pids)), "-o", "/dev/null") as loader:
            time.sleep(WARM_UP)
            runs, ns = sampler_runs(loader.pid)
            time.sleep(0.7)
            more_runs, more_ns = sampler_runs(loader.pid)
    return (more_ns - ns) / (more_runs - runs) / 1000


def added_time(folder):
    unknown = folder / "python3"
    code = Path(sys.executable).read_bytes()
    unknown.write_bytes(code.replace(b"PyEval_EvalFrame", b"PyEval_Eval_____"))
    unknown.chmod(0o755)
    with running(unknown, WORKLOAD, DEPTH, 0) as target:
        assert not record("--no-dwarf", "-p", target.pid, "-d", "200ms").total(names)
    with counting():
        times = in_turn(ROUNDS, {"with": lambda: microseconds_a_sample(sys.executable),
                                 "without": lambda: microseconds_a_sample(unknown)})
    more = Figure.difference(*times.values())
    judge(f"{DEPTH} Python frames: {more:.2f} µs more, of {Figure.of(times['with']):.2f} µs",
          "3 µs", more.value <= 3)


def recursion(depth):
    def interruptions():
        with running(sys.executable, Path(__file__).with_name("recursion.py"), depth) as target, \
                recording("--no-dwarf", "-p", target.pid, "-o", "/dev/null"):
            return list(map(float, target.communicate("\n")[0].split()))

    first, later = map(Figure.of, zip(*(interruptions() for _ in range(ROUNDS))))
    judge(f"a sample of {depth} recursive frames: {later:.0f} µs; in the first second {first:.0f}",
          "1.5 times as much in the first second", first.value <= 1.5 * later.value)


def instructions():
    start = f"start_target env PYTHONPATH=/bin python3 -S /bin/python_depth.py {DEPTH} 0"
    with counting_guest() as guest:
        counts, profiles = zip(*(count(guest, start, warm_up=2.5)[0] for _ in range(3)))
    for profile in profiles:
        assert profile.total(lambda s: len(s.python) >= DEPTH - 1) > 0.9 * profile.total()
    native = profiles[0].by(lambda s: len(s.user) - len(s.python)).most_common(1)[0][0]
    each = Figure.of(counts)
    judge(f"a sample of {DEPTH} Python and {native} other frames: {each:,.0f} instructions",
          "10,000", each.value <= 10_000)


@contextlib.contextmanager
def py_spy(pid):
    with started(PY_SPY, "record", "-r", RATE, "-f", "raw", "-o", "/dev/null", "-p", pid) as spy:
        wait_until(lambda: "Sampling" in spy.stdout.readline())
        yield


def slowdown():
    with running(sys.executable, WORKLOAD, DEPTH, 60_000) as target:
        def seconds_under(tool, warm_up=0.1):
            with tool:
                until = time.monotonic() + warm_up
                while True:
                    is_warm = time.monotonic() > until
                    print(file=target.stdin, flush=True)
                    seconds = float(target.stdout.readline().split()[1])
                    if is_warm:
                        return seconds

        target.stdout.readline()
        times = in_turn(2 * ROUNDS - 1, {
            "alone": lambda: seconds_under(contextlib.nullcontext()),
            "opscope": lambda: seconds_under(
                recording("--no-dwarf", "-p", target.pid, "-o", "/dev/null"), WARM_UP),
            "py-spy": lambda: seconds_under(py_spy(target.pid))})
    ours, theirs = (Figure.of(100 * (slowed / alone - 1)
                              for slowed, alone in zip(times[tool], times["alone"]))
                    for tool in ("opscope", "py-spy"))
    judge(f"Python slowed at {RATE} Hz: {ours:.1f}% by opscope, {theirs:.1f}% by py-spy",
          "a third of py-spy's", ours.value < theirs.value / 3)


with tempfile.TemporaryDirectory() as scratch:
    whole_stacks()
    added_time(Path(scratch))
    slowdown()
recursion(100)
recursion(990)
if can_count():
    instructions()
finish()
