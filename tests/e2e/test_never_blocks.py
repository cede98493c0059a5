"""Whatever a terminal, a file system or a limit does, samples are kept and SIGTERM is obeyed."""
import contextlib
import os
import pty
import re
import shutil
import signal
import termios
from pathlib import Path

import pytest

from fuse_server import mounted
from harness import (ENV, OPSCOPE, record, recording, run, running, started,
                     wait_until, workload)
from profiles import Profile
from targets import actor, assert_worked, attached, await_ready, finish, plugin, release
from test_op_from import build_whole, values_in

UNKNOWN = "[op unknown]"
PROMPTLY = 20  # seconds, on a busy machine; what is tested against takes for ever


def limited(limits, *arguments, **options):
    return run("bash", "-c", f'ulimit {limits}; exec "$@"', "-", OPSCOPE, *arguments, check=False,
               timeout=60, **options)


@contextlib.contextmanager
def stopped_terminal():
    """As after Ctrl-S."""
    ours, theirs = pty.openpty()
    try:
        termios.tcflow(theirs, termios.TCOOFF)
        yield {"stdout": theirs, "stderr": theirs, "env": {**ENV, "TERM": "xterm"}}
    finally:
        os.close(ours)
        os.close(theirs)


def test_a_stopped_terminal_holds_up_neither_samples_nor_rotation_nor_sigterm(tmp_path):
    program = actor("brief")
    script = "echo ready; read x; " + f"{program} work 40; " * 20 + "echo ready; read x"
    with running("bash", "-c", script) as target, stopped_terminal() as terminal, \
            started(OPSCOPE, "record", "-p", target.pid, "--interval", "200ms",
                    "-o", tmp_path / "%s.pb.gz", **terminal) as loader:
        wait_until(lambda: len(list(tmp_path.glob("*.pb.gz"))) >= 2)
        release(target)
        await_ready(target)
        loader.terminate()
        assert loader.wait(PROMPTLY) == 0
    ops = [Profile(path).by("op") for path in tmp_path.glob("*.pb.gz")]
    known, unknown = (sum(each[op] for each in ops) for op in ("brief", UNKNOWN))
    assert known > 200 and unknown < known / 4


def test_the_duration_holds_on_a_stopped_terminal(tmp_path):
    with running(actor("busy"), "ready", "work", 100000) as target, \
            stopped_terminal() as terminal, \
            started(OPSCOPE, "record", "-p", target.pid, "-d", "500ms",
                    "-o", tmp_path / "out.pb.gz", **terminal) as loader:
        wait_until((tmp_path / "out.pb.gz").exists)
        loader.terminate()
        assert loader.wait(PROMPTLY) == 0
    assert Profile(tmp_path / "out.pb.gz").by("op")["busy"] > 0


def test_top_obeys_sigterm_on_a_stopped_terminal():
    with running(actor("busy"), "ready", "work", 100000) as target, \
            stopped_terminal() as terminal, \
            started(OPSCOPE, "top", "-p", target.pid, "-i", "200ms", stdin=terminal["stdout"],
                    **terminal) as loader:
        wait_until(lambda: Path(f"/proc/{loader.pid}/syscall").read_text().startswith("1 "))
        loader.terminate()
        assert loader.wait(PROMPTLY) == 0


def test_a_closed_pipe_ends_a_rotating_recording(tmp_path):
    with running(actor("busy"), "ready", "work", 100000) as target, \
            recording("-p", target.pid, "--interval", "100ms", "--format", "folded", "-o", "-",
                      env={**ENV, "TMPDIR": str(tmp_path)}) as loader:
        assert loader.stdout.readline()
        loader.stdout.close()
        loader.wait(PROMPTLY)
        assert "nothing reads standard output any more" in loader.stderr.read()
    assert len(list(tmp_path.iterdir())) <= 1  # the pipe may close during a write


def end_promptly(loader):
    """Its output closes too, so no process that it started is left holding that."""
    loader.terminate()
    loader.communicate(timeout=PROMPTLY)
    assert loader.returncode == 0
    return Profile(loader.output)


def test_a_mount_that_hangs_after_the_attach_costs_nothing(tmp_path):
    program = actor("remote", "-g")
    with mounted(tmp_path / "mount", program) as switch, \
            running(tmp_path / "mount/remote", "ready", "wait", "work", 200, "ready",
                    "wait") as target, attached("-p", target.pid) as loader:
        switch()
        release(target)
        await_ready(target)
        profile = end_promptly(loader)
    assert_worked(profile, "remote")
    assert not profile.warnings_of_code


