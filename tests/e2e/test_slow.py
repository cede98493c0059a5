"""`opscope slow`: on the example server, against its own clock; and on made profiles."""
import collections
import json
import statistics

import pytest

from disturbances import undisturbed
from harness import BUILD, ENV, opscope
from made_profiles import PERIOD, Builder, Placed
from probed import NO_BUDGET
from profiles import Profile
from reports import by_name, report, row
from test_latency import launch
from test_wall import stolen

MS = 10**6
DEFAULT_ROWS = 15
Request = collections.namedtuple("Request", "id took lookup load render_cpu")
BREAKDOWNS = ["causes", "by_inner_op", "by_function", "by_state", "by_wait"]


def slow(*arguments):
    return opscope("slow", *arguments, env={**ENV, "COLUMNS": "140"}).stdout


def slow_json(*arguments):
    return json.loads(slow("--json", *arguments))["ops"]


def extra(rows, **fields):
    return sum(one["extra_ns"] for one in rows if fields.items() <= one.items())


def serve(folder, requests, *flags):
    """Returns the profile's path, the log, and the most ns that the host stole from one request."""
    before = stolen()
    opscope("record", "--wall", *flags, "-o", folder / "p.pb.gz", "--",
            BUILD / "examples/item_server", requests, folder / "log")
    stolen_ns = (stolen() - before) * 1e9
    log = [Request(*map(int, line.split())) for line in (folder / "log").read_text().splitlines()]
    longest_delay = max(one.took - one.lookup - one.load - one.render_cpu for one in log)
    return folder / "p.pb.gz", log, min(stolen_ns, longest_delay)


def assert_explained(found, but_for, stolen_ns):
    """Stolen time is shared among all of a thread's samples, so the slow executions lack it."""
    allowed = but_for * found["gap_ns"]
    assert -allowed < found["unexplained"]["extra_ns"] < \
        allowed + stolen_ns / found["slow"]["count"]


@pytest.fixture(scope="module")
@undisturbed
def served(tmp_path_factory):
    return serve(tmp_path_factory.mktemp("slow"), 8000, "-F", 2999)


def test_the_three_planted_causes_have_their_true_sizes(served):
    path, log, _ = served
    [found] = slow_json(path, "--slower-than", "1ms")

    def truth(field):
        return statistics.mean(getattr(one, field) for one in log if one.took > MS) - \
            statistics.mean(getattr(one, field) for one in log if one.took <= MS)

    causes, slack = found["causes"], truth("took") / 40
    assert found["gap_ns"] == pytest.approx(truth("took"), rel=0.05)
    assert extra(causes, function="render", kind="same_code") == \
        pytest.approx(truth("render_cpu"), rel=0.25)
    assert extra(found["by_inner_op"], inner_ops=["load"]) == \
        pytest.approx(truth("load"), rel=0.1, abs=slack)
    assert extra(causes, inner_ops=["load"], function="read_store", woken_by="[timer]") > \
        0.9 * 5 * MS * 40 / found["slow"]["count"]
    # The server's clock cannot tell the wait for the lock from the wait for a CPU that follows.
    locked = extra(causes, function="lookup", reason="lock", woken_by="refresh")
    queued = extra(found["by_function"], function="lookup", kind="runnable")
    assert locked > slack and locked + queued == pytest.approx(truth("lookup"), rel=0.1, abs=slack)


def test_the_text_names_those_and_not_the_look_alike(served):
    text = slow(served[0], "--slower-than", "1ms")
    assert "lookup: waiting for refresh (lock)" in text and "(unexplained)" in text
    # On a busy machine these two can be under 1% of the gap, and then have no row by default.
    every_row = slow(served[0], "--slower-than", "1ms", "-n", 0)
    [found] = slow_json(served[0], "--slower-than", "1ms")
    for cause, fields in [
            ("render: the same code, ", {"function": "render", "kind": "same_code"}),
            ("[op] load > read_store: waiting for [timer] (sleep)", {"woken_by": "[timer]"})]:
        assert cause in every_row
        assert cause in text or extra(found["causes"][:DEFAULT_ROWS], **fields) < \
            found["gap_ns"] / 99
    assert "compact" not in text and "compact" in report(served[0])


