"""Following processes: their files, their children, their ends."""
import os
import shutil
import sys
from pathlib import Path

import pytest

import harness
from harness import record, running, wait_until
from profiles import Profile
from targets import (actor, assert_worked, attached, await_ready, finish, plugin, release,
                     seen_names, stopped)


def delete(path, other):
    path.unlink()


def replace(path, other):
    shutil.copy(other, f"{path}.new")
    os.rename(f"{path}.new", path)


@pytest.mark.parametrize("when", ["before", "during"])
@pytest.mark.parametrize("change", [delete, replace])
def test_files_that_are_gone_from_their_path_keep_their_symbols(tmp_path, change, when):
    program, library = tmp_path / "program", tmp_path / "one.so"
    shutil.copy(actor("alpha"), program)
    shutil.copy(plugin("one"), library)

    def change_both():
        change(program, actor("beta"))
        change(library, plugin("two"))

    with running(program, "load", library, "ready", "wait", "work", 100, "call", 100) as target:
        if when == "before":
            change_both()
        with attached("-p", target.pid) as loader:
            if when == "during":
                change_both()
            release(target)
            profile = finish(loader)
    assert_worked(profile, "alpha")
    assert_worked(profile, "one", op="one.so")
    assert {str(program), str(library)} <= {file for s in profile.samples for file in s.files}


@pytest.mark.parametrize("copy", ["cp", "cp -p"])
@pytest.mark.parametrize("is_late", [False, True])
def test_a_build_copied_over_another_never_lends_it_its_names(tmp_path, copy, is_late):
    script = f"""echo ready; read _; cd {tmp_path}
                 {copy} {actor("alpha")} program; ./program work 60; ./program work 60
                 {copy} {actor("beta")} program; ./program ready wait work 100; true"""
    with running("sh", "-ec", script) as target, attached("-p", target.pid) as loader:
        with stopped(loader, is_late):
            release(target)
            await_ready(target)
        last = int(Path(f"/proc/{target.pid}/task/{target.pid}/children").read_text())
        release(target)
        profile = finish(loader)
    assert set(profile.by("pid", lambda sample: "beta" in sample.user)) == {last}
    assert profile.total(lambda s: s.labels["thread_name"] == "program"
                         and s.labels["pid"] != last) > 30
    # The first build is named if it was copied in time.
    assert "alpha" in seen_names(profile) or \
        any(f"{tmp_path}/program" in warning for warning in profile.warnings)


@pytest.mark.parametrize("is_late", [False, True])
def test_libraries_that_take_turns_at_one_address_keep_their_names(tmp_path, is_late):
    turn = ["load", plugin("one"), "call", 8, "load", plugin("two"), "call", 8]
    with open(tmp_path / "log", "w") as log, \
            running(actor("alpha"), "ready", "wait", "repeat", 20, *turn, stderr=log) as target, \
            attached("-p", target.pid) as loader:
        with stopped(loader, is_late):
            release(target)
            target.wait()
        profile = finish(loader)
    assert len(set((tmp_path / "log").read_text().splitlines())) == 1
    for name in ("one", "two"):
        ops = profile.by("op", lambda sample: name in sample.user)
        assert set(ops) == {f"{name}.so"} and ops[f"{name}.so"] > 30


@pytest.mark.parametrize("flags", [[], ["-static"]], ids=["pie", "same-addresses"])
def test_exec_leaves_no_slot_op_or_symbol_behind(flags):
    flags = [*flags, "-w"]
    profile = record("--", actor("alpha", *flags), "work", 100,
                     "exec", actor("beta", "-DTLS_PADDING=2048", *flags), "work", 100,
                     "exec", "/bin/sh", "-c", "i=0; while [ $i -lt 50000 ]; do i=$((i+1)); done")
    assert_worked(profile, "alpha")
    assert_worked(profile, "beta")
    shell = [s for s in profile.samples if any(file.endswith("sh") for file in s.files)]
    assert shell and {sample.op for sample in shell} == {None}


def test_a_thread_that_execs_becomes_the_process():
    profile = record("--", actor("alpha"), "thread", "work", 100,
                     "exec", actor("beta"), "work", 100)
    assert_worked(profile, "alpha")
    assert_worked(profile, "beta")
    assert len(profile.by("pid")) == 1


def assert_each_has_its_own_op(profile, at_least):
    pairs = profile.by(lambda s: (s.labels["pid"], s.op, s.incomplete), lambda s: "alpha" in s.user)
    assert set(pairs) == {(pid, f"pid-{pid}", None) for pid, _, _ in pairs}, profile.warnings
    assert len(pairs) >= at_least


def test_one_pid_covers_workers_and_their_children_from_before_and_after_the_attach():
    with running(actor("alpha"), "workers", 2, "workers", 2, "ready", "wait", "own", 40,
                 "workers", 2, "own", 40) as server:
        await_ready(server, 3)
        with attached("-p", server.pid) as loader:
            release(server, 4)
            profile = finish(loader)
    assert_each_has_its_own_op(profile, 4 + 8)


@pytest.mark.alone
def test_hundreds_of_short_lived_children_each_have_their_own_op():
    profile = record("-F", 4999, "--", actor("alpha"), "children", 300, "own", 3)
    assert_each_has_its_own_op(profile, 290)


