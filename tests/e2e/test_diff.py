"""`opscope diff`, on seeded runs whose truth is known and on real recordings."""
import json
import math
import os
import random
import re

import pytest

from harness import ENV, opscope, workload
from made_profiles import AWKWARD_NAMES, Builder, refusal
from reports import on_a_terminal

OPS = {"parse": 0.4, "plan": 0.3, "scan": 0.2, "sort": 0.09, "log": 0.01}


def diff(*arguments):
    return json.loads(opscope("diff", "--json", *arguments).stdout)


def row(result, name):
    return next(row for row in result["ops"] + result["functions"] if row["name"] == name)


def real_changes(result):
    found = {(row["name"], quantity) for row in result["ops"] + result["functions"]
             for quantity in ("value", "share", "calls", "per_call")
             if row.get(quantity) and row[quantity]["verdict"] == "real"}
    return found | ({(None, "total")} if result["total"]["verdict"] == "real" else set())


def poisson(rng, mean):
    if mean > 50:
        return round(rng.gauss(mean, math.sqrt(mean)))
    count, rest = 0, mean - rng.expovariate(1)
    while rest > 0:
        count, rest = count + 1, rest - rng.expovariate(1)
    return count


def simulated(rng, path, samples, drift=0.0, slower=1.0):
    """One run. Each op has 12 functions of ever less weight, and drifts from run to run."""
    made = Builder()
    for op, share in OPS.items():
        mean = samples * share * rng.gauss(1, drift) * (slower if op == "plan" else 1)
        made.fact("count", op, 1000)
        for rank in range(1, 13):
            made.add(["main", f"{op}_{rank}"], poisson(rng, mean / 2**rank), [op])
    return made.save(path)


def simulated_diff(folder, seed, runs, slower=1.0, **options):
    rng = random.Random(seed)
    for side, count in zip("ab", runs):
        for run in range(count):
            simulated(rng, folder / side / str(run), slower=slower if side == "b" else 1, **options)
    return diff(folder / "a", folder / "b")


@pytest.mark.parametrize("runs, options, basis", [
    ((1, 1), {"samples": 300}, "sampling"),
    ((1, 1), {"samples": 30000}, "sampling"),
    ((2, 2), {"samples": 300}, "spread"),
    ((5, 1), {"samples": 30000, "drift": 0.05}, "spread"),
    ((4, 4), {"samples": 30000, "drift": 0.05}, "spread"),
])
def test_runs_of_one_program_are_rarely_called_different(tmp_path, runs, options, basis):
    results = [simulated_diff(tmp_path, seed, runs, **options) for seed in range(60)]
    assert {result["basis"] for result in results} == {basis}
    # Each has some 140 verdicts. At 5% for them all, more than 7 of 60 has a chance of 1%.
    assert sum(bool(real_changes(result)) for result in results) <= 7


@pytest.mark.parametrize("runs, options", [((1, 1), {"samples": 30000}),
                                           ((5, 5), {"samples": 30000, "drift": 0.015})])
def test_a_planted_slowdown_of_a_tenth_is_found(tmp_path, runs, options):
    results = [simulated_diff(tmp_path, seed, runs, 1.1, **options) for seed in range(30)]
    found = [real_changes(result) for result in results]
    assert sum(("plan", "value") in changes for changes in found) >= 28
    assert sum(("parse", "value") in changes for changes in found) <= 2
    changes = [row(result, "plan")["value"]["change"] for result in results]
    assert sum(changes) / len(changes) == pytest.approx(0.1, abs=0.01)


def ops_file(path, counts=(), period=1_000_000, **samples):
    made = Builder(period=period)
    for op, count in samples.items():
        made.add(["main", f"do_{op}"], count, [op], thread_name=op)
    for op, calls in dict(counts).items():
        made.fact("count", op, calls)
    return made.save(path)


def test_margins_are_students_and_poissons(tmp_path):
    """The total and one op share 2.5% equally; the quantiles are those of 1.25%, both tails."""
    for side, counts in (("a", (1000, 1010, 1020)), ("b", (1100, 1110, 1120))):
        for count in counts:
            ops_file(tmp_path / side / str(count), x=count)
    assert diff(tmp_path / "a", tmp_path / "b")["total"] == {
        "before": 1010e6, "after": 1110e6, "change": pytest.approx(100 / 1010),
        "margin": pytest.approx(4.3147 * 10e6 * math.sqrt(2 / 3), rel=1e-4), "verdict": "real"}
    single = diff(tmp_path / "a/1000", tmp_path / "b/1100")["total"]
    assert single["margin"] == pytest.approx((2.4977 * math.sqrt(2100) + 1) * 1e6, rel=1e-4)
    assert single["verdict"] == "noise"


