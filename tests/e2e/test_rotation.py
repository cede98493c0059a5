"""`record --interval`, `--keep` and `--delay`."""
import os
import re

import pytest

from harness import opscope, record, recording, running, wait_until, workload
from profiles import Profile


def in_order(paths):
    return sorted(map(Profile, paths), key=lambda profile: profile.raw.time_nanos)


def assert_seamless(profiles):
    for before, after in zip(profiles, profiles[1:]):
        assert before.raw.time_nanos + before.raw.duration_nanos == after.raw.time_nanos


def test_the_files_hold_every_sample_once(tmp_path):
    (tmp_path / "in").mkdir()
    result = opscope("record", "--interval", "200ms", "-o", "in/%Y/%m%d-%H%M%S.pb.gz", "--",
                     workload("known_shares.c"), 5000, 1, 2, cwd=tmp_path)
    paths = list(tmp_path.glob("in/*/*"))
    assert len(paths) >= 3
    assert all(re.fullmatch(r"\d{4}-\d{6}(_\d+)?\.pb\.gz", p.name) for p in paths)
    assert all(str(path.relative_to(tmp_path)) in result.stderr for path in paths)
    profiles = in_order(paths)
    assert_seamless(profiles)
    for profile in profiles:
        assert profile.facts("samples") == {"taken": profile.total(), "lost": 0}
        assert all(s.has("cycle") and not s.incomplete for s in profile.samples if s.op == "small")
    assert 1800 < sum(profile.total() for profile in profiles) < 2600


def test_a_long_wait_is_split_between_the_files(tmp_path):
    with running(workload("waits.c"), "sleepers") as target, \
            recording("--wall", "-p", target.pid, "--interval", "100ms", cwd=tmp_path) as loader:
        wait_until(lambda: len(list(tmp_path.glob("opscope-*"))) >= 3)
        loader.terminate()
        assert loader.wait(60) == 0
    profiles = in_order(tmp_path.iterdir())
    assert_seamless(profiles)
    for profile in profiles:
        assert profile.total(lambda s: s.op == "asleep", "wall") == profile.raw.duration_nanos
    assert profiles[-2].total(lambda s: s.has("[op] asleep", "sleep_for_ever"), "wall") > 0


def test_keep_removes_only_the_oldest_of_its_own_files(tmp_path):
    others = {"notes.pb.gz", "p-1.pb.gz", "p-20200101-000000.pb.gz.bak", "p-20200101-000000x.pb.gz"}
    for name in [*others, "p-20200101-000000.pb.gz", "p-20200101-000000_2.pb.gz"]:
        (tmp_path / name).write_text("")
        os.utime(tmp_path / name, (0, 0))
    with running(workload("server.c")) as target:
        result = opscope("record", "-p", target.pid, "--interval", "100ms", "-d", "1s", "--keep", 2,
                         "-o", "p-%Y%m%d-%H%M%S.pb.gz", cwd=tmp_path)
    written = re.findall(r"Wrote (\S+):", result.stderr)
    assert len(written) == len(set(written)) > 2
    assert set(os.listdir(tmp_path)) == others | set(written[-2:])


def test_keep_removes_the_folders_that_it_has_emptied(tmp_path):
    for day in "2020/01-01", "2020/01-02", "2021/01-01":
        (tmp_path / day).mkdir(parents=True)
        (tmp_path / day / "00:00:00+0100.pb.gz").touch()
    (tmp_path / "2020/01-02/notes").touch()
    result = opscope("record", "--interval", "1h", "--keep", 1, "-o", "%Y/%m-%d/%T%z.pb.gz", "--",
                     "true", cwd=tmp_path)
    written = re.search(r"Wrote (\S+):", result.stderr)[1]
    assert {str(path.relative_to(tmp_path)) for path in tmp_path.rglob("*")} == \
        {"2020", "2020/01-02", "2020/01-02/notes", written[:4], written[:10], written}


def test_recording_goes_on_while_the_folder_is_gone(tmp_path):
    folder = tmp_path / "out"
    folder.mkdir()
    with running(workload("server.c")) as target, \
            recording("-p", target.pid, "--interval", "200ms", "-o", folder / "%s.pb.gz",
                      env={"TMPDIR": str(tmp_path)}) as loader:
        folder.rename(tmp_path / "moved")
        wait_until(lambda: list(tmp_path.glob("opscope-*")))
        folder.mkdir()
        wait_until(lambda: list(folder.glob("[0-9]*")))
        loader.terminate()
        assert loader.wait(60) == 1 and "saved as" in loader.stderr.read()
    assert_seamless(in_order(tmp_path.glob("**/[!.]*.pb.gz")))


def test_the_delay_skips_a_warm_up():
    script = f"{workload('op_cases.c')} plain; sleep 2; {workload('known_shares.c')} 5000 1 0.2"
    ops = record("--delay", "2s", "--", "sh", "-c", script).by("op")
    assert ops["inner"] > 20 and ops["a"] == 0


@pytest.mark.parametrize("arguments, status, words", [
    ("--interval 1s -o same.pb.gz", 2, "put the time in its name"),
    ("--interval 1ms", 2, "at least 100ms"),
    ("--keep 3", 2, "--interval"),
    ("--interval 1s -o -", 2, "would be concatenated"),
    ("--interval 1s -o /dev/stdout", 2, "would be concatenated"),
    ("--interval 1s -o /dev/fd/2", 2, "would be concatenated"),
    ("--interval 1s --keep 3 -o %F_%T%Z.pb.gz", 2, "--keep could not tell"),
    ("--interval 1s --keep 3 -o %D/%T.pb.gz", 2, "--keep could not tell"),
    ("--interval 1s --keep 0", 2, "whole number"),
    ("--interval 1s -o missing/%s.pb.gz", 1, "create its directory"),
    ("--delay 1h", 1, "ended during the delay"),
])
def test_a_mistake_gets_one_line(tmp_path, arguments, status, words):
    result = opscope("record", *arguments.split(), "--", "true", cwd=tmp_path, check=False)
    assert (result.returncode, os.listdir(tmp_path)) == (status, [])
    assert result.stderr.count("\n") == 1 and words in result.stderr
