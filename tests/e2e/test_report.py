"""`opscope report`, on profiles whose every figure is known, and on a real recording."""
import json
import os
import random
import re
import unicodedata
from pathlib import Path

import pytest

from harness import BUILD, ENV, ROOT, assert_share, opscope, record, run, started, workload
from made_profiles import AWKWARD_NAMES, PERIOD, Builder, random_profile, refusal
from reports import (by_name, cells, in_kernel, let_work, on_a_terminal, report, report_json, row,
                     waiting_profile)
from targets import attached, finish
from timed_profiles import Timed

CORPUS = Path(os.environ.get("PPROF_CORPUS", ROOT.parent / "shared/data/pprof"))


@pytest.fixture
def server(tmp_path):
    """10,000 samples."""
    made = Builder(duration_nanos=5 * 10**9)
    made.add(["main", "handle"], 1000, ["request"], thread_name="one")
    made.add(["main", "handle", "parse", "copy"], 2000, ["request", "parse"], thread_name="one")
    made.add(["main", "handle", "parse", "sys_read"], 500, ["request", "parse"], thread_name="two")
    made.add(["main", "handle", ("run", "step"), "copy"], 4000, ["request", "run"], tenant="acme")
    made.add(["main", "parse"], 1500, ["reload", "parse"])
    made.add(["main", "idle"], 1000)
    in_kernel(made, "sys_read")
    return made.save(tmp_path / "server.pb.gz")


def test_the_tree_has_total_self_and_interval_of_every_op(server):
    lines = report(server).splitlines()
    assert lines[0] == "10.0 s of CPU time in 5.00 s"
    assert [cells(line) for line in lines[3:10]] == [
        ["total", "95% interval", "time", "self", "time", "kernel", "op"],
        ["75.0%", "74.1 - 75.8%", "7.50 s", "10.0%", "1.00 s", "6.7%", "request"],
        ["40.0%", "39.0 - 41.0%", "4.00 s", "40.0%", "4.00 s", "0.0%", "run"],
        ["25.0%", "24.2 - 25.9%", "2.50 s", "25.0%", "2.50 s", "20.0%", "parse"],
        ["15.0%", "14.3 - 15.7%", "1.50 s", "0.0%", "0 ns", "0.0%", "reload"],
        ["15.0%", "14.3 - 15.7%", "1.50 s", "15.0%", "1.50 s", "0.0%", "parse"],
        ["10.0%", "9.4 - 10.6%", "1.00 s", "10.0%", "1.00 s", "0.0%", "(outside any op)"]]
    assert lines[5].index("run") == lines[4].index("request") + 2
    assert "too few" not in report(server)


