"""The Python package, the jar and the Rust crate, built for arm64."""
import pytest

from arm64_guest import large_pages
from crate import UNAVAILABLE


def test_the_python_packages_ops_follow_generators(guest):
    profile = guest.run("PYTHONHOME=/ PYTHONPATH=/bin/site record out --no-dwarf -F 499 -- "
                        "python3 -S /bin/python_ops.py").profile("out")
    for name in "parse", "render":
        ops = profile.by("op", lambda s: s.has(name, "spin"))
        assert set(ops) == {name} and ops[name] > 50, ops


@large_pages
def test_java_has_its_ops_and_frames(guest):
    profile = guest.run("""
        record out --no-dwarf -F 499 -- /usr/lib/jvm/*/bin/java -Xbatch -XX:TieredStopAtLevel=1 \\
            -XX:+UseSerialGC -XX:+PreserveFramePointer -XX:+UnlockDiagnosticVMOptions \\
            -XX:+DumpPerfMapAtExit -cp /bin/opscope.jar:/bin JavaCases nesting counts work work
    """).profile("out")
    assert set(profile.by(lambda s: (s.op, s.labels.get("tenant")),
                          lambda s: s.labels["thread_name"] == "=outer")) == {("outer", "acme")}
    assert profile.facts("count") == {"outer": 3000}
    in_leaf = [s for s in profile.samples if s.user and "JavaCases.leaf" in s.user[-1]]
    whole = sum(s.count for s in in_leaf if not s.incomplete and s.has("JavaMain"))
    assert whole > 0.9 * sum(s.count for s in in_leaf) > 100, \
        profile.by(lambda s: (s.incomplete, *s.user)).most_common(5)


@large_pages
def test_the_crates_ops_get_their_own_work(guest):
    if UNAVAILABLE:
        pytest.skip(UNAVAILABLE)
    profile = guest.run("record out --no-dwarf -F 499 -- rust_ops").profile("out")
    paths = profile.by(lambda s: (s.labels.get("op_path"), s.labels.get("tenant")),
                       lambda s: s.has("user::work"))
    assert set(paths) == {("request;parse", "acme"), ("request;reply", None), ("job", None),
                          ("naïve", None), (None, None)}
    assert profile.facts("count") == {"request": 20, "parse": 20, "rows": 140, "job": 20}
