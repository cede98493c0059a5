"""
What an enter and a leave cost in Java, against two calls of System.nanoTime(), on each JDK.

OpsBench.java runs the three cases in turn, in rounds of 40 ms, after ten such rounds of warm-up.
Each case is a method of its own, so each is compiled by itself. Nothing can be optimized away: the
stores are release stores, and the handle is loaded from a volatile field for every pair. The loop's
own cost is not subtracted. The figure is the median of the rounds' ratios, over three JVMs.
"""
import tempfile

from figures import Figure, finish, judge
from harness import BUILD, ROOT, run
from test_jvm import JAVAS

FORKS = 3
BARS = {"Ops.enter + Ops.leave": 10, "through a handle": 30}

with tempfile.TemporaryDirectory() as folder:
    classes = f"{BUILD}/opscope.jar:{folder}"
    run("javac", "--release", 17, "-cp", classes, "-d", folder, ROOT / "tests/bench/OpsBench.java")
    for version, java in sorted(JAVAS.items()):
        clocks, *cases = zip(*(map(float, line.split()) for _ in range(FORKS) for line
                               in run(java, "-cp", classes, "OpsBench").stdout.splitlines()))
        for (name, bar), times in zip(BARS.items(), cases):
            ratio = Figure.ratio(clocks, times)
            judge(f"Java {version}, {name}: {Figure.of(times):.2f} ns, 1/{ratio:.1f} of two "
                  f"nanoTime ({Figure.of(clocks).value:.1f} ns)", f"1/{bar}", ratio.value >= bar)
finish()