def test_each_breakdown_adds_up_to_the_gap_largest_first(served):
    path, _, stolen_ns = served
    [found] = slow_json(path)
    assert_explained(found, 1 / 8, stolen_ns)
    for key in BREAKDOWNS:
        extras = [one["extra_ns"] for one in found[key]]
        assert extras == sorted(extras, reverse=True)
        assert sum(extras) + found["unexplained"]["extra_ns"] == \
            pytest.approx(found["gap_ns"], abs=len(extras) + 1)
        assert found[key][0]["low_ns"] < extras[0] < found[key][0]["high_ns"]


def test_one_request_is_explained_alone(served):
    path, log, _ = served

    def share_of_waiting(execution):
        request = log[execution["tag"] - 1]
        return (request.lookup + request.load) / request.took

    # The very slowest may have been running when the host stole its CPU, and that time is shared
    # among all the thread's samples.
    worst = max(slow_json(path)[0]["slowest"], key=share_of_waiting)
    [found] = slow_json(path, "--tag", worst["tag"])
    assert found["slow"] == {"count": 1, "mean_ns": worst["duration_ns"]}
    assert sum(one["slow_ns"] for one in found["by_wait"] if one["woken_by"] == "refresh") <= \
        log[worst["tag"] - 1].lookup
    assert sum(one["slow_ns"] for one in found["causes"]) == \
        pytest.approx(worst["duration_ns"], rel=0.2, abs=8 * MS)


def test_merged_files_give_the_same_averages(served):
    [once], [twice] = slow_json(served[0]), slow_json(served[0], served[0])
    assert twice["slow"] == {**once["slow"], "count": 2 * once["slow"]["count"]}
    # Not by cause: twice the ticks can be enough to call a rare function other code.
    for key, field in ("by_inner_op", "inner_ops"), ("by_state", "state"):
        for one in once[key]:
            assert extra(twice[key], **{field: one[field]}) == one["extra_ns"]


def test_a_probed_call_is_explained_as_the_timed_op_that_fills_it(tmp_path):
    path, _, stolen_ns = serve(tmp_path, 2000, *NO_BUDGET, "--op-call", "handle")
    found = by_name(slow_json(path, "--slower-than", "1ms"))
    call, timed = found["handle"], found["GET /item"]

    def slept(op, *inner_ops):
        return op["slow"]["count"] * sum(
            one["slow_ns"] for one in op["causes"]
            if one["inner_ops"] == list(inner_ops) and one["reason"] == "sleep")

    assert call["count"] == 2000
    assert slept(call, "GET /item", "load") == pytest.approx(slept(timed, "load"), rel=0.01)
    assert slept(timed, "load") > 0.8 * 10 * 5 * MS
    assert_explained(call, 1 / 4, stolen_ns)


def test_the_report_points_to_it(served):
    assert f"opscope slow {served[0]}" in report(served[0], width=400)
    assert f"opscope slow --max-size 1G {served[0]}" in \
        report("--max-size", "1G", served[0], width=400)


def test_a_recording_points_to_it_only_if_it_has_timed_ops(tmp_path):
    path = tmp_path / "p.pb.gz"
    assert f" slow {path}" in opscope("record", "-o", path, "--", BUILD / "examples/item_server",
                                      50, tmp_path / "log").stderr
    assert f" slow {path}" not in opscope("record", "-o", path, "--", "true").stderr


