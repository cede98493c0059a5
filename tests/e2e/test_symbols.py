"""Names, source lines and inlined functions, from all that a program itself can hold."""
import json
import lzma
import os
import re
import shutil
from pathlib import Path

import pytest

from binaries import (add_section, assert_lines, assert_mostly, assert_nameless, assert_names_only,
                      drop_section_headers, functions, inlined, source_stacks)
from harness import (OPSCOPE, ROOT, STATIC_LIBRARY, WORKLOADS, record, recording, run, running,
                     wait_until, workload)
from profiles import Profile
from targets import attached, await_ready, finish, plugin, release


@pytest.mark.parametrize("cc, flags", [
    ("gcc", "-gdwarf-4"), ("gcc", "-gdwarf-5 -gz -no-pie"), ("gcc", "-flto -fuse-ld=mold"),
    ("gcc", "-gz=zlib-gnu"), ("gcc", "-Wl,--compress-debug-sections=zstd"),
    ("clang", "-gdwarf-4 -gz"), ("clang", "-gdwarf-5 -ffunction-sections -fuse-ld=lld")])
def test_dwarf_gives_inlined_frames_and_the_line_of_each_call(tmp_path, cc, flags):
    profile = record("--", inlined(tmp_path, *flags.split(), cc=cc))
    assert_lines(profile)
    assert profile.warnings_of_code == []
    program = profile.raw.mapping[0]
    assert program.has_functions and program.has_line_numbers and program.has_inline_frames


def test_frames_in_real_code_equal_llvm_symbolizers():
    """opscope's own binary, with all the inlining of -O2, and the C library with libc6-dbg."""
    stacks = "".join(f"main;a{i % 97};b{i % 89};c{i} 1\n" for i in range(40000))
    profile = record("-F", "4999", "--", OPSCOPE, "report", "-", input=stacks)
    text, by_id = profile.strings, {function.id: function for function in profile.raw.function}
    compared = 0
    for mapping in profile.raw.mapping:
        ours = {location.address: [(Path(text[by_id[line.function_id].filename]).name, line.line)
                                   for line in location.line] for location in profile.raw.location
                if location.mapping_id == mapping.id and location.line[-1].line}
        if not ours:
            continue
        answers = run("llvm-symbolizer", "--output-style=JSON", "--obj", text[mapping.filename],
                      input="".join(f"{address:#x}\n" for address in ours)).stdout
        for answer in map(json.loads, answers.splitlines()):
            theirs = [(Path(frame["FileName"]).name, frame["Line"]) for frame in answer["Symbol"]]
            assert ours[int(answer["Address"], 16)] == theirs, answer
            compared += 1
    assert compared > 100


@pytest.mark.parametrize("cc, flags", [("gcc", "-fuse-ld=bfd"), ("gcc", "-gdwarf-4 -fuse-ld=gold"),
                                       ("gcc", "-fuse-ld=mold"), ("clang", "-fuse-ld=lld")])
def test_code_that_the_linker_removed_lends_no_line(tmp_path, cc, flags):
    (tmp_path / "unused.h").write_text(
        "volatile long sink; void unused(void) {\n" + "sink = sink * 3 + 1;\n" * 1500 + "}\n")
    profile = record("--", inlined(tmp_path, "-include", tmp_path / "unused.h", *flags.split(),
                                   "-ffunction-sections", "-Wl,--gc-sections", cc=cc))
    assert_lines(profile)
    assert not [frame for _, stack in source_stacks(profile) for frame in stack
                if frame[1].endswith("unused.h")]


def build_split(folder, cc, *flags):
    """A second unit comes first, so that the one that matters is at the start of no table."""
    sources = [WORKLOADS / "target_plugin.c", WORKLOADS / "named_inlined.c"]
    run(cc, "-O2", "-g", "-gsplit-dwarf", *flags, "-D_GNU_SOURCE", f"-I{ROOT}/include", "-c",
        *sources, cwd=folder)
    run(cc, *(f"{source.stem}.o" for source in sources), *STATIC_LIBRARY, "-o", "split", cwd=folder)
    return folder / "split"


