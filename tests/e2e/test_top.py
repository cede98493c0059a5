"""`opscope top`, in tmux and on a pipe."""
import contextlib
import fcntl
import os
import re
import select
import shlex
import signal
import subprocess
from pathlib import Path

import pytest

from harness import BUILD, OPSCOPE, opscope, run, running, started, wait_until, workload
from made_profiles import refusal
from profiles import Profile
from reports import cells, let_work, row
from test_cgroup import inside


class Terminal:
    """A shell that runs top, then says how it ended and whether the terminal's modes are back."""

    def __init__(self, folder, *arguments, job="{}"):
        self.socket = folder / "tmux"
        command = shlex.join(map(str, [OPSCOPE, "top", "-i", "200ms", *arguments]))
        command = job.format(command)
        script = (f"trap : INT QUIT; before=$(stty -g); echo earlier; {command}; echo status $?; "
                  'until [ "$(stty -g)" = "$before" ]; do sleep 0.1; done; echo restored; read x')
        self.tmux("new-session", "-d", "-x", 80, "-y", 24, "-c", folder, "sh", "-c", script)

    def tmux(self, *arguments):
        return run("tmux", "-u", "-f", "/dev/null", "-S", self.socket, *arguments).stdout

    def text(self):
        return self.tmux("capture-pane", "-p")

    def shows(self, pattern, is_right=lambda text: True):
        """A screen may be caught half drawn, so whatever is asked of later lines is waited for."""
        def matching_text():
            text = self.text()
            return re.search(pattern, text, re.M) and is_right(text) and text
        return wait_until(matching_text)

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def pid(self):
        shell = self.tmux("display", "-p", "#{pane_pid}").strip()
        return int(Path(f"/proc/{shell}/task/{shell}/children").read_text())

    def is_restored(self):
        # After SIGKILL, the shell's earlier lines may have been written with no carriage return.
        self.shows("^ *restored")
        modes = "#{alternate_on} #{cursor_flag} #{keypad_cursor_flag}"
        return self.tmux("display", "-p", modes) == "0 1 0\n"


@contextlib.contextmanager
def top(folder, *arguments, **options):
    terminal = Terminal(folder, *arguments, **options)
    try:
        yield terminal
    finally:
        terminal.tmux("kill-server")


@pytest.fixture
def planner():
    with started(BUILD / "examples/planner", 300) as process:
        yield process


def names(text, column=-1):
    return [cells(line)[column] for line in text.splitlines() if re.match(r" *[\d.<]+%", line)]


def test_keys_choose_sort_pause_and_save(tmp_path, planner):
    with top(tmp_path, "-p", planner.pid) as terminal:
        terminal.shows(r"\*share +self +calls/s +CPU/call +CPUs +op\n"
                       r" +[45]\d\.\d% +[\d.]+% +[\d,]+ +[\d.]+ µs +[01]\.\d\d +merge_join$")
        terminal.press("Enter")
        terminal.shows(r"Functions in merge_join.*\n.*\*self.*\n(.*\n)*.* cost_plan$")
        terminal.press("Escape")
        terminal.shows("^Ops")
        terminal.press("s", "s", "s", "s", "p")
        paused = terminal.shows(r"PAUSED.*\n.*\n.*\*op", lambda text: len(names(text)) == 8 and
                                names(text) == sorted(set(names(text))))
        terminal.press("r")
        terminal.shows(r"\^op", lambda text: names(text) == names(paused)[::-1])
        terminal.press("Down", "Down", "Enter")
        terminal.shows("Functions in project_merge")

        let_work(planner, 0.5)
        terminal.press("w")
        saved = terminal.shows(r"Saved .* as opscope-[\d-]+\.pb\.gz")
        assert saved.splitlines()[0] == paused.splitlines()[0]
        terminal.press("p")
        wait_until(lambda: terminal.text().splitlines()[0] not in paused)
        terminal.press("q")
        assert terminal.is_restored() and "earlier\nstatus 0\n" in terminal.text()

    [path] = tmp_path.glob("*.pb.gz")
    profile = Profile(path)
    assert profile.total() == profile.facts("samples")["taken"] > 0
    assert profile.facts("count")["merge_join"] > 0
    assert any(sample.has("[op] merge_join", "main", "cost_plan") for sample in profile.samples)


def test_microseconds_keep_their_unit_where_no_locale_is_installed(tmp_path, planner):
    job = """unshare -m sh -c 'mount -t tmpfs none /usr/lib/locale && exec "$@"' sh {}"""
    with top(tmp_path, "-p", planner.pid, job=job) as terminal:
        terminal.shows(r"\d [uµ]s +[01]\.\d\d +merge_join$")


def test_it_follows_a_resize_down_to_nothing_and_back(tmp_path, planner):
    with top(tmp_path, "-p", planner.pid) as terminal:
        terminal.shows("push_filter")
        for width, height in (2, 1), (10, 3), (46, 8):
            terminal.tmux("resize-window", "-x", width, "-y", height)
        terminal.shows(r"\(1 of 8\)\n\*share +calls/s +CPUs +op\n",
                       lambda text: len(names(text)) == 3)
        terminal.press("End")
        terminal.shows(r"\(8 of 8\)")
        terminal.tmux("resize-window", "-x", 120, "-y", 40)
        terminal.shows("CPU/call", lambda text: text.splitlines()[39].startswith("q quit") and
                       len(names(text)) == 8)


@pytest.mark.parametrize("end, status", [("C-c", 0), ("C-\\", 0), (signal.SIGTERM, 0),
                                         (signal.SIGABRT, 134), (signal.SIGKILL, 137)])
