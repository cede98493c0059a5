"""Times in profiles: recorded, filtered by --from and --to, merged, converted, and damaged."""
import json
import os
import types

import pytest

from disturbances import undisturbed
from harness import ENV, WORKLOADS, opscope, run, workload
from made_profiles import Builder, converted, folded, meaning, parse, refusal
from profiles import Profile
from reports import by_name, report, report_json
from test_perfetto import ERRORS, TRACE_PROCESSOR, Trace, ask
from timed_profiles import MS, NOON, SECOND, Timed, header_of, runs_of, series

UTC = {**ENV, "TZ": "UTC"}


def record_spike(folder, *flags):
    path = folder / "spike.pb.gz"
    lines = opscope("record", *flags, "-o", path, "--", workload("spike.c", "-g"), 3).stdout
    spans = {op: (int(start), int(end)) for op, start, end in map(str.split, lines.splitlines())}
    return types.SimpleNamespace(path=path, spans=spans, profile=Profile(path))


@pytest.fixture(scope="module")
@undisturbed
def plain(tmp_path_factory):
    return record_spike(tmp_path_factory.mktemp("plain"), "-e", "page-faults")


@pytest.fixture(scope="module")
@undisturbed
def wall(tmp_path_factory):
    return record_spike(tmp_path_factory.mktemp("wall"), "--wall")


def runs_in(recording, op, kind):
    profile = recording.profile
    column = [name for name, _ in profile.types].index(kind)
    return [each for raw, sample in zip(profile.raw.sample, profile.samples) if sample.op == op
            for each in runs_of(profile.raw, raw, column)]


def offsets(recording, start, end):
    origin = recording.profile.raw.time_nanos
    return ["--from", f"{(start - origin) / SECOND}s", "--to", f"{(end - origin) / SECOND}s"]


def test_every_sample_and_event_has_the_time_at_which_the_program_was_in_its_op(plain):
    raw = plain.profile.raw
    assert header_of(raw).resolution_nanos <= 10 * MS
    for sample in raw.sample:
        assert all(runs_of(raw, sample, i) for i, value in enumerate(sample.value) if value)
    assert plain.profile.total(value="page-faults") > 0
    start, end = plain.spans["rehash"]
    inside = runs_in(plain, "rehash", "samples")
    assert len(inside) > 100
    assert all(start - 2 * MS < each.end and each.start < end + 2 * MS for each in inside)
    assert not [each for each in runs_in(plain, "serve", "samples")
                if start + 2 * MS < each.start and each.end < end - 2 * MS]


def test_a_timeline_of_wall_time_points_to_that_of_cpu_time(wall):
    assert "add --sample cpu" in opscope("report", "--timeline", wall.path).stdout
    assert "add --sample" not in opscope("report", "--timeline", "--sample=cpu", wall.path).stdout


def test_a_range_takes_its_part_of_a_wait(wall):
    start, _ = wall.spans["flush"]
    found = report_json(*offsets(wall, start + 100 * MS, start + 200 * MS), wall.path)
    assert found["duration_ns"] == 100 * MS
    assert [op["name"] for op in found["ops"]] == ["flush"]
    assert found["total"] == pytest.approx(100 * MS, rel=0.01)
    assert found["parallelism"] is None and found["recording"] is None


def test_a_range_has_its_own_events_and_not_the_recordings_count(plain):
    edge = offsets(plain, *plain.spans["rehash"])[1]
    early, late = (report_json(option, edge, plain.path)["events"][0]
                   for option in ("--to", "--from"))
    assert early["total"] + late["total"] == plain.profile.total(value="page-faults")
    assert early["total"] > late["total"] and early["counted"] is None


def test_a_thread_that_no_tick_hit_has_its_running_time_when_it_ran(tmp_path):
    path = tmp_path / "a.pb"
    opscope("record", "--wall", "-F", 1, "-o", path, "--", "sh", "-c", "sleep 0.1; env; env; env")
    profile = Profile(path)
    unseen = [(raw, sample) for raw, sample in zip(profile.raw.sample, profile.samples)
              if sample.incomplete == "not sampled" and sample.values["cpu"]]
    assert unseen and all(runs_of(profile.raw, raw, 1) for raw, _ in unseen)
    assert all(each.start >= profile.raw.time_nanos + 90 * MS for raw, sample in unseen
               if sample.labels["thread_name"] == "env" for each in runs_of(profile.raw, raw, 1))