@pytest.mark.parametrize("cc, flags, packer", [
    ("gcc", "-gdwarf-5", None), ("gcc", "-gdwarf-4 -gz", None), ("gcc", "-gdwarf-4", "dwp"),
    ("clang", "-gdwarf-5", "llvm-dwp"), ("clang", "-gdwarf-4 -ffunction-sections", None),
    ("clang", "-gsplit-dwarf=single", None)])
def test_split_dwarf_gives_inlined_frames(tmp_path, cc, flags, packer):
    program = build_split(tmp_path, cc, *flags.split())
    if packer:
        run(packer, "-e", program, "-o", f"{program}.dwp", cwd=tmp_path)
        for part in tmp_path.glob("*.dwo"):
            part.unlink()
    profile = record("--", program)
    assert_lines(profile)
    assert profile.warnings_of_code == []


def test_split_dwarf_of_another_build_is_not_used_and_the_profile_says_so(tmp_path):
    program = build_split(tmp_path, "gcc").rename(tmp_path / "older")
    build_split(tmp_path, "gcc", "-O1")
    profile = record("--", program)
    assert_names_only(profile)
    (warning,) = profile.warnings_of_code
    assert "lacks inlined functions" in warning and "named_inlined.dwo" in warning


def test_no_dwarf_keeps_the_names(tmp_path):
    profile = record("--no-dwarf", "--", inlined(tmp_path))
    assert_names_only(profile)
    assert not any(line for _, stack in source_stacks(profile) for _, _, line in stack)


def test_a_stripped_function_is_one_frame_named_by_its_start(tmp_path):
    program = inlined(tmp_path)
    start = re.search(r"^0*(\w+) t holder$", run("nm", program).stdout, re.M)[1]
    run("strip", program)
    profile = record("--", program)
    assert_nameless(profile)
    assert_mostly(profile, f"named_inlined+0x{start}")


def test_minidebuginfo_names_a_stripped_program(tmp_path):
    program = inlined(tmp_path)
    run("objcopy", "--only-keep-debug", program, tmp_path / "mini")
    run("strip", "--strip-debug", tmp_path / "mini")
    run("strip", program)
    add_section(program, ".gnu_debugdata", lzma.compress((tmp_path / "mini").read_bytes()))
    assert_names_only(record("--", program))


@pytest.mark.parametrize("style", ["gnu", "sysv"])
def test_exported_names_are_found_without_section_headers(tmp_path, style):
    library = shutil.copy(workload("target_plugin.c", "-shared", "-fPIC",
                                   f"-Wl,--hash-style={style}", library=[]), tmp_path)
    drop_section_headers(library)
    profile = record("--", workload("named_library.c"), library, input="\n")
    assert_mostly(profile, "main", "plugin")
    assert "inside" not in functions(profile)


@pytest.mark.parametrize("cc", ["g++", "clang++"])
def test_cpp_names_are_short_and_keep_their_mangled_form(cc):
    profile = record("--", workload("named_mangled.cc", "-g", cc=cc))
    assert_mostly(profile, "main", "shop::checkout", "shop::total<...>",
                  "shop::Cart<int>::operator<<", "(anonymous namespace)::Local::inlined", "work")
    assert functions(profile)["shop::checkout"].startswith("_ZN4shop8checkoutEiRKSt6vector")
    assert not any(name == system for name, system in functions(profile).items())


@pytest.mark.parametrize("flags, generic", [
    ([], "named_mangled::shop::total"),
    (["-Csymbol-mangling-version=v0"], "named_mangled::shop::total::<named_mangled::shop::Cart>")])
def test_rust_names_have_no_hash(tmp_path, flags, generic):
    run("rustc", "-O", "-g", *flags, "-o", tmp_path / "shop", WORKLOADS / "named_mangled.rs")
    profile = record("--", tmp_path / "shop")
    method = "<named_mangled::shop::Cart as named_mangled::shop::Priced>::price"
    # Which scheme is the default depends on the compiler's version.
    if not flags and functions(profile)[method].startswith("_R"):
        generic += "::<named_mangled::shop::Cart>"
    assert_mostly(profile, "named_mangled::main", generic, method)
    assert "named_mangled::shop::step" in functions(profile)
    assert not [name for name in functions(profile) if re.search(r"^_[RZ]|::h[0-9a-f]{16}", name)]


