"""Takes measurements in turn, gives them intervals, and holds them against their goals."""
import dataclasses
import random
import statistics
import sys

RESAMPLINGS = 2000
misses = []


@dataclasses.dataclass
class Figure:
    """The median of some measurements, with its 95% interval by the bootstrap."""
    value: float
    low: float
    high: float

    @classmethod
    def of(cls, values, middle=statistics.median):
        values, chance = list(values), random.Random(1)
        again = sorted(middle(chance.choices(values, k=len(values))) for _ in range(RESAMPLINGS))
        return cls(middle(values), again[RESAMPLINGS // 40], again[-1 - RESAMPLINGS // 40])

    @classmethod
    def ratio(cls, ours, theirs):
        """Of measurements that were taken side by side."""
        return cls.of(a / b for a, b in zip(ours, theirs, strict=True))

    @classmethod
    def difference(cls, ours, theirs):
        return cls.of(a - b for a, b in zip(ours, theirs, strict=True))

    def __format__(self, spec):
        return f"{self.value:{spec}} [{self.low:{spec}}, {self.high:{spec}}]"


def in_turn(rounds, cases):
    """Calls each function once a round, in a new order each time. Returns their results by name."""
    chance = random.Random(1)
    results = {name: [] for name in cases}
    for _ in range(rounds):
        for name in chance.sample(list(cases), len(cases)):
            results[name].append(cases[name]())
    return results


def show(text):
    print(text, flush=True)


def judge(text, bar, meets_bar, aim=None, meets_aim=False):
    """A missed bar fails the run. A missed aim is only said."""
    verdict = f"bar {bar}: {'met' if meets_bar else 'MISSED'}"
    if aim:
        verdict += f"; aim {aim}: {'met' if meets_aim else 'missed'}"
    show(f"{text}  ({verdict})")
    if not meets_bar:
        misses.append(text)


def finish():
    sys.exit(bool(misses))
