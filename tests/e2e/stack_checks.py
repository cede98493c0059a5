"""What the tests of stacks share."""
import functools

import harness
from disturbances import undisturbed

MODES = ["tables", "copy"]
SIGNAL = ["f_outer_handler", "f_inner_handler", "f_spin"]
# For each case of stack_cases.c, its own functions from the outermost on.
CHAINS = {
    "plain": ["main", "f_plain", "f_spin"],
    "signal": ["main", "f_signal", "f_faults_at_once", *SIGNAL],
    "altstack": ["main", "f_altstack", "f_faults_at_once", *SIGNAL],
    "autodisarm": ["main", "f_autodisarm", "f_faults_at_once", *SIGNAL],
    "signal_r10": ["main", "f_signal_r10", "f_traps_with_frame_in_r10", *SIGNAL],
    "thread_sparse": ["f_thread_start", "f_sparse", *["f_large_frame"] * 15, "f_spin"],
    "thread": ["f_thread_start", "f_spin"],
    "thread_altstack": ["f_thread_start", "f_altstack", "f_faults_at_once", *SIGNAL],
    "context": ["f_plain", "f_spin"],
    "noreturn": ["main", "f_noreturn", "f_ends_in_call", "f_never_returns", "f_spin"],
    "vdso": ["main", "f_vdso"],
    "plt": ["main", "f_plt"],
    "libc": ["main", "f_libc"],
    "realign": ["main", "f_realign", "f_spin"],
    "rbx": ["main", "f_rbx", "f_frame_in_rbx", "f_spin"],
    "expression": ["main", "f_expression", "f_frame_by_expression", "f_spin"],
    "rax": ["main", "f_rax", "f_frame_in_rax", "f_keeps_rax"],
    "vfork": ["main", "f_vfork"],
    "bare": ["main", "f_bare", "f_bare_leaf"],
    "bare_frame": ["main", "f_bare_frame", "f_bare_with_frame", "f_spin"],
    "bare_compiled": ["main", "f_bare_compiled", "f_bare_as_compiled", "f_spin"],
    "large": ["main", "f_large", *["f_large_frame"] * 4, "f_spin"],
    "depth=1000": ["main", "f_depth", *["f_recurse"] * 1000, "f_spin"],
    "syscall": ["main", "f_syscall"],
    "fault": ["main", "f_fault"],
    "interrupt": ["main", "f_interrupt"],
    "clone": ["main", "f_clone"],
}


def cases_program(*flags, **options):
    return harness.workload("stack_cases.c", "-fno-builtin", *flags, **options)


def record(*arguments):
    """Lines and inlined functions take time, and only one of these tests looks at them."""
    return harness.record("--no-dwarf", *arguments)


@functools.cache
@undisturbed
def record_cases(program, mode, *cases, seconds=0.05, recorder=record):
    return recorder("--no-children", "--unwind", mode, "--", program, seconds, *cases)


def own(sample):
    return [frame for frame in sample.user
            if frame == "main" or frame.startswith("f_") and frame != "f_compare"]


def of_case(profile, case):
    samples = [sample for sample in profile.samples if sample.op == case]
    assert sum(sample.count for sample in samples) >= 10, f"{case}: {profile.by('op')}"
    return samples


def assert_chain(profile, case):
    """Every sample is whole, and has the case's functions and no others, in order."""
    chain = CHAINS[case]
    samples = of_case(profile, case)
    for sample in samples:
        # The op is also open on the way into assembly.
        least = 2 if case in ("rax", "bare") else len(chain)
        assert own(sample) == chain[:max(least, len(own(sample)))], (case, sample.frames)
        assert sample.incomplete is None, (case, sample.frames)
    assert any(own(sample) == chain for sample in samples)
    return samples


def assert_whole(profile, share=1.0):
    """A thread that is past its exit, or between two programs, has no user stack to find."""
    ends = profile.by(lambda sample: sample.incomplete)
    judged = profile.total() - ends["exiting"] - ends["exec"]
    broken = profile.by(lambda s: (s.incomplete, *s.user[:2]), lambda s: s.incomplete)
    assert ends[None] >= max(share * judged, 50), (ends, broken.most_common(10))
