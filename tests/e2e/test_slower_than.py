"""Samples and waits know the timed executions that they lay in: --slower-than and --tag."""
import collections

import pytest

from disturbances import undisturbed
from harness import opscope, run
from profiles import Profile
from test_latency import figures, launch

MS = 10**6


def kept(path, folder, *filters):
    """The ns of the default sample type that the filters leave, by op path."""
    opscope("convert", path, *filters, "-o", folder / "kept.folded")
    by_path = collections.Counter()
    for line in (folder / "kept.folded").read_text().splitlines():
        stack, value = line.rsplit(" ", 1)
        ops = [frame[5:] for frame in stack.split(";") if frame.startswith("[op] ")]
        by_path[";".join(ops)] += int(value)
    return by_path


@pytest.fixture(scope="module")
@undisturbed
def served(tmp_path_factory):
    path = tmp_path_factory.mktemp("slower") / "p.pb.gz"
    return path, launch(path, "requests 3000", "long 100", options=["--wall", "-F", 4999])


def test_the_wall_time_that_is_left_is_that_of_the_slower_executions(served, tmp_path):
    path, truth = served
    left = kept(path, tmp_path, "--slower-than", "1ms", "--op", "a request")
    assert sum(left.values()) == pytest.approx(
        sum(one.inside for one in truth if one.inside > MS), rel=0.25)
    assert "" not in kept(path, tmp_path, "--slower-than", "1ms")


def test_a_percentile_leaves_more_than_a_higher_one(served, tmp_path):
    sums = [sum(kept(served[0], tmp_path, "--slower-than", limit).values())
            for limit in ("p50", "p99", "p99.9")]
    assert sums[0] > sums[1] > sums[2] > 0


def test_one_execution_can_be_looked_at_alone(served, tmp_path):
    path, truth = served
    assert sum(kept(path, tmp_path, "--tag", 5).values()) == \
        pytest.approx(truth[-1].inside, rel=0.3)


def test_merged_and_converted_files_keep_the_executions(served, tmp_path):
    path = served[0]
    opscope("convert", path, path, "-o", tmp_path / "twice.pb.gz")
    once = kept(path, tmp_path, "--slower-than", "p99")
    assert kept(tmp_path / "twice.pb.gz", tmp_path, "--slower-than", "p99") == once + once


def test_other_viewers_see_nothing_of_the_executions(served):
    assert "executions" not in run("go", "tool", "pprof", "-tags", served[0]).stdout
    assert all(any(sample.value) for sample in Profile(served[0]).raw.sample)


def test_an_execution_takes_its_samples_on_another_thread_with_it(tmp_path):
    launch(tmp_path / "p.pb", "begin 1", "spin 100", "move 0")
    left = kept(tmp_path / "p.pb", tmp_path, "--tag", 77)
    assert set(left) == {"task"} and left["task"] > 50 * MS


def test_an_execution_that_never_ends_is_slower_than_its_age(tmp_path):
    launch(tmp_path / "p.pb", "hang 300")
    assert kept(tmp_path / "p.pb", tmp_path, "--slower-than", "100ms")["hung"] > 200 * MS


def test_a_busy_op_says_that_its_brief_executions_were_not_logged(tmp_path):
    launch(tmp_path / "p.pb", "rush 1000000")
    assert figures(tmp_path / "p.pb")["rush"]["has_all_slowest"]
    text = opscope("report", tmp_path / "p.pb", "--slower-than", "p10").stdout
    assert "too busy for all its executions to be logged" in " ".join(text.split())


@pytest.mark.parametrize("filters, status, message", [
    (["--slower-than", "fast"], 2, "give a time such as 5ms"),
    (["--slower-than", "p100"], 2, "a percentile such as p99"),
    (["--tag", "-1"], 2, "--tag cannot be"),
    (["--slower-than", "1h"], 1, "the slowest execution took"),
    (["--tag", "12345"], 1, "only the slowest executions keep their tags"),
])
def test_a_filter_that_is_wrong_or_leaves_nothing_says_why(served, filters, status, message):
    result = opscope("report", served[0], *filters, check=False)
    assert result.returncode == status and message in result.stderr
