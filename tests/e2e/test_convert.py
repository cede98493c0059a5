"""Merging, the filters, and `opscope convert`."""
import collections
import gzip
import os
import pty
import random
import subprocess

import pytest

from harness import OPSCOPE, opscope, record, run, workload
from made_profiles import Builder, converted, folded, meaning, parse, random_profile, refusal
from profiles import Profile


def shop():
    """Each sample's count is a bit of its own, so a total says which samples are there."""
    made = Builder(duration_nanos=10**9, time_nanos=500)
    made.add(["main", "scan"], 1, ["query"], thread_name="web", tid=7, tenant="acme")
    made.add(["main", ("sort", "swap")], 2, ["query", "a;b"], thread_name="web", tid=8, tenant="b")
    made.add(["main", "scan"], 4, ["a;b"], thread_name="batch", tid=9, tenant="acme", zone="x=1")
    made.add(["main", "idle"], 8, thread_name="batch", tid=9)
    made.fact("samples", "lost", 3).fact("count", "query", 100).fact("count", "a;b", 50)
    return made.fact("future", "thing", 1).comment("opscope warning: 3 were lost").comment("hello")


@pytest.fixture
def path(tmp_path):
    return shop().save(tmp_path / "shop.pb.gz")


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    path = tmp_path_factory.mktemp("recorded") / "p.pb.gz"
    path.write_bytes(record("--", workload("known_shares.c"), 20000, 2, 0.15).data)
    return path


@pytest.mark.parametrize("options, total", [
    ("--op query", 3), ("--op a;b", 6), ("--op query --op a;b", 7),
    ("--label tenant=acme", 5), ("--label tid=9", 12), ("--label zone=x=1", 4),
    ("--label tenant=", 8), ("--label tenant=acme --label tenant=b", 7),
    ("--label tenant=acme --label tid=9", 4), ("--label op=query", 1),
    ("--thread web", 3), ("--thread 8", 2), ("--thread 8 --thread batch", 14),
    ("--function scan", 5), ("--function swap", 2), ("--function sort", 2), ("--function main", 15),
    ("--op a;b --thread web --function swap --label tenant=b", 2), ("--by tenant --op query", 3),
])
def test_filters_keep_just_their_samples(path, options, total):
    assert Profile(converted(path, *options.split())).total() == total


@pytest.mark.parametrize("options, message", [
    ("--op quer", "no sample matches --op quer; ops in the profile: query, a;b"),
    ("--thread 1", "threads in the profile: web, batch"),
    ("--function SC", "in their name: scan"),
    ("--label tenant=z", "values of that label in the profile: acme, b"),
    ("--label tenat=z", "labels in the profile: thread_name, tid, tenant"),
    ("--op query --thread batch", "leave one out"),
    ("--by tenat", "no sample has a label 'tenat'"),
])
def test_a_filter_that_leaves_nothing_says_what_there_is(path, options, message):
    assert message in refusal("convert", path, *options.split(), "-o", "-")


def test_a_count_stays_only_with_all_the_samples_of_its_op(path):
    only = Profile(converted(path, "--op", "query"))
    assert only.facts("count") == {"query": 100} and only.facts("partial") == {"a;b": 1}
    assert only.facts("samples") == {"lost": 3} and only.facts("future") == {"thing": 1}
    assert only.warnings == ["3 were lost"] and "opscope: filtered by --op query" in only.comments
    whole = Profile(converted(path, "--function", "main"))
    assert whole.facts("count") == {"query": 100, "a;b": 50}


def test_what_a_filter_removes_is_not_in_the_file(path):
    data = converted(path, "--label", "op=", "--format", "pb")
    assert b"idle" in data and not any(word in data for word in (b"acme", b"query", b"scan"))


def test_a_merge_adds_up_samples_and_facts_even_of_one_file(path, tmp_path):
    opscope("convert", path, path, path, "-o", tmp_path / "all.pb.gz")
    merged = Profile(tmp_path / "all.pb.gz")
    assert [sample.count for sample in merged.samples] == [3, 6, 12, 24]
    assert merged.facts("count") == {"query": 300, "a;b": 150}
    assert (merged.raw.duration_nanos, merged.raw.time_nanos) == (3 * 10**9, 500)
    assert merged.comments.count("hello") == 1 and len(merged.warnings) == 3
    by_pprof = run("go", "tool", "pprof", "-proto", "-symbolize=none", tmp_path / "all.pb.gz", path,
                   text=False, timeout=600).stdout
    assert Profile(by_pprof).facts("samples")["lost"] >= 9


def test_merges_of_random_profiles_keep_every_value(tmp_path):
    def totals(data):
        sums = collections.Counter()
        for stack, labels, values in meaning(data)["samples"]:
            sums[tuple(at[3] for at in stack), labels] += values[0]
        return sums

    for seed in range(40):
        rng = random.Random(seed)
        paths, expected = [], collections.Counter()
        for name in "abc":
            made = random_profile(rng, most_value=2**40)
            made.raw.sample_type[0].unit = made.string("count")
            paths.append(made.save(tmp_path / name))
            expected.update(totals(paths[-1].read_bytes()))
        assert totals(converted(*paths, "--sample", "type0")) == expected, seed


