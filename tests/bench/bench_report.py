"""
`opscope report` beside `go tool pprof -top`, on a gzip profile of 1,000,000 sample records, and on
one of 100,000 to see how it scales. Records have four labels, and stacks of 4 to 10 frames that are
random walks through a call graph of 2,000 functions. Wall time and peak memory by GNU time, in
three rounds, after a run of pprof on a tiny file that builds it.
"""
import gzip
import random
import tempfile
from pathlib import Path

from figures import Figure, finish, in_turn, judge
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


def measure(*command):
    """Seconds, and MiB."""
    seconds, kib = run("/usr/bin/time", "-f%e %M", *command, timeout=600).stderr.split()[-2:]
    return float(seconds), int(kib) / 1024


with tempfile.TemporaryDirectory() as folder:
    tiny, small, large = (write_profile(Path(folder) / f"{records}.pb.gz", records)
                          for records in (10, 100_000, 1_000_000))
    assert f'{1_000_000 * PERIOD}' in run(OPSCOPE, "report", "--json", large).stdout
    measure(*PPROF, tiny)
    rounds = in_turn(3, {"ours": lambda: measure(OPSCOPE, "report", large),
                         "theirs": lambda: measure(*PPROF, large),
                         "tenth": lambda: measure(OPSCOPE, "report", small)})
for index, unit in enumerate(("s", "MiB")):
    ours, theirs, tenth = ([row[index] for row in rows] for rows in rounds.values())
    share, growth = Figure.ratio(ours, theirs), Figure.ratio(ours, tenth)
    judge(f"report, 1,000,000 records: {Figure.of(ours):.2f} {unit}, pprof -top "
          f"{Figure.of(theirs):.2f} {unit}: {share:.3f}x", "0.5x", share.value <= 0.5)
    # "About ten times": the larger tables no longer fit the CPU's caches.
    judge(f"report, ten times the records: {growth:.1f}x the {unit}", "12x", growth.value <= 12)
finish()