def test_json_has_the_documented_fields_and_exact_values(server):
    data = report_json(server)
    assert (data["format"], data["version"]) == ("opscope.report", 1)
    assert (data["total"], data["samples"], data["kernel"]) == (10**10, 10000, 500 * PERIOD)
    assert [(op["path"], op["total"]["value"] // PERIOD, op["self"]["value"] // PERIOD)
            for op in data["ops"]] == [
        (["request"], 7500, 1000), (["request", "run"], 4000, 4000),
        (["request", "parse"], 2500, 2500), (["reload"], 1500, 0),
        (["reload", "parse"], 1500, 1500)]
    assert data["outside"]["interval"] == pytest.approx([0.09427, 0.10603], abs=1e-5)


def test_every_json_key_is_in_the_manual(tmp_path):
    def keys(value):
        children = value.values() if isinstance(value, dict) else value
        if isinstance(value, (dict, list)):
            yield from value if isinstance(value, dict) else ()
            for child in children:
                yield from keys(child)

    made = waiting_profile().fact("samples", "taken", 400).fact("count", "lock", 7)
    made.raw.location[0].line[0].line = 3
    made.add(["main"], [1, 1, 1], ["a", "b"], state="running")
    data = report_json(made.save(tmp_path / "all.pb"), "--function", "main")
    manual = (ROOT / "docs/report.md").read_text()
    assert all(data[key] for key in ("calls", "waits", "parallelism", "function_details"))
    assert {key for key in keys(data) if f"`{key}`" not in manual} == set()


def test_intervals_cover_the_true_share_95_times_in_100(tmp_path):
    made, draw = Builder(), random.Random(1)
    drawn = draw.choices(range(1000), k=50_000)
    for op in range(1000):
        made.add(["main"], drawn.count(op), [f"op{op}"])
    ranges = [op["total"]["interval"] for op in report_json(made.save(tmp_path / "p.pb"))["ops"]]
    assert 930 <= sum(low <= 0.001 <= high for low, high in ranges) <= 970


@pytest.mark.parametrize("scale, is_close", [(1, True), (100, False)])
def test_a_note_says_when_samples_are_too_few_to_rank(tmp_path, scale, is_close):
    made = Builder()
    for op, count in ("big", 200), ("left", 52), ("right", 48):
        made.add(["main"], count * scale, [op])
    path = made.save(tmp_path / "p.pb")
    assert ("too few samples to rank left against right." in report(path)) == is_close
    assert [op["too_close_to"] for op in report_json(path)["ops"]] == \
        [None, "right" if is_close else None, None]


def test_cut_rows_are_added_up_and_counted(tmp_path):
    made = Builder()
    for i in range(40):
        made.add([f"f{i}"], 10 + (i < 2) * 300, ["outer", f"op{i}"])
    path = made.save(tmp_path / "p.pb")
    text = report(path, "-n", 3)
    assert row(text, "(others)")[0] == "38.0%" and "(38 more; -n 0 shows all)" in text
    assert "op39" in report(path, "-n", 0) and "(others)" not in report(path, "-n", 0)
    assert len(report_json(path)["ops"]) == 41 and len(report_json(path, "-n", 3)["ops"]) == 3


def test_functions_have_self_and_total_and_recursion_counts_once(tmp_path):
    made = Builder().add(["[op] a", "main", "f", "g", "f"], 3, ["a"]).add(["main", ("f", "h")], 1)
    data = report_json(made.save(tmp_path / "p.pb"), "--sample", "samples")
    assert [(f["name"], f["self"], f["total"], f["inlined"]) for f in data["functions"]] == [
        ("f", 3, 4, False), ("h", 1, 1, True), ("main", 0, 4, False), ("g", 0, 3, False)]


def test_one_ops_functions_come_with_the_kernels_part(server):
    text = report(server, "--op", "parse")
    assert "4.00 s of CPU time in 5.00 s: the 40.0% of the profile that matches --op parse" in text
    assert "Functions in parse by self (12.5% in the kernel)" in text
    assert row(text, "sys_read [kernel]") == ["12.5%", "500 ms", "12.5%", "500 ms",
                                              "sys_read [kernel]"]
    assert "idle" not in text and "step" not in text


@pytest.mark.parametrize("option, samples", [
    (["--thread", "two"], 500), (["--label", "tenant=acme"], 4000), (["--function", "copy"], 6000),
    (["--op", "request", "--function", "parse"], 2500)])
def test_filters_apply(server, option, samples):
    data = report_json(server, *option)
    assert (data["total"], data["unfiltered_total"]) == (samples * PERIOD, 10000 * PERIOD)


def test_one_function_shows_its_ops_callers_callees_and_lines(tmp_path):
    made = Builder()
    made.add(["a", ("f",), "x"], 50, ["one"]).add(["b", "f"], 20, ["two"])
    made.add(["b", "f", "f", "y"], 10, ["two"]).add(["a"], 20)
    for frame, line in (("f",), 12), ("f", 30):
        at = made.raw.location[made.location(frame) - 1].line[0]
        at.line, made.raw.function[at.function_id - 1].filename = line, made.string("src/f.c")
    path = made.save(tmp_path / "p.pb")
    [detail] = report_json(path, "--function", "f", "--sample", "samples")["function_details"]
    pairs = {key: [(entry["name"], entry["value"]) for entry in detail[key]]
             for key in ("ops", "callers", "callees")}
    assert pairs == {"ops": [("one", 50), ("two", 30)],
                     "callers": [("a", 50), ("b", 30), ("f", 10)],
                     "callees": [("x", 50), ("f", 10), ("y", 10)]}
    assert [(at["line"], at["self"], at["total"]) for at in detail["lines"]] == \
        [(12, 0, 50), (30, 20, 30)]
    text = report(path, "--function", "f")
    assert "f 80%: one 50, two 30\n" in text
    assert row(text, "b", "caller") == ["30.0%", "37.5%", "30.0 ms", "b"]
    assert row(text, "f.c:30")[:4] == ["30.0%", "37.5%", "30.0 ms", "20.0 ms"]


def test_shared_code_leaves_out_the_trunk_repeats_and_what_one_op_owns(tmp_path):
    made = Builder()
    for op, shared, own in ("join", 460, 10), ("filter", 20, 300), ("sort", 10, 200):
        made.add(["_start", "main", "fire", "on_match", "wrapper", "cost"], shared, [op])
        made.add(["_start", "main", "fire", op], own, [op], **{"opscope.sites": "3"})
    for sample in made.raw.sample[::2]:
        sample.label.add(key=made.string("opscope.sites"), str=made.string("3"))
    text = report(made.save(tmp_path / "p.pb"))
    section = text[text.index("Shared code"):].split("\n\n")[0].splitlines()
    assert section[1:] == ["on_match 49%: join 46, filter 2, sort 1"]


@pytest.mark.parametrize("has_sites, on_main", [(False, 0), (False, 100), (True, 100)])
def test_shared_code_starts_below_an_async_runtimes_own_frames(tmp_path, has_sites, on_main):
    made = Builder()
    poll = ("poll", "catch_unwind", "with_core")
    worker = ["clone", ("thread_start", "call_once"), ("spawn", "catch_unwind", "run"), poll,
              ("blocking_task", "enter_runtime"), "run_task", poll]
    for root, count in (worker, 200), (["main", "block_on", poll], on_main):
        for op, hashing in ("get", 3), ("put", 1):
            sites = {"opscope.sites": str(len(root) + 1)} if has_sites and op == "put" else {}
            made.add([*root, ("serve", "hash_all"), ("hash", "mix")], count * hashing, [op],
                     **sites)
            made.add([*root, "serve", "sort"], count, [op], **sites)
    names = [f["name"] for f in report_json(made.save(tmp_path / "p.pb"))["shared_code"]]
    assert names[0] in ("serve", "hash_all") and "sort" in names
    assert set(names) <= {"serve", "hash_all", "hash", "mix", "sort"}


def test_an_interpreter_loop_is_shared_code_though_it_enters_the_ops(tmp_path):
    made = Builder()
    for op, count in ("add", 70), ("jump", 30):
        made.add(["main", "loop"], count, [op], **{"opscope.sites": "2"})
    assert [f["name"] for f in report_json(made.save(tmp_path / "p.pb"))["shared_code"]] == ["loop"]


def test_any_label_can_stand_for_ops(tmp_path):
    made = Builder()
    for handler, count in ("/a;b", 600), ("/c", 300):
        made.add(["runtime.main", "main.main", "pprof.Do", "main.work"], count, handler=handler,
                 size=count)
    path = made.add(["runtime.gc"], 100).save(tmp_path / "p.pb")
    assert "No ops. Labels to group by, with --by: handler, size" in report(path)
    text = report(path, "--by", "handler")
    assert row(text, "/a;b")[0] == "60.0%" and row(text, "(no handler)")[0] == "10.0%"
    assert "\nmain.work 90%: /a;b 60, /c 30\n\n" in text
    assert [op["name"] for op in report_json(path, "--by", "size")["ops"]] == ["600", "300"]


def test_other_sample_types_get_their_units_and_no_intervals(tmp_path):
    made = Builder([("objects", "count"), ("space", "bytes")]).add(["f"], [1500, 3 << 20], ["a"])
    path = made.save(tmp_path / "heap.pb")
    assert row(report(path), "a") == ["100.0%", "3.00 MiB", "100.0%", "3.00 MiB", "a"]
    assert row(report(path, "--sample", "objects"), "a")[1] == "1,500"
    assert report_json(path)["ops"][0]["total"]["interval"] is None
    (tmp_path / "ci.folded").write_text("job;build 1.25\njob;test 0.5\n")
    assert row(report(tmp_path / "ci.folded"), "build")[:2] == ["71.4%", "1.25"]


@pytest.mark.parametrize("path", sorted(CORPUS.glob("*.pb.gz")), ids=lambda path: path.name)
def test_totals_of_others_profiles_are_those_of_pprof(path):
    data = report_json(path)
    unit = {"bytes": "B", "count": "count"}.get(data["unit"], "ns")
    top = run("go", "tool", "pprof", "-top", "-nodefraction=0", "-symbolize=none",
              f"-unit={unit}", path).stdout
    theirs = [int(flat) for flat in re.findall(r"^ *(\d+)\S* +\S+%", top, re.M)]
    assert sum(theirs) == data["total"] == sum(f["self"] for f in data["functions"])


def test_losses_warnings_and_incomplete_stacks_are_shown(tmp_path):
    made = Builder().add(["[incomplete: too deep]", "f"], 25, ["a"]).add(["main"], 75, ["a"])
    made.fact("samples", "taken", 130).fact("samples", "lost", 30)
    path = made.comment("opscope warning: it went wrong").save(tmp_path / "p.pb")
    assert "130 samples taken, 30 lost; 25.0% in incomplete stacks" in report(path)
    assert "Warning: it went wrong" in report(path) and "Warning" in report(path, "--function", "f")
    data = report_json(path)
    assert (data["recording"]["lost"], data["warnings"]) == (30, ["it went wrong"])


def test_cost_per_call_counts_nested_time_and_recursion_once(tmp_path):
    made = Builder(duration_nanos=2 * 10**9)
    made.add(["f"], 600, ["a", "b", "a"], thread_name="x").add(["f"], 400, ["a"], thread_name="y")
    made.fact("count", "a", 500).fact("count", "b", 30_000_000).fact("count", "rare", 3)
    path = made.save(tmp_path / "p.pb")
    text = report(path)
    assert row(text, "a", "Cost per call")[:3] == ["500", "250", "2.00 ms"]
    assert row(text, "b", "Cost per call")[:4] == ["30,000,000", "15,000,000", "20.0 ns",
                                                   "19.0 ns - 21.0 ns"]
    assert row(text, "rare")[2] == "no samples"
    assert re.findall(r'Warning: "(\w+)" takes .* entering and leaving', text) == ["b"]
    assert [cost["name"] for cost in report_json(path, "--thread", "x")["calls"]] == ["b"]


def test_wall_stands_beside_cpu_with_states_and_reasons(tmp_path):
    text = report(waiting_profile().save(tmp_path / "p.pb"))
    assert row(text, "lock")[:3] == ["66.7%", "2.00 s", "400 ms"]
    assert row(text, "lock", "Waiting") == ["2.00 s", "20.0%", "5.0%", "75.0%", "0.0%", "lock",
                                            "lock 80%, condition 20%"]
    assert row(text, "load", "Waiting")[3:] == ["40.0%", "60.0%", "load",
                                                "read 60%, futex 30%, other 10%"]


def test_parallelism_shows_levels_means_and_what_ran_alone(tmp_path):
    text = report(waiting_profile().save(tmp_path / "p.pb"))
    assert "Parallelism: 2.10 threads running on average" in text
    assert [row(text, level, "Parallelism")[1] for level in "014"] == ["10.0%", "50.0%", "40.0%"]
    assert row(text, "lock", "ran alone") == ["500 ms", "50.0%", "500 ms", "1.00", "lock"]
    assert row(text, "(outside any op)", "ran alone")[3] == "4.00"
    assert "at most 2.0 times" in " ".join(text.split())


def awkward_profile(path):
    made = waiting_profile()
    for name in [*AWKWARD_NAMES, "long" * 100, "東" * 100]:
        made.add(["main", "shared", name], [9, 9 * PERIOD, 90 * PERIOD], ["outer", name],
                 state="running")
        made.fact("count", name, 10**9).fact("op_time", name, 5).comment(f"opscope warning: {name}")
    return made.save(path)


def test_names_stay_text(tmp_path):
    path = awkward_profile(tmp_path / "p.pb")
    for options in [], ["--function", "shared"], ["--op", "\x1b[31mred\x07"], ["--json"]:
        text = report(path, "-n", 0, *options)
        assert not re.search("[\0-\t\v-\x1f\x7f-\x9f\u202e]", text)
    assert all(name in report(path, "-n", 0) for name in ("two\\nlines\\x0d", "%s%n", "a;b"))
    data = report_json(path)
    assert set(AWKWARD_NAMES) <= by_name(data["ops"]).keys() & by_name(data["functions"]).keys()


@pytest.mark.parametrize("width", [40, 60, 80, 200])
def test_it_fits_the_terminal(tmp_path, width):
    path = awkward_profile(tmp_path / "p.pb")
    text = report(path, "-n", 0, width=width) + report(path, "--function", "shared", width=width)
    widths = [sum(1 + (unicodedata.east_asian_width(c) == "W") for c in line)
              for line in text.splitlines()]
    assert max(widths) == width and row(text, "outer")[0] == "31.0%"


def test_ops_that_start_alike_are_told_apart_where_names_are_cut(tmp_path):
    start, end = "SELECT " + "größe, " * 20, " ORDER BY " + "größe, " * 20
    made = Timed(1)
    for name in (f"{start}FROM carts{end}", f"{start}FROM cards{end}", f"{start}FROM 東京", start,
                 f"UPDATE{end}"):
        made.ticks(["main"], range(0, 1000, 10), [name])
    path = made.save(tmp_path / "a.pb")
    timeline, table = report("--timeline", path), report(path)
    for shown in (r"SELECT g.*…carts ORDER.*…", r"SELECT g.*…cards ORDER.*…",
                  r"SELECT g.*….* FROM 東京", "UPDATE ORDER BY größe, [^…]*…"):
        assert re.search(rf"^{shown} +0\.10 ", timeline, re.M), timeline
        assert re.search(rf"ms  {shown}$", table, re.M), table


def test_a_recordings_summary_tells_ops_that_start_alike_apart(tmp_path):
    text = opscope("record", "-o", tmp_path / "a.pb", "--", workload("named_by_arguments.c"),
                   "x" * 200 + " carts", "x" * 200 + " orders").stderr
    assert sorted(re.findall(r"x…x+ (\w+)$", text, re.M)) == ["carts", "orders"]


@pytest.mark.parametrize("command", ["report", "diff"])
def test_functions_are_told_apart_where_names_are_cut(tmp_path, command):
    package = "example.org/storage/engine/chunks/encoding"
    path = tmp_path / "stacks"
    path.write_text(f"{package}.Next 3\n{package}.Seek 2\nread_[k] 1\n")
    text = opscope(command, path, path, env={**ENV, "COLUMNS": "60"}).stdout
    for name in ("Next", "Seek"):
        assert re.search(rf" exam\S*…\S*coding\.{name}\n", text), text
    assert " read_[k]\n" in text


@pytest.mark.parametrize("env, has_colour", [({}, True), ({"NO_COLOR": ""}, True),
                                             ({"NO_COLOR": "1"}, False), ({"TERM": "dumb"}, False)])
def test_colour_only_on_a_terminal_that_wants_it(server, env, has_colour):
    shown = on_a_terminal("report", "-n", "2", server, env={"TERM": "xterm", **env})
    assert b"request" in shown and (b"\x1b[" in shown) == has_colour
    assert "\x1b" not in opscope("report", server, env={**ENV, "TERM": "xterm"}).stdout


def test_an_empty_profile_and_bad_options_get_a_plain_answer(tmp_path, server):
    assert "No samples." in report(Builder().save(tmp_path / "empty.pb"))
    assert "-n cannot be" in refusal("report", "-n", "x", server, status=2)
    assert "request" in refusal("report", "--op", "absent", server)


def test_a_path_of_any_depth_keeps_its_innermost_op(tmp_path):
    made = Builder().add(["f"], 5, [f"op{i}" for i in range(100_000)])
    assert report_json(made.save(tmp_path / "p.pb"))["ops"][-1]["path"][-2:] == \
        ["[ops omitted]", "op99999"]


def test_random_profiles_add_up(tmp_path):
    for seed in range(40):
        path = random_profile(random.Random(seed), 10**15).save(tmp_path / "p.pb")
        result = opscope("report", "--json", path, check=False)
        assert result.returncode == opscope("report", path, check=False).returncode <= 1
        if result.returncode == 0:
            data = json.loads(result.stdout)
            assert sum(f["self"] for f in data["functions"]) == data["outside"]["value"]


def test_the_planners_stacks_rank_its_rules_wrongly_and_shared_code_tells(tmp_path):
    path = tmp_path / "planner.pb.gz"
    with started(BUILD / "examples/planner", 300) as planner, attached("-p", planner.pid) as loader:
        let_work(planner, 1.2)
        recorded = finish(loader, interrupt=True)
    path.write_bytes(recorded.data)
    data = report_json(path, "--sample", "samples")
    functions, ops = by_name(data["functions"]), by_name(data["ops"])
    assert functions["push_filter"]["total"] > 2 * functions["merge_join"]["total"]
    assert ops["merge_join"]["total"]["value"] > 3 * ops["push_filter"]["total"]["value"]
    assert {name: op["total"]["value"] for name, op in ops.items()} == \
        recorded.by("op", lambda sample: sample.op)

    shared = by_name(f for f in data["shared_code"] if not f["kernel"])
    cost_plan = shared["cost_plan"]
    assert shared.keys() - {"search"} == {"on_match", "cost_plan"}
    in_merge_join = by_name(cost_plan["ops"])["merge_join"]["value"]
    assert_share(in_merge_join, cost_plan["total"], 45 / 73, slack=0.02)
    first_screen = "\n".join(report(path, width=80).splitlines()[:24])
    assert re.search(r"^on_match \d+%: merge_join \d+, hash_join \d+", first_screen, re.M)

    [detail] = report_json(path, "--function", "on_match")["function_details"]
    source = (ROOT / "examples/planner.c").read_text().splitlines()
    assert "cost_plan(" in source[detail["lines"][0]["line"] - 1]
    assert (detail["callers"][0]["name"], detail["callees"][0]["name"]) == ("main", "cost_plan")


def test_a_real_recording_shows_where_each_op_waits_and_what_ran_alone(tmp_path):
    path = tmp_path / "wall.pb.gz"
    recorded = record("--wall", "--", workload("blocked_ops.c"))
    path.write_bytes(recorded.data)
    data, text = report_json(path), report(path)
    waits = by_name(data["waits"])
    assert {name: entry["wall"] for name, entry in waits.items()} == recorded.by("op", value="wall")
    for op in "lock", "condition", "read", "poll", "sleep":
        assert waits[op]["blocked_in"][op] >= 0.19e9
        assert any(cells(line)[-1] == f"{op} 100%" for line in text.splitlines())
    assert waits["serial"]["states"]["running"] == pytest.approx(0.5e9, rel=0.1)
    alone = data["parallelism"]["ops"][0]
    assert alone["name"] == "serial" and alone["mean_running"] < 1.1
    assert row(text, "serial", "ran alone")
