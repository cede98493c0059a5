"""CPU time against the kernel's own, for threads that an even timer would get wrong."""
import collections
import os

import pytest

from disturbances import undisturbed
from harness import ROOT, assert_share, record, workload
from reports import report_json


def bursts(flags, *arguments):
    """The profile, with the seconds of CPU time in the two ops and in all by the kernel."""
    profile = record("--no-dwarf", *flags, "--", workload(ROOT / "tests/bench/accuracy_bursts.c"),
                     *arguments, preexec_fn=lambda: os.nice(-20))
    early, late, profile.used = map(float, profile.stdout.split())
    profile.in_ops = early + late
    return profile


def assert_ticks_stand_for_the_bursts(profile):
    """Not for all CPU time: the kernel charges some before each switch, where no tick can hit."""
    ops, due = profile.by("op"), profile.raw.duration_nanos / profile.raw.period
    assert_share(ops["early"] + ops["late"], due, profile.in_ops * 1e9 / profile.raw.duration_nanos)


@pytest.fixture(scope="module")
@undisturbed
def napping():
    return bursts(["--wall"], "sleep", 850, 100, 4)


def test_under_wall_a_napping_thread_has_the_kernels_cpu_time_and_its_ticks(napping):
    assert napping.total(value="cpu") / 1e9 == pytest.approx(napping.used, rel=0.03)
    assert_ticks_stand_for_the_bursts(napping)


def test_a_report_has_one_figure_for_cpu_time(napping, tmp_path):
    cpu = napping.by("op", value="cpu")
    assert +cpu == +napping.by("op", lambda s: s.labels["state"] == "running", "wall")
    assert {op or None: ns for op, ns in napping.facts("op_time").items()} == cpu
    assert napping.facts("running")["1"] == pytest.approx(cpu.total(), abs=10)
    (tmp_path / "p.pb.gz").write_bytes(napping.data)
    for op in report_json("--sample=cpu", tmp_path / "p.pb.gz")["ops"]:
        line, = (line for line in napping.stderr.splitlines() if line.endswith(op["name"]))
        assert line.split()[0] == f"{100 * op['self']['share']:.1f}%"


def test_a_napping_thread_is_not_pulled_into_step_with_a_timelines_ticks(tmp_path):
    profile = bursts(["-o", tmp_path / "out.pftrace"], "sleep", 850, 100, 4)
    assert_ticks_stand_for_the_bursts(profile)


@pytest.mark.parametrize("rate", [25, 100])
def test_a_low_rate_does_not_alias_work_that_cycles_at_that_rate(rate):
    """An even timer would hit every burst or none, and always in the same op."""
    profile = bursts(["-F", rate], "deadline", 1_000_000 // rate, 500_000 // rate, 150 / rate)
    ops = profile.by("op")
    assert ops["early"] > 3 and ops["late"] > 3
    assert profile.total() == pytest.approx(profile.used * rate, abs=5 * (150 / 4) ** 0.5)


@pytest.mark.parametrize("kind", ["threads", "processes"])
def test_under_wall_brief_threads_that_no_tick_hit_keep_their_ops(kind):
    ticks, cpu, in_ops, used = [], collections.Counter(), 0, 0
    while sum(ticks) < 800:
        profile = bursts(["--wall"], kind, 0, 1100, 1.5)
        ticks += profile.by("tid").values()
        cpu += profile.by("op", value="cpu")
        in_ops, used = in_ops + profile.in_ops, used + profile.used
        assert profile.total() > 0
    assert ticks.count(0) > 0.1 * len(ticks)
    # Both totals include the time that exits take, whose op is unknown.
    share = (cpu["early"] + cpu["late"]) / cpu.total()
    assert_share(share * sum(ticks), sum(ticks), in_ops / used, 0.02)


def test_the_achieved_rate_is_never_above_the_rate_asked_for(napping):
    rate = napping.facts("rate")
    assert 0.8 * 997 < rate["ticks"] * 1e9 / rate["ns"] <= 997


def test_the_bias_of_a_very_high_rate_is_warned_of():
    for rate, is_biased in (10000, False), (10001, True):
        warnings = record("-F", rate, "--", "true").warnings
        assert any("most short sleeps" in warning for warning in warnings) == is_biased
