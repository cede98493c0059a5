"""Timelines: read with Google's protobuf library, and in Perfetto's own trace processor."""
import collections
import csv
import dataclasses
import io
import json
import os
from pathlib import Path

import pytest

from disturbances import undisturbed
from drawings import Picture
from harness import opscope, run, workload
from profiles import Profile
from reports import report_json
from test_latency import figures, launch
from timed_profiles import Timed

import perfetto_pb2

TRACE_PROCESSOR = os.environ.get("TRACE_PROCESSOR")
ODD_NAME = 'a;"b"<é>'
BEGIN, END, COUNTER = 1, 2, 4
LONGEST_GAP = 16  # periods for which one tick can stand; see MAX_TIMERS
Slice = collections.namedtuple("Slice", "name depth start end")


class Trace:
    """Fails on what is used before it is defined, and on slices that do not nest."""

    def __init__(self, path):
        self.packets = perfetto_pb2.Trace.FromString(path.read_bytes()).packet
        self.tracks, self.names, self.frames, self.stacks = {}, {}, {}, {}
        self.samples, self.counts = [], []
        self.slices = collections.defaultdict(list)  # by thread and category
        self.executions = []  # each a category, a Slice and its annotations
        self.open = collections.defaultdict(list)
        for packet in self.packets:
            self.intern(packet.interned_data)
            if packet.HasField("track_descriptor"):
                self.tracks[packet.track_descriptor.uuid] = packet.track_descriptor
            if packet.HasField("perf_sample"):
                sample = packet.perf_sample
                self.samples.append((packet.timestamp, sample.tid,
                                     self.stacks[sample.callstack_iid]))
            if packet.HasField("track_event"):
                self.follow(packet.timestamp, packet.track_event)
        assert not any(self.open.values())

    def intern(self, data):
        self.names.update((name.iid, name.str.decode()) for name in data.function_names)
        self.frames.update((frame.iid, self.names[frame.function_name_id]) for frame in data.frames)
        self.stacks.update((stack.iid, tuple(self.frames[iid] for iid in stack.frame_ids))
                           for stack in data.callstacks)

    def follow(self, time, event):
        track, unfinished = self.tracks[event.track_uuid], self.open[event.track_uuid]
        if event.type == COUNTER:
            self.counts.append((time, event.counter_value))
        elif event.type == BEGIN:
            unfinished.append((time, event))
        elif event.type == END:
            start, begin = unfinished.pop()
            assert start <= time
            parent = self.tracks[track.parent_uuid or track.uuid]
            made = Slice(begin.name, len(unfinished), start, time)
            if parent.name == "slowest executions":
                notes = {note.name: note.uint_value for note in begin.debug_annotations}
                self.executions.append((begin.categories[0], made, notes))
            else:
                self.slices[parent.thread.tid, begin.categories[0]].append(made)

    @property
    def running_time(self):
        return sum((end - start) * count
                   for (start, count), (end, _) in zip(self.counts, self.counts[1:]))


@dataclasses.dataclass
class Recording:
    folder: Path
    phases: list  # (tid, op, start, end), by the program's own clock
    profile: Profile
    trace: Trace


def record_phases(folder, *flags):
    outputs = [f"--output={folder}/out.{kind}" for kind in ("pftrace", "pb.gz", "folded", "svg")]
    lines = opscope("record", *flags, *outputs, "--", workload("phases.c", "-g")).stdout
    phases = [(int(tid), op, int(start), int(end))
              for tid, op, start, end in map(str.split, lines.splitlines())]
    assert len(phases) == 6
    return Recording(folder, phases, Profile(folder / "out.pb.gz"), Trace(folder / "out.pftrace"))


@pytest.fixture(scope="module")
@undisturbed
def plain(tmp_path_factory):
    return record_phases(tmp_path_factory.mktemp("plain"))


@pytest.fixture(scope="module")
@undisturbed
def dense(tmp_path_factory):
    """The gaps between ticks are random, so only many add up to about as many periods."""
    return record_phases(tmp_path_factory.mktemp("dense"), "-F", 4999)


