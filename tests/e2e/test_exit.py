"""Samples that are taken once a process's memory is gone."""
import os
import re

from harness import record, workload


def test_the_time_that_an_exit_takes_keeps_its_stack_and_op_or_is_marked():
    profile = record("-F", 4999, "--", workload("slow_exit.c"))
    freeing = [sample for sample in profile.samples if "exit_mmap" in sample.kernel
               and "do_exit" in sample.kernel]
    assert freeing
    # Before 6.16 the kernel tells us of an exit only after it has freed the memory.
    is_told_in_time = tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) >= (6, 16)
    for sample in freeing:
        if is_told_in_time:
            assert (sample.op, sample.incomplete) == ("goodbye", None)
            assert sample.has("_start", "main", "leave_it_all", "do_exit")
        else:
            assert (sample.op, sample.incomplete, sample.user) == ("[op unknown]", "exiting", [])
