"""
`opscope report` beside `go tool pprof -top`, on a gzip profile of 1,000,000 sample records, and on
one of 100,000 to see how it scales. Records have four labels, and stacks of 4 to 10 frames that are
random walks through a call graph of 2,000 functions. Wall time and peak memory by GNU time: the
least of three runs for opscope, and one run for pprof, after one on a tiny file that builds it.
"""
import gzip
import random
import sys
import tempfile
from pathlib import Path

from harness import OPSCOPE, run
from made_profiles import PERIOD, Builder, field, varint

FUNCTIONS = 2000
STACKS_PER_RECORD = 0.2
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
    callees = [rng.sample(range(FUNCTIONS), 4) for _ in ids]

    def stack():
        path = [0]
        for turn in rng.choices(range(4), k=rng.randint(3, 9)):
            path.append(callees[path[-1]][turn])
        return field(1, b"".join(ids[function] for function in reversed(path)))

    stacks = [stack() for _ in range(int(records * STACKS_PER_RECORD))]
    with gzip.open(path, "wb", 1) as file:
        file.write(made.raw.SerializeToString())
        file.write(b"".join(field(2, rng.choice(stacks) + rng.choice(endings))
                            for _ in range(records)))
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
