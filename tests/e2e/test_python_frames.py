"""Python frames, in each version, against the stacks that Python itself reports."""
import functools
import json
import re
import sys
import sysconfig
from pathlib import Path

import pytest

import harness
from disturbances import undisturbed
from harness import ENV, opscope, run, running, workload
from made_profiles import Builder, Placed
from profiles import Profile
from python_checks import (CASES, GIL, STEPS, UNKNOWN, assert_stacks_are_pythons_own, names,
                           outside, said)
from python_package import VERSIONS, WEB_PYTHON, find_python
from reports import by_name, report, report_json, row
from targets import attached, await_ready, finish, stopped
from test_containers import CONTAINER, only_child
from test_doctor import findings

EVAL = "_PyEval_EvalFrameDefault"


def installed(version):
    return find_python(version) or pytest.skip(f"Python {version} is not installed")


@pytest.fixture(params=VERSIONS)
def python(request):
    return installed(request.param)


def record(*arguments, **options):
    return harness.record("--no-dwarf", *arguments, **options)


def record_released(target, *flags):
    """Attaches to a workload that is at a "wait", and records it to its end."""
    with attached("--no-dwarf", "-p", target.pid, *flags) as loader:
        output = target.communicate("\n")[0]
        profile = finish(loader)
    profile.stdout = output
    return profile


@functools.cache
@undisturbed
def record_cases(python):
    with running(python, CASES, "ready", "wait", *STEPS, "churn") as target:
        return record_released(target)


def test_names_files_and_lines_are_those_of_pythons_own_stack(python):
    profile = record_cases(python)
    assert_stacks_are_pythons_own(profile, profile.stdout)
    # The forked child frees its memory, frames and all, under os._exit().
    unknown = profile.total(lambda s: UNKNOWN in s.frames and "do_exit" not in s.frames)
    assert unknown <= 0.01 * profile.total()
    assert not [warning for warning in profile.warnings if "Python" in warning]


def test_the_innermost_frame_is_on_the_lines_that_take_the_time(python):
    first = CASES.read_text().splitlines().index("        for number in range(500):") + 1
    lines = record_cases(python).by(lambda s: s.python[-1][2], lambda s: names(s)[-1:] == ["spin"])
    assert lines[first] and lines[first + 1]
    assert lines[first] + lines[first + 1] > 0.7 * sum(lines.values())


def test_python_frames_stand_among_native_ones_in_the_place_of_the_loops(python):
    profile = record_cases(python)
    assert not profile.total(lambda s: any(EVAL in frame for frame in s.frames))
    keys = [s for s in profile.samples if "spin" in names(s) and "as_key" in names(s)]
    assert keys
    for sample in keys:
        assert sample.has("_start", "Py_RunMain", "<module>", "callback", "as_key", "burn", "spin")
        between = sample.frames[sample.frames.index("callback") + 1:sample.frames.index("as_key")]
        # Debian's is stripped.
        assert len(between) >= 2 and (python == sys.executable or "sort" in "".join(between))


def test_code_that_has_released_the_gil_is_under_its_python_caller(python):
    def is_hashing(sample):
        """Once the script has ended, Python and then exit() call the library to free its memory."""
        return sample.has("PyEval_EvalCode") and any("libcrypto" in file for file in sample.files)

    callers = record_cases(python).by(lambda s: tuple(names(s)[-3:]), is_hashing)
    assert list(callers) == [("without_gil", "burn", "digest")] and callers.total() >= 15


def test_code_that_is_freed_and_replaced_never_gets_anothers_name(python):
    made = [s for s in record_cases(python).samples if outside(s, "spin") and "churn" in names(s)]
    assert sum(sample.count for sample in made) >= 100
    for sample in made:
        (_, _, kind), (name, file, line) = outside(sample, "spin")[-2:]
        assert (file, line) == (f"<kind {kind}>", 2) and name in ("same", f"made{kind}")


