"""`record --wall`, against the kernel's accounting and the workloads' own clocks."""
import os
import re
from pathlib import Path

import pytest

from harness import (BUILD, ROOT, bpf_objects, bpftool, record, recording, running, wait_until,
                     workload)
from profiles import Profile
from reports import report
from targets import attached, finish, stopped

EDGE = 0.002  # s: a thread lives a little before its first clock reading and after its last


def stolen():
    """Seconds that the host has taken from this machine's CPUs."""
    return int(Path("/proc/stat").read_text().split()[8]) / os.sysconf("SC_CLK_TCK")


def wall(profile, key, keep=lambda sample: True):
    return {name: ns / 1e9 for name, ns in profile.by(key, keep, "wall").items()}


def waits(*arguments, flags=()):
    before = stolen()
    # At the workload's own priority, which would otherwise starve the loader.
    profile = record("--wall", *flags, "--", workload("waits.c"), *arguments, cwd=BUILD,
                     preexec_fn=lambda: os.nice(-20))
    profile.stolen = stolen() - before + 0.01
    profile.threads = [(name, int(tid), *map(float, times))
                       for name, tid, *times in map(str.split, profile.stdout.splitlines())]
    assert min(sample.values["wall"] for sample in profile.samples) >= 0
    return profile


def assert_agrees_with_the_kernel(profile):
    for name, tid, lived, ran, queued, _ in profile.threads:
        # What follows a thread's last look at its clocks is in no op.
        states = wall(profile, "state", lambda s: s.labels["tid"] == tid)
        in_ops = sum(wall(profile, "op", lambda s: s.labels["tid"] == tid and s.op).values())
        outside = sum(states.values()) - in_ops
        assert states["running"] == pytest.approx(ran, abs=0.02 * ran + EDGE), name
        # The kernel charges stolen time to nobody; to us it is time spent waiting for a CPU.
        slack = 0.02 * queued + EDGE
        assert -slack < states.get("runnable", 0) - queued < slack + outside + profile.stolen
        assert lived * 0.98 - EDGE < sum(states.values()) < lived * 1.02 + EDGE + outside, name


@pytest.mark.parametrize("mode", ["tables", "copy"])
def test_each_threads_time_agrees_with_the_kernels(mode):
    profile = waits("mixed", flags=[f"--unwind={mode}"])
    assert profile.types == [("samples", "count"), ("cpu", "nanoseconds"), ("wall", "nanoseconds")]
    assert profile.strings[profile.raw.default_sample_type] == "wall"
    assert len(profile.threads) == 4
    assert_agrees_with_the_kernel(profile)

    assert wall(profile, "state", lambda s: s.op == "compute")["runnable"] > 0.5
    asleep = wall(profile, "op", lambda s: s.labels["state"] == "sleeping" and s.op)
    assert asleep["nap"] >= 0.39 and asleep.get("burst", 0) + asleep.get("compute", 0) < EDGE
    assert set(wall(profile, "op", lambda s: s.labels["state"] == "io_wait" and s.op)) >= {"write"}
    for sample in profile.samples:
        assert sample.count == 0 or sample.labels["state"] == "running"
        if sample.op == "nap" and sample.labels["state"] == "sleeping":
            assert sample.has("run_job", "work_and_nap", "nap", "do_nanosleep")
            assert sample.kernel[-1] == "do_nanosleep" and not sample.incomplete


def all_sleep(target):
    return all(") S " in (task / "stat").read_text()
               for task in Path(f"/proc/{target.pid}/task").iterdir())


def test_a_thread_that_sleeps_throughout_counts_in_full_with_its_op_and_stack():
    with running(workload("waits.c"), "sleepers") as target:
        wait_until(lambda: all_sleep(target))
        profile = record("--wall", "--op-frames=site", "-p", target.pid, "-d", "200ms")
    main, sleeper = sorted(profile.samples, key=lambda sample: sample.op is not None)
    for sample in main, sleeper:
        assert sample.values == {"samples": 0, "cpu": 0, "wall": profile.raw.duration_nanos}
        assert sample.labels["state"] == "sleeping" and not sample.incomplete and sample.kernel
    assert main.has("_start", "main") and sleeper.labels["tenant"] == "acme"
    assert sleeper.has("run_job", "sleep_for_ever", "[op] asleep", "usleep")
    assert re.search(r"wall time  op\n.* ms  asleep\n", profile.stderr)


@pytest.mark.parametrize("nap", [100, 0.2])
@pytest.mark.alone
def test_two_thousand_threads_all_count_in_full(nap):
    with running(workload("waits.c"), "sleepers", 2000, nap) as target:
        wait_until(lambda: nap < 1 or all_sleep(target))
        profile = record("--wall", "-p", target.pid, "-d", "500ms")
    threads = profile.by("tid", value="wall")
    assert len(threads) == 2001 and set(threads.values()) == {profile.raw.duration_nanos}
    assert profile.by("op", value="wall")["asleep"] == 2000 * profile.raw.duration_nanos
    assert not any(s.incomplete for s in profile.samples if s.labels["state"] == "sleeping")


def test_fast_switching_loses_no_time_and_a_wait_after_it_keeps_its_own_stack():
    profile = waits("pingpong", 50_000)
    assert_agrees_with_the_kernel(profile)
    for name in "ping", "pong":
        played = float(re.search(rf"{name} for (\S+)", profile.stderr)[1])
        assert wall(profile, "op")[name] == pytest.approx(played, rel=0.02)
        places = wall(profile, lambda s: "usleep" in s.frames, lambda s: s.op == name)
        assert places[True] >= 0.249
    assert all("run so briefly" in warning for warning in profile.warnings_of_code), \
        profile.warnings


