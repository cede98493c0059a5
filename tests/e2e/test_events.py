"""record -e: perf events, with their ops and stacks, beside CPU time."""
import os
import shutil
import signal
from pathlib import Path

import pytest

from disturbances import undisturbed
from harness import assert_share, opscope, record, recording, run, running, started, workload
from profiles import Profile
from receiver import CPU, receiving
from reports import report, report_json
from test_cgroup import inside

WRITE = "syscalls:sys_enter_write"
BOTH = ["-e", "page-faults", "-e", WRITE]


def events(*arguments):
    return [workload("events.c"), *arguments]


def play(target):
    print(file=target.stdin, flush=True)
    assert target.stdout.readline() == "ready\n"


def finish(loader):
    loader.send_signal(signal.SIGINT)
    assert loader.wait(60) == 0


def kernel_counts(pid):
    """Writes and minor faults."""
    io = dict(line.split(": ") for line in Path(f"/proc/{pid}/io").read_text().splitlines())
    return int(io["syscw"]), int(Path(f"/proc/{pid}/stat").read_text().split()[9])


@pytest.fixture(scope="module")
@undisturbed
def few(tmp_path_factory):
    path = tmp_path_factory.mktemp("events") / "few.pb.gz"
    with running(*events(10, 8, "wait")) as target, \
            recording("-o", path, *BOTH, "-p", target.pid) as loader:
        play(target)  # which ends with one more write
        finish(loader)
        return path, loader.stderr.read()


def test_few_events_are_all_there_with_their_ops_and_stacks(few):
    profile = Profile(few[0])
    assert profile.types == [("samples", "count"), ("page-faults", "count"), (WRITE, "count"),
                             ("cpu", "nanoseconds")]
    assert +profile.by("op", lambda s: s.has("_start", "main", "write_some"), WRITE) == \
        {"flood": 80, "log": 20}
    assert profile.total(lambda s: s.op == "touch" and s.has("_start", "touch_pages"),
                         "page-faults") == 80
    assert profile.facts("event") == {WRITE: 101, "page-faults": profile.total(value="page-faults")}
    assert profile.facts("samples")["taken"] == profile.total() < 100
    assert profile.total(value="cpu") == profile.total() * profile.raw.period
    assert not profile.warnings_of_code


def test_the_summary_and_the_report_show_counts_by_op_and_per_call(few):
    path, summary = few
    assert f"{WRITE}: 101 counted, 101 sampled; 79.2% in flood\n" in summary
    assert report_json(path)["events"][1] == {
        "name": WRITE, "total": 101, "counted": 101, "samples": 101, "lost": 0,
        "ops": [{"name": "flood", "count": 80, "share": pytest.approx(80 / 101), "per_call": 8},
                {"name": "log", "count": 20, "share": pytest.approx(20 / 101), "per_call": None},
                {"name": None, "count": 1, "share": pytest.approx(1 / 101), "per_call": None}]}
    assert "79.2% 80 8 flood 19.8% 20 log" in " ".join(report(path).split())
    assert report_json("--op", "log", path)["events"][1]["total"] == 20
    assert report_json("--sample", WRITE, path)["total"] == 101
    of_event = report("--sample", WRITE, "--op", "log", path)
    assert "The recording counted 101 and sampled 101" in of_event
    assert " Hz" not in of_event and f"{WRITE}: 20" not in of_event
    folded = opscope("convert", "--sample", WRITE, "--format", "folded", "-o", "-", path).stdout
    assert sorted(int(line.split()[-1]) for line in folded.splitlines()) == [1, 20, 80]