@pytest.fixture(scope="module")
@undisturbed
def wall(tmp_path_factory):
    return record_phases(tmp_path_factory.mktemp("wall"), "--wall")


@pytest.fixture(params=["plain", "wall"])
def either(request):
    return request.getfixturevalue(request.param)


def ask(path, questions):
    """The rows for each (columns, rest of the query), from one start of the trace processor."""
    parts = [f"(select hex(json_group_array(json_array({columns}))) from {source}) as {name}"
             for name, (columns, source) in questions.items()]
    csv.field_size_limit(1 << 30)  # a field has all the rows, and each preemption adds some
    answer, = csv.DictReader(io.StringIO(
        run(TRACE_PROCESSOR, "-Q", "select " + ", ".join(parts), path).stdout.strip()))
    return {name: json.loads(bytes.fromhex(rows)) for name, rows in answer.items()}


ERRORS = "name, value", "stats where severity in ('error', 'data_loss') and value > 0"
OF_A_TIMELINE = dict(
    errors=ERRORS,
    samples=("ts, tid, f.name", """perf_sample join thread using (utid)
             join stack_profile_callsite c on c.id = callsite_id
             join stack_profile_frame f on f.id = frame_id"""),
    slices=("tid, category, s.name, depth, ts, ts + dur", """slice s
            join thread_track t on t.id = track_id join thread using (utid)"""),
    counts=("ts, value", """counter join counter_track t on t.id = track_id
            where name = 'running threads'"""),
    threads=("t.name, p.name", "thread t join process p using (upid) where tid > 0"),
    files=("name, build_id", "stack_profile_mapping"),
    waits=("f.name", """slice s join __intrinsic_track_event_callstacks k on s.id = k.slice_id
           join stack_profile_callsite c on c.id = callsite_id
           join stack_profile_frame f on f.id = frame_id where s.name = 'sleeping'"""))
OF_A_PPROF = dict(
    errors=ERRORS,
    sites=("c.id, parent_id, coalesce(f.name, '')",
           "stack_profile_callsite c join stack_profile_frame f on f.id = frame_id"),
    samples=("callsite_id, value", """__intrinsic_aggregate_sample
             join __intrinsic_aggregate_profile p on p.id = aggregate_profile_id
             where sample_type_type = 'cpu'"""))


@pytest.fixture(scope="module")
def answers(plain, wall):
    """By file, and one at a time: a trace processor may unpack itself at its first start."""
    if not TRACE_PROCESSOR:
        pytest.skip("TRACE_PROCESSOR is not set, so nothing was loaded in Perfetto itself")
    questions = {plain.folder / "out.pftrace": OF_A_TIMELINE,
                 wall.folder / "out.pftrace": OF_A_TIMELINE, plain.folder / "out.pb.gz": OF_A_PPROF}
    return {path: ask(path, each) for path, each in questions.items()}


def test_a_trace_starts_as_perfetto_needs(plain):
    clocks, defaults = plain.trace.packets[:2]
    assert clocks.clock_snapshot.primary_trace_clock == 3
    assert defaults.sequence_flags == 1 and defaults.trace_packet_defaults.timestamp_clock_id == 3
    assert {packet.trusted_packet_sequence_id for packet in plain.trace.packets} == {1}


def test_several_outputs_hold_the_same_samples(either):
    stacks = either.profile.by(lambda sample: (sample.labels["tid"], tuple(sample.frames)))
    assert collections.Counter(sample[1:] for sample in either.trace.samples) == +stacks
    assert len(either.trace.samples) > 200
    default = either.profile.types[-1][0]
    folded = (either.folder / "out.folded").read_text().splitlines()
    total = either.profile.total(value=default)
    assert sum(int(line.rpartition(" ")[2]) for line in folded) == total
    share = either.profile.by("op", value=default)["parse"] / total
    drawn = Picture((either.folder / "out.svg").read_text())
    assert drawn["[op] parse"].width / drawn["all"].width == pytest.approx(share, abs=0.002)


def test_samples_bear_the_time_at_which_their_op_was_open(either):
    for tid, op, start, end in either.phases:
        inside = [stack for time, thread, stack in either.trace.samples
                  if thread == tid and start < time < end]
        assert all(stack[:2] == ("[op] request", "[op] " + op) for stack in inside)
        assert op == "wait" or len(inside) > 50


