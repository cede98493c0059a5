"""Strips, splits and damages binaries, and says what named_inlined.c must give."""
import re
import shutil
import struct
from pathlib import Path

from harness import WORKLOADS, run, workload

SOURCE = WORKLOADS / "named_inlined.c"
CHAIN = ["main", "last_call", "holder", "outer_inlined", "inner_inlined"]
LINES = {match[1]: number for number, line in enumerate(SOURCE.read_text().splitlines(), 1)
         if (match := re.search(r"line of (\w+)", line))}
AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534"]
SECTION_FIELDS = {"flags": 8, "offset": 24, "size": 32}


def inlined(folder, *flags, **options):
    """A copy of named_inlined.c's program, with DWARF."""
    return Path(shutil.copy(workload(SOURCE.name, "-g", *flags, **options), folder))


def build_id(binary):
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", binary).stdout)[1]


def tree_path(folder, binary):
    """Where a binary's debug file belongs in a .build-id tree."""
    digits = build_id(binary)
    return Path(folder, ".build-id", digits[:2], digits[2:] + ".debug")


def split(binary, debug, link=False):
    """Strips a binary, and keeps what that took in a debug file."""
    debug.parent.mkdir(parents=True, exist_ok=True)
    run("objcopy", "--only-keep-debug", binary, debug)
    run("objcopy", "--strip-all", *[f"--add-gnu-debuglink={debug}"] * link, binary)
    return debug


def add_section(binary, name, content):
    holder = Path(f"{binary}.section")
    holder.write_bytes(content)
    run("objcopy", f"--add-section={name}={holder}", binary)
    holder.unlink()


def patch(path, offset, data):
    with open(path, "r+b") as file:
        file.seek(offset)
        file.write(data)


def section(binary, name):
    """Its index, offset and size."""
    row = re.search(rf"\[ *(\d+)\] {re.escape(name)} +\S+ +\w+ (\w+) (\w+)",
                    run("readelf", "-SW", binary).stdout)
    return int(row[1]), int(row[2], 16), int(row[3], 16)


def set_section(binary, name, **fields):
    with open(binary, "rb") as file:
        headers, = struct.unpack_from("<Q", file.read(64), 40)
    start = headers + 64 * section(binary, name)[0]
    for field, value in fields.items():
        patch(binary, start + SECTION_FIELDS[field], struct.pack("<Q", value))


def drop_section_headers(binary):
    patch(binary, 40, bytes(8))
    patch(binary, 60, bytes(4))


def functions(profile):
    """Each function's system name, by its name."""
    return {profile.strings[f.name]: profile.strings[f.system_name] for f in profile.raw.function}


def source_stacks(profile):
    """For each sample, its count and its (function, file, line)s, outermost first."""
    text = profile.strings
    named = {f.id: (text[f.name], text[f.filename]) for f in profile.raw.function}
    lines = {location.id: [(*named[line.function_id], line.line) for line in location.line]
             for location in profile.raw.location}
    return [(sample.value[0], [line for id in sample.location_id for line in lines[id]][::-1])
            for sample in profile.raw.sample]


def assert_mostly(profile, *names):
    assert profile.total(lambda s: s.has(*names)) > max(20, profile.total() / 2), \
        (profile.by(lambda s: tuple(s.frames)).most_common(2), profile.warnings)


def assert_lines(profile):
    """The inlined functions are there, and each frame has the line of its call."""
    assert_mostly(profile, *CHAIN, "work")
    for _, stack in source_stacks(profile):
        if "work" in [name for name, _, _ in stack]:
            assert [frame for frame in stack if frame[0] in CHAIN] == \
                [(name, str(SOURCE), LINES[name]) for name in CHAIN]


def assert_names_only(profile):
    assert_mostly(profile, "main", "last_call", "holder")
    assert not {"work", "inner_inlined"} & set(functions(profile))


def assert_nameless(profile):
    """Nothing else is lost, and one function is still one frame."""
    assert not {"main", "holder", "inner_inlined"} & set(functions(profile))
    (leaf, count), = profile.by(lambda s: s.user[-1], lambda s: s.op == "job").most_common(1)
    assert re.fullmatch(r"named_inlined\+0x[0-9a-f]+", leaf)
    assert count > max(20, 0.8 * profile.total(lambda s: s.op == "job"))
