"""opscope doctor. What takes another kernel, or its settings, is in tests/vm."""
import os
import re

import pytest

from binaries import AS_NOBODY, build_id, inlined, split
from harness import OPSCOPE, ROOT, opscope, run, running, workload
from targets import await_ready, release


def findings(result, topic):
    """The verdicts and texts on one topic."""
    return re.findall(rf"^  (\S+) +{topic}  +(.*)$", result.stdout, re.M)


def verdicts(result, topic):
    return [verdict for verdict, _ in findings(result, topic)]


def examine(program, *flags, wrapper=(), doctor=OPSCOPE):
    """Of named_inlined.c, once it has registered its op."""
    with running(*wrapper, program, 0, "wait") as target:
        release(target)
        await_ready(target)
        return run(*wrapper, doctor, "doctor", "-p", target.pid, *flags)


def test_a_machine_that_can_record_passes():
    result = opscope("doctor")
    for topic in "privileges", "kernel", "BTF", "BPF programs", "wakers", "kernel symbols":
        assert verdicts(result, topic) == ["ok"]
    assert "Recording will work." in result.stdout and result.stderr == ""


def test_without_root_it_says_what_it_could_not_see(public):
    result = run(*AS_NOBODY, "--clear-groups", public / "opscope", "doctor", "-p", os.getpid())
    assert findings(result, "privileges")[0][0] == "warn" and "sudo" in result.stdout
    assert verdicts(result, "BTF") == ["ok"]
    assert verdicts(result, "BPF programs") == verdicts(result, "process") == ["unseen"]
    assert "could not be checked" in result.stdout and "will work" not in result.stdout


def test_without_root_it_examines_the_files_of_ones_own_process(public):
    program = inlined(public)
    debug = split(program, public / "x.debug", link=True)
    result = examine(program, wrapper=[*AS_NOBODY, "--clear-groups"], doctor=public / "opscope")
    assert ("ok", f"{program}: from {debug}") in findings(result, "symbols")
    (verdict, text), = findings(result, "ops")
    assert verdict == "unseen" and "has libopscope" in text


@pytest.mark.parametrize("wrapper, topic, remedy", [
    (["setpriv", "--bounding-set=-all", "--inh-caps=-all"], "privileges", "CAP_BPF"),
    (["unshare", "-m", "sh", "-c", 'mount -t tmpfs none /sys/kernel/btf && exec "$@"', "-"],
     "BTF", "CONFIG_DEBUG_INFO_BTF")])
def test_what_rules_recording_out_fails_with_its_remedy(wrapper, topic, remedy):
    result = run(*wrapper, OPSCOPE, "doctor", check=False)
    (verdict, text), = findings(result, topic)
    assert (result.returncode, verdict) == (1, "FAIL") and remedy in text
    assert "will not work" in result.stdout


def test_hidden_kernel_symbols_are_a_warning():
    result = run("unshare", "-m", "sh", "-c",
                 f"mount --bind /dev/null /proc/kallsyms && exec {OPSCOPE} doctor")
    assert verdicts(result, "kernel symbols") == ["warn"]


def test_a_process_that_has_everything_gets_no_warning(tmp_path):
    result = examine(inlined(tmp_path))
    assert findings(result, "ops")[0][1].endswith("1 op: job")
    assert findings(result, "unwind data") == [("ok", "3 of 3 files have it")]
    assert findings(result, "symbols")[-1][1].endswith("3 with source lines")
    assert "warn" not in result.stdout


def test_ops_that_only_a_child_has_are_not_reported_missing(tmp_path):
    with running("sh", "-c", '"$@"; exit', "-", inlined(tmp_path), 0, "wait") as parent:
        release(parent)
        await_ready(parent)
        (verdict, text), = findings(opscope("doctor", "-p", parent.pid), "ops")
        assert verdict == "ok"
        child = re.search(r"doctor -p (\d+)", text)[1]
        assert findings(opscope("doctor", "-p", child), "ops")[0][1].endswith("1 op: job")


def test_a_stripped_file_is_named_with_its_build_id_until_its_symbols_are_given(tmp_path):
    program = inlined(tmp_path)
    split(program, tmp_path / "store/x.debug")
    text, = [text for verdict, text in findings(examine(program), "symbols") if verdict == "warn"]
    assert str(program) in text and build_id(program) in text and "--symbols" in text
    assert "warn" not in examine(program, "--symbols", tmp_path / "store").stdout


def test_many_stripped_libraries_share_one_warning(tmp_path):
    built = workload("archived.c", "-DLIBRARY", "-shared", "-fPIC", library=[])
    libraries = [tmp_path / f"lib{number}.so" for number in range(6)]
    for library in libraries:
        run("strip", built, "-o", library)
    with running("env", "LD_PRELOAD=" + ":".join(map(str, libraries)), inlined(tmp_path), 0,
                 "wait") as target:
        found = findings(opscope("doctor", "-p", target.pid), "symbols")
    warnings = [text for verdict, text in found if verdict == "warn"]
    assert len(warnings) == 4 and warnings[3].startswith("also stripped: ")
    assert all(" ".join(warnings).count(library.name) == 1 for library in libraries)


def test_a_plain_program_with_no_unwind_data_and_no_perf_map_gets_three_remedies():
    program = workload("named_jit.c", "-fno-asynchronous-unwind-tables", library=[])
    with running(program) as target:
        result = opscope("doctor", "-p", target.pid)
    assert "OPSCOPE_NAMED" in findings(result, "ops")[0][1]
    (_, text), summary = findings(result, "unwind data")
    assert str(program) in text and "-fasynchronous-unwind-tables" in text
    assert summary == ("ok", "2 of 3 files have it")
    assert "--perf-basic-prof" in findings(result, "JIT code")[0][1]


def test_a_perf_map_is_found_and_paths_stay_text(tmp_path):
    program = tmp_path / "a\x1b[31mb"
    program.write_bytes(workload("named_jit.c").read_bytes())
    program.chmod(0o755)
    with running(program, "own") as target:
        result = opscope("doctor", "-p", target.pid)
        os.unlink(f"/tmp/perf-{target.pid}.map")
    assert verdicts(result, "JIT code") == ["ok"] and "\x1b" not in result.stdout


@pytest.mark.parametrize("arguments, status, message", [
    (["-p", "2147483647"], 1, "no process"), (["-p", "x"], 2, "whole number"),
    (["1234"], 2, "with -p PID")])
def test_bad_arguments_are_refused(arguments, status, message):
    result = opscope("doctor", *arguments, check=False)
    assert (result.returncode, result.stdout) == (status, "") and message in result.stderr


def test_the_troubleshooting_page_explains_every_reason_for_an_incomplete_stack():
    reasons = re.findall(r'\[END_\w+\] = "(.+)"', (ROOT / "user/pipeline/tally.c").read_text())
    page = (ROOT / "docs/troubleshooting.md").read_text()
    assert len(reasons) > 10 and [r for r in reasons if f"\n| `{r}` |" not in page] == []
