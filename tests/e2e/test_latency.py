"""Timed ops: from OPSCOPE_TIMED to the report, against the program's own clock readings."""
import collections
import re
from pathlib import Path

import pytest

from disturbances import undisturbed
from harness import SHARED_LIBRARY, opscope, run, running, workload
from profiles import Profile
from reports import by_name, report, report_json, row
from test_counts import IN_NAMESPACE, window

Truth = collections.namedtuple("Truth", "tag day tid inside outside")
ONE_IN = {"p50_ns": 2, "p90_ns": 10, "p99_ns": 100, "p999_ns": 1000, "max_ns": 10**18}
CLOCKSOURCE = Path("/sys/devices/system/clocksource/clocksource0/current_clocksource")


def truths(lines):
    return [Truth(*map(int, line.split())) for line in lines if line.strip() != "ready"]


def tell(target, *commands):
    lines = []
    for command in commands:
        print(command, file=target.stdin, flush=True)
        lines += iter(target.stdout.readline, "ready\n")
    return truths(lines)


def launch(path, *commands, prefix=(), options=(), **building):
    """The first command lets the loader find the program, however short the others are."""
    result = opscope("record", "-o", path, *options, "--", *prefix,
                     workload("timed.c", **building), input="\n".join(["spin 100", *commands, ""]))
    return truths(result.stdout.splitlines())


def figures(*arguments):
    document = report_json(*arguments)
    notes = by_name(document["latency_notes"])
    return {entry["name"]: {**entry, **notes[entry["name"]]} for entry in document["latency"]}


def distrusting(folder):
    (folder / "source").write_text("hpet\n")
    return ["unshare", "--mount", "sh", "-c",
            f'mount --bind {folder}/source {CLOCKSOURCE} && exec "$0"']


def assert_true_to(found, truth):
    """A thread can be preempted between its own readings and the library's, hence two bounds."""
    inside = sorted((one.inside for one in truth), reverse=True)
    outside = sorted((one.outside for one in truth), reverse=True)
    assert found["count"] == len(truth)
    assert 0.995 * sum(inside) <= found["mean_ns"] * len(truth) <= 1.005 * sum(outside)
    for key, one_in in ONE_IN.items():
        slower = len(truth) // one_in
        assert 0.988 * inside[slower] <= found[key] <= 1.012 * outside[slower], key
    assert len(found["slowest"]) == min(10, len(truth))
    by_tag = {one.tag: one for one in truth}
    for rank, kept in enumerate(found["slowest"]):
        one = by_tag[kept["tag"]]
        assert 0.998 * max(one.inside, inside[rank]) <= kept["duration_ns"] <= 1.002 * one.outside
        assert kept["tid"] == one.tid
        assert -1e6 < kept["start_ns"] - one.day < 1e6 + one.outside - one.inside


@pytest.fixture(scope="module")
@undisturbed
def served(tmp_path_factory):
    path = tmp_path_factory.mktemp("latency") / "p.pb.gz"
    return path, launch(path, "requests 4000", library=SHARED_LIBRARY)


def test_figures_and_slowest_executions_agree_with_the_programs_own_clock(served):
    path, truth = served
    found = figures(path)
    assert_true_to(found["a request"], truth)
    assert found["a request"]["too_few"] == ["p999_ns"] and found["a request"]["has_all_slowest"]
    assert {one["tag"] for one in found["part"]["slowest"]} == {1}
    document = report_json(path)
    assert list(document["latency"][0]) == ["name", "count", "mean_ns", *ONE_IN, "slowest"]
    assert by_name(document["calls"])["a request"]["calls"] == 4000
    assert "a request;plain" in Profile(path).by("op_path")


def test_the_text_marks_a_percentile_from_too_few_and_names_the_slowest(served):
    text = report(served[0])
    cells = row(text, "a request", after="Latency of timed ops")
    assert [cell.startswith("~") for cell in cells[2:7]] == [False, False, False, True, False]
    assert cells[0] == "4,000" and "~ marks a rough figure" in text
    slowest = figures(served[0])["a request"]["slowest"][0]
    assert row(text, "a request", after="Slowest")[2:4] == \
        [str(slowest["tid"]), str(slowest["tag"])]


def test_files_merge_and_other_viewers_show_nothing_of_it(served, tmp_path):
    path, truth = served
    other = launch(tmp_path / "other.pb", "long 30")
    assert_true_to(figures(path, tmp_path / "other.pb")["a request"], truth + other)
    run("go", "tool", "pprof", "-proto", "-output", tmp_path / "both.pb.gz", path,
        tmp_path / "other.pb")
    assert_true_to(figures(tmp_path / "both.pb.gz")["a request"], truth + other)
    assert "latency" not in run("go", "tool", "pprof", "-top", path).stdout


def test_a_filter_keeps_a_histogram_whole_or_drops_it(served):
    path = served[0]
    assert figures(path, "--op", "a request")["a request"] == figures(path)["a request"]
    assert not figures(path, "--from", "100ms")


def test_a_filter_that_splits_an_op_drops_its_histogram(tmp_path):
    with running(workload("timed.c")) as target, window(tmp_path / "p.pb", "-p", target.pid):
        tell(target, "rush 1000000")
    thread = Profile(tmp_path / "p.pb").by("tid").most_common(1)[0][0]
    assert "rush" in figures(tmp_path / "p.pb")
    assert not figures(tmp_path / "p.pb", "--thread", thread)


def test_the_clock_stands_in_for_a_counter_that_the_kernel_distrusts(tmp_path):
    truth = launch(tmp_path / "p.pb", "requests 1000", prefix=distrusting(tmp_path))
    assert_true_to(figures(tmp_path / "p.pb")["a request"], truth)


