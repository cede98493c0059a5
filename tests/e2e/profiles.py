"""Reads pprof with Google's protobuf library: none of opscope's own code is involved."""
import collections
import dataclasses
import gzip
import re
from pathlib import Path

import harness  # noqa: F401 (puts the generated module on the path)
import pprof_pb2


@dataclasses.dataclass
class Sample:
    frames: list  # names, outermost first, inlined functions included
    files: list  # for each frame, the name of its mapping, or ""
    labels: dict
    values: dict  # by sample type
    python: list  # [name, source file, line] of each Python frame

    @property
    def count(self):
        return self.values["samples"]

    @property
    def op(self):
        return self.labels.get("op")

    @property
    def user(self):
        """The frames that are in the program and its libraries."""
        return [frame for frame, file in zip(self.frames, self.files)
                if file and not file.startswith("[kernel")]

    @property
    def kernel(self):
        return [frame for frame, file in zip(self.frames, self.files) if file.startswith("[kernel")]

    @property
    def incomplete(self):
        """Why the stack is incomplete, or None."""
        return next((f[13:-1] for f in self.frames if f.startswith("[incomplete: ")), None)

    def has(self, *names):
        """Whether these frames occur in this order."""
        remaining = iter(self.frames)
        return all(name in remaining for name in names)


class Profile:
    def __init__(self, source):
        data = source if isinstance(source, bytes) else Path(source).read_bytes()
        self.data = data
        self.raw = raw = pprof_pb2.Profile.FromString(
            gzip.decompress(data) if data[:2] == b"\x1f\x8b" else data)
        self.strings = text = [string.decode() for string in raw.string_table]
        self.types = [(text[t.type], text[t.unit]) for t in raw.sample_type]
        self.comments = [text[comment] for comment in raw.comment]
        files = {0: "", **{mapping.id: text[mapping.filename] for mapping in raw.mapping}}
        names = {function.id: text[function.name] for function in raw.function}
        sources = {function.id: text[function.filename] for function in raw.function}
        frames = {location.id: [(names[line.function_id], files[location.mapping_id],
                                 sources[line.function_id], line.line)
                                for line in reversed(location.line)] for location in raw.location}
        self.samples = []
        for sample in raw.sample:
            stack = [frame for id in reversed(sample.location_id) for frame in frames[id]]
            self.samples.append(Sample(
                [frame[0] for frame in stack], [frame[1] for frame in stack],
                {text[label.key]: text[label.str] or label.num for label in sample.label},
                dict(zip((name for name, _ in self.types), sample.value)),
                [[name, *place] for name, file, *place in stack if file == "[python]"]))

    def total(self, keep=lambda sample: True, value="samples"):
        return sum(sample.values[value] for sample in self.samples if keep(sample))

    def by(self, key, keep=lambda sample: True, value="samples"):
        """Totals by a label's name, or by any function of a sample."""
        totals = collections.Counter()
        for sample in filter(keep, self.samples):
            totals[key(sample) if callable(key) else sample.labels.get(key)] += sample.values[value]
        return totals

    def facts(self, kind):
        totals = collections.Counter()
        for comment in self.comments:
            fields = comment.split(" ", 4)
            if fields[0] == "#opscope.1" and fields[2] == kind:
                totals[fields[4]] += int(fields[3])
        return totals

    @property
    def warnings(self):
        prefix = "opscope warning: "
        return [comment[len(prefix):] for comment in self.comments if comment.startswith(prefix)]

    def samples_warned_of(self, pattern):
        """The sum of the counts in the warnings that match."""
        return sum(int(count.replace(",", "")) for warning in self.warnings
                   for count in re.findall(rf"{pattern}.*\(([\d,]+) samples?\)", warning))

    @property
    def warnings_of_code(self):
        """Without the one that any recording gets when a hypervisor takes the CPU."""
        return [warning for warning in self.warnings if "a hypervisor took the CPU" not in warning]
