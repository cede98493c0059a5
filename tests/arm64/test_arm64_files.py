"""The .deb for arm64, and profiles that go from one architecture to the other."""
import base64

import pytest

from arm64_guest import package, programs, saved
from harness import opscope, record, run, workload
from profiles import Profile


def write_in_guest(name, data):
    return f"echo {base64.b64encode(data).decode()} | base64 -d >{name}"


def test_the_debs_program_runs_and_its_doctor_approves(guest):
    fields = (package() / "DEBIAN/control").read_text()
    assert "Architecture: arm64" in fields and "libbpf1 (>=" in fields and "libc6 (>=" in fields
    assert (package() / "usr/lib/aarch64-linux-gnu/libopscope.so.1").exists()
    manual = run("zcat", package() / "usr/share/man/man1/opscope.1.gz").stdout
    assert "--probe-budget" in manual.replace("\\", "")
    assert "Recording will work" in guest.run("opscope-packaged doctor").stdout


@pytest.fixture(scope="module")
def theirs(guest, tmp_path_factory):
    return saved(guest.run("record out --no-dwarf -- shares 100"), tmp_path_factory.mktemp("arm64"))


def test_its_profiles_are_symbolized_and_merged_here(theirs, tmp_path):
    ours, named, both = (tmp_path / f"{name}.pb.gz" for name in ("ours", "named", "both"))
    ours.write_bytes(record("--", workload("target_shares.c"), 100).data)
    assert not Profile(theirs).total(lambda s: s.has("work"))
    opscope("convert", theirs, "--symbols", programs()["shares"].parent, "-o", named)
    assert Profile(named).total(lambda s: s.has("large", "work")) > 10
    opscope("convert", named, ours, "-o", both)
    assert Profile(both).total() == Profile(theirs).total() + Profile(ours).total()


def test_this_machines_profiles_are_symbolized_and_merged_there(guest, theirs):
    ours = record("--no-dwarf", "--", workload("target_shares.c", "-g"), 100)
    assert not ours.total(lambda s: s.has("work"))
    result = guest.run(f"""
        {write_in_guest("ours", ours.data)}
        {write_in_guest("theirs", theirs.read_bytes())}
        opscope convert ours theirs --symbols /x86_64 -o both.pb.gz
    """)
    assert result.profile("both").total() == ours.total() + Profile(theirs).total()
    assert result.profile("both").total(lambda s: s.has("large", "work")) > 10


@pytest.mark.parametrize("page", [16384, 65536])
def test_another_profilers_mapping_of_large_pages_fits_its_debug_file(theirs, tmp_path, page):
    raw, base = Profile(theirs).raw, 0xaaaa00000000
    program = raw.mapping[0]
    for location in raw.location:
        if location.mapping_id == program.id:
            location.address += base
            del location.line[:]
    program.memory_start = base
    program.memory_limit = base + -(-program.memory_limit // page) * page
    run("aarch64-linux-gnu-objcopy", "--only-keep-debug", programs()["shares"], tmp_path / "debug")
    named = opscope("convert", "-", "--symbols", tmp_path, "-o", "-", "--format", "pb",
                    input=raw.SerializeToString(), text=False)
    assert Profile(named.stdout).total(lambda s: s.has("main", "large", "work")) > 10


@pytest.mark.parametrize("command", [["report"], ["report", "--json"],
                                     ["flame", "-o", "-", "--format", "html"]], ids=" ".join)
def test_a_profile_is_shown_there_as_it_is_here(guest, theirs, command):
    there = guest.run(f"""
        {write_in_guest(theirs.name, theirs.read_bytes())}
        opscope {" ".join(command)} {theirs.name}
    """).stdout
    here = opscope(*command, theirs.name, cwd=theirs.parent).stdout
    assert "medium" in here and there == here
