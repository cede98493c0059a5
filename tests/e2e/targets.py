"""The workloads that tests of processes steer, and what those tests ask of a profile."""
import contextlib
import re
import signal
import tempfile

from harness import assert_share, recording, run, workload
from profiles import Profile

SHARES = {"small": 0.2, "medium": 0.3, "large": 0.5}


def actor(name, *flags):
    """A program that works in a function and an op of that name; see target_actor.c."""
    return workload("target_actor.c", f"-DNAME={name}", *flags, name=name)


def plugin(name):
    """A library whose function `plugin` calls one of that name. All have the same size."""
    return workload("target_plugin.c", f"-DNAME={name}", "-shared", "-fPIC", library=[],
                    name=f"{name}.so")


def release(process, times=1):
    """Ends as many of the workload's waits."""
    process.stdin.write("\n" * times)
    process.stdin.flush()


def await_ready(process, times=1):
    for _ in range(times):
        assert process.stdout.readline() == "ready\n"


@contextlib.contextmanager
def stopped(loader, really=True):
    """The loader hears of all that happens in the block only afterwards."""
    if really:
        loader.send_signal(signal.SIGSTOP)
    yield
    loader.send_signal(signal.SIGCONT)


@contextlib.contextmanager
def attached(*arguments):
    """A recording in the background, for finish()."""
    with tempfile.NamedTemporaryFile(suffix=".pb.gz") as file, \
            recording(*arguments, "-o", file.name) as loader:
        loader.output = file.name
        yield loader


def finish(loader, interrupt=False):
    """Waits for a recording's end, and returns its profile, with what was printed as .stderr."""
    if interrupt:
        loader.send_signal(signal.SIGINT)
    stderr = loader.communicate(timeout=120)[1]
    assert loader.returncode == 0, stderr
    profile = Profile(loader.output)
    profile.stderr = stderr
    return profile


def seen_names(profile):
    """Of frames, ops and threads."""
    return {name for s in profile.samples for name in (*s.frames, s.op, s.labels["thread_name"])}


def assert_worked(profile, name, least=30, op=None, pid=None):
    """A function was sampled, always in its own op, and with whole stacks."""
    def is_it(sample):
        return name in sample.user and pid in (None, sample.labels["pid"])
    total = profile.total(is_it)
    assert total >= least, (profile.by(lambda s: (s.op, *s.user[-1:])), profile.warnings)
    assert set(profile.by("op", is_it)) == {op or name}, profile.warnings
    cut = profile.by(lambda s: tuple(s.frames), lambda s: is_it(s) and s.incomplete)
    assert not +cut, (cut, profile.warnings)


def assert_shares(profile):
    """Of target_shares.c."""
    ops = profile.by("op")
    for op, share in SHARES.items():
        assert_share(ops[op], sum(ops[name] for name in SHARES), share, slack=0.02, what=op)


def read_fdinfo(pid):
    """Without the descriptors that close meanwhile."""
    return run("sh", "-c", f"cat /proc/{pid}/fdinfo/*", check=False).stdout


def assert_within_verifier_budget(fdinfo):
    """A quarter of the million instructions that the verifier will look at."""
    counts = [int(count) for count in re.findall(r"verified_insns:\s*(\d+)", fdinfo)]
    print("verified instructions:", counts)
    assert len(counts) >= 4 and 0 < max(counts) < 250_000