def test_a_nested_timed_op_is_explained_by_its_own_durations(tmp_path):
    launch(tmp_path / "p.pb", "stages 400", options=["--wall"])
    outer, inner = slow_json(tmp_path / "p.pb", "--slower-than", "5ms")
    assert (outer["name"], inner["name"]) == ("job", "stage")
    for found, inner_ops, naps in (outer, ["stage"], 10), (outer, [], 20), (inner, [], 10):
        slept = sum(one["slow_ns"] for one in found["causes"]
                    if one["inner_ops"] == inner_ops and one["reason"] == "sleep")
        assert 0.98 * naps * 6 * MS < slept * found["slow"]["count"] < 3 * naps * 6 * MS


def test_the_files_of_a_rotation_are_explained_together(tmp_path):
    launch(tmp_path / "%s.pb.gz", "stages 2000", options=["--wall", "--interval", "300ms"])
    [found] = slow_json(tmp_path, "--op", "job", "--slower-than", "5ms")
    files = len(list(tmp_path.iterdir()))
    slept = sum(one["slow_ns"] for one in found["by_state"] if one["state"] == "sleeping")
    assert files > 1 and found["count"] == 2000
    assert slept * found["slow"]["count"] > 0.98 * (150 - 3 * files) * 6 * MS


def test_a_time_range_chooses_whole_files_and_says_so(tmp_path):
    first, second = tmp_path / "a.pb", tmp_path / "b.pb"
    launch(first, "stages 40")
    launch(second, "stages 80")
    between = f"{Profile(first).raw.duration_nanos // MS + 2}ms"
    for options, count, is_widened in [(["--from", between], 80, False),
                                       (["--to", between], 40, False),
                                       (["--from", "1ms", "--to", "2ms"], 40, True)]:
        found = json.loads(slow("--json", "--op", "job", *options, tmp_path))
        assert found["ops"][0]["count"] == count
        assert ("widened to whole files" in str(found["warnings"])) == is_widened


def made(tmp_path, samples, logged=10, wall=False, still_open="0,0", runtime="native"):
    """990 executions of 1 ms and 10 of 21 ms. A sample is (frames, ms, is slow, labels), and None
    for slow stands for an execution that was open."""
    types = [("samples", "count"), ("cpu", "nanoseconds")] + [("wall", "nanoseconds")] * wall
    profile, kinds = Builder(types), {True: f"1,{21 * MS}", False: "0,0", None: "3,1"}
    for frames, ms, is_slow, labels in samples:
        ticks = ms if labels.get("state", "running") == "running" else 0
        profile.add(frames, [ticks, ticks * PERIOD, ms * PERIOD][:len(types)], ["get"], **labels)
        profile.raw.sample[-1].opscope_executions = profile.string(f"1;{kinds[is_slow]},0,0 get")
    profile.fact("latency",
                 f"1,7,0,{1200 * MS},2,{MS},990,{20 * MS},10,1000,0,{still_open},0,0 get", 1000)
    profile.fact("runtime", runtime, 1000)
    profile.fact("logged", f"1,{21 * MS},{logged},{21 * MS * logged} get", logged)
    (tmp_path / "made.pb").write_bytes(profile.raw.SerializeToString())
    return tmp_path / "made.pb"


def test_more_of_the_same_code_is_told_from_other_code_though_they_share_a_helper(tmp_path):
    path = made(tmp_path, [(["main", "parse", "copy"], 792, False, {}),
                           (["main", "render", "copy"], 198, False, {}),
                           (["main", "parse", "copy"], 8, True, {}),
                           (["main", "render", "copy"], 102, True, {}),
                           (["main", "rehash", "copy"], 60, True, {})])
    [found] = slow_json(path)
    assert [(one["function"], one["kind"], round(one["extra_ns"] / MS))
            for one in found["causes"]] == \
        [("render", "same_code", 10), ("rehash", "other_code", 6), (None, "same_code", 0)]
    assert round(found["unexplained"]["extra_ns"] / MS) == 4 and not found["by_state"]
    text = slow(path)
    assert row(text, "render: the same code, 51 times as much")[2] == "50%"
    assert "record with --wall" in " ".join(text.split())