def test_slices_nest_and_lie_where_the_ops_ran(dense):
    period = dense.profile.raw.period
    for tid, op, start, end in dense.phases:
        slices = dense.trace.slices[tid, "op"]
        assert {one.name for one in slices if one.depth == 0} <= {"request", "[op unknown]"}
        own = [one for one in slices if one.name == op]
        assert all(one.depth == 1 and one.end > start and one.start < end + period for one in own)
        sampled = dense.profile.total(lambda s: s.op == op and s.labels["tid"] == tid, "cpu")
        drawn = sum(one.end - one.start for one in own)
        if op == "wait":  # it has a tick or two at most, and sleeps for 1,000 periods
            assert drawn <= LONGEST_GAP * sampled
        else:
            assert drawn == pytest.approx(sampled, rel=0.15)


@pytest.mark.parametrize("is_converted", [False, True], ids=["recorded", "converted"])
def test_the_slowest_executions_are_exact_slices(tmp_path, is_converted):
    saved, path = tmp_path / "p.pb", tmp_path / "p.pftrace"
    launch(saved, "begin 3", "requests 300", options=["-o", path])
    if is_converted:
        opscope("convert", saved, "-o", path)
    trace, timed = Trace(path), figures(saved)
    monotonic, day = (clock.timestamp for clock in trace.packets[0].clock_snapshot.clocks)

    def drawn(category, op):
        return sorted((one.start - monotonic + day, one.end - one.start, notes["tid"], notes["tag"])
                      for kind, one, notes in trace.executions
                      if (kind, one.name, one.depth) == (category, op, 0))

    def listed(executions):
        return sorted((one["start_ns"], one["duration_ns"], one["tid"], one["tag"])
                      for one in executions)

    slowest, overlapping = timed["a request"]["slowest"], timed["task"]["never_ended"]["oldest"]
    assert (len(slowest), len(overlapping)) == (10, 3)
    assert drawn("execution", "a request") == listed(slowest)
    assert drawn("abandoned execution", "task") == listed(overlapping)
    if TRACE_PROCESSOR:
        found = ask(path, dict(errors=ERRORS, slices=(
            "dur, extract_arg(arg_set_id, 'debug.tag')",
            "slice where name = 'a request' and category = 'execution'")))
        assert not found["errors"]
        assert sorted((duration, tag % 2**64) for duration, tag in found["slices"]) == \
            sorted((one["duration_ns"], one["tag"]) for one in slowest)


def test_the_counter_adds_up_to_the_time_that_threads_ran(dense, wall):
    assert dense.trace.running_time == pytest.approx(dense.profile.total(value="cpu"), rel=0.1)
    assert wall.trace.running_time == sum(
        one.end - one.start for slices in wall.trace.slices.values() for one in slices
        if one.name == "running")
    for trace in dense.trace, wall.trace:
        assert {0, 1} <= {count for _, count in trace.counts} <= {0, 1, 2}
        assert trace.counts[-1][1] == 0


def test_states_cover_each_thread_and_agree_with_the_profile(plain, wall):
    assert {category for _, category in plain.trace.slices} == {"op"}
    for tid in {phase[0] for phase in wall.phases}:
        slices = wall.trace.slices[tid, "state"]
        totals = collections.Counter()
        for one in slices:
            totals[one.name] += one.end - one.start
        assert sum(totals.values()) == pytest.approx(slices[-1].end - slices[0].start, rel=0.001)
        expected = wall.profile.by("state", lambda s: s.labels["tid"] == tid, "wall")
        assert totals["sleeping"] == expected["sleeping"] > 150_000_000
        # The profile counts time that a hypervisor took from a running thread as runnable.
        assert totals["running"] > 0.95 * expected["running"]
        assert totals["running"] + totals["runnable"] == expected["running"] + expected["runnable"]


def test_under_wall_an_op_is_one_slice_through_its_waits(wall):
    for tid, op, start, end in wall.phases:
        one, = (one for one in wall.trace.slices[tid, "op"] if one.name == op)
        assert min(one.end, end) - max(one.start, start) > 0.8 * (end - start)


