"""Ops, labels, waits and events on arm64."""
import re

import pytest

from arm64_guest import saved, large_pages
from probed import read_probed
from profiles import Profile
from stack_checks import assert_whole
from targets import assert_shares, assert_within_verifier_budget
from waker_checks import assert_names_the_planted_wakers

WRITE = "syscalls:sys_enter_write"
PROBES = "--probe-budget 100 --op-call 'handle=request->path.data:str[request->path.len]' " \
    "--op-call risky=name --op-usdt shop:order__start,order__done=arg1:str"


@pytest.fixture(scope="module")
def ops(guest):
    return guest.run(f"""
        record out -F 499 -e page-faults -e {WRITE} -- sh -ec '
            shares 700 40; events 20 40
            for dialect in desc trad; do WRITER=/bin/writer-$dialect.so spans shares 0.5; done
            printf "requests 100\\nlong 200\\n" | timed
            go-labelled shares 600 /tmp/go.pb.gz; go-labelled places 700'
    """)


@pytest.fixture(scope="module")
def profile(ops):
    return ops.profile("out")


def of(program):
    return lambda sample: sample.labels["thread_name"] == program


def test_ops_have_their_shares_and_inlined_functions_their_names(profile):
    assert_shares(profile)
    for sample in filter(of("shares"), profile.samples):
        if sample.op in ("small", "medium", "large"):
            assert sample.incomplete is None and sample.has("_start", "main", sample.op)
    assert profile.total(lambda s: s.has("large", "work")) > 50


def test_top_ranks_the_ops(guest):
    screen = guest.run("shares 100000 & opscope top -F 499 -i 2s -n 1 -p $!; kill $!").stdout
    first, *others = re.findall(r"(?m)\b(small|medium|large)$", screen)
    assert first == "large" and sorted(others) == ["medium", "small"]


def test_variables_are_read_through_tagged_pointers(guest):
    profile = guest.run("""
        start_target tagged
        start_recording out -F 499 --op-from 'request=current->name' -p $target
        release_target
        wait $loader
    """).profile("out")
    found = profile.by("request", lambda s: s.has("serve"))
    assert found["checkout"] > 50 and set(found) == {"checkout"}, found


def assert_routes_of_two_processes(profile):
    for function in "cart", "search":
        found = profile.by(lambda s: (s.labels["pid"], s.labels["route"]),
                           lambda s: s.has(function) and "route" in s.labels)
        assert [route for _, route in found] == [f"/{function}"] * 2, found


def test_a_librarys_thread_context_is_read_in_both_dialects(profile):
    assert_routes_of_two_processes(profile)


@large_pages
def test_a_librarys_thread_context_is_read_with_musl(guest):
    profile = guest.run("""record out -F 499 --no-dwarf -- sh -ec '
        for dialect in desc trad; do
            WRITER=/bin/musl-writer-$dialect.so musl-spans shares 0.5
        done'
    """).profile("out")
    assert_routes_of_two_processes(profile)


@large_pages
def test_an_exiting_thread_is_not_given_the_op_of_the_heir_to_its_stack(guest):
    profile = guest.run("record out -F 4999 --no-dwarf -- heirs 0.25").profile("out")
    found = profile.by("op", of("leaver"))
    assert found[None] > 50 and "inherited" not in found, found
    assert profile.by("op")["inherited"] > 50


def test_events_are_counted_by_op(profile):
    assert profile.total(lambda s: s.op == "flood", WRITE) == pytest.approx(20 * 40, rel=0.2)
    assert profile.total(lambda s: s.op == "touch" and s.has("_start", "main", "touch_pages"),
                         "page-faults") == pytest.approx(20 * 8, rel=0.2)


def test_executions_are_timed_by_the_cpus_counter(ops, tmp_path):
    latency = read_probed(saved(ops, tmp_path), "").latency["a request"]
    assert latency["count"] == 101
    [(inside, outside)] = re.findall(r"(?m)^5 \d+ \d+ (\d+) (\d+)$", ops.stdout)
    assert 0.99 * int(inside) < latency["max_ns"] < 1.01 * int(outside)


def test_go_has_stacks_and_labels_with_no_thread_pointer(profile):
    go = Profile(profile.data)
    go.samples = [s for s in profile.samples if of("go-labelled")(s) and s.incomplete != "too deep"]
    assert_whole(go, 0.95)
    assert all(s.has("runtime.goexit", "main.spin") for s in go.samples
               if s.has("main.spin") and not s.incomplete)
    for functions, key, value in [("main.cart", "route", "/cart"),
                                  ("main.recurse runtime.copystack", "place", "system stack")]:
        found = go.by(key, lambda s: s.has("runtime.goexit", *functions.split()))
        assert found[value] > 5 and set(found) <= {value, None}, found


@large_pages
def test_go_has_labels_in_c(guest):
    profile = guest.run("record out --wall -- go-labelled-c places 300").profile("out")
    found = profile.by("place", lambda s: s.has("runtime.goexit", "runtime.asmcgocall"))
    assert found["c"] > 20 and set(found) <= {"c", None}, found
    assert profile.by("place", value="wall")["wait"] > 290e6


def test_waits_have_their_stacks_and_wakers(guest):
    result = guest.run("""
        ip link set lo up
        start_target wakers
        start_recording out --wall --no-dwarf -p $target
        cat /proc/$loader/fdinfo/* || true
        release_target
        await_target
        stop_recording
        release_target
    """)
    assert_within_verifier_budget(result.stdout)
    profile = result.profile("out")
    assert_names_the_planted_wakers(profile)
    assert set(profile.by(lambda s: s.incomplete, lambda s: s.op == "forever", "wall")) == {None}


@pytest.mark.parametrize("case, counts, never_ended", [
    ("plain", {"/item": 20, "/cart": 20}, {}),
    ("orders", {"small": 20, "large": 20}, {"fails": 20})])
def test_calls_and_usdt_probes_are_timed(guest, tmp_path, case, counts, never_ended):
    result = guest.run(f"record out {PROBES} -- probed {case} 20")
    profile = read_probed(saved(result, tmp_path), result.stdout)
    assert (profile.counts, profile.never_ended) == (counts, never_ended)
    assert all(profile.total(lambda s: s.op == op and s.has("main")) > 5 for op in counts)


@large_pages
def test_the_time_in_probes_has_its_true_stack(guest):
    profile = guest.run("record out --no-dwarf --probe-budget 100 --op-call descend -- "
                        "probed busy 10000").profile("out")
    assert profile.total(lambda s: s.has("_start", "main", "busy")) > 0.9 * profile.total() > 50
