"""Goroutine labels, with no flag. OPSCOPE_TEST_GO may name more `go` commands to try."""
import functools
import math
import os
import re
from pathlib import Path

import pytest

from harness import ENV, WORKLOADS, opscope, record, run, running
from profiles import Profile

OLD_GO = "/usr/lib/go-1.19/bin/go"  # it keeps labels in a map
GOS = ["go", pytest.param(OLD_GO, id="old", marks=pytest.mark.skipif(
    not Path(OLD_GO).exists(), reason="this system's packages do not offer Go 1.19")),
    *os.environ.get("OPSCOPE_TEST_GO", "").split()]
STRIPPED = "-ldflags=-s -w"
UNTOUCHED = "a constant that only the profiler reads"


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    @functools.cache
    def build(go="go", mode=None):
        """With a mode it has C too."""
        path = tmp_path_factory.mktemp("go") / "program"
        more = [f"-buildmode={mode}", WORKLOADS / "go_labelled_c.go"] if mode else []
        run(go, "build", STRIPPED, "-o", path, *more, WORKLOADS / "go_labelled.go", timeout=600,
            env={**ENV, "GOTOOLCHAIN": "local", "CGO_ENABLED": "1", "CC": "gcc", "GOROOT": ""})
        if mode != "c-shared":
            return path
        run("gcc", "-o", path.with_name("host"), WORKLOADS / "go_host.c", path)
        return path.with_name("host")
    return build


def labels_under(profile, functions, key):
    """Counts by value. A sample is without one only if a warning owns up to it."""
    found = profile.by(key, lambda s: s.has(*functions.split()))
    assert found.pop(None, 0) <= profile.samples_warned_of("labels"), profile.warnings
    assert sum(found.values()) >= 20, found
    return set(found)


@pytest.mark.parametrize("go", GOS)
def test_shares_by_label_agree_with_gos_own_profile_of_the_same_run(build, go, tmp_path):
    ours = record("--", build(go), "shares", 1500, tmp_path / "go.pb.gz")
    theirs = Profile(tmp_path / "go.pb.gz")
    for route in "/cart", "/search", None:
        a, b = (p.by("route")[route] / p.total() for p in (ours, theirs))
        error = math.sqrt(a * (1 - a) * (1 / ours.total() + 1 / theirs.total()))
        assert a > 0.1 and abs(a - b) < 5 * error, (route, a, b)
    assert labels_under(ours, "main.cart", "route") == {"/cart"}
    assert labels_under(ours, "main.search", "route") == {"/search"}
    assert labels_under(ours, "main.search", "user.op") == {UNTOUCHED}
    assert set(ours.by("region", lambda s: s.has("main.bare"))) == {None}
    assert re.search(r"CPU time  route\n.* /cart\n.* /search\n.* \(no route\)\n"
                     r"No ops, so this is grouped by .* --op-label route ",
                     ours.stderr), ours.stderr


@pytest.mark.parametrize("mode", ["exe", "pie", "c-shared"])
@pytest.mark.parametrize("go", GOS)
def test_labels_hold_in_c_on_the_system_stack_and_in_waits(build, go, mode):
    profile = record("--wall", "--", build(go, mode), "places", 150)
    # Only the program's own call: the runtime calls C too, with no label, as it starts.
    assert labels_under(profile, "main._Cfunc_c_spin runtime.asmcgocall", "place") == {"c"}
    assert labels_under(profile, "main.recurse runtime.copystack", "place") == {"system stack"}
    asleep = profile.by("place", lambda s: s.has("main.nap"), "wall")
    assert set(asleep) == {"wait"} and asleep["wait"] > 140e6, asleep


@pytest.mark.parametrize("go", GOS)
def test_many_labels_and_long_ones_are_kept_or_warned_of(build, go):
    profile = record("--", build(go), "sizes", 100)
    for count in 8, 20:
        whole = [s.labels for s in profile.samples if s.labels.get("count") == str(count)]
        assert whole and all(each[f"k{i}"] == f"v{i}" for each in whole for i in range(1, count))
    assert any("more labels than a sample has room for" in w for w in profile.warnings)
    assert labels_under(profile, "main.search", "long") == {"é" * 127}
    assert labels_under(profile, "main.search", "raw") == {"\x1b[2J\ufffd"}
    assert "\x1b" not in profile.stderr


def test_a_thread_that_slept_before_the_recording_has_its_labels(build):
    with running(build(), "serve") as server:
        profile = record("--wall", "--op-label", "region", "--op-label", "route",
                         "-p", server.pid, "-d", "300ms")
    assert set(profile.by("op_path", lambda s: s.has("main.nap"), "wall")) == {"/asleep"}
    assert set(profile.by("op_path", lambda s: s.has("main.cart"))) == {"eu;/cart"}
    assert not [w for w in profile.warnings if "label" in w]


def test_no_labels_turns_them_off(build):
    with running(build(), "serve") as server:
        profile = record("--no-labels", "--op-label", "route", "-p", server.pid, "-d", "200ms")
    assert set(profile.by("route")) == set(profile.by("op")) == {None}
    assert any("--op-label 'route': no source gave" in w for w in profile.warnings)


@pytest.mark.parametrize("version", [b"go1.99", b"go1.25-devel"])
def test_a_go_whose_layout_is_not_known_gets_a_warning_and_no_labels(build, tmp_path, version):
    data = bytearray(build().read_bytes())
    start = re.search(rb"\xff Go buildinf:\x08\x02", data).start() + 32
    data[start:start + 1 + len(version)] = bytes([len(version)]) + version
    (tmp_path / "future").write_bytes(data)
    (tmp_path / "future").chmod(0o755)
    profile = record("--", tmp_path / "future", "sizes", 30)
    assert set(profile.by("count")) == {None}
    assert any("goroutine labels cannot be read" in w for w in profile.warnings)


def test_doctor_lists_the_labels_that_threads_have(build):
    with running(build(), "serve") as server:
        found = " ".join(opscope("doctor", "-p", server.pid).stdout.split())
    assert re.search(r"can publish Go 1\.\d+'s goroutine labels", found), found
    assert re.search(r"route: (/cart, /asleep|/asleep, /cart)", found), found
    assert "region: eu" in found and "plain profile" not in found
