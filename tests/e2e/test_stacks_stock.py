"""Stacks of software that was not built for the purpose."""
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

import stock
from harness import BUILD, ENV, WORKLOADS, run, started, wait_until, workload
from stack_checks import MODES, assert_whole, record

both_modes = pytest.mark.parametrize("mode", MODES)
PROGRAMS = {
    "sqlite3": lambda folder: stock.sqlite3(100_000),
    "python3": lambda folder: stock.python3(0.4),
    "clang": lambda folder: stock.clang(folder, 1),
    # It runs by wall time, of which a busy machine gives it only a part.
    "sqlite_mix": lambda folder: [BUILD / "examples" / "sqlite_mix", 1.5],
    "openssl": lambda folder: ["sh", "-c", "head -c 100M /dev/zero | openssl sha512; "
                               "openssl speed -seconds 1 -bytes 16384 -evp aes-128-gcm"],
}


@both_modes
@pytest.mark.parametrize("name", PROGRAMS)
def test_stock_programs_have_whole_stacks_from_the_first_sample(name, mode, tmp_path):
    assert_whole(record("--unwind", mode, "--", *PROGRAMS[name](tmp_path)), 0.995)


def test_a_shell_pipeline_lacks_only_the_stacks_of_exec_and_exit_and_says_so():
    profile = record("-F", 5000, "--", "sh", "-c", "for i in $(seq 30); do ls / | sort | wc; done")
    assert_whole(profile, 0.98)
    ends = profile.by(lambda s: s.incomplete)
    share = 100 * (ends["exec"] + ends["exiting"]) / profile.total()
    assert f"({share:.1f}% are in exec or exit, with no user stack)" in profile.stderr


@both_modes
def test_node_is_unwound_through_builtins_and_generated_code(mode):
    profile = record("--unwind", mode, "--", *stock.node(0.6))
    assert_whole(profile, 0.98)
    # Debian's build is stripped, and names only the exported function that leads to the builtins.
    is_stripped = not profile.total(lambda s: any(f.startswith("Builtins_") for f in s.user))
    entry = "v8::Function::Call" if is_stripped else "Builtins_JSEntry"
    scripted = [s for s in profile.samples if not s.incomplete and entry in s.user]
    assert sum(s.count for s in scripted) > 100
    assert all(s.has("_start", entry) for s in scripted)


@pytest.mark.parametrize("flags", [[], ["-ldflags=-w"]], ids=["plain", "no_dwarf"])
def test_go_is_unwound_through_frameless_leaves_and_stack_switches(flags, tmp_path):
    run("go", "build", *flags, "-o", tmp_path / "go", WORKLOADS / "stack_go.go", timeout=300,
        env={**ENV, "GOTOOLCHAIN": "local"})
    for mode in MODES:
        profile = record("--unwind", mode, "--", tmp_path / "go")
        assert_whole(profile, 0.97)
        whole = [s for s in profile.samples if not s.incomplete]
        for sample in whole:
            if "main.leaf" in sample.user:
                assert sample.user[0].startswith("runtime.goexit"), sample.user
                assert sample.has("main.outer", *["main.middle"] * 10, "main.leaf"), sample.user
        switched = [s for s in whole if any("runtime.systemstack" in f for f in s.user)]
        assert any("main.leaf" in s.user for s in whole)
        assert any(s.user[0].startswith("runtime.goexit") for s in switched)


def test_a_go_function_with_thousands_of_returns_is_unwound(tmp_path):
    cases = "".join(f"case {i}: return leaf({i}) + {i}\n" for i in range(2000))
    (tmp_path / "big.go").write_text("""package main
        //go:noinline
        func leaf(n int) int { for i := 0; i < 100000; i++ { n = n*n + i }; return n }
        func big(n int) int { switch n { """ + cases + """}; return 0 }
        func main() { for n := 0; n < 2000; n++ { big(n) } }""")
    run("go", "build", "-o", "big", "big.go", cwd=tmp_path, timeout=300,
        env={**ENV, "GOTOOLCHAIN": "local"})
    ends = record("--", tmp_path / "big").by(lambda s: s.incomplete, lambda s: s.has("main.big"))
    assert set(ends) == {None} and ends[None] > 30


def eu_stack(pid):
    """The main thread's frames as (file, offset in it), leaf first."""
    maps = [line.split() for line in Path(f"/proc/{pid}/maps").read_text().splitlines()]
    frames = []
    for address in re.findall(r"^#\d+ +0x(\w+)", run("eu-stack", "-q1n0", "-p", pid).stdout, re.M):
        for span, _, offset, _, _, *path in maps:
            start, end = (int(edge, 16) for edge in span.split("-"))
            if start <= int(address, 16) < end:
                frames.append((path[0], int(address, 16) - start + int(offset, 16)))
    return frames


def native_stacks(profile):
    raw = profile.raw
    mappings = {m.id: m for m in raw.mapping
                if not profile.strings[m.filename].startswith(("[kern", "[python"))}
    places = {at.id: (profile.strings[m.filename], at.address - m.memory_start + m.file_offset)
              for at in raw.location if (m := mappings.get(at.mapping_id))}
    return {tuple(places[id] for id in sample.location_id if id in places) for sample in raw.sample}


@pytest.mark.parametrize("name, after", [("sqlite3", 60), ("sqlite3", 200), ("python3", 150),
                                         ("clang", 150), ("clang", 600)])
def test_frames_equal_those_of_eu_stack(name, after, tmp_path):
    command = {"sqlite3": stock.sqlite3(5_000_000), "python3": stock.python3(60),
               "clang": stock.clang(tmp_path, 20)}[name]
    pin = workload("stack_pin.c", "-shared", "-fPIC", library=[])
    with started(*command, stderr=subprocess.PIPE,
                 env={**ENV, "LD_PRELOAD": pin, "PIN_AFTER": str(after * 1000)}) as target:
        assert target.stderr.readline() == "ready\n"
        profiles = [record("-p", target.pid, "-d", "200ms", "--unwind", mode, "--eval-frames")
                    for mode in MODES]
        os.kill(target.pid, signal.SIGSTOP)
        wait_until(lambda: "State:\tT" in Path(f"/proc/{target.pid}/status").read_text())
        theirs = eu_stack(target.pid)
    assert len(theirs) > 8
    # Theirs are return addresses, but for the handler, its trampoline and what it interrupted.
    expected = theirs[:3] + [(file, offset - 1) for file, offset in theirs[3:]]
    for profile in profiles:
        assert set(profile.by(lambda s: s.incomplete)) == {None}
        assert native_stacks(profile) == {tuple(expected)}
