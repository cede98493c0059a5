"""
recursion.py DEPTH: after a line of input, reads the clock under so many frames of one function.
Prints the median interruption in µs, for the first second and for the third. Each is weighted by
its length, so that the machine's many short interrupts do not decide.
"""
import itertools
import sys
import time

LEAST_GAP = 5e-6


def median_gap():
    gaps, now = [], time.perf_counter()
    end = now + 1
    while now < end:
        before, now = now, time.perf_counter()
        if now - before > LEAST_GAP:
            gaps.append(now - before)
    gaps.sort()
    half = sum(gaps) / 2
    return 1e6 * next(gap for gap, total in zip(gaps, itertools.accumulate(gaps)) if total >= half)


def recurse(depth):
    if depth:
        return recurse(depth - 1)
    first, _, third = median_gap(), median_gap(), median_gap()
    print(first, third)


sys.setrecursionlimit(5000)
print("ready", flush=True)
input()
recurse(int(sys.argv[1]))
