"""Fills a folder with profiles that reach every section of the report."""
import random
import sys
from pathlib import Path

from made_profiles import random_profile
from reports import waiting_profile

folder = Path(sys.argv[1])
for seed in range(8):
    random_profile(random.Random(seed), most_value=2**(8 * seed + 5)).save(folder / str(seed))
made = waiting_profile().fact("count", "a", 2**40).fact("samples", "taken", 9).fact("rate", "ns", 1)
for ops in ["a", "b"], ["a", "c", "a"], ["d"]:
    made.add(["main", ("run", "scan"), ops[-1]], [2**50] * 3, ops, tid=7, **{"opscope.sites": "1"})
made.save(folder / "ops")
