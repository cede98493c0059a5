"""Stacks that other profilers get wrong, on workloads whose true stacks are known."""
import functools
import signal
import struct
from pathlib import Path

import pytest

import harness
from disturbances import undisturbed
from harness import (LIBRARY_SOURCES, WORKLOADS, is_sampling, recording, run, running, wait_until,
                     workload)
from profiles import Profile
from stack_checks import (CHAINS, MODES, assert_chain, assert_whole, cases_program, of_case, own,
                          record, record_cases)
from targets import attached, await_ready, finish, release

both_modes = pytest.mark.parametrize("mode", MODES)
MUSL = {"cc": "musl-gcc", "library": [f"-I{WORKLOADS.parents[1]}/user", *LIBRARY_SOURCES]}
LARGE = ["large", "depth=10000"]


def all_cases(mode):
    """But for the large and the sparse ones."""
    usual = [case for case in CHAINS if case not in (*LARGE, "thread_sparse")]
    return record_cases(cases_program("-g"), mode, *usual, "clobber", recorder=harness.record)


def await_idle(loader):
    """One that has been woken shows the same system call until it runs."""
    status = Path(f"/proc/{loader.pid}/status")
    wait_until(lambda: is_sampling(loader) and "State:\tS" in status.read_text())


@functools.cache
@undisturbed
def large_cases(mode):
    """Some 30 copies of such a stack fill the ring, so the loader catches up after every 5."""
    bursts = LARGE * 10
    with running(cases_program("-g"), 0.005, *(step for case in bursts for step in ("wait", case)),
                 "wait") as target, attached("-p", target.pid, "--unwind", mode) as loader:
        for _ in bursts:
            release(target)
            await_ready(target)
            await_idle(loader)
        return finish(loader, interrupt=True)


def profile_with(case, mode):
    if case == "thread_sparse":  # its samples are slow, so they leave fewer ticks
        return record_cases(cases_program("-g"), mode, case, seconds=0.2, recorder=harness.record)
    return large_cases(mode) if case in LARGE else all_cases(mode)


@both_modes
@pytest.mark.parametrize("case", CHAINS)
def test_the_stack_is_whole_and_right(case, mode):
    assert_chain(profile_with(case, mode), case)


def test_the_modes_agree_on_the_frames_of_libraries_too():
    for case in (case for case, chain in CHAINS.items() if chain[-1] == "f_spin"):
        tables, copy = ({tuple(s.user[:s.user.index("f_spin")])
                         for s in of_case(profile_with(case, mode), case)} for mode in MODES)
        assert tables == copy and len(tables) == 1, case


@both_modes
def test_stacks_start_at_their_entry_points(mode):
    """The names are those of libc6-dbg."""
    profile = all_cases(mode)
    assert {s.user[0] for s in of_case(profile, "plain")} == {"_start"}
    assert all("clone" in s.user[0] for s in of_case(profile, "thread"))
    assert {s.user[0] for s in of_case(profile, "context")} == {"__start_context"}
    assert all(s.user.count("__restore_rt") == 2 for s in of_case(profile, "altstack"))


@both_modes
def test_a_call_that_never_returns_has_its_own_line(mode):
    profile = all_cases(mode)
    ids = {f.id for f in profile.raw.function if profile.strings[f.name] == "f_ends_in_call"}
    lines = {line.line for location in profile.raw.location for line in location.line
             if line.function_id in ids}
    source = (WORKLOADS / "stack_cases.c").read_text().splitlines()
    assert lines and all("the last call" in source[line - 1] for line in lines)


@pytest.mark.parametrize("frames, whole", [("-fomit-frame-pointer", 0.97),
                                           ("-fno-omit-frame-pointer", 0.8)])