def test_a_recording_with_no_samples_is_still_a_trace(tmp_path):
    opscope("record", "-F", 1, "-o", tmp_path / "out.pftrace", "--", "true")
    trace = Trace(tmp_path / "out.pftrace")
    assert len(trace.samples) <= 1 and trace.packets[0].HasField("clock_snapshot")


def test_a_timeline_is_not_taken_for_a_damaged_profile(plain):
    result = opscope("report", plain.folder / "out.pftrace", check=False)
    assert result.returncode == 1 and "only Perfetto opens" in result.stderr


def test_perfetto_imports_the_timeline_whole_and_with_no_errors(either, answers):
    found = answers[either.folder / "out.pftrace"]
    trace = either.trace
    assert found["errors"] == []
    assert sorted(found["samples"]) == \
        sorted([time, tid, stack[-1]] for time, tid, stack in trace.samples)
    assert sorted(found["slices"]) == \
        sorted([*track, *one] for track, slices in trace.slices.items() for one in slices)
    assert {("request", 0), (ODD_NAME, 1)} <= {tuple(row[2:4]) for row in found["slices"]}
    assert sorted(map(tuple, found["counts"])) == trace.counts
    assert sorted(found["threads"]) == [["helper", "server"], ["server", "server"]]
    program, text = either.profile.raw.mapping[0], either.profile.strings
    assert [text[program.filename], text[program.build_id]] in found["files"]
    assert len(found["waits"]) == sum(row[2] == "sleeping" for row in found["slices"])


def test_perfetto_opens_the_pprof_and_shows_the_ops(plain, answers):
    found = answers[plain.folder / "out.pb.gz"]
    sites = {site: (parent, name) for site, parent, name in found["sites"]}
    shown = collections.Counter()
    for site, value in found["samples"]:
        while site is not None and not sites[site][1].startswith("[op] "):
            site = sites[site][0]
        shown[None if site is None else sites[site][1][len("[op] "):]] += value
    assert found["errors"] == []
    assert shown == plain.profile.by("op", value="cpu") and shown[ODD_NAME] > 0


def warnings_in(path):
    return [packet.track_event.name for packet in Trace(path).packets
            if "warning" in packet.track_event.categories]


@pytest.mark.parametrize("step", [1, 3])
def test_slices_that_do_not_add_up_to_their_ops_time_are_warned_of(tmp_path, step):
    made = Timed(1).ticks(["f"], range(0, 100 * step, step), ["get", "get"], pid=1, tid=1)
    path = tmp_path / "a.pftrace"
    said = opscope("convert", made.save(tmp_path / "a.pb"), "-o", path).stderr
    if step == 1:
        assert not said and not warnings_in(path)
    else:
        [warning] = warnings_in(path)
        assert "'get' has 298 ms of slices for 100 ms" in warning and warning in said


def test_record_warns_of_the_slices_of_a_server_that_wakes_briefly(tmp_path):
    (tmp_path / "brief.c").write_text("""
        #include <opscope.h>
        #include <time.h>
        #include <unistd.h>
        int main(void) {
            while (clock() < CLOCKS_PER_SEC / 4) {
                usleep(300);
                OPSCOPE_NAMED("get");
                for (clock_t start = clock(); clock() < start + 100;);
            }
        }""")
    path = tmp_path / "a.pftrace"
    said = opscope("record", "--wall", "-o", path, "-o", tmp_path / "a.pb.gz", "--",
                   workload(tmp_path / "brief.c")).stderr
    drawn = sum(found.end - found.start for (_, kind), slices in Trace(path).slices.items()
                for found in slices if kind == "op" and found.name == "get")
    ops = report_json(tmp_path / "a.pb.gz", "--sample", "wall", "--op", "get")
    # On a busy machine the op mostly waits for a CPU, which the slices do show.
    is_far = abs(drawn - ops["total"]) > max(ops["total"] / 4, 10e9 / 997)
    warnings = [text for text in warnings_in(path) if "'get' has" in text]
    assert len(warnings) == is_far and all(warning in said for warning in warnings)
