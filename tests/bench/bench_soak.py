"""
Twenty minutes (or SOAK_MINUTES) of `record --wall --interval 10s --keep 3` on a program that churns
threads, processes, libraries and names. Each second it reads the loader's private resident memory,
its descriptors, and the kernel memory of its maps. They have levelled off if the median of the last
quarter is within 10% of the second quarter's, and 2 MiB or 8 descriptors.
"""
import os
import re
import statistics
import tempfile
import time
from pathlib import Path

from figures import finish, judge
from harness import OPSCOPE, ROOT, running, started, workload


def measure(pid):
    texts = []
    for info in Path(f"/proc/{pid}/fdinfo").iterdir():
        try:
            texts.append(info.read_text())
        except FileNotFoundError:
            pass
    private = re.search(r"RssAnon:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]
    maps = sum(map(int, re.findall(r"^memlock:\s+(\d+)", "".join(texts), re.M)))
    return int(private) / 1024, len(texts), maps / 2**20


minutes = float(os.environ.get("SOAK_MINUTES", 20))
plugin = workload("op_plugin.c", "-shared", "-fPIC")
with tempfile.TemporaryDirectory() as folder, open(f"{folder}/log", "w+") as log, \
        running(workload(ROOT / "tests/bench/churning.c"), plugin) as target, \
        started(OPSCOPE, "record", "--wall", "-p", target.pid, "--interval", "10s", "--keep", 3,
                "-o", f"{folder}/%Y%m%d-%H%M%S.pb.gz", stderr=log) as loader:
    readings = []
    while len(readings) < minutes * 60:
        time.sleep(1)
        readings.append(measure(loader.pid))
    loader.terminate()
    assert loader.wait(60) == 0
    log.seek(0)
    lost = [int(n.replace(",", "")) for n in re.findall(r"([\d,]+) lost;", log.read())]
    kept = len(list(Path(folder).glob("*.pb.gz")))

judge(f"soak, {minutes:g} min: {len(lost)} files written, {kept} kept, {sum(lost)} samples lost",
      "3 kept, none lost", kept == 3 and sum(lost) == 0)
size = len(readings) // 4
for index, (name, slack) in enumerate([("memory, MiB", 2), ("descriptors", 8), ("maps, MiB", 2)]):
    quarters = [statistics.median(reading[index] for reading in readings[i * size:(i + 1) * size])
                for i in range(4)]
    judge(f"soak, {name} by quarter: {', '.join(f'{q:.1f}' for q in quarters)}",
          "level", quarters[3] <= 1.1 * quarters[1] + slack)
finish()