def test_an_exception_that_is_landing_gives_no_wrong_caller(frames, whole):
    profile = record("-F", 5000, "--", workload("stack_throws.cc", frames, cc="g++"))
    assert_whole(profile, whole)
    chain = ["main", *(f"f_level<{level}>" for level in range(5))]
    for sample in profile.samples:
        if not sample.incomplete and "main" in sample.user:
            assert sample.user[0] == "_start" and own(sample) == chain[:len(own(sample))], sample
            if "_Unwind_RaiseException" in sample.user:
                assert own(sample) == chain, sample


@both_modes
def test_a_leaf_whose_rows_lead_to_a_zero_is_no_entry_point(mode):
    profile = record("--unwind", mode, "--", workload("stack_false_rows.c"))
    ends = profile.by(lambda s: s.incomplete, lambda s: s.user == ["f_pushes_zero"])
    assert set(ends) == {"bad unwind data"}


@both_modes
def test_the_vdso_has_named_frames(mode):
    inside = [s for s in of_case(all_cases(mode), "vdso") if "[vdso]" in s.files]
    assert inside
    for sample in inside:
        assert "clock_gettime" in sample.frames[sample.files.index("[vdso]")], sample.frames


@both_modes
def test_assembly_that_clobbers_the_frame_pointer_gets_no_invented_callers(mode):
    marked = set()
    for sample in of_case(all_cases(mode), "clobber"):
        if sample.incomplete:
            assert sample.incomplete == "no unwind data" and len(sample.user) == 1
            marked.add(sample.user[0])
        else:  # outside the stretch in which it is clobbered
            assert own(sample)[:2] == ["main", "f_clobber"] and "f_decoy" not in sample.frames
    assert marked == {"f_clobbers", "f_clobbers_unsaved"}


@both_modes
@pytest.mark.parametrize("case, inside", [
    ("syscall", "read_zero"), ("fault", "handle_mm_fault"), ("interrupt", "net_rx_action"),
    ("vfork", "kernel_clone"), ("clone", "kernel_clone")])
def test_kernel_frames_sit_on_the_user_stack(case, inside, mode):
    samples = [s for s in of_case(all_cases(mode), case) if inside in s.kernel]
    assert samples and all(s.frames[-len(s.kernel):] == s.kernel for s in samples)


@both_modes
def test_recursion_past_the_limit_keeps_the_leaf_the_op_and_the_weight(mode):
    profile = large_cases(mode)
    for sample in of_case(profile, "depth=10000"):
        assert sample.incomplete == "too deep" and own(sample)[-2:] == ["f_recurse", "f_spin"]
    assert profile.facts("samples") == {"taken": profile.total(), "lost": 0}


@pytest.mark.parametrize("mode", MODES + ["fp"])
def test_the_limit_is_1024_frames(mode):
    program = cases_program("-fno-omit-frame-pointer", "-static")
    depths = range(1015, 1024)
    profile = record_cases(program, mode, *(f"depth={n}" for n in depths), seconds=0.02)
    shapes = profile.by(lambda s: (len(s.user), s.incomplete), lambda s: s.op)
    assert max(size for size, _ in shapes) == 1024 and (1024, "too deep") in shapes
    assert all(size == 1024 for size, end in shapes if end == "too deep")
    assert mode == "fp" or (1024, None) in shapes


def test_a_stack_past_the_copy_limit_is_marked_until_bpf_has_its_rows():
    copy, tables = (record("-F", 200, "--unwind", mode, "--", cases_program("-g"), 0.3, "huge")
                    for mode in ("copy", "tables"))
    for sample in of_case(copy, "huge"):
        assert sample.incomplete in ("stack too large", "overload")
        assert own(sample)[-1] == "f_spin" and set(own(sample)[:-1]) <= {"f_large_frame"}
    assert copy.by(lambda s: s.incomplete)["stack too large"] >= 10
    whole = [s for s in of_case(tables, "huge") if not s.incomplete]
    assert whole and all(own(s) == ["main", "f_huge", *["f_large_frame"] * 15, "f_spin"]
                         for s in whole)