def test_a_mount_that_hangs_before_the_attach_leaves_the_ops_and_other_names(tmp_path):
    with mounted(tmp_path / "mount", actor("remote")) as switch, \
            running(tmp_path / "mount/remote", "load", plugin("local"), "ready", "wait", "work",
                    200, "call", 200, "ready", "wait") as target:
        switch()
        with attached("-p", target.pid) as loader:
            release(target)
            await_ready(target)
            profile = end_promptly(loader)
    assert profile.by("op")["remote"] > 50
    assert profile.by("op", lambda sample: "local" in sample.frames)["local.so"] > 50
    assert f"{tmp_path}/mount/remote was not read within 1 s" in "\n".join(profile.warnings)


def test_a_mount_that_comes_back_gives_names_and_whole_stacks(tmp_path):
    with mounted(tmp_path / "mount", actor("remote")) as switch, \
            running(tmp_path / "mount/remote", "ready", "wait", "work", 100, "ready", "wait",
                    "work", 1500) as target:
        switch()
        with attached("-p", target.pid) as loader:
            release(target)
            await_ready(target)
            switch()
            release(target)
            profile = finish(loader)
    leaves = profile.by(lambda s: s.frames[-1], lambda s: s.op == "remote" and not s.kernel)
    # The op is also open for a few instructions of the caller, whatever that was inlined into.
    assert set(leaves) - {"work_in", "act_on_number", "act"} == {"remote"}, leaves
    assert profile.total(lambda sample: sample.op == "remote" and not sample.incomplete) > 50


def test_a_debug_file_beside_a_remote_program_is_used_but_not_waited_for(tmp_path):
    program, debug = tmp_path / "remote", tmp_path / "remote.debug"
    run("objcopy", "--only-keep-debug", actor("remote", "-g"), debug)
    run("objcopy", "--strip-all", f"--add-gnu-debuglink={debug}", actor("remote", "-g"), program)
    with mounted(tmp_path / "mount", program, debug) as switch:
        assert_worked(record("--", tmp_path / "mount/remote", "work", 200), "remote")
        with running(tmp_path / "mount/remote", "ready", "wait", "work", 200, "ready",
                     "wait") as target, attached("-p", target.pid) as loader:
            switch()
            release(target)
            await_ready(target)
            assert end_promptly(loader).by("op")["remote"] > 50


def test_copies_of_remote_files_have_a_total_and_the_rest_are_read_in_place(tmp_path):
    names = ["one", "two", "three"]
    libraries = [Path(shutil.copy(plugin(name), tmp_path)) for name in names]
    for library in libraries:
        os.truncate(library, 180 << 20)
    steps = [word for name in names
             for word in ("load", tmp_path / f"mount/{name}.so", "ready", "wait", "call", 100)]
    with mounted(tmp_path / "mount", *libraries), \
            running(actor("local"), "ready", "wait", *steps, "ready", "wait") as target, \
            attached("-p", target.pid) as loader:
        def held():
            sizes = {}
            for fd in Path(f"/proc/{loader.pid}/fd").iterdir():
                with contextlib.suppress(FileNotFoundError):
                    if os.readlink(fd).startswith("/memfd:remote"):
                        sizes[fd.stat().st_ino] = fd.stat().st_size
            return sum(sizes.values())
        release(target)
        for expected in (180 << 20, 360 << 20, 360 << 20):
            await_ready(target)
            wait_until(lambda: held() >= expected)
            release(target)
        await_ready(target)
        assert held() < 361 << 20
        profile = end_promptly(loader)
    assert profile.total(lambda sample: "three" in sample.frames) > 30


def test_sigterm_is_obeyed_while_the_command_cannot_start(tmp_path):
    with mounted(tmp_path / "mount", actor("remote")) as switch, \
            open(tmp_path / "stderr", "w") as stderr:
        switch()
        with started(OPSCOPE, "record", "-o", "/dev/null", "--", tmp_path / "mount/remote",
                     stderr=stderr) as loader:
            children = Path(f"/proc/{loader.pid}/task/{loader.pid}/children")
            child, = wait_until(lambda: children.read_text().split())
            wait_until(lambda: Path(f"/proc/{child}/syscall").read_text().startswith("59 "))
            loader.terminate()
            assert loader.wait(PROMPTLY) == 1
    assert "its file system may hang" in (tmp_path / "stderr").read_text()


def test_op_from_does_not_open_a_remote_data_file(tmp_path):
    (tmp_path / "catalog").write_bytes(b"from a server\0")
    with mounted(tmp_path / "mount", tmp_path / "catalog"):
        profile = record("--op-from=current:str", "--", build_whole("-g"), "read-only", 0.5,
                         tmp_path / "mount/catalog")
    assert values_in(profile, "first") <= {UNKNOWN}
    assert "could not be read" in "\n".join(profile.warnings)