def test_the_terminal_is_restored_however_it_ends(tmp_path, planner, end, status):
    with top(tmp_path, "-p", planner.pid) as terminal:
        terminal.shows("merge_join")
        if isinstance(end, str):
            terminal.press(end)
        else:
            os.kill(terminal.pid(), end)
        assert terminal.is_restored() and "earlier" in terminal.text()
        assert status or "status 0" in terminal.text()


def test_ctrl_z_gives_the_terminal_back_until_fg(tmp_path, planner):
    job = 'set -m; {}; [ "$(stty -g)" = "$before" ] && echo lent; read x; fg'
    with top(tmp_path, "-p", planner.pid, job=job) as terminal:
        terminal.shows("merge_join")
        terminal.press("C-z")
        assert "merge_join" not in terminal.shows("lent$")
        terminal.press("Enter")
        terminal.shows("merge_join")
        terminal.press("q")
        assert terminal.is_restored() and "status 0" in terminal.text()


def test_it_ends_with_its_terminal(tmp_path, planner):
    with top(tmp_path, "-p", planner.pid) as terminal:
        terminal.shows("merge_join")
        exit = os.pidfd_open(terminal.pid())
    with open(exit) as file:
        assert select.select([file], [], [], 30)[0]


def test_the_table_stays_when_the_target_exits(tmp_path, planner):
    with top(tmp_path, "-p", planner.pid) as terminal:
        terminal.shows("merge_join")
        planner.kill()
        assert terminal.is_restored()
        terminal.shows(r"(?s)earlier.*merge_join.*the target has exited\nstatus 0")


def test_a_pipe_gets_plain_snapshots_whose_counts_add_up():
    with (running(workload("counting.c")) as target,
          started(OPSCOPE, "top", "-p", target.pid, "-i", "100ms",
                  stderr=subprocess.PIPE) as viewer):
        first = viewer.stdout.readline()
        rounds = int(target.communicate("spin 800\n")[0].split()[0])
        text = first + viewer.stdout.read()
        assert viewer.wait() == 0 and "the target has exited" in viewer.stderr.read()
    calls = cpu = 0
    for snapshot in text.split("\n\n"):
        if found := re.search(r"(?s)over ([\d.]+) (m?s).*% +([\d,.]+) [^%]* ([\d.]+)  long\n",
                              snapshot):
            seconds = float(found[1]) / (1000 if found[2] == "ms" else 1)
            calls += float(found[3].replace(",", "")) * seconds
        if found := re.search(r"([\d.]+) CPUs over ([\d.]+) (m?s)", snapshot):
            cpu += float(found[1]) * float(found[2]) / (1000 if found[3] == "ms" else 1)
    assert "\x1b" not in text
    assert calls == pytest.approx(rounds, rel=0.02) and cpu == pytest.approx(0.8, rel=0.3)


def test_snapshots_can_be_counted_and_show_one_ops_functions(planner):
    text = opscope("top", "-p", planner.pid, "-i", "300ms", "-n", 2, "--op", "merge_join").stdout
    assert text.count("Functions in merge_join") == 2
    assert "cost_plan" in names(text) and "push_filter" not in names(text)


def test_it_watches_a_cgroup(top):
    with started(*inside(top, BUILD / "examples/planner", 300)) as process:
        let_work(process, 0.1)
        text = opscope("top", "--cgroup", top, "--wall", "-i", "300ms", "-n", 2).stdout
    assert text.count(" cgroup: ") == 2 and "merge_join" in names(text, column=-2)


def test_a_reader_that_leaves_ends_it_quietly(planner):
    result = run("bash", "-o", "pipefail", "-c", f"{OPSCOPE} top -p {planner.pid} -i .1 | head -1")
    assert (result.stderr, result.stdout.count("CPUs over")) == ("", 1)


def test_bad_options_are_refused_before_it_attaches(planner, tmp_path):
    assert "100ms" in refusal("top", "-p", planner.pid, "-i", "1ms", status=2)
    assert "-p PID" in refusal("top", "--", "true", status=2)
    assert "absent" in refusal("top", "-p", planner.pid, "-o", tmp_path / "absent/p.pb.gz")
    for name in "-", "/dev/stdout", "/dev/fd/1":
        assert f"'{name}': the table is there" in \
            refusal("top", "-p", planner.pid, "-n", 1, "-o", name, status=2)


def test_with_wall_it_shows_how_many_threads_wait():
    with running(workload("counting.c")) as target:
        text = opscope("top", "-p", target.pid, "--wall", "-i", "300ms", "-n", 2).stdout
    last = text.split("\n\n")[1]
    figures = dict(zip(row(last, "op"), row(last, "(outside any op)")))
    assert (figures["waiting"], figures["CPUs"]) == ("1.00", "0.00")


def test_with_wall_an_op_that_only_waits_has_functions():
    with running(workload("waits.c"), "sleepers", 3) as target:
        text = opscope("top", "-p", target.pid, "--wall", "--op", "asleep", "-i", "300ms",
                       "-n", 2).stdout
    last = text.split("\n\n")[1]
    figures = dict(zip(row(last, "function"), row(last, "sleep_for_ever")))
    assert float(figures["waiting"]) == pytest.approx(3, abs=0.2)


def test_a_reader_that_is_held_up_costs_snapshots_but_no_samples(planner):
    with started(OPSCOPE, "top", "-p", planner.pid, "-i", "100ms",
                 stderr=subprocess.PIPE) as viewer:
        fcntl.fcntl(viewer.stdout, fcntl.F_SETPIPE_SZ, 4096)
        wait_until(lambda: "pipe_write" in Path(f"/proc/{viewer.pid}/wchan").read_text())
        let_work(planner, 1.2)
        planner.kill()
        text, errors = viewer.communicate()
    assert re.search("(1 snapshot was|snapshots were) left out", errors)
    assert set(re.findall(r"samples, (\S+) lost", text)) == {"0"}
