"""Unwind data that is absurd, cut short or vast costs the loader little, and invents no frame."""
import struct

import pytest

from harness import OPSCOPE, run, workload
from profiles import Profile
from stack_checks import MODES, own, record

CODE_OFFSET = 1024
CALLS_ITS_ARGUMENT = bytes.fromhex("50 ffd7 58 c3")


@pytest.mark.parametrize("mode", MODES)
def test_absurd_rows_end_a_stack_with_a_reason(mode):
    profile = record("--unwind", mode, "--", workload("stack_hostile.c", library=[]), 0.04)
    assert set(profile.by(lambda s: (*own(s), s.incomplete), lambda s: "f_spin" in s.user)) == {
        ("main", "f_register", "f_spin", None),
        ("f_remembers", "f_spin", "bad unwind data"),
        ("f_loops", "f_spin", "bad unwind data"),
        ("f_stays", "f_spin", "bad unwind data"),
        ("f_far", "f_spin", "unreadable stack")}


def hostile_file(entries, entry_size, table_size):
    """One function, whose index claims so many entries, and whose own entry such a size."""
    index, table, size = 2048, 3072, 1 << 40
    data = bytearray(8192)
    data[:7] = b"\x7fELF\2\1\1"
    struct.pack_into("<HHIQQQIHHHHHH", data, 16, 3, 62, 1, 0, 64, 3584, 0, 64, 56, 2, 64, 3, 1)
    struct.pack_into("<II6Q", data, 64, 1, 5, 0, 0, 0, size, size, 4096)
    struct.pack_into("<II6Q", data, 120, 0x6474e550, 4, index, index, index, size, size, 4)
    data[CODE_OFFSET:CODE_OFFSET + 5] = CALLS_ITS_ARGUMENT
    struct.pack_into("<4BiIii", data, index, 1, 0x1b, 3, 0x3b, table - index - 4, entries,
                     CODE_OFFSET - index, table + 24 - index)
    struct.pack_into("<II16s", data, table, 20, 0, b"\1zR\0\1\x78\x10\1\x1b\x0c\7\x08\x90\1")
    struct.pack_into("<IIiI4s", data, table + 24, entry_size, 28, CODE_OFFSET - table - 32, 5,
                     b"\0\x41\x0e\x10")
    data[3500:3511] = b"\0.eh_frame\0"
    struct.pack_into("<IIQQQQ", data, 3584 + 64, 0, 3, 0, 0, 3500, 11)
    struct.pack_into("<IIQQQQ", data, 3584 + 128, 1, 1, 2, table, table, table_size)
    return data


@pytest.mark.parametrize("shape, size", [
    pytest.param((1, 16, 44), 8192, id="sound"),
    pytest.param((1, 16, 44), 2052, id="cut_in_the_index"),
    pytest.param((1, 16, 44), 3100, id="cut_in_the_entry"),
    pytest.param((2**32 - 1, 16, 1 << 39), 1 << 40, id="vast_index_and_table"),
    pytest.param((1, 2**32 - 2, 44), 1 << 40, id="vast_entry"),
])
def test_a_file_that_shrinks_or_claims_a_terabyte_does_no_harm(shape, size, tmp_path):
    (tmp_path / "code").write_bytes(hostile_file(*shape))
    program = workload("stack_hostile.c", library=[])
    result = run("/usr/bin/time", "-f", "%M", OPSCOPE, "record", "--no-dwarf", "-o",
                 tmp_path / "out.pb", "--", program, 0.1, tmp_path / "code", size, CODE_OFFSET)
    profile = Profile(tmp_path / "out.pb")
    stacks = profile.by(lambda s: tuple(own(s)), lambda s: "f_spin" in s.user and not s.incomplete)
    assert set(stacks) == {("main", "f_resizes", "f_spin")} and sum(stacks.values()) > 50, \
        profile.by(lambda s: s.incomplete)
    assert int(result.stderr.split()[-1]) < 300 * 1024