def without_section_headers(program, folder):
    data = bytearray(program.read_bytes())
    struct.pack_into("<Q", data, 0x28, 0)
    struct.pack_into("<HH", data, 0x3c, 0, 0)
    (copy := folder / program.name).write_bytes(data)
    copy.chmod(0o755)
    return copy


ONLY_DEBUG_FRAME = ["-g", "-fno-asynchronous-unwind-tables", "-Wl,--no-ld-generated-unwind-info"]
BUILDS = {
    "debug_frame": ONLY_DEBUG_FRAME,
    "compressed_debug_frame": [*ONLY_DEBUG_FRAME, "-gz=zlib"],
    "zdebug_frame": [*ONLY_DEBUG_FRAME, "-gz=zlib-gnu"],
    "no_eh_frame_hdr": ["-Wl,--no-eh-frame-hdr"],
    "no_section_headers": ["-rdynamic"],
    "static": ["-static"],
    "non_pie": ["-no-pie", "-fno-pie"],
    "lld": ["-fuse-ld=lld"],
    "mold": ["-fuse-ld=mold"],
}


@both_modes
@pytest.mark.parametrize("build", BUILDS)
def test_other_builds_have_the_same_stacks(build, mode, tmp_path):
    program = cases_program(*BUILDS[build])
    if build == "no_section_headers":
        program = without_section_headers(program, tmp_path)
    # No reading of instructions can find the frames of the last two: they need the tables.
    cases = ("altstack", "thread", "context", "expression", "rbx")
    profile = record_cases(program, mode, *cases, seconds=0.04)
    for case in cases:
        assert_chain(profile, case)


@both_modes
@pytest.mark.parametrize("link", [[], ["-static"]], ids=["dynamic", "static"])
def test_musl_has_whole_stacks_without_unwind_data(link, mode):
    cases = ("plain", "signal", "altstack", "autodisarm", "thread_altstack", "vdso", "syscall")
    profile = record_cases(cases_program(*link, **MUSL), mode, *cases, "libc", seconds=0.04)
    for case in cases:
        assert_chain(profile, case)
    samples = of_case(profile, "libc")
    assert all(own(s) == ([] if s.incomplete else CHAINS["libc"]) for s in samples)
    assert sum(s.count for s in samples if not s.incomplete) > sum(s.count for s in samples) / 2


IBT = ["-fcf-protection", "-Wl,-z,ibtplt"]
LINKS = {"bfd": [], "bfd_ibt": IBT, "lld": ["-fuse-ld=lld"], "mold": ["-fuse-ld=mold"],
         "lld_ibt": ["-fuse-ld=lld", "-fcf-protection", "-Wl,-z,force-ibt"]}


@both_modes
@pytest.mark.parametrize("link", LINKS)
def test_plt_stubs_and_the_lazy_resolver_have_their_caller(link, mode):
    program = cases_program(*LINKS[link])
    profile = record("-F", 4000, "--unwind", mode, "--", "sh", "-c",
                     '"$0" 0.08 plt; LD_BIND_NOT=1 "$0" 0.12 plt', program)
    samples = assert_chain(profile, "plt")
    leaves = [(s.user[-1], s.files[len(s.frames) - len(s.kernel) - 1]) for s in samples]
    assert any(file == str(program) and name != "f_plt" for name, file in leaves), leaves
    assert any("ld-linux" in file for _, file in leaves)


@pytest.mark.parametrize("shape", ["-DONE", "-DMANY"])
def test_millions_of_rows_cost_no_stack(shape):
    program = workload("stack_rows.c", shape, library=[])
    for mode in MODES:
        profile = record("--unwind", mode, "--", program, 0.3)
        assert_whole(profile)
        inside = [s for s in profile.samples if "f_rows" in s.user]
        assert len(inside) > 100 and all(own(s) == ["main", "f_rows"] for s in inside)