@pytest.mark.parametrize("rounds", [5, 60, 1000])
def test_totals_are_within_2_percent_of_the_kernels_and_leave_others_out(tmp_path, rounds):
    with running(*events(rounds, 200, "wait")) as target, started(*events(rounds, 200)), \
            recording("-o", tmp_path / "out.pb", *BOTH, "-p", target.pid) as loader:
        before = kernel_counts(target.pid)
        play(target)
        writes, faults = (b - a for a, b in zip(before, kernel_counts(target.pid)))
        finish(loader)
    profile = Profile(tmp_path / "out.pb")
    assert profile.total(value=WRITE) == pytest.approx(writes, rel=0.02)
    assert profile.total(value="page-faults") == pytest.approx(faults, rel=0.02)
    assert profile.facts("event")[WRITE] == writes
    seconds = profile.raw.duration_nanos / 1e9
    assert profile.facts("event_samples")[WRITE] < 2 * (2500 + 1000 * seconds)


def test_a_flood_is_shared_out_rightly_whatever_its_rhythm():
    # A round of 256 writes, which would alias with any even period.
    profile = record("-e", WRITE, "--", *events(2000, 205))
    share = profile.by("op", value=WRITE)["log"] / profile.total(value=WRITE)
    assert_share(share * 300, 300, 51 / 256)


def test_rotation_puts_each_event_in_one_file(tmp_path):
    opscope("record", "--interval", "100ms", "-o", tmp_path / "%H%M%S.pb", *BOTH, "--wall", "--",
            *events(6000, 200))
    profiles = [Profile(path) for path in tmp_path.iterdir()]
    assert len(profiles) > 1
    for profile in profiles:
        assert [name for name, _ in profile.types] == \
            ["samples", "cpu", "page-faults", WRITE, "wall"]
    assert sum(p.facts("event")[WRITE] for p in profiles) == 1_500_000
    assert sum(p.total(value=WRITE) for p in profiles) == pytest.approx(1_500_000, rel=0.02)


@pytest.mark.alone
def test_samples_that_interrupt_each_other_keep_their_own_stacks():
    # Each copies its stack, which takes long enough for the others to come meanwhile.
    profile = record("--wall", "--unwind", "copy", "-F", 5000, "-e",
                     f"page-faults,{WRITE},context-switches,cpu-clock,timer:hrtimer_expire_entry",
                     "--", *events(2000, 40))
    for name, _ in profile.types:
        assert profile.total(value=name) > 0
    for sample in profile.samples:
        if sample.op in ("flood", "log", "touch") and sample.incomplete != "overload":
            assert sample.has("_start", "main") or sample.incomplete == "not sampled"
            assert ("write_some" if sample.op == "touch" else "touch_pages") not in sample.frames
    assert not [warning for warning in profile.warnings if "fault in opscope" in warning]


def test_an_event_that_the_kernel_paces_carries_its_period():
    profile = record("-e", "cpu-clock", "--", *events(20000, 0))
    assert profile.total(value="cpu-clock") == profile.facts("event")["cpu-clock"]
    assert profile.total(value="cpu-clock") == \
        pytest.approx(profile.facts("event_samples")["cpu-clock"] * 1e9 / 997, rel=1e-3)
    assert profile.by("op", value="cpu-clock")["compute"] > 50e6


@pytest.mark.alone
def test_events_that_find_no_room_are_counted_as_lost(tmp_path):
    # A round takes 20 µs or more, so that the ring's last quarter fills on any machine.
    rounds = 40_000 * 2 ** max(0, (os.cpu_count() - 1).bit_length() - 3)
    with running(*events(rounds, 4, "wait")) as target, \
            recording("-o", tmp_path / "out.pb", "-F", 20000, *BOTH, "-p", target.pid) as loader:
        loader.send_signal(signal.SIGSTOP)
        play(target)
        loader.send_signal(signal.SIGCONT)
        finish(loader)
    profile = Profile(tmp_path / "out.pb")
    lost, writes = profile.facts("event_lost")[WRITE], 5 * rounds + 1
    assert lost > 0 and any(f"{lost:,} of {writes:,} {WRITE}" in w for w in profile.warnings)
    assert profile.total(value=WRITE) + lost == pytest.approx(writes, rel=0.02)