@pytest.mark.parametrize("flags", ["", "-s -w"])
def test_go_programs_are_named_stripped_or_not(tmp_path, flags):
    run("go", "build", f"-ldflags={flags}", "-o", tmp_path / "shop", WORKLOADS / "named_method.go")
    profile = record("--", tmp_path / "shop")
    assert_mostly(profile, "runtime.main", "main.main", "main.(*cart).cold")
    assert profile.raw.mapping[0].has_line_numbers


@pytest.mark.parametrize("flags", ["-fuse-ld=bfd", "-fcf-protection -Wl,-z,ibtplt", "-fuse-ld=lld",
                                   "-fuse-ld=mold", "-static"])
def test_plt_stubs_are_named_after_the_function_that_they_call(flags):
    program = workload("named_calls.c", "-fno-pie", "-no-pie", "-Wl,-z,norelro", *flags.split())
    assert_mostly(record("--no-dwarf", "--", program, "stub", check=False), "main", "strlen@plt")


@pytest.mark.parametrize("is_stripped", [False, True])
def test_a_symbol_with_no_size_is_not_stretched_over_what_strip_has_hidden(tmp_path, is_stripped):
    (tmp_path / "bare.s").write_text("""
        .globl plugin; plugin: jmp hidden
        hidden: dec %rdi; jnz hidden; ret
        .section .note.GNU-stack, "", @progbits\n""")
    run("gcc", "-shared", *["-s"] * is_stripped, tmp_path / "bare.s", "-o", tmp_path / "bare.so")
    profile = record("--", workload("named_library.c"), tmp_path / "bare.so", input="\n")
    (leaf, _), = profile.by(lambda s: s.frames[-1]).most_common(1)
    assert leaf.startswith("bare.so+0x") if is_stripped else leaf == "hidden"


def test_a_symbol_with_no_size_keeps_the_code_that_its_branches_reach(tmp_path):
    (tmp_path / "bare.s").write_text("""
        .globl plugin; plugin: test %rdi, %rdi; jnz 1f; ret
        1: dec %rdi; jnz 1b; ret
        .section .note.GNU-stack, "", @progbits\n""")
    run("gcc", "-shared", "-s", tmp_path / "bare.s", "-o", tmp_path / "bare.so")
    profile = record("--", workload("named_library.c"), tmp_path / "bare.so", input="\n")
    assert profile.by(lambda s: s.frames[-1]).most_common(1)[0][0] == "plugin"


def test_the_vdso_has_names():
    profile = record("--", workload("named_calls.c"), "clock")
    assert_mostly(profile, "main", "clock_gettime", "__vdso_clock_gettime")


def test_a_bpf_program_that_is_loaded_during_the_recording_is_named():
    with running(workload("named_bpf.c")) as target, attached("-p", target.pid) as loader:
        release(target)
        await_ready(target)
        profile = finish(loader, interrupt=True)
    inside = profile.by(lambda s: s.frames[-1], lambda s: s.files[-1] == "[kernel:bpf]")
    (name, count), = inside.most_common(1)
    assert re.fullmatch(r"bpf_prog_[0-9a-f]{16}_slow_filter", name) and count > 20
    assert_mostly(profile, "main", "unix_dgram_sendmsg")


def test_a_bpf_program_that_has_gone_takes_no_other_name():
    with running(workload("named_bpf.c")) as target, attached("-p", target.pid) as loader:
        release(target, 2)
        profile = finish(loader)
    leaves = profile.by(lambda s: s.frames[-1], lambda s: s.has("unix_dgram_sendmsg"))
    # The kernel frees it a little later.
    assert re.fullmatch(r"\[kernel\]|bpf_prog_\w+_slow_filter", leaves.most_common(1)[0][0])


