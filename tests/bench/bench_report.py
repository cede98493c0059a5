"""
`opscope report` beside `go tool pprof -top`, on a gzip profile of 1,000,000 sample records, each
with a stack of its own (10 to 30 frames of 20,000 functions) and four labels; and on one of
100,000, to see how it scales. Wall time and peak memory by GNU time: the least of three runs for
opscope, and one run for pprof, after one on a tiny file that builds it.
"""
import gzip
import random
import sys
import tempfile
from pathlib import Path

from harness import OPSCOPE, run
from made_profiles import PERIOD, Builder, field, varint

FUNCTIONS = 20_000
PPROF = ["go", "tool", "pprof", "-top", "-symbolize=none"]


def write_profile(path, records):
    """Samples are put together from encoded pieces, as protobuf's library would take minutes."""
    rng = random.Random(1)
    made = Builder()
    ids = [varint(made.location(f"module{i % 97}::function{i}")) for i in range(FUNCTIONS)]
    for op in range(50):
        for tid in range(1, 17):
            made.add([], 1, [f"stage{op % 5}", f"op{op}"], thread_name=f"worker{tid}", tid=tid)
    endings = [sample.SerializeToString() for sample in made.raw.sample]
    del made.raw.sample[:]
    trunks = [b"".join(rng.choices(ids, k=rng.randint(8, 28))) for _ in range(5000)]
    with gzip.open(path, "wb", 1) as file:
        file.write(made.raw.SerializeToString())
        file.write(b"".join(
            field(2, field(1, rng.choice(ids) + rng.choice(ids) + rng.choice(trunks))
                  + rng.choice(endings)) for _ in range(records)))
    return path


def measure(*command, runs=1):
    """Seconds, and MiB."""
    figures = [run("/usr/bin/time", "-f%e %M", *command, timeout=600).stderr.split()[-2:]
               for _ in range(runs)]
    return min(float(seconds) for seconds, _ in figures), min(int(k) for _, k in figures) / 1024


def judge(text, ratio, goal):
    print(f"report, {text} = {ratio:.2f}x (goal {goal}x){'' if ratio <= goal else '  MISSED'}")
    return ratio <= goal


with tempfile.TemporaryDirectory() as folder:
    tiny, small, large = (write_profile(Path(folder) / f"{records}.pb.gz", records)
                          for records in (10, 100_000, 1_000_000))
    assert f'{1_000_000 * PERIOD}' in run(OPSCOPE, "report", "--json", large).stdout
    measure(*PPROF, tiny)
    theirs = measure(*PPROF, large)
    ours, tenth = (measure(OPSCOPE, "report", path, runs=3) for path in (large, small))
met = []
for index, unit in enumerate(("s", "MiB")):
    start = f"1,000,000 records: {ours[index]:.2f} {unit}"
    met.append(judge(f"{start}, pprof -top {theirs[index]:.2f} {unit}",
                     ours[index] / theirs[index], 0.5))
    # "About ten times": the larger tables no longer fit the CPU's caches.
    met.append(judge(f"{start}, 100,000 records {tenth[index]:.2f} {unit}",
                     ours[index] / tenth[index], 12))
sys.exit(not all(met))
