"""
What an enter and a leave cost in Java, against two calls of System.nanoTime(), on each JDK.

OpsBench.java runs the three cases in turn, in rounds of 40 ms, after ten such rounds of warm-up.
Each case is a method of its own, so each is compiled by itself. Nothing can be optimized away: the
stores are release stores, and the handle is loaded from a volatile field for every pair. The loop's
own cost is not subtracted. The figure is the median of the rounds' ratios, over three JVMs.
"""
import statistics
import sys
import tempfile

from harness import BUILD, ROOT, run
from test_jvm import JAVAS

FORKS = 3
GOALS = {"Ops.enter + Ops.leave": 10, "through a handle": 30}


def main():
    has_missed = False
    with tempfile.TemporaryDirectory() as folder:
        classes = f"{BUILD}/opscope.jar:{folder}"
        run("javac", "--release", 17, "-cp", classes, "-d", folder,
            ROOT / "tests/bench/OpsBench.java")
        for version, java in sorted(JAVAS.items()):
            rounds = [[float(ns) for ns in line.split()] for _ in range(FORKS)
                      for line in run(java, "-cp", classes, "OpsBench").stdout.splitlines()]
            print(f"Java {version}: two System.nanoTime() calls "
                  f"{statistics.median(row[0] for row in rounds):.1f} ns")
            for column, (name, goal) in enumerate(GOALS.items(), 1):
                low, ratio, high = statistics.quantiles(row[0] / row[column] for row in rounds)
                has_missed |= ratio < goal
                print(f"  {name}: {statistics.median(row[column] for row in rounds):.2f} ns, "
                      f"1/{ratio:.1f} of that (quartiles {low:.1f} to {high:.1f}); goal 1/{goal}")
    return has_missed


sys.exit(main())
