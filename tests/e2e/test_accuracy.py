"""Shares against a truth that the profiler has no part in."""
import collections
import itertools

import pytest

from harness import BUILD, assert_share, record, workload

KNOWN = {"small": 0.1, "large": 0.3, "large;inner": 0.4, None: 0.2}


# A step takes about 1 ns, so these are ops from 50 ns to 10 ms. The slack is for the time that a
# step takes changing within a run, which few long ops average out less well.
@pytest.mark.parametrize("unit, threads, seconds, slack", [
    (50, 1, 2, 0.01), (5_000, 4, 0.6, 0.005), (2_500_000, 2, 1, 0.01)])
def test_ops_of_known_work_get_their_shares(unit, threads, seconds, slack):
    profile = record("-F", 4999, "--", workload("known_shares.c"), unit, threads, seconds)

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


@pytest.mark.alone
def test_the_planners_stacks_rank_its_rules_wrongly_and_its_ops_rightly():
    # Of 100 steps: those in the rule's own function, and those of its whole firing.
    own = {"merge_join": 1, "hash_join": 2, "index_scan": 3, "sort_remove": 4,
           "project_merge": 4.5, "limit_pushdown": 5, "push_filter": 7.5}
    whole = {"merge_join": 46, "hash_join": 16, "index_scan": 10, "sort_remove": 8,
             "project_merge": 6.5, "limit_pushdown": 6, "push_filter": 7.5}
    by_ops, by_stacks = collections.Counter(), collections.Counter()
    while by_ops.total() < 30_000:
        profile = record("--no-dwarf", "-F", 9973, "--", BUILD / "examples/planner", 1.6)
        by_ops += profile.by("op", lambda s: s.op in whole)
        by_stacks.update({rule: profile.total(lambda s: s.has(rule)) for rule in own})
    for found, steps in (by_ops, whole), (by_stacks, own):
        for rule, share in steps.items():
            assert_share(found[rule], by_ops.total(), share / 100, 0.03 * share / 100, rule)
        for more, less in itertools.permutations(steps, 2):
            assert steps[more] < steps[less] + 1.5 or found[more] > found[less]
    assert by_ops.most_common()[0][0] == by_stacks.most_common()[-1][0] == "merge_join"


@pytest.mark.parametrize("mode", ["tables", "copy"])
def test_stock_sqlite_has_whole_stacks_from_the_first_sample(mode):
    profile = record(f"--unwind={mode}", "--", BUILD / "examples/sqlite_mix", 1)
    in_ops = [sample for sample in profile.samples if sample.op and sample.op != "[op unknown]"]
    assert {sample.op for sample in in_ops} >= {"load the data", "revenue by region"}
    for sample in in_ops:
        assert not sample.incomplete and sample.user[0] == "_start" and sample.has("main")
    assert profile.total(lambda s: s.op and s.has("sqlite3_step")) > 0.8 * profile.total()
