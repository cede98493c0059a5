"""Who made it wait: the wakers that `record --wall` finds, and how `report` shows them."""
import re
import struct
import sys

import pytest

from disturbances import undisturbed
from harness import OPSCOPE, WORKLOADS, opscope, record, recording, running, started, workload
from made_profiles import PERIOD, Builder
from profiles import Profile
from python_package import environment
from reports import report, report_json, waiting_profile
from targets import attached, finish
from waker_checks import CHAIN, WOKEN_BY, assert_names_the_planted_wakers, is_blocked, wakers_of


def record_server(*flags, **options):
    """Returns the seconds that the requests waited for the lock, by the server's own clock."""
    with running(workload("wakers.c")) as server, \
            recording("--wall", "-p", server.pid, *flags, **options) as loader:
        print(file=server.stdin, flush=True)
        waited = float(server.stdout.readline())
        loader.terminate()
        assert loader.wait() == 0, loader.stderr.read()
    return waited


@pytest.fixture(scope="module")
@undisturbed
def served(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wakers")
    return folder, record_server("-o", folder / "out.pb.gz", "--save-stream", folder / "stream")


def test_each_wait_names_its_waker_and_never_the_op_that_was_interrupted(served):
    assert_names_the_planted_wakers(Profile(served[0] / "out.pb.gz"))


def test_the_wait_for_a_lock_agrees_with_the_servers_own_clock(served):
    folder, waited = served
    profile = Profile(folder / "out.pb.gz")
    awake = profile.total(lambda s: s.op == "GET /get" and s.labels["state"] != "sleeping", "wall")
    found = wakers_of(profile, "GET /get")
    assert waited - awake / 1e9 - 0.005 < found["refresh"] + found.get(None, 0) <= waited + 0.005


def test_a_thread_that_exits_is_a_known_waker_of_the_one_that_joins_it():
    profile = record("--wall", "--", workload("target_heirs.c"), 0.01)
    joins = profile.by(lambda s: s.labels.get(WOKEN_BY),
                       lambda s: s.has("run_thread") and is_blocked(s), "wall")
    assert joins["[outside any op]"] > 10 * joins["[op unknown]"], joins


def times_of_python_code(stream):
    """See user/capture/stream.h, and RECORD_PYTHON_CODE in bpf/records.h."""
    entry_record, python_code, at = 4, 8, 0
    while at < len(stream):
        entry, size = struct.unpack_from("II", stream, at)
        if entry == entry_record:
            kind, _, time = struct.unpack_from("IIQ", stream, at + 8)
            if kind == python_code:
                yield time
        at += 8 + (size + 7) // 8 * 8


def test_a_python_waker_is_named_by_its_op_and_its_frames_are_not_read(tmp_path):
    with running(sys.executable, WORKLOADS / "python_wakers.py", env=environment()) as target, \
            attached("--wall", "-p", target.pid, "--save-stream", tmp_path / "stream") as loader:
        target.communicate("\n")
        found = wakers_of(finish(loader), "consume")
    assert found["produce"] > 0.1, found
    # A waker's sample has no time yet, so code that it sent would have none.
    assert min(times_of_python_code((tmp_path / "stream").read_bytes())) > 0


def test_the_report_follows_the_chain(served):
    text = report(served[0] / "out.pb.gz")
    assert re.search(r"\nGET /get waited [\d.]+ m?s for refresh\n"
                     r"  which waited [\d.]+ m?s of that for fetch\n"
                     r"    which waited [\d.]+ m?s of that for \[timer\]\n", text), text


def test_top_names_whom_each_op_waits_for():
    with running(workload("wakers.c")) as server, \
            started(OPSCOPE, "top", "--wall", "-p", server.pid, "-i", "300ms") as viewer:
        viewer.stdout.readline()
        print(file=server.stdin, flush=True)
        server.stdout.readline()
        server.kill()
        text = viewer.stdout.read()
    assert "waits for" in text and re.search(r" GET /get +refresh \(\d+%\)\n", text), text


def test_a_replay_finds_the_same_wakers(served):
    folder, _ = served
    opscope("record", "--replay", folder / "stream", "-o", folder / "again.pb.gz")
    assert_names_the_planted_wakers(Profile(folder / "again.pb.gz"))


def test_wakers_keep_their_names_from_one_file_to_the_next(tmp_path):
    record_server("--interval", "200ms", cwd=tmp_path)
    found = {waker for path in tmp_path.iterdir() for waker in wakers_of(Profile(path), "GET /get")}
    assert found - {None} == {"refresh"}


def test_the_report_adds_up_wakers_and_puts_waits_for_an_op_first(tmp_path):
    made = Builder([("samples", "count"), ("cpu", "nanoseconds"), ("wall", "nanoseconds")])
    for op, state, ms, labels in [
            ("get", "sleeping", 500, {WOKEN_BY: "refresh"}),
            ("get", "io_wait", 600, {WOKEN_BY: "refresh", CHAIN: "a\\;b\x1b[2J;[timer]"}),
            ("get", "sleeping", 70, {}),
            ("get", "runnable", 900, {}),
            ("idle", "sleeping", 9000, {WOKEN_BY: "[timer]"})]:
        made.add(["main"], [0, 0, ms * PERIOD], [op], state=state, **labels)
    path = made.save(tmp_path / "made.pb")

    def entry(waker, ms, *behind):
        return {"woken_by": waker, "wall": ms * PERIOD, "behind": list(behind)}
    assert report_json(path)["wakers"] == [
        {"name": "idle", **entry("[timer]", 9000)},
        {"name": "get", **entry("refresh", 1100, entry("a;b\x1b[2J", 600, entry("[timer]", 600)))},
        {"name": "get", **entry(None, 70)}]
    text = report(path)
    assert "\x1b" not in text
    assert text.index("get waited 1.10 s for refresh") < \
        text.index("idle waited 9.00 s for [timer]")
    assert "get waited 70.0 ms with no wake-up seen" in text


def test_a_profile_without_wakers_has_no_such_section(tmp_path):
    path = waiting_profile().save(tmp_path / "made.pb")
    assert "Who made it wait" not in report(path) and report_json(path)["wakers"] == []
