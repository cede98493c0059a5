"""Machines that cannot record, and loaders that cannot keep up. More of these are in tests/vm."""
import os
import re
import shutil
import subprocess
import time
from pathlib import Path

import pytest

import harness
from harness import running, workload
from profiles import Profile
from targets import (actor, assert_shares, assert_within_verifier_budget, assert_worked,
                     attached, await_ready, finish, plugin, read_fdinfo, release, stopped)

ONE_CPU = ["taskset", "-c", min(os.sched_getaffinity(0))]
# A mapping's record takes 88 bytes, and a CPU has room for 256 KiB.
OVERFLOW = ["wait", "maps", 100] * 40


def release_slowly(target, steps):
    """
    Every recording on the machine gets the records of these mappings, other tests' too. At this
    pace they overflow only the ring of a loader that is stopped.
    """
    for _ in range(steps.count("wait")):
        time.sleep(0.5 / steps.count("wait"))
        release(target)


def after_mounting(mount):
    return ["unshare", "--mount", "sh", "-ec", f'mount {mount}; exec "$@"', "sh"]


@pytest.mark.parametrize("wrapper, cause, remedy", [
    (["setpriv", "--reuid=65534"], "needs root", "sudo"),
    (["setpriv", "--bounding-set=-sys_admin,-bpf"], "lacks the capabilities", "CAP_BPF"),
    (["unshare", "--map-root-user"], "user namespace", "from the host"),
    (after_mounting("-t tmpfs none /sys/kernel/btf"), "no BTF", "CONFIG_DEBUG_INFO_BTF"),
    (["unshare", "--pid", "--fork"], "another PID namespace", "mount -t proc"),
], ids=["user", "capabilities", "user-namespace", "btf", "proc"])
def test_a_machine_that_cannot_record_gets_one_line(public, wrapper, cause, remedy):
    result = harness.run(*wrapper, public / "opscope", "record", "-o", public / "out.pb.gz", "--",
                         "touch", public / "ran", check=False)
    [message] = result.stderr.splitlines()
    assert result.returncode == 1 and cause in message and remedy in message
    assert os.listdir(public) == ["opscope"]


@pytest.mark.parametrize("command", ["record", "top", "doctor"])
def test_without_proc_a_live_process_is_not_said_to_be_gone(command):
    result = harness.run(*after_mounting("-t tmpfs none /proc"), harness.OPSCOPE, command, "-p",
                         os.getpid(), check=False)
    assert result.returncode == 1 and "/proc is missing" in result.stderr, result.stderr


NEEDED = ["bpf", "perfmon", "checkpoint_restore", "sys_ptrace", "dac_read_search"]


@pytest.mark.parametrize("withheld", [None, *NEEDED])
def test_five_capabilities_will_do_and_a_missing_one_is_named(public, withheld):
    paranoia = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())
    granted = ",".join(f"+{name}" for name in NEEDED if name != withheld)
    with running(actor("alpha"), "ready", "work", 99999) as target:
        result = harness.run(
            "setpriv", "--reuid=65534", f"--inh-caps={granted}", f"--ambient-caps={granted}",
            public / "opscope", "record", "-p", target.pid, "-d", "0.3", "-o", public / "out.pb.gz",
            check=False)
    if withheld:
        [message] = result.stderr.splitlines()
        assert result.returncode == 1 and f"CAP_{withheld.upper()}" in message
    elif paranoia <= 2 or result.returncode == 0:
        assert_worked(Profile(public / "out.pb.gz"), "alpha", least=1)
    else:
        assert "perf_event_paranoid is" in result.stderr


def test_the_programs_load_within_a_quarter_of_the_verifiers_budget():
    with attached("--wall", "--cgroup", "opscope-test-none") as loader:
        assert_within_verifier_budget(read_fdinfo(loader.pid))


