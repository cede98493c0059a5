"""Prints each rule's share by the clock, by ops and by stacks. usage: table.py FOLDER"""
import collections
import sys
from pathlib import Path

TOLERANCE = 2  # points


def read_ops(path):
    """Each op's samples, those of the ops inside it included."""
    totals = collections.Counter()
    for line in path.read_text().splitlines():
        stack, weight = line.rsplit(" ", 1)
        for frame in set(stack.split(";")):
            if frame.startswith("[op] "):
                totals[frame.removeprefix("[op] ")] += int(weight)
    return totals


def main(folder):
    ops = read_ops(folder / "ops.folded")
    rows = [line.split("\t") for line in (folder / "rules.tsv").read_text().splitlines()]
    (_, all_clock, all_stacks), *rules = [(name, int(ns), int(stacks)) for name, ns, stacks in rows]
    worst_ops = worst_stacks = 0

    print("| Rule | Clock | Ops | Stacks (JFR) |\n|---|---:|---:|---:|")
    for name, ns, stacks in sorted(rules, key=lambda rule: -rule[1]):
        by_clock = 100 * ns / all_clock
        by_ops = 100 * ops[name] / ops["planning"]
        by_stacks = 100 * stacks / all_stacks
        worst_ops = max(worst_ops, abs(by_ops - by_clock))
        worst_stacks = max(worst_stacks, abs(by_stacks - by_clock))
        print(f"| `{name}` | {by_clock:.2f}% | {by_ops:.2f}% | {by_stacks:.2f}% |")
    print(f"\n{all_clock / 1e9:.1f} s of CPU, {all_stacks:,} JFR stacks.\nLargest difference from "
          f"the clock: ops {worst_ops:.2f} points, stacks {worst_stacks:.2f} points.")
    return worst_ops > TOLERANCE


sys.exit(main(Path(sys.argv[1])))
