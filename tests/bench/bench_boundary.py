"""
The cost of an op's boundary: a loop that only enters and leaves, its own overhead included, beside
one that calls clock_gettime twice. Medians of 41 rounds in turn, by the thread's CPU time.
"""
import sys

from harness import ROOT, SHARED_LIBRARY, STATIC_LIBRARY, run, workload

missed = False
for cc in ("gcc", "clang"):
    for link, library in (("static", STATIC_LIBRARY), ("shared", SHARED_LIBRARY)):
        program = workload(ROOT / "tests/bench/boundary.c", cc=cc, library=library)
        plain, counted, clocks = map(float, run(program).stdout.split())
        ok = plain <= clocks / 40 and counted <= 2 * plain
        missed |= not ok
        print(f"boundary, {cc}, {link}: enter+leave {plain:.2f} ns = 1/{clocks / plain:.0f} of two "
              f"clock_gettime ({clocks:.1f} ns; goal 1/40); counted {counted:.2f} ns = "
              f"{counted / plain:.2f}x (goal 2x){'' if ok else '  MISSED'}")
sys.exit(missed)