def test_ranges_that_adjoin_add_up_to_the_whole(wall):
    parts = [Profile(converted(*limits, wall.path))
             for limits in (["--to", "0.5s"], ["--from", "0.5", "--to", "1.1"], ["--from", "1.1s"])]
    for kind, _ in wall.profile.types:
        assert sum(part.total(value=kind) for part in parts) == wall.profile.total(value=kind)
    assert sum(part.raw.duration_nanos for part in parts) == wall.profile.raw.duration_nanos


@pytest.mark.parametrize("kind, op, function", [("plain", "rehash", "rehash_table"),
                                                ("wall", "flush", "flush_log")])
def test_report_names_a_real_spike_unasked_and_its_command_zooms_in(request, kind, op, function):
    recording = request.getfixturevalue(kind)
    stretch, = (s for s in report_json(recording.path)["stretches"] if s["op"] == op)
    assert function in (stretch["function"], stretch["under"])
    assert stretch["command"] in report(recording.path)
    zoomed = report_json(*stretch["command"].split()[2:])
    assert zoomed["ops"][0]["name"] == op and zoomed["ops"][0]["total"]["share"] > 0.8


def test_a_converted_timeline_has_every_sample_and_the_ops_and_waits_at_their_times(wall, tmp_path):
    opscope("convert", wall.path, "-o", tmp_path / "a.pftrace")
    trace = Trace(tmp_path / "a.pftrace")
    assert len(trace.samples) == wall.profile.total()
    tid = trace.samples[0][1]
    sleep = max(trace.slices[tid, "state"], key=lambda s: (s.name == "sleeping", s.end - s.start))
    start, end = wall.spans["flush"]
    assert start - 10 * MS < sleep.start and sleep.end < end + 10 * MS
    assert sleep.end - sleep.start > 280 * MS
    start, end = wall.spans["rehash"]
    slices = [s for s in trace.slices[tid, "op"] if s.name == "rehash"]
    assert all(start - 10 * MS < s.start < end + 10 * MS for s in slices)
    assert sum(s.end - s.start for s in slices) > 250 * MS


@pytest.mark.skipif(not TRACE_PROCESSOR, reason="TRACE_PROCESSOR is not set")
def test_perfetto_loads_a_converted_timeline(plain, tmp_path):
    opscope("convert", plain.path, "-o", tmp_path / "a.pftrace")
    assert ask(tmp_path / "a.pftrace", dict(errors=ERRORS, samples=("n", """(
        select count(*) as n from perf_sample where callsite_id is not null)"""))) == \
        dict(errors=[], samples=[[plain.profile.total()]])


def test_go_pprof_shows_the_same_with_and_without_times(wall, tmp_path):
    raw = parse(wall.profile.data)
    for sample in raw.sample:
        sample.ClearField("opscope_times")
    raw.period_type.ClearField("opscope_time_header")
    (tmp_path / "bare.pb").write_bytes(raw.SerializeToString())
    for view in ("-top", "-tags"):
        timed, bare = (run("go", "tool", "pprof", "-symbolize=none", view, path).stdout
                       for path in (wall.path, tmp_path / "bare.pb"))
        assert "flush" in timed and timed == bare


def test_report_prints_the_text_of_hot_lines_that_are_at_hand(plain, tmp_path):
    assert "work_for(0.3); /* the hot line */" in report("--function", "rehash_table", plain.path)
    (tmp_path / "spike.c").write_text(
        (WORKLOADS / "spike.c").read_text().replace("the hot line", "\x1b[31m elsewhere"))
    os.utime(tmp_path / "spike.c", ns=(0, plain.profile.raw.time_nanos + 9 * SECOND))
    arguments = "--function", "rehash_table", "--source", tmp_path, plain.path
    text = report(*arguments, width=300)
    assert "elsewhere" in text and "\x1b" not in text and "newer than the recording" in text
    line = report_json(*arguments)["function_details"][0]["lines"][0]
    assert line["text"] == "work_for(0.3); /* \x1b[31m elsewhere */"


def test_a_private_file_is_read_only_within_a_source_folder(tmp_path):
    (tmp_path / "checkout").mkdir()
    (tmp_path / "key").write_text("secret\n")
    (tmp_path / "key").chmod(0o600)

    def text_of(file, *arguments):
        made = Builder().add(["main"], 5)
        made.raw.function[0].filename = made.string(str(file))
        made.raw.location[0].line[0].line = 1
        found = report_json("--function", "main", *arguments, made.save(tmp_path / "a.pb"))
        return found["function_details"][0]["lines"][0]["text"]

    assert text_of(tmp_path / "key") is None
    assert text_of("src/../../key", "--source", tmp_path / "checkout") is None
    assert text_of("../key", "--source", tmp_path) == "secret"


