"""The JVM binding, and Java frames, on each HotSpot that is installed."""
import contextlib
import glob
import os
import re
import shutil
import signal
import socket
import tempfile
from pathlib import Path

import pytest

from harness import BUILD, ENV, WORKLOADS, assert_share, record, run, running, wait_until
from reports import by_name, report_json
from test_slow import extra, slow_json

FRAMES = "-XX:+PreserveFramePointer"
NO_INLINING = ["-XX:CompileCommand=quiet", "-XX:CompileCommand=dontinline,JavaCases::*"]
INNER = "inner 😀"


def version_of(java):
    return int(re.search(r'JAVA_VERSION="(\d+)', (java.parents[1] / "release").read_text())[1])


def find_javas():
    found = {Path(path).resolve() for path in [shutil.which("java"),
                                               *glob.glob("/usr/lib/jvm/*/bin/java")] if path}
    by_version = {version_of(java): java for java in found if version_of(java) >= 17}
    return {version: by_version[version] for version in {min(by_version), max(by_version)}}


JAVAS = find_javas()
OLDEST, NEWEST = JAVAS[min(JAVAS)], JAVAS[max(JAVAS)]
each_java = pytest.mark.parametrize("java", JAVAS.values(), ids=map(str, JAVAS))


@pytest.fixture(scope="module")
def classes():
    """A class path that any user can read."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        jar = shutil.copy(BUILD / "opscope.jar", folder)
        run("javac", "--release", 17, "-encoding", "UTF-8", "-cp", jar, "-d", folder,
            WORKLOADS / "JavaCases.java")
        yield f"{jar}:{folder}"


def command(java, classes, *flags):
    return [java, "--enable-native-access=ALL-UNNAMED", "-XX:+UseSerialGC", "-XX:-UsePerfData",
            *flags, "-cp", classes, "JavaCases"]


def remove_files_of(pid):
    for name in (f"perf-{pid}.map", f".java_pid{pid}", f".attach_pid{pid}"):
        Path("/tmp", name).unlink(missing_ok=True)


def launch(*words, flags=()):
    profile = record(*flags, "--", *words)
    for pid in profile.by("pid"):
        remove_files_of(pid)
    return profile


@contextlib.contextmanager
def busy_jvm(*words, **options):
    with running(*words, "ready", "forever", **options) as target:
        Path(f"/tmp/perf-{target.pid}.map").unlink(missing_ok=True)  # from the PID's earlier owner
        try:
            yield target
        finally:
            remove_files_of(target.pid)


def record_until(is_wanted, target, *arguments):
    """The first profile with such a sample: the JVM may be slow to compile."""
    def attempt():
        profile = record("-p", target.pid, "-d", "300ms", *arguments)
        return profile.total(is_wanted) and profile
    return wait_until(attempt, timeout=60)


def methods(sample):
    """Of our own classes, outermost first."""
    return [match[1] for frame in sample.frames
            if (match := re.search(r"\b(?:JavaCases|Ops)\.(\w+)\(", frame))]


def is_in_leaf(sample):
    return methods(sample)[-1:] == ["leaf"]


@each_java
def test_ops_nest_travel_to_executors_and_stay_on_their_threads(java, classes):
    profile = launch(*command(java, classes), "nesting", "executors", "strangers", "counts")

    def seen(name):
        return set(profile.by(lambda s: (s.labels.get("op_path"), s.labels.get("tenant")),
                              lambda s: s.labels["thread_name"] == f"={name}"))
    assert seen("outer") == {("outer", "acme")}
    assert seen("both") == {(f"outer;{INNER}", "acme")}
    assert seen("none") == {(None, None)}
    assert seen("deep") == {(";".join(["outer", *[INNER] * 31, "[ops omitted]", INNER]), None)}
    assert profile.facts("count") == {"outer": 3000}
    assert "WARNING" not in profile.stderr
    assert not any("opscope.sites" in sample.labels for sample in profile.samples)


@each_java
def test_the_jit_keeps_work_inside_its_op(java, classes):
    ops = launch(*command(java, classes, "-Xbatch"), "shares").by("op")
    assert_share(ops["outer"], ops["outer"] + ops[INNER], 0.25, slack=0.02)


@pytest.mark.skipif(max(JAVAS) < 21, reason="virtual threads need Java 21")
def test_virtual_threads_have_counts_and_no_ops(classes):
    profile = launch(*command(NEWEST, classes), "virtual")
    carried = profile.by("op", lambda sample: sample.labels["thread_name"].startswith("ForkJoin"))
    assert set(carried) - {"[op unknown]"} == {None} and INNER not in profile.by("op")
    assert profile.facts("count") == {INNER: 40}
    assert sum(profile.facts("latency").values()) == 20


def test_a_timed_execution_is_one_across_an_executor(classes, tmp_path):
    profile = launch(*command(NEWEST, classes), "timed")
    (tmp_path / "p.pb.gz").write_bytes(profile.data)
    found = by_name(report_json(tmp_path / "p.pb.gz")["latency"])
    inside, outside = map(int, profile.stdout.split())
    assert (found["outer"]["count"], found["outer"]["slowest"][0]["tag"]) == (1, 42)
    assert 0.998 * inside <= found["outer"]["max_ns"] <= 1.002 * outside
    assert (found[INNER]["count"], found[INNER]["slowest"][0]["tag"]) == (1000, 2**64 - 1)
    for thread, op in ("=both", INNER), ("=outer", "outer"), ("=none", None):
        ops = profile.by("op", lambda sample: sample.labels["thread_name"] == thread)
        assert set(ops) - {"[op unknown]"} == {op}


def test_the_tail_of_a_timed_op_is_explained(classes, tmp_path):
    profile = launch(*command(NEWEST, classes, FRAMES), "tail", flags=["--wall"])
    (tmp_path / "p.pb.gz").write_bytes(profile.data)
    [found] = slow_json(tmp_path / "p.pb.gz", "--slower-than", "15ms")
    count = found["slow"]["count"]
    assert extra(found["causes"], inner_ops=[INNER], state="running") * count > 120e6
    assert extra(found["causes"], inner_ops=[], woken_by="[timer]") * count > 190e6
    nap = next(one for one in found["causes"] if one["woken_by"] == "[timer]")
    assert "PlatformEvent" not in nap["function"]


@pytest.mark.parametrize("flag, reason", [
    ("-Dopscope.tmpdir=/nonexistent", "cannot be loaded from /nonexistent"),
    ("-Dos.arch=sparc", "no native part for Linux-sparc"),
    ("--limit-modules=java.base,java.management", "jdk.unsupported")])
def test_without_the_native_part_it_does_nothing_and_says_why(classes, flag, reason):
    if "modules" in flag and min(JAVAS) >= 22:
        pytest.skip("no module is needed from Java 22 on")
    result = run(*command(OLDEST, classes, flag), "why", "nesting", "executors", "counts")
    assert reason in result.stdout and not result.stderr


@each_java
def test_stacks_run_through_java_the_jvm_libc_and_the_kernel(java, classes):
    """The JVM has exited before the recording ends."""
    profile = launch(*command(java, classes, FRAMES, "-Xbatch", *NO_INLINING), "work")
    in_op = profile.total(lambda sample: sample.op == "outer")
    assert profile.total(lambda s: s.op == "outer" and not s.incomplete and
                         s.has("start_thread", "JavaMain", "Interpreter")) > 0.95 * in_op
    assert profile.total(lambda sample: methods(sample)[-2:] == ["middle", "leaf"]) > in_op / 3
    assert not profile.warnings_of_code

    with busy_jvm(*command(java, classes, FRAMES)) as target:
        record_until(lambda s: s.op == "outer" and s.kernel and not s.incomplete and
                     any("clock_gettime" in frame for frame in s.user), target, "-F", 2999)


@pytest.mark.parametrize("unwind", ["tables", "fp"])
def test_without_frame_pointers_ops_are_right_and_no_caller_is_guessed(classes, unwind):
    with busy_jvm(*command(OLDEST, classes, *NO_INLINING)) as target:
        profile = record_until(is_in_leaf, target, "--unwind", unwind)
    leaves = [sample for sample in profile.samples if is_in_leaf(sample)]
    assert {(s.op, s.incomplete, len(s.user)) for s in leaves} == {("outer", "no frame pointer", 1)}
    assert profile.stderr.count(FRAMES) == 1


def test_the_map_is_asked_for_as_the_jvms_user_inside_its_namespaces(classes):
    script = 'mount --bind "$0" /mnt && mount -t tmpfs none /tmp && ' \
        'exec setpriv --reuid 65534 --regid 65534 --clear-groups --pdeathsig keep "$@"'
    folder = classes.split(":")[1]
    with running("unshare", "--mount", "--pid", "--net", "--kill-child", "--mount-proc", "sh", "-c",
                 script, folder, *command(OLDEST, "/mnt/opscope.jar:/mnt", *NO_INLINING),
                 "ready", "forever", env={**ENV, "JAVA_TOOL_OPTIONS": FRAMES}) as outside:
        record_until(lambda s: is_in_leaf(s) and s.op == "outer" and not s.incomplete, outside)
        inside = Path(f"/proc/{outside.pid}/root/tmp")
        assert {(path.name, path.stat().st_uid) for path in inside.iterdir()} == \
            {("perf-1.map", 65534), (".java_pid1", 65534)}


@pytest.mark.parametrize("flag, remove_socket, problem", [
    ("-XX:+DisableAttachMechanism", False, "DisableAttachMechanism"),
    ("-Xrs", True, "it runs with -Xrs"),
    ("-Xrs", False, None)])
def test_a_jvm_that_must_not_be_signalled_is_not(classes, flag, remove_socket, problem):
    with busy_jvm(*command(OLDEST, classes, FRAMES, flag)) as target:
        place = Path(f"/tmp/.java_pid{target.pid}")
        if flag == "-Xrs":
            wait_until(place.exists)
        if remove_socket:
            place.unlink()
        profile = record_until(lambda sample: sample.op == "outer", target)
        assert Path(f"/tmp/perf-{target.pid}.map").exists() == (problem is None)
        assert target.poll() is None
        target.kill()
        assert target.stdout.read() == ""
    assert [problem in w for w in profile.warnings if "asked" in w] == [True] * bool(problem)


@pytest.mark.parametrize("flags", [[], ["-XX:+StartAttachListener"]], ids=["deaf", "listening"])
def test_a_program_that_embeds_a_jvm_is_never_signalled(classes, tmp_path, flags):
    jdk = Path(shutil.which("javac")).resolve().parents[1]
    run("cc", WORKLOADS / "jvm/host.c", "-o", tmp_path / "host", f"-I{jdk}/include",
        f"-I{jdk}/include/linux", f"-L{jdk}/lib/server", f"-Wl,-rpath,{jdk}/lib/server", "-ljvm")
    with busy_jvm(tmp_path / "host", f"-Djava.class.path={classes}", FRAMES, *flags) as target:
        profile = record_until(lambda sample: sample.op == "outer", target)
        assert target.poll() is None
        assert Path(f"/tmp/perf-{target.pid}.map").exists() == bool(flags)
    assert ("StartAttachListener" in profile.stderr) == (not flags)


def test_a_socket_that_another_process_listens_on_is_left_to_it(classes):
    with busy_jvm(*command(OLDEST, classes, FRAMES)) as target, \
            socket.socket(socket.AF_UNIX) as other:
        place = Path(f"/tmp/.java_pid{target.pid}")
        other.bind(str(place))
        other.listen()
        profile = record_until(lambda sample: sample.op == "outer", target)
        assert not Path(f"/tmp/perf-{target.pid}.map").exists()
    assert "another process listens" in profile.stderr


def test_a_stopped_jvm_holds_up_nothing_for_long(classes):
    with busy_jvm(*command(OLDEST, classes, FRAMES)) as target:
        target.send_signal(signal.SIGSTOP)
        profile = record("-p", target.pid, "--wall", "-d", "100ms")
        target.send_signal(signal.SIGCONT)
    assert any("since it is stopped" in warning for warning in profile.warnings)


@pytest.mark.skipif(not shutil.which("kotlinc"), reason="no Kotlin compiler")
def test_kotlin_needs_no_glue(classes, tmp_path):
    run("kotlinc", "-cp", classes, "-include-runtime", "-d", tmp_path / "kotlin.jar",
        WORKLOADS / "KotlinCases.kt")
    profile = launch(OLDEST, "-cp", f"{classes}:{tmp_path}/kotlin.jar", "KotlinCasesKt")
    assert profile.total(lambda s: s.op == "parse" and s.labels.get("tenant") == "acme" and
                         s.labels["thread_name"].startswith("pool-")) > 20
