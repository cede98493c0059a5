"""--op-from, on programs whose stacks tell what their variables held."""
import os
import shutil

import pytest

from harness import (STATIC_LIBRARY, WORKLOADS, opscope, record, recording, run, running, workload,
                     ENV)
from profiles import Profile

UNKNOWN = "[op unknown]"
PHASES = ("one", "two", None)


def build(*flags, cc="gcc", library_flags=("-g",)):
    library = workload("variables_library.c", "-shared", "-fPIC", *library_flags, cc=cc, library=[],
                       name="libvariables.so")
    own_ops = STATIC_LIBRARY if "-DOWN_OPS" in flags else []
    return workload("variables.c", *flags, cc=cc, library=[library, *own_ops])


def build_whole(*flags, cc="gcc"):
    return workload("variables.c", WORKLOADS / "variables_library.c", *flags, cc=cc, library=[])


def probe(expressions, *command):
    return record("-F", 4000, *(f"--op-from={each}" for each in expressions), "--", *command)


def values_in(profile, function, key="op"):
    """What a label was in a function. Until the loader has seen a new process, it is unknown."""
    counts = profile.by(key, lambda sample: function in sample.frames)
    if any("not been located yet" in warning for warning in profile.warnings):
        del counts[UNKNOWN]
    return set(counts)


def check(program, expected, case="phases"):
    """Attaches, and checks each expression's values in first(), second() and idle()."""
    arguments = [f"--op-from=k{i}={expression}" for i, expression in enumerate(expected)]
    profile = attached(arguments, program, case, 0.03)
    assert not [warning for warning in profile.warnings if "--op-from" in warning]
    for i, (expression, values) in enumerate(expected.items()):
        for function, value in zip(("first", "second", "idle"), values):
            assert values_in(profile, function, f"k{i}") == {value}, (expression, function)
    return profile


def attached(arguments, *command, **environment):
    with running(*command, env={**ENV, "AWAIT_INPUT": "1", **environment}) as target:
        with recording("-p", target.pid, "-F", 4000, "-o", "-", *arguments, text=False) as loader:
            target.stdin.close()
            data, errors = loader.communicate()
    assert loader.returncode == 0, errors
    return Profile(data)


def refusal(expression, *command):
    result = opscope("record", "-o", "/dev/null", "-d", "1s", "--op-from", expression, *command,
                     check=False)
    assert result.returncode == 2, result.stderr
    return result.stderr


@pytest.mark.parametrize("cc, flags", [("gcc", "-g"), ("gcc", "-gdwarf-2"), ("clang", "-g"),
                                       ("gcc", "-g -flto -no-pie")])
def test_dwarf_gives_types_and_offsets(cc, flags):
    check(build(*flags.split(), cc=cc), {
        "server.current_client->cmd->name": ("get", "set", None),
        "server.current_client->state": ("STATE_BUSY", "STATE_BROKEN", None),
        "server.current_client->level": ("-3", "63", None),
        "thread_current": PHASES})


def test_integers_arrays_and_functions():
    check(build("-g"), {
        "(*server.current_client).id": ("7", "-8", None),
        "server.current_client->cmd->run": ("first", "second", None),
        "server.current_client->unterminated": ("abcd", "x", None),
        "server.current_client[0].grid[1][2]": ("cell", "other", None)})
    check(build("-g"), {
        "server.current_client->is_admin": ("true", "false", None),
        "server.current_client->id:x32": ("0x7", "0xfffffff8", None),
        "server.current_client" + "->self" * 5 + "->cmd->name": ("get", "set", None),
        "server.current_client->low": ("5", "1", None)})


def test_a_variable_that_was_never_written_is_as_the_file_has_it():
    profile = attached(["--op-from=untouched[500000]"], build("-g"), "phases", 0.1)
    assert values_in(profile, "first") - {UNKNOWN} == {"0"}


def test_without_dwarf_offsets_and_a_type_will_do():
    check(build(), {
        "current:str": PHASES,
        "server+8->72->8:str": ("get", "set", None),
        "*(server + 0x8):i32": ("7", "-8", None),
        "server+8->16:chars[3]": ("abc", "x", None)})


def test_a_separate_debug_file_is_found(tmp_path):
    program = shutil.copy(build("-g"), tmp_path)
    run("objcopy", "--only-keep-debug", program, f"{program}.debug")
    run("objcopy", "--strip-all", f"--add-gnu-debuglink={program}.debug", program)
    check(program, {"server.current_client->cmd->run": ("first", "second", None), "twin": PHASES})