def test_source_that_is_a_fifo_or_too_short_gives_no_text(tmp_path):
    os.mkfifo(tmp_path / "fifo.c")
    (tmp_path / "short.c").write_text("one line\n")
    for name in ("fifo.c", "short.c"):
        made = Builder().add(["main"], 5)
        made.raw.function[0].filename = made.string(str(tmp_path / name))
        made.raw.location[0].line[0].line = 2
        path = made.save(tmp_path / "a.pb")
        detail, = report_json("--function", "main", path)["function_details"]
        assert detail["lines"][0]["text"] is None


def minute(index, start=NOON):
    """Ten samples a second of "steady", and a hundred of its own op in its eleventh second."""
    made = Timed(60, start + index * 60 * SECOND).fact("count", "steady", 600)
    made.ticks(["main", "serve"], range(0, 60000, 100), ["steady"])
    return made.ticks(["main", "burst"], range(10000, 11000, 10), [f"minute{index}"])


@pytest.fixture
def rotated(tmp_path):
    for index in range(4):
        minute(index).save(tmp_path / "rotated" / f"{9 - index}.pb.gz")
    return tmp_path / "rotated"


def samples_by_op(*arguments, env=UTC):
    found = json.loads(opscope("report", "--json", "--sample", "samples", *arguments,
                               env=env).stdout)
    return {op["name"]: op["total"]["value"] for op in found["ops"]}, found


@pytest.mark.parametrize("start, end, zone", [
    ("50s", "70.5s", "UTC"), ("0m50s", "1m10s500ms", "UTC"), ("12:00:50", "12:01:10.5", "UTC"),
    ("7:00:50", "07:01:10.500", "EST5"), ("50", "12:01:10.5Z", "EST5"),
    ("2026-03-01 12:00:50", "2026-03-01T13:01:10.5+01:00", "UTC")])
def test_a_range_reaches_across_rotated_files(rotated, start, end, zone):
    ops, found = samples_by_op("--from", start, "--to", end, rotated, env={**ENV, "TZ": zone})
    assert ops == {"steady": 205, "minute1": 50}
    assert found["duration_ns"] == 20500 * MS


def test_counts_stay_only_if_no_file_is_cut(rotated):
    whole = samples_by_op("--from", "12:01", "--to", "12:03", rotated)[1]
    assert by_name(whole["calls"])["steady"]["per_second"] == 10
    assert samples_by_op("--from", "12:00:59", "--to", "12:03", rotated)[1]["calls"] == []


def test_a_gap_between_files_is_no_part_of_the_duration(rotated):
    (rotated / "8.pb.gz").unlink()
    assert samples_by_op("--from", "30s", "--to", "150s", rotated)[1]["duration_ns"] == 60 * SECOND
    assert "·" in report("--timeline", rotated)
    opscope("convert", rotated, "-o", rotated.parent / "all.pb")
    for path in (rotated, rotated.parent / "all.pb"):
        assert "nothing was recorded" in refusal("report", "--from", "70s", "--to", "80s", path)


def test_a_time_of_day_may_pass_midnight_and_needs_a_date_only_where_it_is_ambiguous(tmp_path):
    late = NOON + (12 * 3600 - 60) * SECOND
    for index in range(2):
        minute(index, late).save(tmp_path / f"{index}.pb")
    assert samples_by_op("--from", "23:59:30", "--to", "0:00:30", tmp_path)[0] == \
        {"steady": 600, "minute1": 100}
    assert samples_by_op("--from", "00:00:30", tmp_path)[0] == {"steady": 300}
    minute(24 * 60, late).save(tmp_path / "next.pb")
    assert "give the date" in refusal("report", "--from", "23:59:30", tmp_path, status=2, env=UTC)


def test_merging_filtering_and_keeping_one_type_keep_times(rotated, tmp_path):
    opscope("convert", rotated, "--function", "serve", "--sample", "cpu", "-o", tmp_path / "a.pb")
    assert len(Profile(tmp_path / "a.pb").samples) == 1
    assert folded("--from", "50s", "--to", "130s", tmp_path / "a.pb") == {"main;serve": 800 * MS}


def test_flame_and_standard_input_take_a_range(rotated):
    picture = opscope("flame", "--from", "70s", "--to", "71s", rotated, "-o", "-", "--format=svg")
    assert "minute1" in picture.stdout and "minute0" not in picture.stdout
    cut = converted("--to", "1s", "-", input=(rotated / "9.pb.gz").read_bytes())
    assert Profile(cut).total() == 10


