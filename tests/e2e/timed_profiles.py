"""Writes and reads the times in a pprof, going by docs/files.md alone."""
import collections

from made_profiles import Builder, varint

import pprof_pb2

MS, SECOND = 10**6, 10**9
NOON = 1772366400 * SECOND  # 2026-03-01T12:00:00Z
Run = collections.namedtuple("Run", "start end weight")


def series(types, slots):
    """Of ticks, one in each of the slots."""
    slots = sorted(slots)
    gaps = [after - before for before, after in zip(slots, slots[1:])]
    return b"".join(map(varint, [types, 2 * len(slots), 2 * slots[0], *gaps]))


class Timed(Builder):
    """Slots are milliseconds from the start."""

    def __init__(self, seconds, start=NOON, version=1, resolution=MS, **fields):
        end = start + round(seconds * SECOND)
        super().__init__(time_nanos=start, duration_nanos=end - start, **fields)
        self.raw.period_type.opscope_time_header = pprof_pb2.TimeHeader(
            version=version, resolution_nanos=resolution, origin_nanos=start,
            window_nanos=[start, end]).SerializeToString()

    def ticks(self, frames, slots, ops=(), **labels):
        if slots := list(slots):
            self.add(frames, len(slots), ops, **labels)
            self.raw.sample[-1].opscope_times = series(0b11, slots)
        return self

    def during(self, runs, types=None):
        """Spreads the last sample's values over runs of (first slot, slots, weight), in order."""
        types = range(len(self.raw.sample_type)) if types is None else types
        numbers, last = [sum(1 << type for type in types), 2 * len(runs) + 1], None
        for slot, slots, weight in runs:
            numbers += [2 * slot if last is None else slot - last, slots, weight]
            last = slot
        self.raw.sample[-1].opscope_times += b"".join(map(varint, numbers))
        return self


def numbers(data):
    number = shift = 0
    for byte in data:
        number, shift = number | (byte & 127) << shift, shift + 7
        if byte < 128:
            yield number
            number = shift = 0


def header_of(raw):
    return pprof_pb2.TimeHeader.FromString(raw.period_type.opscope_time_header)


def runs_of(raw, sample, column):
    """In ns since the Unix epoch."""
    header, rest = header_of(raw), numbers(sample.opscope_times)
    for types in rest:
        count, has_weights = divmod(next(rest), 2)
        runs, slot = [], 0
        for index in range(count):
            step = next(rest)
            slot += step if index else step >> 1 ^ -(step & 1)
            length, weight = (next(rest), next(rest)) if has_weights else (1, 1)
            start = header.origin_nanos + slot * header.resolution_nanos
            runs.append(Run(start, start + length * header.resolution_nanos, weight))
        if types >> column & 1:
            return runs
    return []


def tick_starts(raw, sample):
    """The start of each tick's run. Weights are proportions: two ticks of a slot can weigh 1."""
    runs = runs_of(raw, sample, 0)
    whole = sum(run.weight for run in runs)
    return [run.start for run in runs for _ in range(sample.value[0] * run.weight // whole)]