def test_waits_have_python_frames_and_the_gil_is_named(python, tmp_path):
    with running(python, CASES, "ready", "sleeper", "ready", "wait", "contention") as target:
        asleep, = said(target.stdout.readline(), "asleep")
        await_ready(target)
        profile = record_released(target, "--wall")
    napping = max((s for s in profile.samples if "nap" in names(s)), key=lambda s: s.values["wall"])
    assert napping.python == asleep and napping.labels["state"] == "sleeping"
    assert not profile.total(lambda s: GIL in s.frames and "nap" in names(s), "wall")

    def blocked(sample):
        return sample.labels["state"] == "sleeping" and "contend" in names(sample)

    (tmp_path / "p.pb.gz").write_bytes(profile.data)
    reasons = report_json(tmp_path / "p.pb.gz")["waits"][0]["blocked_in"]
    for_gil = profile.total(lambda s: blocked(s) and s.has("contend", "spin", GIL), "wall")
    if re.search(r"\dt/", str(python)):
        assert "gil" not in reasons
    else:
        assert for_gil > 0.9 * profile.total(blocked, "wall") and for_gil > 0.05e9
        assert reasons["gil"] >= for_gil
    assert report_json(tmp_path / "p.pb.gz", "--python")["waits"][0]["blocked_in"] == reasons


def test_a_launched_command_has_them_and_an_option_keeps_the_loops_frames_too():
    profile = record("--eval-frames", "--", sys.executable, CASES, *STEPS)
    # In a stripped interpreter, the loop's cold part has no name.
    kept = profile.total(lambda s: s.has(EVAL, "<module>", "callback", EVAL, "as_key", "spin"))
    assert kept > profile.total(lambda s: s.has("as_key", "spin")) / 2


@pytest.mark.parametrize("mode", ["copy", "fp"])
def test_they_do_not_depend_on_how_native_frames_are_unwound(mode):
    with running(sys.executable, CASES, "ready", "wait", "callback", "generators") as target:
        profile = record_released(target, "--unwind", mode)
    assert_stacks_are_pythons_own(profile, profile.stdout, 2)


def test_a_process_that_is_gone_before_its_samples_are_read_keeps_its_names():
    with running(sys.executable, CASES, "ready", "wait", "methods", "fork") as target, \
            attached("--no-dwarf", "-p", target.pid) as loader:
        with stopped(loader):
            output = target.communicate("\n")[0]
        assert_stacks_are_pythons_own(finish(loader), output, 3)


def test_a_stack_that_is_too_deep_keeps_its_inner_frames_and_says_so():
    with running(sys.executable, CASES, "ready", "wait", "too_deep") as target:
        profile = record_released(target)
    stacks = {tuple(names(s)) for s in profile.samples if "spin" in names(s)}
    assert stacks == {(UNKNOWN, *["recurse"] * 997, "burn", "spin")}
    assert any(UNKNOWN in warning for warning in profile.warnings)


@pytest.mark.alone
def test_slow_samples_do_not_add_to_the_share_of_a_deep_stack_and_are_warned_of():
    profile = record("-F", 8000, "--", sys.executable, harness.WORKLOADS / "python_depths.py")
    is_deep = profile.by(lambda s: len(s.python) > 900, lambda s: "count" in names(s))
    # The slack is for ticks that are not quite random, and the caches that a sample displaces.
    harness.assert_share(is_deep[True], is_deep.total(), 0.5, slack=0.05)
    assert any("slow samples" in warning for warning in profile.warnings)
    # Had they made the kernel pause the timers again and again, most ticks would not have come.
    rate = profile.facts("rate")
    assert rate["overruns"] > 0 and rate["ticks"] + rate["overruns"] > 8000 * rate["ns"] / 1e9 / 2


@pytest.mark.parametrize("version", ["3.9", "3.14"])
def test_a_stripped_interpreter_in_a_container_is_read_from_outside(version, tmp_path):
    python = installed(version)
    run("strip", "-o", tmp_path / "stripped", python)
    script = f'mount --bind {tmp_path}/stripped {python}; exec {python} "$@"'
    with running(*CONTAINER, "sh", "-ec", script, "sh", CASES, "ready", "wait", *STEPS) as box, \
            attached("--no-dwarf", "-p", only_child(box.pid)) as loader:
        output = box.communicate("\n")[0]
        profile = finish(loader)
    assert_stacks_are_pythons_own(profile, output)
    assert profile.total(lambda s: any("+0x" in frame for frame in s.user)) > profile.total() / 2
    for sample in filter(lambda s: s.has("as_key", "spin"), profile.samples):
        assert sample.has("PyEval_EvalCode", "<module>", "callback", "as_key")