def test_a_queue_for_a_lock_is_charged_to_the_op_at_its_head(tmp_path):
    waiting = {"state": "sleeping", "opscope.woken_by": "get", "opscope.wait_chain": "refresh"}
    samples = [(["main", "find", "pthread_mutex_lock"], 200, True, waiting),
               (["main"], 990, False, {"state": "running"})]
    [found] = slow_json(made(tmp_path, samples, wall=True))
    assert [found["causes"][0][key] for key in ("function", "reason", "woken_by")] == \
        ["find", "lock", "refresh"]


def test_what_pythons_interpreter_does_is_named_after_the_python_function(tmp_path):
    def inside(name):
        return Placed(name, mapping="/usr/lib/libpython3.13.so.1.0")

    def woken_by(waker):
        return {"state": "sleeping", "opscope.woken_by": waker}

    view, other, running = Placed("run", "/a/view.py"), Placed("run", "/a/db.py"), \
        {"state": "running"}
    path = made(tmp_path, [
        ([view, inside("object_str")], 990, False, running),
        ([view, inside("_PySemaphore_Wait"), "sem_wait"], 80, True, woken_by("refresh")),
        ([other, inside("_PySemaphore_Wait"), "sem_wait"], 50, True, woken_by("refresh")),
        ([view, Placed("scan", mapping="/usr/lib/python3.13/lib-dynload/_json.so"),
          inside("list_sort")], 40, True, running),
        ([view, Placed("[waiting for the GIL]"), inside("take_gil"), "pthread_cond_timedwait"],
         20, True, woken_by("[timer]")),
        ([view, inside("cfunction_call"), "deflate"], 10, True, running)], wall=True)
    [found] = slow_json(path)
    assert [(one["function"], one["file"], one["reason"]) for one in found["causes"]] == [
        ("run", "/a/view.py", "condition"), ("run", "/a/db.py", "condition"),
        ("run", "/a/view.py", None), ("run", "/a/view.py", "gil"), ("deflate", None, None)]
    assert row(slow(path), "run (view.py): waiting for the GIL")


def test_a_wait_in_a_jvm_is_named_after_the_programs_own_method(tmp_path):
    def java(*names):
        return [Placed(name, mapping="[jit]") for name in names]

    asleep, park = {"state": "sleeping"}, ["os::PlatformEvent::park", "pthread_cond_wait"]
    path = made(tmp_path, [
        (["main"], 990, False, {"state": "running"}),
        ([*java("void a.App.run()", "int a.Cache.get(int, long)", "monitorenter Runtime1 stub"),
          *park], 90, True, asleep),
        ([*java("void a.Store.read()", "void java.lang.Thread.sleep(long)"), "JVM_Sleep", *park],
         70, True, asleep),
        ([*java("void a.App.run()", "Interpreter"), "JVM_Sleep", *park], 50, True, asleep)],
        wall=True)
    assert [one["function"] for one in slow_json(path)[0]["causes"][:3]] == \
        ["int a.Cache.get(int, long)", "void a.Store.read()", "JVM_Sleep"]


def test_a_wait_in_go_is_named_after_the_caller_of_the_standard_library(tmp_path):
    asleep, call = {"state": "sleeping"}, ["syscall.Syscall", "internal/runtime/syscall.Syscall6"]
    path = made(tmp_path, [
        (["main.main"], 990, False, {"state": "running"}),
        (["main.save", "os.(*File).Sync", "internal/poll.(*FD).Fsync", *call], 90, True, asleep),
        (["main.main", "a.org/os.Lock", "golang.org/x/sys/unix.Flock", *call], 70, True, asleep),
        (["runtime.goexit", "os.(*File).Close", *call], 50, True, asleep)], wall=True)
    assert [one["function"] for one in slow_json(path)[0]["causes"][:3]] == \
        ["main.save", "a.org/os.Lock", call[-1]]


