"""The header and the libraries, as a program's build sees them."""
import pytest

from harness import BUILD, ROOT, SHARED_LIBRARY, STATIC_LIBRARY, WORKLOADS, run, workload

STRICT = ["-Wall", "-Wextra", "-pedantic", "-Wshadow", "-Wconversion", "-Werror"]
LANGUAGES = [("gcc", "c", "c99"), ("clang", "c", "c99"),
             ("g++", "c++", "c++11"), ("clang++", "c++", "c++11")]


def build_api_user(tmp_path, cc, language, standard, *flags):
    run(cc, f"-std={standard}", *STRICT, f"-I{ROOT}/include", "-x", language,
        WORKLOADS / "whole_api.c", "-x", "none", *flags, "-o", tmp_path / "user")
    return tmp_path / "user"


@pytest.mark.parametrize("cc, language, standard", LANGUAGES)
def test_the_header_is_free_of_warnings(tmp_path, cc, language, standard):
    for flags in (["-O0", *STATIC_LIBRARY], ["-O2", "-fPIC", *SHARED_LIBRARY]):
        result = run(build_api_user(tmp_path, cc, language, standard, *flags))
        assert result.stdout + result.stderr == ""


@pytest.mark.parametrize("cc, language, standard", LANGUAGES)
def test_disabled_it_needs_no_library_and_leaves_no_trace(tmp_path, cc, language, standard):
    program = build_api_user(tmp_path, cc, language, standard, "-DOPSCOPE_DISABLE")
    run(program)
    assert "opscope" not in run("nm", program).stdout


def test_the_shared_library_needs_libc_alone_and_neither_prints_nor_aborts():
    dynamic = run("readelf", "-d", BUILD / "libopscope.so").stdout
    needed = [line.split()[-1] for line in dynamic.splitlines() if "NEEDED" in line]
    assert needed == ["[libc.so.6]"]
    imports = run("nm", "-Du", BUILD / "libopscope.so").stdout
    for name in ("pthread_create", "sigaction", "signal", "abort", "printf", "write", "malloc"):
        assert name not in imports


@pytest.mark.parametrize("cc, flags", [
    ("gcc", []), ("gcc", ["-O0"]), ("clang", ["-O3"]), ("gcc", ["-DOPSCOPE_NO_INLINE"])])
def test_the_slot_reads_right_after_every_instruction(cc, flags):
    seen = run(workload("single_step.c", *flags, cc=cc)).stdout
    assert seen == ",a,ab,ac,acd,a,ae,aef,,a,ac,acd,,g,gh,,\n"