def test_a_replay_has_the_same_events(tmp_path):
    with running(*events(100, 40, "wait")) as target, \
            recording("-o", tmp_path / "live.pb", "--save-stream", tmp_path / "stream", *BOTH,
                      "-p", target.pid) as loader:
        play(target)
        finish(loader)
    live = Profile(tmp_path / "live.pb")
    again = record("--replay", tmp_path / "stream")
    assert again.types == live.types and again.facts("event") == live.facts("event")
    assert again.by("op", value=WRITE) == live.by("op", value=WRITE)
    assert again.by("op", value=WRITE)["flood"] > 3000


def test_a_cgroups_events_are_counted_and_its_neighbours_are_not(tmp_path, top):
    with recording("-o", tmp_path / "out.pb", "-e", WRITE, "--cgroup", top / "in") as loader:
        run(*inside(top / "in", *events(10, 8)))
        run(*inside(top / "out", *events(10, 40)))
        finish(loader)
    by_thread = Profile(tmp_path / "out.pb").by("thread_name", value=WRITE)
    assert by_thread["events"] == 100


def test_a_profile_with_events_is_pushed_as_its_time(tmp_path):
    with receiving() as server:
        opscope("record", "-o", tmp_path / "%H%M%S.pb", "--push", server.url, "--service", "s",
                *BOTH, "--", *events(2000, 8))
    saved = sum(Profile(path).total(value="cpu") for path in tmp_path.iterdir())
    assert sum(server.query(CPU).values()) == saved > 0 and not server.refusals


def test_a_tracepoint_is_found_with_no_new_mount(tmp_path):
    mounts = Path("/proc/self/mounts").read_text().count("tracefs")
    with running(*events(1, 8, "wait")) as target, \
            recording("-o", tmp_path / "out.pb", "-e", WRITE, "-p", target.pid) as loader:
        assert Path(f"/proc/{loader.pid}/mounts").read_text().count("tracefs") == mounts


@pytest.mark.skipif(not shutil.which("perf"), reason="perf comes with ./run setup")
def test_perf_counts_the_same_tracepoint_meanwhile():
    # perf mounts tracefs, so it gets mounts of its own.
    profile = record("-e", WRITE, "--", "unshare", "-m", "perf", "stat", "-x,", "-e", WRITE,
                     *events(10, 8))
    assert f"100,,{WRITE}," in profile.stderr
    assert profile.by("thread_name", value=WRITE)["events"] == 100


@pytest.mark.parametrize("name, message", [
    ("page-fault", "did you mean page-faults"),
    ("sys_enter_write", f"did you mean {WRITE}"),
    ("syscalls:sys_enter_wrte", f"did you mean {WRITE}"),
    ("../..:x", "there is no event '../..:x'"),
    ("lock:contention_end", "only lock:contention_begin is safe"),
    ("", "-e takes the name of an event"),
    ("faults,cs,migrations,page-faults,minor-faults,major-faults,cpu-clock,cpu-migrations,"
     "context-switches", "at most 8 events"),
])
def test_a_wrong_event_is_refused_before_the_command_runs(tmp_path, name, message):
    result = opscope("record", "-e", name, "--", "touch", "ran", check=False, cwd=tmp_path)
    assert result.returncode == 2 and message in result.stderr
    assert not list(tmp_path.iterdir())


def test_hardware_events_work_or_are_refused_as_doctor_says():
    if "no PMU" in opscope("doctor").stdout.replace("\n", " "):
        result = opscope("record", "-o", "/dev/null", "-e", "cycles", "--", "true", check=False)
        assert result.returncode == 1 and "cannot sample cycles: this machine has no PMU" in \
            result.stderr
    else:
        cycles = record("-e", "cycles", "--", *events(20000, 0)).by("op", value="cycles")
        assert cycles["compute"] == pytest.approx(20000 * 20000 * 3, rel=0.5)