def test_doctor_names_the_clock(tmp_path):
    usual = "the CPU's counter" if CLOCKSOURCE.read_text() == "tsc\n" else "the clock"
    for prefix, clock in ([], usual), (distrusting(tmp_path), "the clock"):
        with running(*prefix, workload("timed.c")) as target:
            tell(target, "nest 1")
            text = opscope("doctor", "-p", target.pid, check=False).stdout
        assert f"times them by {clock}" in " ".join(text.split())


def test_only_the_window_is_measured(tmp_path):
    with running(workload("timed.c")) as target:
        tell(target, "long 200", "nest 3")
        with window(tmp_path / "p.pb", "-p", target.pid):
            truth = tell(target, "requests 300")
    found = figures(tmp_path / "p.pb")
    assert_true_to(found["a request"], truth)
    assert "nested" not in found


def test_stretches_share_the_executions_out_and_an_ended_one_is_not_left_open(tmp_path):
    truth = launch(tmp_path / "%s.pb.gz", "begin 1", "requests 5000", "end 1",
                   options=["--interval", "100ms"])
    parts = [figures(path) for path in tmp_path.iterdir()]
    assert 0 < max(part["a request"]["count"] for part in parts if "a request" in part) < 5000
    assert any(part["task"]["open"]["count"] for part in parts if "task" in part)
    whole = figures(tmp_path)
    assert_true_to(whole["a request"], truth)
    assert (whole["task"]["count"], whole["task"]["open"]["count"]) == (1, 0)


def test_none_is_missing_at_full_speed_and_tags_take_no_memory(tmp_path):
    def shared_kb():
        status = Path(f"/proc/{target.pid}/status").read_text()
        return int(re.search(r"RssShmem:\s+(\d+)", status)[1])

    with running(workload("timed.c")) as target, window(tmp_path / "p.pb", "-p", target.pid):
        tell(target, "rush 4000000")
        assert shared_kb() < 1024
    assert figures(tmp_path / "p.pb")["rush"]["count"] == 16_000_000


def test_an_execution_that_moves_to_another_thread_is_one(tmp_path):
    launch(tmp_path / "p.pb", "begin 1", "spin 100", "move 0")
    task = figures(tmp_path / "p.pb")["task"]
    assert (task["count"], task["open"]["count"], task["never_ended"]["count"]) == (1, 0, 0)
    assert task["max_ns"] > 199e6 and task["slowest"][0]["tag"] == 77
    assert {"task", "after"} <= set(Profile(tmp_path / "p.pb").by("op_path"))


def test_ending_an_execution_that_is_not_open_here_leaves_the_threads_ops_alone(tmp_path):
    launch(tmp_path / "p.pb", "begin 1", "end 100")
    assert figures(tmp_path / "p.pb")["task"]["slowest"][0]["tag"] == 1
    assert Profile(tmp_path / "p.pb").by("op_path")["bystander"] > 20


def test_open_executions_are_shown_even_if_they_began_before_the_window(tmp_path):
    with running(workload("timed.c")) as target:
        tell(target, "begin 1000", "spin 100")
        with window(tmp_path / "p.pb", "-p", target.pid):
            tell(target, "spin 20")
    task = figures(tmp_path / "p.pb")["task"]
    assert (task["count"], task["p50_ns"], task["open"]["count"]) == (0, None, 1000)
    assert [one["tag"] for one in task["open"]["oldest"]] == list(range(1, 11))
    assert task["open"]["oldest"][0]["duration_ns"] > 119e6
    assert row(report(tmp_path / "p.pb"), "task", after="Still open")[2:4] == [str(target.pid), "1"]


def test_executions_that_never_end_are_shown_and_crowd_out_no_count(tmp_path):
    launch(tmp_path / "p.pb", "begin 70000", "rush 1000")
    found = figures(tmp_path / "p.pb")
    [warning] = [text for text in Profile(tmp_path / "p.pb").warnings if "too many were" in text]
    untracked = int(warning.split()[0].replace(",", ""))
    assert found["rush"]["count"] == 4000 and found["task"]["open"]["count"] == 0
    assert 70000 <= found["task"]["never_ended"]["count"] + untracked <= 74000
    assert "Never ended" in report(tmp_path / "p.pb")


@pytest.mark.parametrize("prefix", [[], IN_NAMESPACE], ids=["host", "container"])
def test_forked_children_and_deep_recursion_are_counted(tmp_path, prefix):
    launch(tmp_path / "p.pb", "nest 300", "children 100", "spin 50", prefix=prefix)
    assert figures(tmp_path / "p.pb")["nested"]["count"] == 500
    assert Profile(tmp_path / "p.pb").by("op")["nested"] < 25


def test_histograms_pass_to_later_children_once_room_is_short(tmp_path):
    launch(tmp_path / "p.pb", "children 600", prefix=["prlimit", f"--as={150 << 20}"])
    assert figures(tmp_path / "p.pb")["nested"]["count"] == 1200


def test_a_child_that_is_not_profiled_is_left_out(tmp_path):
    with (running(workload("timed.c")) as target,
          window(tmp_path / "p.pb", "-p", target.pid, "--no-children")):
        tell(target, "nest 3", "children 5")
    assert figures(tmp_path / "p.pb")["nested"]["count"] == 3


def test_top_shows_percentiles():
    with running(workload("timed.c")) as target:
        print("forever 0", file=target.stdin, flush=True)
        text = opscope("top", "-p", target.pid, "-i", "500ms", "-n", 2).stdout
    cells = dict(zip(row(text, "p99"), row(text, "rush")))
    assert re.fullmatch(r"[\d.]+ ns", cells["p50"]) and cells["max"].endswith("s")
