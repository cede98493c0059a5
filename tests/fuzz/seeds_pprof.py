"""Fills a folder with profiles that use every field, and with one such as opscope records."""
import random
import sys
from pathlib import Path

from made_profiles import Builder, random_profile

folder = Path(sys.argv[1])
for seed in range(12):
    random_profile(random.Random(seed), most_value=2**(5 * seed + 7)).save(folder / str(seed))
made = Builder().fact("count", "query", 9).fact("samples", "lost", 1)
made.add(["main", ("run", "scan")], 5, ["query", "a;b"], tid=7, **{"opscope.sites": "1;2"})
made.add(["main", "malloc"], 2, ["query"], tid=8)
made.raw.drop_frames = made.string("mal+oc")
made.save(folder / "ops")
made.save(folder / "ops.gz")