def test_it_says_what_noise_is_judged_from(tmp_path):
    for name in ("1", "2", ".hidden", "3.html"):
        one = ops_file(tmp_path / "runs" / name, x=100)
    assert "from sampling error" in opscope("diff", one, one).stdout
    several = opscope("diff", tmp_path / "runs", one).stdout
    assert "from the spread between runs" in several and "2 runs" in several
    heap = Builder([("space", "bytes")]).add(["f"], [2048]).save(tmp_path / "heap")
    assert re.search(r"cannot be judged(.|\n)*2.00 KiB", opscope("diff", heap, heap).stdout)
    assert diff(heap, heap)["total"]["verdict"] == "unknown"
    assert (diff(heap, heap)["after"]["samples"], diff(one, one)["after"]["samples"]) == (None, 100)
    empty = Builder().save(tmp_path / "empty")
    assert "cannot be judged: a side has no samples" in opscope("diff", one, empty).stdout


def test_slower_and_called_more_often_are_told_apart(tmp_path):
    a = ops_file(tmp_path / "a", {"slow": 100, "busy": 100, "was": 5}, slow=9000, busy=9000, was=1)
    b = ops_file(tmp_path / "b", {"slow": 100, "busy": 120}, slow=10800, busy=10800, was=1)
    result = diff(a, b)
    slow, busy = row(result, "slow"), row(result, "busy")
    assert slow["value"] == busy["value"] and slow["value"]["verdict"] == "real"
    assert (slow["calls"]["change"], busy["calls"]["change"]) == (0, 0.2)
    assert (slow["per_call"]["before"], slow["per_call"]["after"]) == (90e6, 108e6)
    assert (slow["per_call"]["verdict"], busy["per_call"]["verdict"]) == ("real", "noise")
    assert row(result, "was")["calls"] is None
    assert re.search(r"100 +120 +\+20.0% +exact +90.0 ms +90.0 ms +0.0% .* noise +busy",
                     opscope("diff", a, b).stdout)


def test_a_count_that_a_filter_broke_is_not_used_even_after_a_merge(tmp_path):
    made = Builder().add(["f"], 10, ["x"], tid=1).add(["f"], 10, ["x"], tid=2).fact("count", "x", 5)
    whole, half, both = made.save(tmp_path / "whole"), tmp_path / "half", tmp_path / "both"
    assert row(diff(whole, whole), "x")["calls"]["after"] == 5
    assert row(diff(whole, whole, "--thread", "1"), "x")["calls"] is None
    opscope("convert", whole, "--thread", "1", "-o", half)
    opscope("convert", whole, half, "-o", both)
    assert row(diff(whole, both), "x")["calls"] is None


def test_shares_nesting_and_functions(tmp_path):
    for name, inner in (("a", 1000), ("b", 6000)):
        made = Builder().add(["main", "top"], 1000, ["outer"]).add(["main"], 2000)
        made.add(["main", "top", ("leaf", "tiny")], inner, ["outer", "inner", "outer"])
        made.save(tmp_path / name)
    result = diff(tmp_path / "a", tmp_path / "b")
    assert [(row["kind"], row["name"], row["share"]["before"]) for row in result["ops"]] == [
        ("op", "inner", 0.25), ("op", "outer", 0.5), ("outside", None, 0.5)]
    assert [row["name"] for row in result["functions"]] == ["tiny", "main", "top"]
    assert {("top", "share"), ("tiny", "value")} <= real_changes(result)
    assert ("top", "value") not in real_changes(result)
    inclusive = diff(tmp_path / "a", tmp_path / "b", "--inclusive")
    assert row(inclusive, "top")["value"]["change"] == 2.5


def test_different_rates_compare_by_time(tmp_path):
    slow = ops_file(tmp_path / "a", period=10_000_000, x=100, y=100)
    result = diff(slow, ops_file(tmp_path / "b", x=1100, y=1000, rare=8))
    assert result["total"]["before"] == 2e9 and not real_changes(result)