@pytest.mark.parametrize("limits", ["-v 30000", "-v 50000", "-S -s 1048576 -v 1000000"])
@pytest.mark.unsanitized
def test_too_little_address_space_is_an_error_that_names_the_limit(limits):
    result = limited(limits, "record", "-o", "/dev/null", "--", "true")
    assert result.returncode == 1 and "ulimit -v" in result.stderr, result.stderr


@pytest.mark.parametrize("limit", [8, 16, 32, 48])
def test_too_few_descriptors_are_an_error_that_names_the_limit(limit):
    result = limited(f"-n {limit}", "record", "-o", "/dev/null", "--", actor("busy"), "work", 50)
    assert result.returncode == 1, result.stderr
    assert re.search("Too many open files.*ulimit -n", result.stderr), result.stderr


def test_descriptors_that_run_out_later_are_a_warning_and_the_profile_is_saved(tmp_path):
    script = f"echo ready; read x; {actor('late')} work 200"
    with running("sh", "-c", script) as target, attached("-p", target.pid) as loader:
        in_use = {int(fd) for fd in os.listdir(f"/proc/{loader.pid}/fd")}
        run("prlimit", "--pid", loader.pid, f"--nofile={max(in_use) + 1}")
        release(target)
        profile = finish(loader)
    assert profile.total() > 50
    assert re.search("Too many open files.*ulimit -n", "\n".join(profile.warnings))


@pytest.mark.unsanitized
def test_a_reader_that_runs_out_of_memory_says_so_in_one_line(tmp_path):
    (tmp_path / "large.folded").write_text(
        "".join(f"main;f{i};g{i};h{i} 1\n" for i in range(400000)))
    result = limited("-v 100000", "report", tmp_path / "large.folded")
    assert result.returncode == 1
    assert re.fullmatch("opscope: out of memory; .*ulimit -v.*\n", result.stderr)


def test_a_program_that_keeps_execing_itself_needs_no_more_descriptors(tmp_path):
    rounds = 1000
    result = limited(f"-n {128 + 8 * os.cpu_count()}", "record", "-o", tmp_path / "out.pb.gz", "--",
                     workload("exec_chain.c"), rounds)
    assert result.returncode == 0 and "Too many open files" not in result.stderr, result.stderr
    profile = Profile(tmp_path / "out.pb.gz")
    calls = profile.facts("count")["call"]
    missed = re.search(r"([\d,]+) programs? ended before the counters", result.stderr)
    assert calls + (int(missed[1].replace(",", "")) if missed else 0) == rounds
    milliseconds = profile.by("op", value="cpu")["call"] / 1e6
    took = sorted(map(float, result.stdout.split()))
    noise = 0.1 * calls + 5 * calls ** 0.5
    # A program is often missed because no tick fell in it. Those that are hit stand for it too.
    assert sum(took[:calls]) - noise < milliseconds < sum(took) + noise
    assert not missed or "times per call may be too high" in " ".join(profile.warnings)


def test_hot_mappings_stay_in_bpf_among_more_than_it_has_room_for(tmp_path):
    libraries = [shutil.copy(plugin("inside"), tmp_path / f"{i}.so") for i in range(300)]
    profile = record("-F", 2000, "--", workload("many_libraries.c", library=[]), *libraries)
    assert len({file for sample in profile.samples for file in sample.files}) > 256
    hot = profile.total(lambda sample: "compare" in sample.frames)
    assert profile.facts("unwound")["loader"] < profile.total() - hot / 2


def dwarf_readers(loader):
    children = [int(child) for task in Path(f"/proc/{loader.pid}/task").iterdir()
                for child in (task / "children").read_text().split()]
    return [pid for pid in children if Path(f"/proc/{pid}/comm").read_text() == "opscope-symbols\n"]


@pytest.mark.parametrize("ends", [True, False])
def test_op_from_compiles_dwarf_while_the_recording_goes_on(ends):
    """The process that reads DWARF is stopped, which stands for a very large program."""
    first, second = build_whole("-g"), build_whole("-g", "-O1")
    script = (f"echo ready; read x; {first} phases 0.05; echo ready; read x; "
              f"{second} phases 0.6; {actor('after')} work 200; echo ready; read x; "
              f"{second} phases 0.3; echo ready; read x")
    with running("sh", "-c", script) as target, \
            attached("-p", target.pid, "--op-from", "k=thread_current") as loader:
        release(target)
        await_ready(target)
        reader, = wait_until(lambda: dwarf_readers(loader))
        os.kill(reader, signal.SIGSTOP)
        release(target)
        await_ready(target)
        if ends:
            os.kill(reader, signal.SIGCONT)
            release(target)
            await_ready(target)
        try:
            profile = end_promptly(loader)
        finally:
            if not ends:
                os.kill(reader, signal.SIGKILL)
    assert profile.by("op")["after"] > 50  # read while its process lived
    assert not profile.facts("samples")["lost"]
    if ends:
        assert profile.by("k")["two"] > 200
