"""The Rust crate, as a new project's dependency and in an axum service."""
import functools

import pytest

from crate import CRATE, PATHS, UNAVAILABLE, build_project, cargo, record_shop, share_errors
from disturbances import undisturbed
from harness import ROOT, WORKLOADS, assert_share, record, run
from reports import by_name, report_json

pytestmark = pytest.mark.skipif(bool(UNAVAILABLE), reason=UNAVAILABLE)


def test_safe_code_cannot_corrupt_the_slot():
    output = cargo("test", "--locked", "--features", "tracing", cwd=CRATE).stdout
    assert "however_deep_they_went ... ok" in output and "compile fail ... ok" in output


@pytest.fixture(scope="module")
def build(tmp_path_factory):
    return functools.partial(build_project, tmp_path_factory.mktemp("rust"),
                             WORKLOADS / "rust_ops.rs")


@pytest.fixture(scope="module")
@undisturbed
def profile(build):
    return record("-F", 2000, "--op-frames=site", "--", build())


def test_each_kind_of_op_gets_its_own_work(profile):
    paths = profile.by(lambda sample: (sample.labels.get("op_path"), sample.labels.get("tenant")),
                       lambda sample: "user::work" in sample.frames)
    assert set(paths) == {("request;parse", "acme"), ("request;reply", None), ("job", None),
                          ("naïve", None), (None, None)}
    for path, samples in paths.items():
        assert_share(samples, sum(paths.values()), 1 / 5, what=path)


def test_an_op_stands_under_the_function_that_opened_it(profile):
    stacks = [sample for sample in profile.samples
              if sample.op == "parse" and "user::work" in sample.frames]
    assert stacks
    assert all(s.has("user::serve", "[op] request", "[op] parse", "user::work") for s in stacks)


def test_counts_are_exact_and_executions_have_their_tags(profile, tmp_path):
    assert profile.facts("count") == {"request": 20, "parse": 20, "rows": 140, "job": 20}
    (tmp_path / "p.pb.gz").write_bytes(profile.data)
    latency = by_name(report_json(tmp_path / "p.pb.gz")["latency"])
    for name, first_tag, least_ns in ("request", 1, 19e6), ("job", 101, 9e6):
        assert latency[name]["count"] == 20 and latency[name]["p50_ns"] > least_ns
        tags = {execution["tag"] for execution in latency[name]["slowest"]}
        assert len(tags) == 10 and tags < set(range(first_tag, first_tag + 20))


def test_disabled_it_leaves_nothing_in_the_program(build):
    def has_library(program):
        return ".note.opscope" in run("readelf", "-SW", program).stdout

    assert has_library(build())
    program = build("--features", "opscope/disable")
    assert not has_library(program) and "opscope_" not in run("nm", program).stdout


@pytest.mark.parametrize("mode", ["ops", "spans"])
def test_routes_of_an_axum_service_get_their_measured_shares(mode, tmp_path):
    profile, measured = record_shop(mode, 60, tmp_path / "p.pb.gz")
    paths = profile.by("op_path", lambda sample: "axum_shop::work" in sample.frames)
    assert set(paths) == {"GET /items/{id}", "GET /search;rank", "GET /report", "GET /wait"}
    errors = share_errors(profile, measured)
    assert max(map(abs, errors.values())) <= 0.02, errors
    if mode == "ops":
        latency = by_name(report_json(tmp_path / "p.pb.gz")["latency"])
        assert {name: op["count"] for name, op in latency.items()} == dict.fromkeys(PATHS, 60)
        assert latency["GET /wait"]["p50_ns"] > 30e6


def test_the_docs_show_the_middleware_that_is_run():
    shown = (ROOT / "docs" / "rust.md").read_text().split("```rust\nasync fn")[1].split("```")[0]
    assert shown in (ROOT / "examples" / "languages" / "axum_shop.rs").read_text()