def test_fail_above_gates_on_real_rises_only(tmp_path):
    def status(percent, counts=(), **samples):
        after = ops_file(tmp_path / "b", counts, **{"x": 20000, "y": 20000, "tiny": 3, **samples})
        return opscope("diff", before, after, "--fail-above", percent, check=False).returncode

    before = ops_file(tmp_path / "a", {"x": 100}, x=20000, y=20000, tiny=3)
    assert [status(limit, x=22000) for limit in ("5", "9.9%", "10", "20")] == [3, 3, 0, 0]
    assert status("5", x=10000) == status("5", tiny=9) == status("0", x=20100) == 0
    assert status("5", fresh=500) == status("5", {"x": 80}) == 3
    result = opscope("diff", before, tmp_path / "b", "--fail-above", 5, "--json", "-o",
                     tmp_path / "d.svg", check=False)
    assert result.stderr == "opscope: above 5%: x, per call: cpu from 200 ms to 250 ms (+25.0%)\n"
    assert json.loads(result.stdout)["gate"] == {
        "fail_above": 0.05, "failed": True,
        "regressions": [{"kind": "op", "name": "x", "quantity": "per_call"}]}
    assert (tmp_path / "d.svg").exists()


def test_steps_of_a_ci_job_compare_and_gate(tmp_path):
    (tmp_path / "a").write_text("job;build 100\njob;test 50\njob;tiny 1\n")
    (tmp_path / "b").write_text("job;build 90.5\njob;test 60.25\njob;tiny 1.25\n")
    result = opscope("diff", tmp_path / "a", tmp_path / "b", "--fail-above", 10, "-o",
                     tmp_path / "d.html", check=False)
    assert result.returncode == 3 and result.stderr.count("\n") == 1
    assert "test: samples from 50 to 60.25 (+20.5%), which may be noise" in result.stderr
    assert diff(tmp_path / "b", tmp_path / "a")["total"]["before"] == 152


def test_filters_need_fit_only_one_side(tmp_path):
    a, b = ops_file(tmp_path / "a", x=100), ops_file(tmp_path / "b", x=100, fresh=200)
    result = diff(a, b, "--op", "fresh", "-o", tmp_path / "d.svg")
    assert [row["name"] for row in result["ops"]] == ["fresh"] and result["filters"] == "--op fresh"
    assert (result["total"]["change"], result["total"]["verdict"]) == (None, "real")
    assert row(diff(a, b, "--by", "thread_name"), "fresh")["value"]["after"] == 200e6
    assert "no sample matches --op nope" in refusal("diff", a, b, "--op", "nope")


def test_the_flame_graph_shows_the_change(tmp_path):
    for run in "12":
        ops_file(tmp_path / "a" / run, x=100, y=100)
    b = ops_file(tmp_path / "b", x=150, y=100)
    svg = opscope("diff", tmp_path / "a", b, "-o", "-", "--format", "svg").stdout
    assert svg.rstrip().endswith("</svg>") and re.search(r"do_x[^<]*\+50", svg)


def test_a_graph_on_standard_output_is_alone_there_under_any_name(tmp_path):
    a, b = ops_file(tmp_path / "a", x=100), ops_file(tmp_path / "b", x=150)
    alone = opscope("diff", a, b, "-o", "-", "--format", "svg").stdout
    for name in ("/dev/stdout", "/dev/fd/1"):
        assert opscope("diff", a, b, "-o", name, "--format", "svg").stdout == alone
        assert "both want standard output" in refusal("diff", a, b, "--json", "-o", name, status=2)


def test_losses_are_shown(tmp_path):
    lossy = Builder().add(["f"], 9).fact("samples", "lost", 4).comment("opscope warning: ring full")
    a, b = ops_file(tmp_path / "a", x=1), lossy.save(tmp_path / "b")
    assert re.search("4 lost\nWarning: ring full", opscope("diff", a, b).stdout)
    assert diff(a, b)["after"] == {"path": str(b), "runs": 1, "duration_ns": 0, "samples": 9,
                                   "lost": 4, "warnings": ["ring full"]}


@pytest.mark.parametrize("columns", [60, 80, 120])
def test_names_stay_text_and_the_tables_fit(tmp_path, columns):
    names = [*AWKWARD_NAMES, "long" * 60]
    path = ops_file(tmp_path / "a", dict.fromkeys(names, 10**9), **dict.fromkeys(names, 10))
    out = opscope("diff", "a", "a", "-n", 99, cwd=tmp_path, env={**ENV, "COLUMNS": str(columns)})
    assert not re.search("[\0-\t\v-\x1f\x7f-\x9f\u202e]", out.stdout) and "two\\nl" in out.stdout
    assert max(map(len, out.stdout.splitlines())) <= columns
    assert {row["name"] for row in diff(path, path)["ops"]} == set(names)