def test_a_loader_that_falls_behind_says_so_and_still_accounts_for_all_time():
    with (running(workload(ROOT / "tests/bench/pingpong.c")) as target,
          attached("--wall", "-p", target.pid) as loader):
        switches = 0
        with stopped(loader):
            while switches < max(1, os.cpu_count() / 4) * 240_000:  # more than the ring holds
                print(file=target.stdin, flush=True)
                switches += 0.5e9 / float(target.stdout.readline())
        profile = finish(loader, interrupt=True)
    assert "scheduler events were lost" in " ".join(profile.warnings)
    assert set(profile.by("tid", value="wall").values()) == {profile.raw.duration_nanos}
    cut_short = [s for s in profile.samples if s.incomplete == "overload"
                 and s.labels["state"] == "sleeping"]
    assert cut_short and not any(sample.kernel for sample in cut_short)


def test_threads_too_brief_to_be_sampled_do_not_give_their_work_to_the_op_they_wait_in():
    charged = handled = 0
    for _ in range(3):
        profile = waits("requests", 2000, flags=["-F", 1999])
        charged += wall(profile, "op", lambda s: s.labels["state"] == "running")["handle"]
        handled += float(re.search(r"handled for (\S+)", profile.stderr)[1])
    # About half of the threads are missed. The others' 3,500 samples leave an error of 1.5%.
    assert charged == pytest.approx(handled, rel=0.08)
    each = wall(profile, "tid", lambda s: s.labels["state"] == "running")
    assert all(each[tid] > 0.0001 for _, tid, *_ in profile.threads)


def parallelism(profile):
    running_time = {int(n): ns / 1e9 for n, ns in profile.facts("running").items()}
    assert sum(profile.facts("running").values()) == profile.raw.duration_nanos
    assert sum(n * time for n, time in running_time.items()) == pytest.approx(
        wall(profile, "state")["running"], abs=1e-6)
    time = profile.facts("op_time")
    return (running_time, {op: profile.facts("op_peers")[op] / time[op] for op in time},
            {op: profile.facts("op_alone")[op] / time[op] for op in time})


def overlap_bound(profile, name):
    """By the workload's own clocks, the least time in which both CPUs ran its threads."""
    births, ends, ran = zip(*((born, born + lived, ran)
                              for each, _, lived, ran, _, born in profile.threads if each == name))
    return sum(ran) - (max(ends) - min(births)) - 0.02


def test_a_serial_phase_is_told_from_a_parallel_one():
    profile = waits("phases")
    running_time, mean, alone = parallelism(profile)
    assert mean["serial"] < 1.02 and alone["serial"] > 0.98 and running_time[1] >= 0.29
    assert overlap_bound(profile, "compute") < running_time[2] < 0.32 + profile.stolen
    # The two threads have a CPU for their 0.6 s of work, and for whatever is stolen meanwhile.
    shares = [2 * running_time[2] / had_cpu for had_cpu in (0.6 + profile.stolen, 0.6)]
    assert 1 + shares[0] - 0.1 < mean["compute"] < 1 + shares[1] + 0.1
    assert alone["compute"] == pytest.approx(2 - mean["compute"], abs=0.01)


def test_a_lock_that_serializes_four_threads_shows_as_running_alone():
    profile = waits("lock")
    running_time, mean, alone = parallelism(profile)
    assert mean["hold"] < 1.05 and alone["hold"] > 0.95 and running_time.get(2, 0) < 0.02
    assert wall(profile, "op", lambda s: s.labels["state"] == "sleeping")["acquire"] > 0.3


def test_threads_beyond_the_cpus_wait_and_do_not_count_as_running():
    profile = waits("crowd")
    running_time, mean, _ = parallelism(profile)
    assert overlap_bound(profile, "crowd") < running_time[2] and mean["compute"] <= 2.02
    assert sum(time for n, time in running_time.items() if n > 2) < 0.01
    assert_agrees_with_the_kernel(profile)


def test_threads_that_share_one_cpu_are_not_called_serial(tmp_path):
    profile = waits("one_cpu")
    assert profile.facts("op_queued")["compute"] > 0.8 * profile.facts("op_alone")["compute"] > 0
    (tmp_path / "p.pb.gz").write_bytes(profile.data)
    text = " ".join(report(tmp_path / "p.pb.gz").split())
    assert "while another waited for a CPU" in text
    assert all(float(bound) > 4 for bound in re.findall(r"at most ([\d.]+) times", text))


def test_a_forked_child_is_accounted_from_birth_to_death():
    profile = record("--wall", "--", "sh", "-c", "sleep 0.2; sleep 0.1; true")
    asleep = wall(profile, "pid", lambda s: s.labels["thread_name"] == "sleep"
                  and "do_nanosleep" in s.frames and s.labels["state"] == "sleeping")
    assert len(asleep) == 2 and min(asleep.values()) >= 0.099 and max(asleep.values()) >= 0.199
    assert "[op unknown]" not in profile.by("op")


def programs(loader):
    return "".join(bpftool("prog", "show", "id", id).stdout
                   for kind, id in bpf_objects(loader.pid) if kind == "prog")


def test_without_wall_nothing_is_attached_to_the_switch(tmp_path):
    with running(workload("waits.c"), "sleepers") as target:
        for flags in [], ["--wall"]:
            with recording(*flags, "-p", target.pid, "-o", tmp_path / "out.pb") as loader:
                assert ("wall_switch" in programs(loader)) == bool(flags)
                loader.terminate()
                assert loader.wait(60) == 0
            assert len(Profile(tmp_path / "out.pb").types) == 2 + len(flags)
