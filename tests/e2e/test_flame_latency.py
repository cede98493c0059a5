"""The page's latency histogram, in a real browser."""
import re

import pytest
from selenium.webdriver import Keys

from browser import Page
from disturbances import undisturbed
from made_profiles import Builder
from test_latency import figures, launch
from test_slower_than import kept

UNITS = {"ns": 1, "µs": 1e3, "ms": 1e6, "s": 1e9}


def nanoseconds(text):
    number, unit = re.search(r"([\d.]+) ([nµm]?s)\b", text).groups()
    return float(number) * UNITS[unit]


def counted(page):
    return int(page.text("#took").split()[0].replace(",", ""))


@pytest.fixture(scope="module")
@undisturbed
def served(tmp_path_factory):
    path = tmp_path_factory.mktemp("histogram") / "p.pb.gz"
    return path, launch(path, "requests 3000", "long 100", "rush 2000000", options=["-F", 4999])


def test_a_range_has_the_executions_and_the_samples_that_took_so_long(show, served, tmp_path):
    path, truth = served
    page = show(path, state="#timed=a+request&took=1000000-100000000000")
    assert sum(one.inside > 1.02e6 for one in truth) <= counted(page) <= \
        sum(one.outside > 0.98e6 for one in truth)
    left = kept(path, tmp_path, "--slower-than", "1ms", "--op", "a request")
    assert nanoseconds(page.status[1]) == pytest.approx(sum(left.values()), rel=0.006)
    assert [row[0] for row in page.table][0] == "a request" and page.notes == []
    assert nanoseconds(page.texts("#percentiles span")[2]) == \
        pytest.approx(figures(path)["a request"]["p99_ns"], rel=0.006)
    assert "opscope.executions" not in page.texts("#by option")


def test_a_range_is_picked_by_pointer_or_keys_and_is_kept_in_the_url(show, served):
    path, truth = served
    page = show(path)
    everything = page.status
    page.choose("timed", "a request")
    assert counted(page) == len(truth)
    page.drag_bars(0.99, 0.7)
    slow, picked = counted(page), page.status
    assert 0 < slow < len(truth) / 10 and picked != everything
    assert page.texts(".chip")[0].startswith("a request took ")
    assert Page(page.driver, page.driver.current_url).status == picked
    page.drag_bars(0.5, 0.5)
    assert page.status == everything and not page.texts(".chip")
    page.press("l", Keys.LEFT, Keys.LEFT)
    assert len(page.texts("#bars .picked")) == 2 and 1 <= counted(page) <= slow
    page.press(Keys.ESCAPE)
    assert page.status == everything


def test_a_range_says_if_it_lacks_the_samples_of_unlogged_executions(show, served, tmp_path):
    page = show(served[0], state="#timed=rush&took=0-100000000000")
    assert counted(page) == 8_000_000 and page.notes == []
    assert nanoseconds(page.status[1]) > 50e6
    busy = Builder()
    busy.add(["main"], 10, ["op"])
    busy.fact("latency", "1,1,1,800000,3,900,100,1000,100,98000,5,205,0,0,0,0,0 op", 205)
    page = show(busy.save(tmp_path / "busy.pb"), state="#took=0-1000")
    assert counted(page) == 100 and "so the samples of 100 in this range" in page.notes[0]


def test_a_bookmark_of_another_op_picks_nothing(show, served):
    page = show(served[0], state="#timed=gone&took=1000-2000")
    assert page.notes == ["This profile has no such range of durations."]


def test_a_comparison_has_no_histogram(show, served):
    assert not show(served[0], served[0], command="diff").find("#latency").is_displayed()