@pytest.mark.parametrize("mode, seconds, distinct", [("tables", 9, 100_000), ("copy", 1, 5000)])
@pytest.mark.alone
def test_many_distinct_stacks_are_neither_lost_nor_swapped(mode, seconds, distinct):
    profile = record("-F", 20000, "--unwind", mode, "--", workload("stack_paths.c"), seconds)
    paths = set()
    for sample in profile.samples:
        if sample.op and sample.incomplete not in ("overload", "exiting"):
            turns = "".join("01"[f == "f_right"] for f in sample.frames if f.startswith("f_"))
            assert len(turns) == 24 and int(turns, 2) % 61 == int(sample.op), sample.frames
            paths.add(turns)
    assert len(paths) >= distinct
    assert profile.facts("samples") == {"taken": profile.total(), "lost": 0}


@pytest.mark.parametrize("mode, options", [("tables", {}), ("tables", MUSL), ("copy", {})],
                         ids=["glibc", "musl", "copy"])
def test_the_default_mode_settles_in_bpf(mode, options, tmp_path):
    """With the loader stopped, some 30 copies of this stack fill the ring."""
    cases = ["plain", "altstack", "bare", "bare_compiled", "plt"]
    program = cases_program("-fuse-ld=lld", **options)
    with running(program, 0.08, "ballast", "wait", *cases, "wait", *[f"{c}=2" for c in cases],
                 "wait") as target:
        with recording("-p", target.pid, "--unwind", mode, "--no-dwarf",
                       "-o", tmp_path / "out.pb") as loader:
            for sent in (signal.SIGSTOP, signal.SIGCONT):
                release(target)
                await_ready(target)
                if sent == signal.SIGSTOP:
                    await_idle(loader)
                loader.send_signal(sent)
            loader.send_signal(signal.SIGINT)
            assert loader.wait() == 0
    ends = Profile(tmp_path / "out.pb").by(lambda s: s.incomplete, lambda s: "=2" in (s.op or ""))
    assert ends["overload" if mode == "copy" else None] > 200, ends
    assert mode == "copy" or set(ends) == {None}, ends


def test_frame_pointers_give_the_callers_of_code_that_keeps_them():
    program = cases_program("-fno-omit-frame-pointer", "-mno-omit-leaf-frame-pointer")
    profile = record_cases(program, "fp", "plain", "large", "bare_frame", "thread")
    for case in ("plain", "large", "bare_frame", "thread"):
        for sample in of_case(profile, case):
            assert own(sample) == CHAINS[case]
            # The C library may or may not keep them.
            assert sample.incomplete == "no frame pointer" or sample.user[0] == "_start" or \
                "clone" in sample.user[0]


def test_frame_pointers_that_are_missing_leave_a_marked_leaf():
    for sample in of_case(record_cases(cases_program("-g"), "fp", "clobber", "plain"), "plain"):
        assert own(sample) == ["f_spin"] and sample.incomplete == "no frame pointer"


@both_modes
def test_threads_and_programs_that_come_and_go_have_whole_stacks(mode):
    script = '"$0" 0.3 clone & for i in $(seq 150); do /bin/true; done; "$0" 0.1 vfork; wait'
    profile = record("--unwind", mode, "--", "sh", "-c", script, cases_program("-g"))
    # A program that is gone before its files can be opened is marked, and rare.
    assert_whole(profile, 0.99)
    assert_chain(profile, "clone")


@pytest.mark.parametrize("mode", MODES + ["fp"])
def test_a_32_bit_program_is_marked(mode, tmp_path):
    run("gcc", "-m32", "-nostdlib", "-static", WORKLOADS / "stack_32_bit.s", "-o", tmp_path / "old")
    profile = record("--unwind", mode, "--", tmp_path / "old")
    ends = profile.by(lambda s: s.incomplete, lambda s: not s.kernel)
    assert set(ends) == {"32-bit"} and ends["32-bit"] > 20
    assert "the others most often end in [incomplete: 32-bit]" in profile.stderr
    assert all(len(s.user) <= 1 for s in profile.samples)