def test_programs_that_ended_before_the_loader_saw_them_are_named():
    with running(actor("alpha"), "ready", "wait", "children", 10, "exec", actor("beta"),
                 "work", 10) as parent, attached("-p", parent.pid) as loader:
        with stopped(loader):
            release(parent)
            parent.wait()
        profile = finish(loader)
    # Their names went with them, and that must not pass for "no op".
    assert_worked(profile, "beta", op="[op unknown]")


def test_no_children_leaves_out_earlier_and_later_ones():
    script = f"""exec 3<&0; {actor("beta")} ready wait work 50 <&3 & wait
                 {actor("beta")} work 50; exec {actor("alpha")} work 100"""
    with running("sh", "-c", script) as target, \
            attached("-p", target.pid, "--no-children") as loader:
        release(target)
        profile = finish(loader)
    assert_worked(profile, "alpha")
    assert set(profile.by("pid")) == {target.pid}


@pytest.mark.parametrize("form", ["-p {},{}", "-p {} -p {}"])
def test_several_pids_are_recorded_until_the_last_one_ends(form):
    steps = ["ready", "wait", "work", 100]
    with running(actor("alpha"), *steps) as first, running(actor("beta"), *steps) as second, \
            running(actor("alpha"), *steps) as other, \
            attached(*form.format(first.pid, second.pid).split()) as loader:
        for target in (first, other, second):
            release(target)
            target.wait()
        profile = finish(loader)
    assert_worked(profile, "alpha", pid=first.pid)
    assert_worked(profile, "beta", pid=second.pid)
    assert set(profile.by("pid")) == {first.pid, second.pid}


def state_of(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0]


@pytest.mark.parametrize("steps", ["thread ready wait", "ready wait thread"])
def test_threads_are_profiled_after_the_main_one_has_exited(steps):
    with running(actor("alpha"), *steps.split(), "work", 100, "load", plugin("one"),
                 "call", 100) as target:
        if steps.startswith("thread"):
            wait_until(lambda: state_of(target.pid) == "Z")
        with attached("-p", target.pid) as loader:
            release(target)
            profile = finish(loader)
    assert_worked(profile, "alpha")
    assert_worked(profile, "one", op="one.so")


def test_a_thread_id_stands_for_its_process():
    with running(actor("alpha"), "thread", "ready", "wait", "work", 100) as target:
        [tid] = set(os.listdir(f"/proc/{target.pid}/task")) - {str(target.pid)}
        with attached("-p", tid) as loader:
            release(target)
            profile = finish(loader)
    assert f"{tid} is a thread; profiling its process, {target.pid}" in profile.stderr
    assert_worked(profile, "alpha", pid=target.pid)


@pytest.mark.parametrize("is_late", [False, True])
def test_a_killed_target_is_whole_and_the_next_owner_of_its_pid_is_left_out(tmp_path, is_late):
    """In a PID namespace of its own, where the next PID can be chosen."""
    out = tmp_path / "out.pb.gz"
    script = f"""
        mkfifo {out}.in {out}.out; exec 3<>{out}.in 4<>{out}.out
        {actor("alpha")} ready wait work 100 ready work 99999 <&3 >&4 & target=$!
        sleep 999 & keeper=$!
        read _ <&4
        {harness.OPSCOPE} record -p $target,$keeper -o {out} & loader=$!
        until grep -q '^271 ' /proc/$loader/syscall; do kill -0 $loader; done
        {"kill -STOP $loader" if is_late else ""}
        echo >&3; read _ <&4
        kill -KILL $target; wait $target || true
        echo $((target - 1)) >/proc/sys/kernel/ns_last_pid
        {actor("beta")} work 100 ready wait <&3 >&4 & test $! = $target
        read _ <&4
        kill -CONT $loader; kill $keeper; wait $loader"""
    harness.run("unshare", "--pid", "--mount-proc", "--kill-child", "sh", "-ec", script)
    profile = Profile(out)
    assert_worked(profile, "alpha")
    assert "beta" not in seen_names(profile)


def test_a_child_that_gets_the_pid_of_an_earlier_one_has_its_own_symbols(tmp_path):
    out = tmp_path / "out.pb.gz"
    script = f"""for program in {actor("alpha")} {actor("beta")}; do
                     echo 99 >/proc/sys/kernel/ns_last_pid; $program work 100
                 done"""
    harness.run("unshare", "--pid", "--mount-proc", "--kill-child",
                harness.OPSCOPE, "record", "-o", out, "--", "sh", "-ec", script)
    profile = Profile(out)
    assert_worked(profile, "alpha", pid=100)
    assert_worked(profile, "beta", pid=100)


MOVED_CODE = """
import ctypes, mmap
code = mmap.mmap(-1, 4096, mmap.MAP_PRIVATE, mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC)
code.write(bytes.fromhex("b9 00000020 ffc9 75fc c3"))  # counts ecx down from 2 ** 29
code.resize(1 << 30)
ctypes.CFUNCTYPE(None)(ctypes.addressof(ctypes.c_char.from_buffer(code)))()
"""


def test_code_moved_by_mremap_is_marked_as_unknown():
    profile = record("--", sys.executable, "-c", MOVED_CODE)
    assert profile.total(lambda sample: sample.incomplete == "unknown code") > 30
