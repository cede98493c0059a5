"""Stacks on arm64. Starting a recording is what takes time under emulation, so tests share them."""
import re

import pytest

from arm64_guest import SERIES, large_pages
from python_checks import names
from stack_checks import CHAINS, assert_chain, assert_whole, own

QUERY = "with recursive n(i) as (values(1) union all select i + 1 from n where i < 70000) " \
    "select count(*) from (select distinct printf('%d', i * 7919 % 10007) from n order by 1)"
# An emulated loader cannot keep up with copies of large stacks, and there is no network.
CASES = [case for case in CHAINS if case not in ("large", "interrupt")]
RUN_CASES = f"cases 0.1 {' '.join(CASES)}"
PROGRAMS = f"""
    {RUN_CASES}
    sqlite3 :memory: \\"{QUERY}\\"
    generated framed; generated frameless
    PYTHONHOME=/ python3 -S /bin/python_once.py
"""


@pytest.fixture(scope="module", params=["tables", pytest.param("copy", marks=large_pages)])
def profile(guest, request):
    script = f'record out --no-dwarf -F 499 --unwind {request.param} -- sh -ec "{PROGRAMS}"'
    return guest.run(script).profile("out")


def only(profile, program):
    part = type(profile)(profile.data)
    part.samples = [s for s in profile.samples if s.labels["thread_name"] == program]
    return part


@pytest.mark.parametrize("program", ["stepped", "stepped-bare", "stepped-clang",
                                     "stepped-clang-19"])
def test_every_instruction_has_its_callers(guest, program):
    output = guest.run(f"single_step /bin/{program}").stdout
    steps = dict(line.split() for line in output.splitlines())
    assert min(int(steps[name]) for name in (program, "libc.so.6", "[vdso]")) > 5, steps
    assert program != "stepped" or int(steps["ld-linux-aarch64.so.1"]) > 100
    assert int(steps["handed-over"]) == 0


@large_pages
def test_the_kernel_has_the_pages_that_the_tests_are_for(guest):
    size = guest.run("grep -m 1 KernelPageSize /proc/self/smaps").stdout.split()[1]
    assert size == {"6.1": "4", "6.12": "16"}[SERIES]


def test_the_unwind_data_is_read_as_libdw_reads_it(guest):
    result = guest.run("test_unwind_libraries libc")
    assert re.search(r"PASSED +\] [1-9]", result.stdout + result.stderr)


@pytest.mark.parametrize("case", CASES)
def test_signed_return_addresses_give_whole_stacks(profile, case):
    assert_chain(profile, case)


def test_the_loader_unwinds_copies_of_the_same_stacks(guest):
    profile = guest.run(f"record out --no-dwarf -F 499 --unwind copy -- {RUN_CASES}").profile("out")
    for case in CASES:
        assert_chain(profile, case)


def test_the_vdso_and_stubs_are_named(profile):
    leaves = profile.by(lambda s: s.user[-1], lambda s: s.op in ("vdso", "plt"))
    assert leaves["__kernel_clock_gettime"] and leaves["ffs@plt"], leaves
    assert not any(frame.startswith("$") for s in profile.samples for frame in s.frames)


def test_kernel_frames_lie_on_top_of_the_user_stack(profile):
    assert profile.total(lambda s: s.has("main", "f_syscall", "el0_svc", "vfs_read")) > 10


@pytest.mark.parametrize("program", ["sqlite3", "python3"])
def test_stock_programs_have_whole_stacks(profile, program):
    assert only(profile, program).total() > 400
    assert_whole(only(profile, program), 0.995)


def test_python_frames_are_whole(profile):
    stacks = profile.by(lambda s: tuple(names(s)), lambda s: "leaf" in names(s))
    assert list(stacks) == [("<module>", "work", "key", "leaf")]
    assert sum(stacks.values()) > 30


def test_generated_code_keeps_its_callers(profile):
    inside = [s for s in profile.samples if s.user and s.user[-1] == "leaf" and not s.python]
    for pid in {s.labels["pid"] for s in inside}:
        whole = [s for s in inside if s.labels["pid"] == pid and not s.incomplete]
        assert sum(s.count for s in whole) > 100
        assert all(s.user[-5:] == ["main", "enter", "outer", "middle", "leaf"] for s in whole)
    assert len({s.labels["pid"] for s in inside}) == 2


@large_pages
def test_frame_pointers_are_followed(guest):
    profile = guest.run("record out --unwind fp -- cases 0.3 depth=40").profile("out")
    depths = profile.by(lambda s: own(s).count("f_recurse"), lambda s: s.op == "depth=40")
    assert set(depths) == {40} and depths[40] > 30


@large_pages
def test_musl_has_whole_stacks_and_ops(guest):
    cases = ("plain", "signal", "altstack", "thread_altstack", "vdso", "syscall")
    script = f"record out --no-dwarf -F 499 -- musl-cases 0.1 {' '.join(cases)}"
    profile = guest.run(script).profile("out")
    for case in cases:
        assert_chain(profile, case)


@large_pages
def test_an_exception_never_gives_a_wrong_stack(guest):
    profile = guest.run("record out -F 499 -- sh -c 'throws; throws; throws'").profile("out")
    assert_whole(only(profile, "throws"), 0.98)
    levels = [f"f_level<{level}>" for level in range(5)]
    for sample in profile.samples:
        found = [frame for frame in sample.user if frame.startswith("f_level")]
        assert sample.incomplete or found == levels[:len(found)], sample.frames


def test_a_throwers_frame_pointer_is_recovered_only_from_a_frame_of_fixed_size(guest):
    assert dict(line.split() for line in guest.run("frame_distance").stdout.splitlines()) == {
        "fixed": "64", "loop_after_it": "64", "grown_in_loop": "unknown",
        "grown_on_one_path": "unknown", "grown_by_register": "unknown"}


@large_pages
@pytest.mark.parametrize("mode", ["tables", "copy"])
def test_c_and_its_callbacks_stay_under_their_goroutine(guest, mode):
    profile = guest.run(f"record out --unwind {mode} -- go-linked").profile("out")
    assert_whole(profile, 0.9)
    into_c = ["runtime.goexit", "main.round", "runtime.cgocall", "runtime.asmcgocall"]
    for inner in "main.step", "main.calledBack":
        assert profile.total(lambda s: s.has(inner) and not s.incomplete) > 10
    assert all(s.has(*into_c, "main.calledBack") for s in profile.samples
               if s.has("main.calledBack") and not s.incomplete)