def test_diff_compares_two_times_of_day_in_one_folder(rotated):
    found = json.loads(opscope("diff", "--json", rotated, "--from", "12:00:30", "--to", "12:01",
                               "--from", "12:02", "--to", "12:02:30", env=UTC).stdout)
    assert [found[side]["samples"] for side in ("before", "after")] == [300, 400]
    assert by_name(found["ops"]).keys() >= {"steady", "minute2"}


def test_diff_makes_equal_runs_of_a_range_that_cuts_files(rotated):
    found = json.loads(opscope("diff", "--json", rotated, rotated, "--from", "55s", "--to", "175s",
                               "--op", "steady").stdout)
    assert (found["before"]["runs"], found["before"]["samples"]) == (2, 1200)


def test_in_diff_offsets_count_from_the_start_of_each_run(tmp_path):
    for index in (0, 5, 9):
        minute(index).save(tmp_path / f"{index}.pb")
    found = json.loads(opscope("diff", "--json", tmp_path, tmp_path, "--from", "20s").stdout)
    assert (found["before"]["runs"], found["before"]["samples"]) == (3, 1200)


@pytest.mark.parametrize("arguments, status, cause", [
    (["--from", "soon"], 2, "--from cannot be 'soon'"), (["--to", "25:61"], 2, "--to cannot be"),
    (["--from", "5s", "--to", "4s"], 2, "not after"), (["--to", "1s", "--to", "2s"], 2, "once"),
    (["--from", "12:02", "--to", "12:01"], 2, "not after"),
    (["--from", "5m"], 1, "runs from 2026-03-01T12:00:00.000 to 2026-03-01T12:04:00.000 (4m)")])
def test_a_bad_range_is_refused_with_its_cause(rotated, arguments, status, cause):
    assert cause in refusal("report", *arguments, rotated, status=status, env=UTC)


def test_a_profile_without_times_is_told_so(rotated, tmp_path):
    old = Builder(time_nanos=NOON - 60 * SECOND, duration_nanos=60 * SECOND).add(["main"], 5)
    path = old.save(rotated / "old.pb")
    for arguments in (["report", "--from", "1s", path], ["report", "--timeline", path],
                      ["report", "--timeline", rotated], ["report", "--from", "30s", rotated],
                      ["diff", "--to", "1s", path, path],
                      ["convert", path, "-o", tmp_path / "a.pftrace"]):
        assert "has no times" in refusal(*arguments)
    assert not (tmp_path / "a.pftrace").exists()
    assert report_json(path)["times"] is None
    assert samples_by_op("--from", "12:00", "--to", "12:00:05", rotated)[0] == {"steady": 50}


def test_a_value_with_no_time_is_left_out_of_a_range_with_a_warning(tmp_path):
    path = minute(0).add(["main", "unplaced"], 7).save(tmp_path / "a.pb")
    ops, found = samples_by_op("--to", "1s", path)
    assert found["total"] == 10 and "7 of samples" in found["warnings"][0]


@pytest.mark.parametrize("times, version, cause", [
    (series(3, [5, 9])[:-1], 1, "cut short"), (series(3, [60000]), 1, "outside the recording"),
    (series(4, [5]), 1, "sample type"), (bytes([3, 3, 0, 1, 0]), 1, "weight"),
    (series(3, [5]), 2, "newer opscope"), (series(3, [5]), 0, "header")])
def test_damaged_times_cost_only_the_times(tmp_path, times, version, cause):
    made = Timed(60, version=version).ticks(["main"], [1, 2]).add(["main", "f"], 2)
    made.raw.sample[-1].opscope_times = times
    path = made.save(tmp_path / "a.pb")
    found = report_json(path)
    assert found["samples"] == 4 and found["times"] is None and cause in found["warnings"][0]
    assert meaning(converted(path))["samples"] == meaning(path.read_bytes())["samples"]
    assert cause in refusal("report", "--from", "1s", path)
    assert cause in refusal("check", path)


def test_the_timeline_has_each_op_where_it_ran_and_fits_the_terminal(rotated):
    timeline = report_json("--timeline", "--sample", "samples", rotated)["timeline"]
    rows = by_name(timeline["rows"])
    assert timeline["bin_ns"] == SECOND and rows["steady"]["values"] == [10] * 240
    assert rows["minute2"]["values"] == [0] * 130 + [100] + [0] * 109
    for width in (40, 80, 200):
        lines = report("--timeline", rotated, width=width).splitlines()
        assert max(len(line) for line in lines if "opscope report" not in line) <= width
        places = [line.index("█") for line in sorted(lines) if line.startswith("minute")]
        assert len(places) == 4 and places == sorted(set(places))