@pytest.mark.parametrize("no_colour", ["", "1"])
def test_colour_is_for_terminals(tmp_path, no_colour):
    path = ops_file(tmp_path / "a", x=1)
    shown = on_a_terminal("diff", path, path, env={**ENV, "TERM": "xterm", "NO_COLOR": no_colour})
    assert b"do_x" in shown and (b"\x1b[" in shown) == (not no_colour)


def test_limit_cuts_the_tables_and_says_what_is_left_out(tmp_path):
    a, b = ops_file(tmp_path / "a", x=10, y=10, z=10), ops_file(tmp_path / "b", x=900, y=800, z=10)
    assert "2 more, of which 2 really changed" in opscope("diff", a, b, "-n", 1).stdout
    assert [row["name"] for row in diff(a, b, "-n", 2)["ops"]] == ["x", "y"]


def test_mistakes_are_named(tmp_path):
    a = ops_file(tmp_path / "runs" / "a", x=1)
    for arguments in ([a], [a, a, a], ["-", "-"], [a, a, "--fail-above", "-5"],
                      [a, a, "--fail-above", "nan"], [a, a, "-o", tmp_path / "d.pb.gz"],
                      [a, a, "--json", "-o", "-"], [a, a, "-o", "-", "-o", tmp_path / "d.svg"]):
        refusal("diff", *arguments, status=2)
    heap = Builder([("space", "bytes")]).save(tmp_path / "heap")
    assert f"{heap}: it has no cpu/nanoseconds to compare" in refusal("diff", a, heap)
    (tmp_path / "runs" / "b").write_bytes(a.read_bytes()[:30])
    assert "runs/b: the pprof data is cut short" in refusal("diff", a, tmp_path / "runs")
    (tmp_path / "none").mkdir()
    assert "has no profiles" in refusal("diff", a, tmp_path / "none")


KINDS = {"same": (50, 2), "slower": (50, 2.2), "busier": (55, 2)}


def record_round(folder):
    for kind, arguments in KINDS.items():
        (folder / kind).mkdir(exist_ok=True)
        path = folder / kind / f"{len(os.listdir(folder / kind))}.pb.gz"
        for _ in range(5):  # as a user would, repeat a recording that says its times are too low
            printed = opscope("record", "-F", 4999, "-o", path, "--", workload("two_phases.c"),
                              *arguments)
            if "the timers achieved" not in printed.stderr:
                break


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recordings")
    for _ in range(6):
        record_round(folder)
    return folder


def test_recordings_of_one_program_are_rarely_called_different(recordings, tmp_path):
    runs = sorted((recordings / "same").iterdir())[:6]
    splits = [(0, b, c) for b in range(1, 6) for c in range(b + 1, 6)]
    alarms = 0
    for number, split in enumerate(splits):
        for index, run in enumerate(runs):
            side = tmp_path / f"{number}{'a' if index in split else 'b'}"
            side.mkdir(exist_ok=True)
            (side / run.name).symlink_to(run)
        alarms += bool(real_changes(diff(tmp_path / f"{number}a", tmp_path / f"{number}b")))
    # These are all ten ways to halve the runs, so a machine that drifts can spoil only few.
    assert alarms <= 2


def test_a_recorded_slowdown_of_a_tenth_is_found_and_told_from_more_calls(recordings):
    # On a noisy machine it takes more runs, as it would for a user.
    for _ in range(20):
        slower, busier = (diff(recordings / "same", recordings / kind) for kind in list(KINDS)[1:])
        if ({("varied", "value"), ("varied", "per_call"), ("run_varied", "value")}
                <= real_changes(slower)
                and {("varied", "value"), ("varied", "calls")} <= real_changes(busier)):
            break
        record_round(recordings)
    else:
        pytest.fail(f"not found: {row(slower, 'varied')}, {row(busier, 'varied')}")
    assert row(slower, "varied")["calls"]["change"] == 0
    assert row(busier, "varied")["calls"]["change"] == pytest.approx(0.1)
    per_call = row(slower, "varied")["per_call"]
    assert abs(per_call["after"] - 1.1 * per_call["before"]) <= 2 * per_call["margin"]
    assert opscope("diff", recordings / "same", recordings / "slower", "--fail-above", 3,
                   check=False).returncode == 3