@pytest.mark.parametrize("version, keys", [("3.10", 0), ("3.14", 40)])
def test_a_libpython_that_is_loaded_later_is_found_whatever_pthread_key_it_gets(version, keys):
    home = Path(installed(version)).parents[1]
    host = workload("python_host.c", "-ldl", library=[])
    with running(host, home / "lib" / f"libpython{version}.so", keys, CASES, "ready", "wait",
                 "thread", "fork", env={**ENV, "PYTHONHOME": home}) as target:
        profile = record_released(target)
    assert_stacks_are_pythons_own(profile, profile.stdout, 2)


@pytest.mark.parametrize("version", ["3.9", "3.12", "3.14"])
def test_an_idle_subinterpreter_does_not_hide_the_main_one(version):
    python = installed(version)
    with running(python, CASES, "subinterpreter", "ready", "wait", "callback") as target:
        profile = record_released(target)
    assert_stacks_are_pythons_own(profile, profile.stdout, 1)


def test_a_static_interpreter_has_them_unless_it_is_stripped_which_gets_a_warning(tmp_path):
    library = Path(sysconfig.get_config_var("LIBPL"), sysconfig.get_config_var("LIBRARY"))
    others = sysconfig.get_config_var("LOCALMODLIBS").split()
    if not library.exists() or not all(each.startswith("-") for each in others):
        pytest.skip(f"{library} is not installed, or needs files of Python's own build")
    program = workload("python_host.c", "-DLINKED", "-static", library=[library, *others, "-lm"])
    run("strip", "-o", tmp_path / "stripped", program)
    script = "import time\ndef spin():\n while time.process_time() < 0.3: sum(range(999))\n" \
        "print('ready', flush=True); input(); spin()"
    profiles = []
    for each in program, tmp_path / "stripped":
        with running(each, "-Sc", script, env={**ENV, "PYTHONHOME": sys.base_prefix}) as target:
            profiles.append(record_released(target))
    named, stripped = profiles
    assert named.total(lambda s: s.has("Py_BytesMain", "<module>", "spin")) > 0.8 * named.total()
    assert not named.total(lambda s: EVAL in s.frames)
    assert stripped.total() and not stripped.total(lambda s: s.python)
    assert any("a Python that is stripped and exports no names" in w for w in stripped.warnings)


def test_a_greenlet_has_its_own_frames_and_the_warning_names_it():
    script = "import greenlet, time\ndef spin():\n while time.process_time() < 0.3: pass\n" \
        "print('ready', flush=True); input(); greenlet.greenlet(spin).switch()"
    with running(WEB_PYTHON, "-c", script) as target:
        profile = record_released(target)
    assert set(profile.by(lambda s: tuple(names(s)), lambda s: "spin" in names(s))) == \
        {(UNKNOWN, "spin")}
    assert any(UNKNOWN in warning and "greenlet" in warning for warning in profile.warnings)


def test_an_unknown_version_gets_a_warning_and_native_frames():
    program = workload("python_host.c", "-DVERSION=0x036300f0", "-rdynamic", library=[])
    profile = record("--", program)
    assert profile.total(lambda s: s.has("_start", EVAL)) >= 30
    assert not profile.total(lambda s: s.python)
    assert "only the native frames of Python 3.99" in profile.stderr


def test_top_names_running_and_sleeping_functions_in_every_snapshot():
    with running(sys.executable, CASES, "ready", "sleeper", "forever") as target:
        target.stdout.readline()
        text = opscope("top", "-p", target.pid, "--wall", "-i", "300ms", "-n", 3).stdout
    assert "spin (python_cases.py)" in text.split("CPUs over")[-1]


