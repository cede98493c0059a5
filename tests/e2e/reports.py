"""What the tests of `report`, `diff` and `top` share."""
import contextlib
import json
import os
import pty
import re
import subprocess
from pathlib import Path

from harness import ENV, OPSCOPE, opscope, wait_until
from made_profiles import PERIOD, Builder


def report(*arguments, width=120):
    return opscope("report", *arguments, env={**ENV, "COLUMNS": str(width)}).stdout


def report_json(*arguments):
    return json.loads(opscope("report", "--json", *arguments).stdout)


def on_a_terminal(*arguments, env):
    """All that a command prints. Some of it may reach the screen only after the command's exit."""
    screen, terminal = pty.openpty()
    subprocess.run([OPSCOPE, *arguments], stdout=terminal, check=True, env=env)
    os.close(terminal)
    shown = b""
    with contextlib.suppress(OSError):  # the end is EIO
        while more := os.read(screen, 4096):
            shown += more
    os.close(screen)
    return shown


def by_name(entries):
    return {entry["name"]: entry for entry in entries}


def cells(line):
    """Two spaces part the columns, but may also stand inside an interval."""
    return re.split(r" {2,}", re.sub(r"(?<=\d) - +", " - ", line).strip())


def row(text, last, after=""):
    """The cells of the first line, from the text `after`, that has this cell."""
    return next(found for found in map(cells, text[text.index(after):].splitlines())
                if last in found)


def let_work(process, seconds):
    def used():
        return int(Path(f"/proc/{process.pid}/schedstat").read_text().split()[0]) / 1e9

    until = used() + seconds
    wait_until(lambda: used() > until)


def in_kernel(made, *frames):
    made.raw.mapping.add(id=1, filename=made.string("[kernel.kallsyms]"))
    for frame in frames:
        made.raw.location[made.location(frame) - 1].mapping_id = 1


def waiting_profile():
    made = Builder([("samples", "count"), ("cpu", "nanoseconds"), ("wall", "nanoseconds")])
    futex = ["do_syscall_64", "__x64_sys_futex", "futex_wait", "schedule"]
    read = ["__x64_sys_pread64", "io_schedule"]
    made.add(["main", "work"], [400, 400 * PERIOD, 400 * PERIOD], ["lock"], state="running")
    for op, state, ms, frames in [
            ("lock", "runnable", 100, ["work"]),
            ("lock", "sleeping", 1200, ["___pthread_mutex_lock", "futex_wait (inlined)", *futex]),
            ("lock", "sleeping", 300, ["pthread_cond_wait@@GLIBC_2.3.2", *futex]),
            ("load", "io_wait", 600, ["read_all", *read]),
            ("load", "sleeping", 300, ["sleep", "syscall", *futex]),
            ("load", "sleeping", 100, ["mystery", "schedule"])]:
        made.add(["main", *frames], [0, 0, ms * PERIOD], [op], state=state)
    in_kernel(made, *futex, *read)
    for threads, ms in (0, 100), (1, 500), (4, 400):
        made.fact("running", threads, ms * PERIOD)
    for op, time, peers, alone in ("lock", 500, 500, 500), ("", 1600, 6400, 0):
        for kind, ms in ("op_time", time), ("op_peers", peers), ("op_alone", alone):
            made.fact(kind, op, ms * PERIOD)
    return made