def test_node_functions_are_named_from_its_perf_map(tmp_path):
    (tmp_path / "fib.js").write_text("""
        function fibonacci(n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
        const start = process.cpuUsage();
        while (process.cpuUsage(start).user < 300000) fibonacci(25);
        console.log(process.pid);""")
    profile = record("--", "node", "--perf-basic-prof", "fib.js", cwd=tmp_path)
    os.unlink(f"/tmp/perf-{profile.stdout.strip()}.map")
    generated = profile.by(lambda s: s.frames[-1], lambda s: s.files[-1] == "[jit]")
    assert sum(count for name, count in generated.items() if "fibonacci " in name) > 150
    assert generated["[jit]"] < 10


def test_a_perf_map_in_a_container_outlives_the_container():
    program = workload("named_jit.c")  # run from its own folder, which may be under /tmp
    script = f"cd {program.parent} && mount -t tmpfs none /tmp && exec ./{program.name} own"
    with running("unshare", "--pid", "--fork", "--kill-child", "--mount", "sh", "-c",
                 script) as container, attached("-p", container.pid) as loader:
        release(container)
        assert_mostly(finish(loader), "main", "generated")


def test_a_library_that_is_overwritten_in_place_keeps_its_names(tmp_path):
    library = Path(shutil.copy(plugin("first"), tmp_path))
    with recording("-o", tmp_path / "out.pb", "--", workload("named_library.c"), library) as loader:
        await_ready(loader)
        wait_until(lambda: has_snapshot(loader.pid, b"first"))
        library.write_bytes(plugin("other").read_bytes())
        release(loader)
        assert loader.wait(60) == 0
    profile = Profile(tmp_path / "out.pb")
    assert_mostly(profile, "main", "plugin", "first")
    assert "other" not in functions(profile) and profile.warnings_of_code == []


@pytest.mark.parametrize("is_same_build", [True, False])
def test_one_too_large_to_copy_keeps_its_names_only_if_the_build_is_the_same(tmp_path,
                                                                             is_same_build):
    library = Path(shutil.copy(plugin("first"), tmp_path))
    add_section(library, ".ballast", bytes(9 << 20))
    with recording("-o", tmp_path / "out.pb", "--", workload("named_library.c"), library) as loader:
        await_ready(loader)
        library.write_bytes(plugin("first" if is_same_build else "other").read_bytes())
        release(loader)
        assert loader.wait(60) == 0
    profile = Profile(tmp_path / "out.pb")
    assert {"first", "other"} & set(functions(profile)) == ({"first"} if is_same_build else set())
    assert any("overwritten" in warning for warning in profile.warnings) != is_same_build


def has_snapshot(pid, text):
    """Whether a loader has a copy of a file with this text in it, and its copier is idle again."""
    try:
        return any("memfd:snapshot" in os.readlink(fd) and text in fd.read_bytes()
                   for fd in Path(f"/proc/{pid}/fd").iterdir()) and \
            all(call.read_text().startswith(("202 ", "271 "))
                for call in Path(f"/proc/{pid}/task").glob("*/syscall"))
    except OSError:
        return False


@pytest.mark.unsanitized
def test_a_library_of_100_mb_is_named_in_less_memory_than_that(tmp_path):
    """Half a million symbols, and nearly all of the file is their table and their names."""
    with open(tmp_path / "many.s", "w") as source:
        for i in range(500_000):
            source.write(f"function_{i:0170}: ret\n")
        source.write('.section .note.GNU-stack,"",@progbits\n')
    library = tmp_path / "many.so"
    run("gcc", "-O2", "-shared", "-fPIC", WORKLOADS / "target_plugin.c", source.name, "-o", library)
    assert library.stat().st_size > 100e6
    run("/usr/bin/time", "-o", tmp_path / "peak", "-f", "%M", OPSCOPE, "record", "-o",
        tmp_path / "out.pb", "--", workload("named_library.c"), library, input="\n")
    library.unlink()
    os.unlink(source.name)
    assert_mostly(Profile(tmp_path / "out.pb"), "main", "plugin", "inside")
    assert int((tmp_path / "peak").read_text()) * 1024 < 100e6
