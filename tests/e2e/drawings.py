"""Profiles with known weights for the flame graph's tests, and a reader of its SVG."""
import dataclasses
import re
from xml.etree import ElementTree

import harness  # noqa: F401 (puts the generated module on the path)
import pprof_pb2

MS = 1_000_000
SVG = "{http://www.w3.org/2000/svg}"
HOSTILE = ["</script><script>window.hit=1</script>", "<!--<script>", "<img src=x onerror=hit=1>",
           "\"'`${hit=1}\\", "a;b & c ]]> &amp;", "two\nlines", "\x1b[31mred", "\u202eright",
           "__proto__", "%s%n#a=b+c", "日本語🔥", "\uffff"]


def printable(name):
    return name.replace("\n", "\\n").replace("\x1b", "\\x1b").replace("\u202e", "\\u202e")


def write_profile(path, samples, kind=("cpu", "nanoseconds"), comments=(), program="/bin/app"):
    """
    A sample is (frames, value, labels), outermost frame first. A tuple of names is a function and
    those inlined in it. Frames that start with "sys_" are the kernel's.
    """
    out = pprof_pb2.Profile()
    strings, locations = {"": 0}, {}

    def text(string):
        return strings.setdefault(string, len(strings))

    def location(frame):
        if frame not in locations:
            names = frame if isinstance(frame, tuple) else (frame,)
            locations[frame] = len(locations) + 1
            added = out.location.add(id=len(locations), mapping_id=1 + names[0].startswith("sys_"))
            for name in reversed(names):
                function = out.function.add(id=len(out.function) + 1, name=text(name))
                added.line.add(function_id=function.id)
        return locations[frame]

    out.sample_type.add(type=text(kind[0]), unit=text(kind[1]))
    out.mapping.add(id=1, filename=text(program))
    out.mapping.add(id=2, filename=text("[kernel.kallsyms]"))
    out.comment.extend(map(text, comments))
    for frames, value, labels in samples:
        sample = out.sample.add(location_id=map(location, reversed(frames)), value=[value])
        for key, label in labels.items():
            sample.label.add(key=text(key), str=text(label))
    out.string_table.extend(string.encode() for string in strings)
    path.write_bytes(out.SerializeToString())
    return path


def ops(*names, sites=None, **labels):
    path = ";".join(re.sub(r"([;\\])", r"\\\1", name) for name in names)
    return {"op": names[-1], "op_path": path, **({"opscope.sites": sites} if sites else {}),
            **labels}


# 1 s in all, and no two siblings of one width.
PLANNER = [
    (["main", "fire", ("on_match", "cost")], 450 * MS, ops("plan", "join", sites="1;2", user="a")),
    (["main", "fire", "on_match"], 150 * MS, ops("plan", "filter", sites="1;2", user="a")),
    (["main", "write", "sys_write"], 300 * MS, ops("emit", sites="1", user="b")),
    (["main", "operator[]"], 100 * MS, {}),
]
WALL = [
    (["main", "parse"], 200 * MS, ops("load", state="running")),
    (["main", "sys_read"], 500 * MS, ops("load", state="io_wait")),
    (["main", "sys_futex"], 250 * MS, ops("lock", state="sleeping")),
    (["main", "spin"], 50 * MS, ops("lock", state="runnable")),
]


def hostile_profile(path):
    """Each name is an op and a function, with shares that fall from left to right."""
    return write_profile(
        path, [([name], (100 - i) * MS, ops(name, **{HOSTILE[0]: name}))
               for i, name in enumerate(HOSTILE)],
        comments=["opscope warning: " + HOSTILE[0]], program="/bin/<b>&amp;")


@dataclasses.dataclass
class Box:
    name: str
    figures: str
    x: float
    y: float
    width: float
    rgb: bytes


class Picture:
    def __init__(self, svg):
        self.root = ElementTree.fromstring(svg)
        self.lines = [line.text for line in self.root.findall(SVG + "text")]
        self.boxes = []
        for group in self.root.iter(SVG + "g"):
            name, _, figures = group.find(SVG + "title").text[:-1].rpartition(" (")
            rect = group.find(SVG + "rect").attrib
            self.boxes.append(Box(name, figures, *(float(rect[key]) for key in ("x", "y", "width")),
                                  bytes.fromhex(rect["fill"][1:])))

    def __getitem__(self, name):
        return next(box for box in self.boxes if box.name == name)

    def stack(self, fraction):
        """The names above a point of the root, upward."""
        x = self["all"].x + fraction * self["all"].width
        above = [box for box in self.boxes if box.x <= x < box.x + box.width]
        return [box.name for box in sorted(above, key=lambda box: -box.y)][1:]
