"""Shares against a truth that the profiler has no part in."""
import pytest

from harness import BUILD, assert_share, record, workload

KNOWN = {"small": 0.1, "large": 0.3, "large;inner": 0.4, None: 0.2}


# A step takes about 1 ns, so these are ops from 50 ns to 10 ms. The slack is for the time that a
# step takes changing within a run, which few long ops average out less well.
@pytest.mark.parametrize("unit, threads, seconds, slack", [
    (50, 1, 2, 0.01), (5_000, 4, 0.6, 0.005), (2_500_000, 2, 1, 0.01)])
def test_ops_of_known_work_get_their_shares(unit, threads, seconds, slack):
    profile = record("--", workload("known_shares.c"), unit, threads, seconds)

    def in_worker(sample):
        return "tenant" in sample.labels

    paths = profile.by("op_path", in_worker)
    assert set(paths) == set(KNOWN)
    for path, share in KNOWN.items():
        assert_share(paths[path], sum(paths.values()), share, slack, path)
    for tenant, count in profile.by("tenant", in_worker).items():
        assert_share(count, sum(paths.values()), 1 / threads, 0.05, tenant)
    assert len(profile.by("tid", in_worker)) == threads
    assert all(s.labels["tenant"] == s.labels["thread_name"] for s in profile.samples
               if s.op and s.incomplete != "exiting")


def test_work_that_cycles_at_one_millisecond_is_not_aliased():
    ops = record("--", workload("millisecond.c")).by("op")
    assert_share(ops["early"], ops["early"] + ops["late"], 0.3)


@pytest.mark.parametrize("cc", ["gcc", "clang"])
def test_adjacent_inlined_loops_stay_in_their_ops(cc):
    flags = ["-O3", "-flto"] + (["-fuse-ld=lld"] if cc == "clang" else [])
    ops = record("-F", 1999, "--", workload("adjacent_loops.c", *flags, cc=cc)).by("op")
    for kind in ("registers", "memory"):
        assert_share(ops[f"{kind} 1"], ops[f"{kind} 1"] + ops[f"{kind} 3"], 0.25, 0.01, kind)
    assert ops[None] < 0.03 * sum(ops.values())


def test_the_planners_stacks_rank_its_rules_wrongly_and_its_ops_rightly():
    profile = record("--", BUILD / "examples/planner", 2)
    ops = profile.by("op")
    steps = {"merge_join": 46, "hash_join": 16, "index_scan": 10, "sort_remove": 8,
             "project_merge": 6.5, "limit_pushdown": 6, "push_filter": 7.5}
    for rule, share in steps.items():
        assert_share(ops[rule], profile.total(), share / 100, 0.01, rule)
    by_stacks = {rule: profile.total(lambda s: s.has(rule)) for rule in steps}
    assert by_stacks["merge_join"] < by_stacks["push_filter"]


@pytest.mark.parametrize("mode", ["tables", "copy"])
def test_stock_sqlite_has_whole_stacks_from_the_first_sample(mode):
    profile = record(f"--unwind={mode}", "--", BUILD / "examples/sqlite_mix", 1)
    in_ops = [sample for sample in profile.samples if sample.op and sample.op != "[op unknown]"]
    assert {sample.op for sample in in_ops} >= {"load the data", "revenue by region"}
    for sample in in_ops:
        assert not sample.incomplete and sample.user[0] == "_start" and sample.has("main")
    assert profile.total(lambda s: s.op and s.has("sqlite3_step")) > 0.8 * profile.total()