def test_top_can_show_python_alone():
    with running(sys.executable, CASES, "ready", "sleeper", "forever") as target:
        target.stdout.readline()
        text = opscope("top", "-p", target.pid, "--python", "-i", "300ms", "-n", 3).stdout
    names = [line.split(None, 3)[3] for line in text.split("function\n")[-1].splitlines()
             if re.match(r" *[\d.]+% +[\d.]+% ", line)]
    assert "spin (python_cases.py)" in names and "Py_RunMain" not in names


def test_each_file_of_a_rotation_has_the_frames_of_a_long_wait(tmp_path):
    with running(sys.executable, CASES, "ready", "sleeper", "forever") as target:
        asleep, = said(target.stdout.readline(), "asleep")
        opscope("record", "--no-dwarf", "--wall", "-p", target.pid, "--interval", "300ms",
                "-d", "900ms", "-o", tmp_path / "%H%M%S.pb.gz")
    profiles = [Profile(path) for path in tmp_path.glob("*.pb.gz")]
    assert len(profiles) >= 2
    assert all(profile.total(lambda s: s.python == asleep, "wall") for profile in profiles)


def test_a_saved_stream_replays_with_the_same_frames(tmp_path):
    with running(sys.executable, CASES, "ready", "wait", "methods") as target:
        live = record_released(target, "--save-stream", tmp_path / "stream")
    assert_stacks_are_pythons_own(record("--replay", tmp_path / "stream"), live.stdout, 2)


def test_the_readers_tell_functions_of_one_name_apart_by_their_files(tmp_path, show):
    path = tmp_path / "p.pb.gz"
    path.write_bytes(record_cases(sys.executable).data)
    files = [function["file"] for function in report_json(path, "-n", 0)["functions"]
             if function["name"] == "same"]
    assert sorted(files) == [f"<kind {kind}>" for kind in range(2, 9)]
    assert row(report(path), "spin (python_cases.py)")
    assert re.search(r"python_cases.py:\d+ +number \* number", report(path, "--function", "spin"))
    page = show(path)
    assert "python" in page.text("#legend") and "spin (python_cases.py)" in page.text("body")


def test_an_installed_packages_files_go_by_their_path_in_it(tmp_path):
    def save(name, folder):
        made = Builder()
        for count, file in enumerate(["starlette/routing.py", "fastapi/routing.py"], 1):
            made.add([Placed("app", f"{folder}/{file}")], count)
        return made.save(tmp_path / name)

    old = save("old.pb", "/v1/lib/python3.11/site-packages")
    new = save("new.pb", "/usr/lib/python3/dist-packages")
    rows = json.loads(opscope("diff", "--json", old, new).stdout)["functions"]
    assert {one["name"]: one["value"]["change"] for one in rows} == \
        {"app (starlette/routing.py)": 0, "app (fastapi/routing.py)": 0}
    assert "In /usr/lib/python3/dist-packages/fastapi/routing.py" in \
        report(new, "--function", "app (fastapi/routing.py)")


def test_python_alone_gives_native_time_to_its_caller(tmp_path):
    whole, path = record_cases(sys.executable), tmp_path / "p.pb.gz"
    path.write_bytes(whole.data)
    opscope("convert", "--python", path, "-o", tmp_path / "alone.pb.gz")
    assert Profile(tmp_path / "alone.pb.gz").by(lambda s: tuple(s.frames)) == whole.by(
        lambda s: tuple(names(s) or s.frames))
    assert "With --python" in report(path) and "With --python" not in report(path, "--python")
    digest = by_name(report_json(path, "--python")["functions"])["digest"]
    assert digest["self"] == digest["total"]
    assert "digest (python_cases.py): " in report(path, "--function", "digest (python_cases.py)")


def test_doctor_names_the_version(python):
    with running(python, CASES, "ready", "wait") as target:
        version = run(python, "-c", "import sys; print(*sys.version_info[:2], sep='.')").stdout
        (verdict, text), = findings(opscope("doctor", "-p", target.pid, "--no-dwarf"), "Python")
    assert verdict == "ok" and f"Python {version.strip()}," in text
