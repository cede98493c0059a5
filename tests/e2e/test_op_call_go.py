"""How --op-call names Go's functions, and which Go programs it refuses."""
import re
from pathlib import Path

import pytest

from harness import ENV, WORKLOADS, run
from made_profiles import refusal
from probed import probed


def build(directory: Path, *flags: str) -> Path:
    run("go", "build", *flags, "-o", directory / "server", WORKLOADS / "probed.go", timeout=600,
        env={**ENV, "CGO_ENABLED": "0"})
    return directory / "server"


def refused(call: str, program: Path) -> str:
    return refusal("record", "-o", "/dev/null", "--op-call", call, "--", program, status=2)


@pytest.mark.parametrize("flags", [[], ["-ldflags=-s -w"]], ids=["symbols", "stripped"])
def test_a_function_needs_no_import_path_and_a_near_one_is_suggested(tmp_path, flags):
    server = build(tmp_path, *flags)
    assert probed("--op-call", "poll.(*FD).Write", "--", server).counts == {"poll.(*FD).Write": 1}
    assert "did you mean poll.(*FD).Write" in refused("poll.(*FD).Writ", server)
    assert "main.(*server).handle" in refused("server.handle", server)


def test_a_position_independent_program_with_no_library_is_checked_before_it_starts(tmp_path):
    assert "did you mean" in refused("main.(*server).handel", build(tmp_path, "-buildmode=pie"))


def test_a_string_is_refused_with_the_way_to_read_it(tmp_path):
    assert "EXPR.str:str[EXPR.len]" in refused("main.(*server).handle=route", build(tmp_path))


def test_a_go_with_an_older_table_is_refused(tmp_path):
    server = build(tmp_path)
    as_in_go_1_13, count = re.subn(rb"[\xf0\xf1](\xff\xff\xff\0\0[\1\4]\x08)", b"\xfb\\1",
                                   server.read_bytes())
    assert count
    server.write_bytes(as_in_go_1_13)
    assert "Go 1.18 or later" in refused("main.(*server).handle", server)