@pytest.mark.parametrize("cc", ["gcc", "musl-gcc"])
def test_variables_of_a_library_and_their_copies(cc):
    program = build(cc=cc)
    assert "R_X86_64_COPY" in run("readelf", "-r", program).stdout
    check(program, {"library_current": PHASES, "library_state.text": PHASES,
                    "library_own": PHASES, "library_thread_current": PHASES})


def test_each_thread_has_its_own_thread_locals():
    check(build("-g"), {"thread_current": PHASES[:2], "library_thread_current": PHASES[:2]},
          "threads")


def test_a_static_program_and_statics_of_one_name():
    program = build_whole("-g", "-static")
    check(program, {"thread_current": PHASES, "'variables.c'::twin": PHASES,
                    "'variables_library.c'::twin": ("library", "library", None)})
    assert "variables.c, variables_library.c" in refusal("twin", "--", program)


def test_scopes_bases_and_references_of_cplusplus():
    program = workload("variables_scoped.cc", "-g", "-O0", cc="g++", library=[])
    profile = probe(["engine::Query::current->name._M_dataplus._M_p",
                     "phase=engine::Query::current->alias"], program)
    assert values_in(profile, "main") - {None} == {"a statement that is too long to be kept inline"}
    assert values_in(profile, "main", "phase") - {None} == {"plan"}


def test_values_nest_in_order_outside_the_programs_own_ops():
    profile = attached(["--op-from=current", "--op-from=server.current_client->cmd->name"],
                       build("-g", "-DOWN_OPS"), "phases", 0.03)
    assert values_in(profile, "first", "op_path") == {"one;get;own"}
    assert values_in(profile, "idle", "op_path") == {"own"}
    assert profile.total(lambda sample: sample.has("[op] two", "[op] set", "main", "second"))


def test_it_holds_across_exec_to_another_layout_and_through_launchers():
    profile = probe(["current:str", "library=library_thread_current:str"], "sh", "-c",
                    f"{build()} exec 0.2 /usr/bin/env {build_whole('-no-pie')} phases 0.2")
    assert profile.by("op")["before"]
    for key in ("op", "library"):
        assert values_in(profile, "second", key) == {"two"}
        assert values_in(profile, "idle", key) == {None}


def test_two_programs_at_the_same_addresses_are_not_confused():
    profile = probe(["library_own:str"], "setarch", "-R", build(), "exec", 0.1,
                    build(library_flags=["-O0", "-Wl,-z,max-page-size=65536"]), "phases", 0.2)
    assert values_in(profile, "second") == {"two"}


def test_a_forked_workers_untouched_constants_are_resolved(tmp_path):
    (tmp_path / "catalog").write_bytes(b"from a file\0")
    assert values_in(attached(["--op-from=current:str"], build(), "rodata"), "first") == {"far"}
    profile = attached(["--op-from=current:str"], build(), "read-only", 0.1, tmp_path / "catalog")
    # Once the worker has gone, what it had mapped cannot be told.
    assert values_in(profile, "first") - {UNKNOWN} == {"from a file"}


@pytest.mark.parametrize("case", ["wild", "writable"])
def test_an_unreadable_address_is_counted(case, tmp_path):
    (tmp_path / "catalog").write_bytes(b"may have changed since\0")
    profile = attached(["--op-from=current:str"], build(), case, 0.05, tmp_path / "catalog")
    assert values_in(profile, "first") == {UNKNOWN}
    assert f"--op-from 'current:str' is unknown: it led to an address that could not be read " \
        f"({profile.by('op')[UNKNOWN]:,} samples)" in profile.warnings


def test_strings_are_cut_at_255_bytes_and_made_valid():
    texts = {"a" * 255: "a" * 255, "b" * 256: "b" * 255, "é" * 200: "é" * 127, "": None,
             os.fsdecode(b"x\xff;y"): "x\ufffd;y", os.fsdecode(b"\xff" * 99): "\ufffd" * 85}
    profile = attached(["--op-from=current:str"], build(), "texts", 0.02, *texts)
    assert values_in(profile, "first") == set(texts.values())


def test_normalizing_groups_statements_and_keeps_their_data_out():
    profile = attached(["--op-from=current:str", "--op-normalize"], build(), "texts", 0.02,
                       "get 'secret' 12", "get 'it''s secret' -7.5", "put '" + "secret" * 50 + "'")
    assert values_in(profile, "first") == {"get ? ?", "put ?"}
    assert not any("secret" in text for text in profile.strings)