@pytest.mark.alone
def test_a_stopped_loader_counts_what_it_lost_and_keeps_the_shares():
    """Stacks of 16 KB fill the ring at once; seconds of cut samples then fill the rest."""
    rounds = 3500 * min(16, 1 << ((os.cpu_count() - 1) // 8).bit_length())  # as the ring grows
    with running(workload("target_shares.c"), rounds, 1000, "wait") as target, \
            attached("-p", target.pid, "-F", 19997) as loader:
        with stopped(loader):
            release(target)
            cpu_seconds = float(target.stdout.readline())
        profile = finish(loader)
    counts = profile.facts("samples")
    assert counts["lost"] > 0 and profile.total() + counts["lost"] == counts["taken"]
    assert profile.facts("lost") == {"ring": counts["lost"]}, "BPF's own count, and nothing else"
    # The kernel skips ticks at this rate. Those count in the achieved rate, and not as samples.
    assert counts["taken"] == profile.facts("rate")["ticks"] > cpu_seconds * 19997 / 2
    assert profile.facts("rate")["ns"] == pytest.approx(cpu_seconds * 1e9, rel=0.15)
    assert f"{counts['lost']:,} samples were lost" in profile.stderr
    assert profile.total(lambda sample: sample.incomplete == "overload") > profile.total() / 2
    assert_shares(profile)


def test_an_overflow_of_others_mapping_records_costs_a_steady_target_nothing():
    with running(actor("alpha"), "ready", "wait", "work", 100, "ready", "wait", "work",
                 100) as target, attached("-p", target.pid) as loader:
        with stopped(loader), running(*ONE_CPU, actor("beta"), "ready", *OVERFLOW) as other:
            release_slowly(other, OVERFLOW)
            assert other.wait() == 0
            release(target)
            await_ready(target)
        release(target)
        profile = finish(loader)
    assert_worked(profile, "alpha")
    assert profile.total(lambda sample: sample.incomplete == "unknown code") == 0


@pytest.mark.parametrize("change", [["load", plugin], ["exec", actor]], ids=["swap", "exec"])
def test_code_that_changed_during_an_overflow_is_counted_and_never_misnamed(change):
    """The swap leaves the number of code pages as it was, so BPF cannot notice it."""
    verb, build = change
    work = "call" if verb == "load" else "work"
    steps = ["load", plugin("one"), "ready", "wait", "call", 100, "ready", *OVERFLOW,
             verb, build("two"), work, 100, "ready", "wait", work, 100]
    with running(*ONE_CPU, actor("alpha"), *steps) as target, \
            attached("-p", target.pid) as loader:
        release(target)
        await_ready(target)
        await_idle(loader)
        with stopped(loader):
            release_slowly(target, OVERFLOW)
            await_ready(target)
        await_idle(loader)
        release(target)
        profile = finish(loader)
    assert_worked(profile, "one", op="one.so")
    assert_worked(profile, "two", op="two.so" if work == "call" else "two")
    unknown = profile.total(lambda sample: sample.incomplete == "unknown code")
    [warning] = [warning for warning in profile.warnings if "overflowed" in warning]
    assert unknown > 30 and f"({unknown:,} samples)" in warning


def test_a_short_record_that_fits_after_an_overflow_does_not_hide_when_that_began(tmp_path):
    """Long paths leave room in the ring for the record of a new thread, but not of the swap."""
    folder = tmp_path.joinpath(*["x" * 250] * 14)
    folder.mkdir(parents=True)
    one, two = (shutil.copy(plugin(name), folder) for name in ("one", "two"))
    overflow = ["wait", "load", one] * 100
    steps = ["ready", *overflow, "load", two, "call", 100, "thread", "ready", "wait"]
    with running(*ONE_CPU, actor("alpha"), *steps, stderr=subprocess.DEVNULL) as target, \
            attached("-p", target.pid) as loader:
        with stopped(loader):
            release_slowly(target, overflow)
            await_ready(target)
        profile = finish(loader, interrupt=True)
    assert not profile.total(lambda sample: sample.has("one")), "it was loaded, but never called"
    assert profile.total(lambda sample: sample.incomplete == "unknown code") > 30


def await_idle(loader):
    """Until it has gone to sleep twice more, which it does only when it has caught up."""
    def sleeps():
        status = Path(f"/proc/{loader.pid}/status").read_text()
        return int(re.search(r"\nvoluntary_ctxt_switches:\s*(\d+)", status)[1])
    first = sleeps()
    harness.wait_until(lambda: sleeps() > first + 2 and harness.is_sampling(loader))


def holdings(loader):
    """
    The KiB that the loader has allocated, its descriptors, and the entries in its BPF hash maps,
    but for the unwind rows, which belong to files and not to processes. Resident memory would
    also count the gradual filling of a cache whose size is fixed.
    """
    status = Path(f"/proc/{loader.pid}/status").read_text()
    ids = re.findall(r"map_type:\s*1\n(?:.*\n)*?map_id:\s*(\d+)", read_fdinfo(loader.pid))
    dumps = [harness.bpftool("-j", "map", "dump", "id", id).stdout for id in ids
             if "unwind_parts" not in harness.bpftool("map", "show", "id", id).stdout]
    return (int(re.search(r"VmData:\s*(\d+)", status)[1]),
            len(os.listdir(f"/proc/{loader.pid}/fd")),
            sum(dump.count('{"key":["') for dump in dumps))


@pytest.mark.unsanitized
def test_churn_of_threads_libraries_and_processes_leaves_nothing_behind(tmp_path):
    """At a low rate, since the profile itself grows with every new PID that is sampled."""
    child = f"""{actor("alpha")} children 120 thread load $PWD/lib.so call 1 \\
                exec {actor("beta")} load {plugin("two")} own 1"""
    script = f"""cd {tmp_path}; echo ready
                 while read _; do
                     rm -f lib.so; cp {plugin("one")} lib.so; {child}; echo ready
                 done"""

    def churn():
        release(target)
        await_ready(target)
        return holdings(loader)

    with open(os.devnull, "w") as null, running("sh", "-ec", script, stderr=null) as target, \
            attached("-p", target.pid, "-F", 97) as loader:
        idle_descriptors = holdings(loader)[1]
        warm = max(churn()[0] for _ in range(3))

        def has_let_go():
            """The profile keeps the files that were sampled."""
            _, descriptors, entries = holdings(loader)
            return descriptors < idle_descriptors + 50 and entries < 10
        # A process is kept for a second after its exit, so more rounds in a row would need more.
        for _ in range(4):
            harness.wait_until(has_let_go)
            churn()
        harness.wait_until(has_let_go)
        assert holdings(loader)[0] < warm + 1024 and holdings(loader)[2] > 0
