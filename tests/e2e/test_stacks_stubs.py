"""Stacks through stubs and trampolines."""
import pytest

from harness import workload
from stack_checks import MODES, own, record

pytestmark = pytest.mark.alone
both_modes = pytest.mark.parametrize("mode", MODES)


def record_case(case, mode, *flags):
    return record("-F", 10000, "--unwind", mode, "--",
                  workload("stack_stubs.c", "-fno-builtin", *flags), case)


def chains_of(profile, keep):
    chains = profile.by(lambda s: (s.incomplete, *own(s)), keep)
    assert sum(chains.values()) > 10, profile.by(lambda s: tuple(s.frames))
    return set(chains)


@both_modes
def test_a_fiber_is_whole_from_where_it_began(mode):
    assert chains_of(record_case("fiber", mode), lambda s: "f_leaf" in s.user) == \
        {(None, "f_end_fiber", "f_loop", "f_outer", "f_inner", "f_leaf")}


@both_modes
@pytest.mark.parametrize("case, end, first", [
    ("zero", None, "f_loop_and_exit"), ("misdescribed", "bad unwind data", "f_misdescribed")])
def test_a_return_address_of_0_is_believed_only_in_a_function(mode, case, end, first):
    assert chains_of(record_case(case, mode), lambda s: "f_leaf" in s.user) == \
        {(end, first, "f_loop", "f_outer", "f_inner", "f_leaf")}


@both_modes
def test_another_tools_return_probes_hide_no_caller(mode):
    assert chains_of(record_case("probe", mode), lambda s: "f_leaf" in s.user) == \
        {(None, "main", "f_loop", "f_outer", "f_inner", "f_leaf")}


@pytest.mark.parametrize("binding", ["lazy", "now"])
def test_a_linkers_retpoline_has_its_caller(binding):
    profile = record_case("library", "tables", "-fuse-ld=lld", f"-Wl,-z,retpolineplt,-z,{binding}")
    assert chains_of(profile, lambda s: s.op == "repeat" and "plt" in s.user[-1]) == \
        {(None, "main", "f_repeat", "f_calls_library")}


def test_a_system_call_that_leaves_cx_alone_is_in_the_function_that_made_it():
    profile = record_case("interrupt", "tables")
    leaves = profile.by(lambda s: s.user[-1], lambda s: s.kernel and s.user)
    # The rest are on their way back, where the pc is rightly that of the next instruction.
    assert leaves["f_interrupts"] > 20, leaves