def test_code_loaded_at_two_addresses_merges_into_one(tmp_path):
    for name, start, build in (("a", 0x1000, "aa"), ("b", 0x7000, "aa"), ("c", 0x1000, "cc")):
        made = Builder().add(["main"], 1)
        made.raw.mapping.add(id=1, memory_start=start, memory_limit=start + 0x500,
                             filename=made.string("app"), build_id=made.string(build))
        made.raw.location[0].mapping_id, made.raw.location[0].address = 1, start + 0x42
        made.save(tmp_path / name)
    raw = parse(converted(*(tmp_path / name for name in "abc")))
    assert [(at.mapping_id, at.address) for at in raw.location] == [(1, 0x1042), (2, 0x1042)]
    assert [sample.value[0] for sample in raw.sample] == [2, 1]


def test_unlike_types_merge_only_by_one_that_is_named(path, tmp_path):
    types = [("cpu", "nanoseconds"), ("samples", "count"), ("wall", "nanoseconds")]
    wall = Builder(types, period=5).add(["x"], [32, 16, 64]).save(tmp_path / "wall")
    assert "name one that they share with --sample" in refusal("convert", path, wall, "-o", "-")
    for paths in ((path, wall), (wall, path)):
        merged = Profile(converted(*paths, "--sample", "samples"))
        assert merged.types == [("samples", "count")] and merged.total() == 31
        assert any("different sampling periods" in warning for warning in merged.warnings)
    heap = Builder([("space", "bytes")]).add(["x"], [1]).save(tmp_path / "heap")
    assert f"{heap}: its sample types (space/bytes)" in refusal("convert", path, heap, "-o", "-")


def test_the_extension_or_format_picks_the_format(path, tmp_path):
    for name in ("a.pb.gz", "a.pprof", "a.pb", "a.folded", "a.html", "a.svg"):
        assert not opscope("convert", path, "-o", tmp_path / name).stdout
    bare = (tmp_path / "a.pb").read_bytes()
    assert meaning(bare) == meaning(path.read_bytes())
    assert gzip.decompress((tmp_path / "a.pprof").read_bytes()) == bare
    assert "main;sort;swap 2000000\n" in (tmp_path / "a.folded").read_text()
    assert "<canvas" in (tmp_path / "a.html").read_text()
    assert "</svg>" in (tmp_path / "a.svg").read_text()
    opscope("convert", path, "--format", "pb", "-o", path)
    assert path.read_bytes() == bare


def test_mistakes_in_the_command_are_usage_errors(path, tmp_path):
    for arguments in ([path], ["-o", "-"], [path, "-o", "-", "-o", "-"],
                      [path, "-o", tmp_path / "a.txt"],
                      [path, "-o", "-", "--label", "x"], [path, "-o", "-", "--op-frames", "x"]):
        refusal("convert", *arguments, status=2)


def test_a_failure_leaves_the_old_output(path, tmp_path):
    (tmp_path / "out.folded").write_text("old 1\n")
    refusal("convert", path, tmp_path / "missing", "-o", tmp_path / "out.folded")
    assert (tmp_path / "out.folded").read_text() == "old 1\n"


def test_a_recording_comes_back_the_same(recorded):
    assert meaning(converted(recorded)) == meaning(recorded.read_bytes())
    assert "valid pprof" in opscope("check", recorded).stdout


def test_op_frames_move_and_move_back(recorded):
    def assert_inner_is(data, *frames):
        inner = [sample for sample in Profile(data).samples
                 if sample.op == "inner" and "cycle" in sample.frames]
        assert inner and all(sample.has(*frames) for sample in inner)

    none = converted(recorded, "--op-frames", "none")
    assert not any("[op]" in frame for sample in Profile(none).samples for frame in sample.frames)
    assert_inner_is(converted("-", "--op-frames", "site", input=none),
                    "cycle", "[op] large", "[op] inner")
    back = converted("-", "--op-frames", "root", input=none)
    assert meaning(back) == meaning(recorded.read_bytes())
    grouped = converted(recorded, "--by", "thread_name")
    assert meaning(converted("-", "--by", "thread_name", input=grouped)) == meaning(grouped)
    assert_inner_is(converted("-", "--op-frames", "site", input=grouped), "cycle", "[op] large")


def test_labels_become_frames(path, tmp_path):
    assert folded(path, "--by", "tid", "--op-frames", "root", "--sample", "samples") == {
        "[tid] 7;[op] query;main;scan": 1, "[tid] 8;[op] query;[op] a\\x3bb;main;sort;swap": 2,
        "[tid] 9;[op] a\\x3bb;main;scan": 4, "[tid] 9;main;idle": 8}
    foreign = Builder().add(["main"], 1, op="x;y").save(tmp_path / "foreign")
    assert folded(foreign, "--op", "x;y", "--op-frames", "site") == {"[op] x\\x3by;main": 1000000}


@pytest.mark.parametrize("name", ["-", "/dev/stdout", "/dev/fd/1"])
def test_pprof_is_not_written_to_a_terminal(tmp_path, name):
    path = shop().save(tmp_path / "shop.pb")
    screen, terminal = pty.openpty()
    result = subprocess.run([OPSCOPE, "convert", path, "-o", name], stdout=terminal,
                            stderr=subprocess.PIPE, text=True)
    os.close(screen)
    os.close(terminal)
    assert result.returncode == 1 and "standard output is a terminal" in result.stderr