@pytest.mark.alone
def test_values_past_the_cap_are_too_many():
    profile = attached(["--op-from=counter", "-F", 10000], build("-g"), "count", 0.8)
    assert len(set(profile.by("op")) - {None, "[too many ops]"}) == 4096
    assert profile.by("op")["[too many ops]"]
    assert any("more than 4096 values" in warning for warning in profile.warnings)


def test_a_sleeping_thread_has_its_op_under_wall():
    with running(build(), env={**ENV, "AWAIT_INPUT": "1"}) as target:
        profile = record("-p", target.pid, "--wall", "-d", "200ms", "--op-from", "current:str")
    assert set(profile.by("op", value="wall")) == {"waiting"}
    profile = attached(["--op-from=current:str", "--wall"], build(), "phases", 0.03)
    assert values_in(profile, "second") == {"two"}


def test_top_shows_them():
    with running(build(), "phases", 60, env={**ENV, "AWAIT_INPUT": "1"}) as target:
        target.stdin.close()
        assert " one" in opscope("top", "-p", target.pid, "-n", 1, "--op-from=current:str").stdout


@pytest.mark.parametrize("expression, message", [
    ("curent", "no variable curent; did you mean current"),
    ("library_onw", "did you mean library_own"),
    ("server.current_clint", "server has no member current_clint; did you mean current_client?"),
    ("server.x", "it has uptime, current_client"),
    ("server", "server is a struct, which cannot be shown; name a member: it has uptime"),
    ("server.current_client", "is a pointer to a struct"),
    ("server.current_client->load", "load is a double, which cannot be shown"),
    ("server.current_client.id", "write -> for ."),
    ("server->uptime", "server is not a pointer"),
    ("counter:str", "counter is not a pointer"),
    ("server+8", "it needs a TYPE"),
    ("untouched[1048576]", "has only 1048576 elements"),
    ("server.current_client" + "->self" * 6 + "->cmd->name", "more than 8 pointers"),
    ("current:string", "'string' is not a TYPE"),
    ("pid=current", "is reserved"),
    ("current->", "expected a member's name or an offset at the end"),
])
def test_mistakes_are_refused_before_the_command_runs(expression, message):
    assert message in refusal(expression, "--", "env", "AWAIT_INPUT=1", build("-g"))


@pytest.mark.skipif(not shutil.which("go"), reason="go is not installed")
def test_a_name_with_a_dot_goes_in_quotes(tmp_path):
    (tmp_path / "job.go").write_text("""
        package main
        import "time"
        var job struct{ id, phase int32 }
        func main() {
            job.phase = 7
            for start := time.Now(); time.Since(start) < 300*time.Millisecond; job.id++ {}
        }""")
    run("go", "build", "-o", "job", "job.go", cwd=tmp_path)
    assert "\"'main.job'\"" in refusal("main.job.phase", "--", tmp_path / "job")
    profile = probe(["'main.job'.phase", "raw='main.job'+4:i32"], tmp_path / "job")
    for key in "op", "raw":
        assert values_in(profile, "time.Since", key) == {"7"}


def test_mistakes_are_refused_when_attaching():
    with running(build(), env={**ENV, "AWAIT_INPUT": "1"}) as target:
        assert "did you mean current" in refusal("curent:str", "-p", target.pid)
        assert "has no DWARF for server" in refusal("server.uptime", "-p", target.pid)
        assert "at most 4 times" in refusal("current:str", "-p", target.pid,
                                            *["--op-from=current:str"] * 4)


def test_a_variable_that_never_turns_up_is_warned_of():
    assert "no process had a variable absent" in probe(["absent:str"], "sh", "-c", "true").stderr


def test_a_library_from_dlopen_is_searched_as_a_preloaded_one_is():
    library = workload("variables_library.c", "-shared", "-fPIC", "-g", library=[],
                       name="libvariables.so")
    script = f"import ctypes; ctypes.CDLL('{library}'); print('ready'); input()"
    with running("/usr/bin/python3", "-uc", script) as target:
        assert "did you mean library_own" in refusal("library_owm", "-p", target.pid)
        record("-p", target.pid, "-d", "10ms", "--op-from", "library_own")
    with running("/usr/bin/python3", "-uc", script, env={**ENV, "LD_PRELOAD": library}) as target:
        record("-p", target.pid, "-d", "10ms", "--op-from", "library_thread_current")