@pytest.mark.parametrize("library, reason", [
    (["std::mutex::lock", "__gthread_mutex_lock", "pthread_mutex_lock"], "lock"),
    (["std::__atomic_futex_unsigned_base::_M_futex_wait_until", "syscall"], "other"),
    (["std::sync::poison::mutex::Mutex<T>::lock",
      "<std::sys::sync::mutex::futex::Mutex>::lock_contended", "syscall"], "lock"),
    (["<&mut std::fs::File as std::io::Read>::read", "read"], "read"),
    (["std::thread::spawn", "core::ops::function::FnOnce::call_once", "nanosleep"], "sleep")])
def test_a_wait_in_cpp_or_rust_is_named_after_the_caller_of_the_standard_library(
        tmp_path, library, reason):
    own = "<shop::Cart as std::io::Read>::read"
    path = made(tmp_path, [(["main"], 990, False, {"state": "running"}),
                           (["main", own, *library], 200, True, {"state": "sleeping"})], wall=True)
    cause = slow_json(path)[0]["causes"][0]
    assert (cause["function"], cause["reason"]) == (own, reason)


def test_a_gap_that_no_sample_saw_gets_advice_on_awaits_and_no_empty_tables(tmp_path):
    path = made(tmp_path, [(["main"], 990, False, {}), (["main"], 10, True, {})])
    assert "timed op around each await" in " ".join(slow(path).split())
    assert "by function" not in slow(path) and "by function" in slow(path, "-n", 0)


@pytest.mark.parametrize("still_open, advice", [
    ("0,0", "before the file in which"), (f"1,1,{200 * MS},0,0,0", "most likely spent waiting")])
def test_cpu_time_in_an_earlier_file_is_not_taken_for_waiting(tmp_path, still_open, advice):
    samples = [(["main"], 990, False, {}), (["main"], 10, True, {}), (["main"], 200, None, {})]
    [found] = slow_json(made(tmp_path, samples, still_open=still_open))
    assert advice in found["warnings"][0]


def test_a_gap_in_go_gets_advice_on_parked_goroutines(tmp_path):
    samples = [(["main"], 990, False, {}), (["main"], 10, True, {})]
    [found] = slow_json(made(tmp_path, samples, runtime="go"))
    assert "spent parked" in found["warnings"][0]


@pytest.mark.parametrize("runtime", ["python", "native"])
def test_only_a_gap_in_python_gets_advice_on_slow_clients(tmp_path, runtime):
    running = {"state": "running"}
    samples = [(["main"], 990, False, running), (["main"], 10, True, running)]
    [found] = slow_json(made(tmp_path, samples, wall=True, runtime=runtime))
    assert "which await" in found["warnings"][0]
    assert ("slow client" in found["warnings"][0]) == (runtime == "python")


def test_slow_executions_that_were_not_logged_are_warned_of(tmp_path):
    [found] = slow_json(made(tmp_path, [(["main"], 990, False, {})], logged=4))
    assert found["slow"]["count"] == 4
    assert any(text.startswith("6 more executions") for text in found["warnings"])


def test_an_op_with_no_slow_execution_says_so(tmp_path):
    assert "nothing to compare" in slow(made(tmp_path, []), "--slower-than", "1s")


@pytest.mark.parametrize("options, message", [
    (["--op", "put"], "timed ops in the profile: get"),
    (["--tag", 9], "none of the slowest executions has the tag 9"),
    (["--slower-than", "p"], "--slower-than cannot be")])
def test_what_is_not_there_is_refused_with_what_is(tmp_path, options, message):
    result = opscope("slow", made(tmp_path, []), *options, check=False)
    assert result.returncode in (1, 2) and message in result.stderr


def test_a_profile_without_timed_ops_is_told_how_to_get_them(tmp_path):
    (tmp_path / "p.folded").write_text("main 1\n")
    assert "OPSCOPE_TIMED" in opscope("slow", tmp_path / "p.folded", check=False).stderr
