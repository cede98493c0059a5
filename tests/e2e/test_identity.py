"""Whose a sample is. The cgroups and the node's files are made up, in the real ones' layout."""
import contextlib
import json
import os
import re
import shutil
import subprocess
import time

import pytest

import harness
from harness import OPSCOPE, running, started
from profiles import Profile
from targets import actor, assert_worked, await_ready, finish, release, seen_names
from test_cgroup import inside
from test_top import names, top as terminal_of

KEYS = ("service", "program", "unit", "container", "container_id", "pod", "pod_uid", "namespace")
UID = "0f3c9a52-7d1e-4b68-9a40-5c2e81d7b6f3"
WEB, PROXY, CACHE, QUEUE, NAMELESS = (digit * 64 for digit in "abcde")
POD = f"kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod{UID.replace('-', '_')}.slice"
POD_NAME = "shop-7d9f8b6c54-x2k4q"


@pytest.fixture
def node(tmp_path):
    """What the loader is to see as /var."""
    var = tmp_path / "var"
    (var / f"log/pods/prod_{POD_NAME}_{UID}").mkdir(parents=True)
    (var / "log/containers").mkdir()
    (var / f"log/containers/{POD_NAME}_prod_web-{WEB}.log").symlink_to("/nowhere")
    docker = var / f"lib/docker/containers/{CACHE}"
    docker.mkdir(parents=True)
    (docker / "config.v2.json").write_text(json.dumps({"ID": CACHE, "Name": "/cache"}))
    podman = var / "lib/containers/storage/overlay-containers"
    podman.mkdir(parents=True)
    (podman / "containers.json").write_text(json.dumps(
        [{"id": "f" * 64, "names": ["other"]}, {"id": QUEUE, "names": ["queue"]}]))
    return var


def on(node, *command):
    return ["unshare", "--mount", "sh", "-ec", """
        for each in log lib; do mount --bind "$0/$each" /var/$each; done; exec "$@" """,
            node, *command]


@contextlib.contextmanager
def recording_on(node, *arguments):
    output = node.parent / "out.pb.gz"
    with started(*on(node, OPSCOPE, "record", "-o", output, *arguments),
                 stderr=subprocess.PIPE) as loader:
        harness.wait_until(lambda: harness.is_sampling(loader))
        loader.output = output
        yield loader


def identities(profile, keep):
    found = profile.by(lambda s: tuple((k, s.labels[k]) for k in KEYS if k in s.labels), keep)
    return [dict(labels) for labels in found]


def test_samples_name_their_pod_container_unit_and_program_also_in_a_replay(top, node, tmp_path):
    pod = {"service": "shop", "pod": POD_NAME, "pod_uid": UID, "namespace": "prod"}
    cases = {
        f"{POD}/cri-containerd-{WEB}.scope": {**pod, "container": "web", "container_id": WEB},
        f"kubepods/pod{UID}/crio-{PROXY}": {**pod, "container_id": PROXY},
        f"system.slice/docker-{CACHE}.scope/system.slice/false.service":
            {"service": "cache", "container": "cache", "container_id": CACHE},
        f"machine.slice/libpod-{QUEUE}.scope/container":
            {"service": "queue", "container": "queue", "container_id": QUEUE},
        f"docker/{NAMELESS}": {"service": NAMELESS[:12], "container_id": NAMELESS},
        "system.slice/db@main.service/x": {"service": "db", "unit": "db@main.service"},
        "user.slice/session-3.scope": {"service": "alpha", "unit": "session-3.scope"},
    }
    pids = {}
    with recording_on(node, "--cgroup", top, "--save-stream", tmp_path / "stream") as loader:
        for path, labels in cases.items():
            amount = 60 if labels["service"] == "shop" else 30  # so that it leads the summary
            with started(*inside(top / path, actor("alpha"), "work", amount)) as target:
                pids[path] = target.pid
                target.wait()
            (top / path).rmdir()
        live = finish(loader, interrupt=True)
    for profile in (live, harness.record("--replay", tmp_path / "stream")):
        for path, labels in cases.items():
            assert identities(profile, lambda s: s.labels["pid"] == pids[path] and "alpha" in s.user
                              ) == [{**labels, "program": "alpha"}]
        assert None not in profile.by("service")
    assert re.search(r"CPU time  service\n.*%.* shop\n(.+\n)+\n.*CPU time  op\n", live.stderr)


def test_a_name_that_comes_after_its_container_has_started_is_taken_up(top, node):
    steps = "work", 30, "ready", "wait", "own", 400
    with recording_on(node, "--cgroup", top) as loader, \
            running(*inside(top / POD / f"crio-{PROXY}.scope", actor("alpha"), *steps)) as target:
        (node / f"log/containers/{POD_NAME}_prod_side-car-{PROXY}.log").touch()
        release(target)
        target.wait()
        profile = finish(loader, interrupt=True)
    assert profile.by("container")["side-car"] > 0


def test_a_file_of_the_node_that_hangs_stops_neither_the_recording_nor_its_end(top, node):
    state = node / f"lib/docker/containers/{CACHE}/config.v2.json"
    state.unlink()
    os.mkfifo(state)
    with recording_on(node, "--cgroup", top) as loader:
        harness.run(*inside(top / f"docker-{CACHE}.scope", actor("alpha"), "work", 30))
        harness.run(*inside(top / "db.service", actor("beta"), "work", 30))
        profile = finish(loader, interrupt=True)
    assert set(profile.by("service", lambda s: "alpha" in s.user)) == {CACHE[:12]}
    assert set(profile.by("service", lambda s: "beta" in s.user)) == {"db"}
    assert re.search(r"not\s+read\s+in\s+time", profile.stderr)


def test_a_name_that_is_slow_to_read_is_taken_up_and_judged_when_it_comes(top, node):
    state = node / f"lib/docker/containers/{CACHE}/config.v2.json"
    text = state.read_text()
    state.unlink()
    os.mkfifo(state)
    steps = "work", 30, "ready", "wait", "work", 200
    with recording_on(node, "--cgroup", top, "--only", "cache") as loader, \
            running(*inside(top / f"docker-{CACHE}.scope", actor("alpha"), *steps)) as target:
        with state.open("w") as pipe:  # which waits for opscope to open it
            time.sleep(0.5)
            pipe.write(text)
        release(target)
        target.wait()
        profile = finish(loader, interrupt=True)
    assert set(profile.by("service")) == {"cache"}


def test_threads_that_only_sleep_are_named_too(top, node):
    with running(*inside(top / "nap.service", harness.workload("waits.c"), "sleepers", 3)), \
            recording_on(node, "--wall", "--cgroup", top) as loader:
        time.sleep(0.2)
        profile = finish(loader, interrupt=True)
    assert identities(profile, lambda s: True) == [
        {"service": "nap", "program": "waits", "unit": "nap.service"}]


def test_the_path_is_whole_from_inside_a_cgroup_namespace(top, tmp_path):
    with running(*inside(top / "db.service/agent/job", actor("alpha"), "ready", "work", 1e6)):
        harness.run(*inside(top / "db.service/agent", "unshare", "--cgroup", "--mount", "sh", "-ec",
                            'mount -t cgroup2 none /sys/fs/cgroup; exec "$@"', "sh", OPSCOPE,
                            "record", "--cgroup", "/job", "-d", "1s", "-o", tmp_path / "a.pb.gz"))
    assert set(Profile(tmp_path / "a.pb.gz").by("service")) == {"db"}


def test_a_programs_own_label_wins(top, node, tmp_path):
    source = tmp_path / "own.c"
    source.write_text((harness.WORKLOADS / "two_tenants.c").read_text()
                      .replace('"tenant"', '"service"'))
    program = harness.workload(source, f"-I{harness.WORKLOADS}")
    with recording_on(node, "--cgroup", top) as loader:
        harness.run(*inside(top / "db.service", program, 0.2))
        profile = finish(loader, interrupt=True)
    assert identities(profile, lambda s: s.op == "plan") == [
        {"service": "zeta", "program": "own", "unit": "db.service"}]


def test_names_stay_text(top, node):
    deep = top.joinpath(*["x" * 250] * 10)
    with recording_on(node, "--cgroup", top) as loader:
        harness.run(*inside(top / "a\x1b[2J\udcff$(id).service", actor("alpha"), "work", 30))
        harness.run(*inside(deep, actor("beta"), "work", 30))
        profile = finish(loader, interrupt=True)
    assert set(profile.by("service", lambda s: "alpha" in s.user)) == {"a\x1b[2J\ufffd$(id)"}
    assert set(profile.by("service", lambda s: "beta" in s.user)) == {"beta"}
    assert "\x1b" not in profile.stderr and "$(id)" in profile.stderr


def taken_in_bpf(loader):
    for kind, number in harness.bpf_objects(loader.pid):
        if kind == "map" and "name counters " in harness.bpftool(kind, "show", "id", number).stdout:
            [entry] = json.loads(harness.bpftool("map", "dump", "id", number).stdout)
            return sum(cpu["value"]["taken"] for cpu in entry["values"])


@pytest.mark.parametrize("place, choice", [
    ("batch.service", ["--only", "w*", "--only", "nothing"]),
    ("batch.service", ["--exclude", "unit=b?tch.service"]),
    (f"{POD}/crio-{WEB}.scope", ["--only", "*", "--exclude", "namespace=prod"]),
    ("", ["--exclude", "gamma"]),
    ("web.service", ["--exclude", "program=gamma"]),
])
def test_what_is_left_out_is_not_in_the_profile_and_bpf_stops_sampling_it(top, node, place, choice):
    steps = "ready", "wait", "work", 50, "ready", "wait", "work", 200, "ready"
    with running(*inside(top / place, actor("gamma"), *steps)) as unwanted, \
            running(*inside(top / "web.service", actor("alpha"), "ready", "wait", "work", 60,
                            "ready", "wait")) as wanted, \
            recording_on(node, "--cgroup", top, *choice) as loader:
        for each in unwanted, wanted:
            release(each)
            await_ready(each)
        harness.wait_until(lambda: harness.is_sampling(loader))
        before = taken_in_bpf(loader)
        release(unwanted)
        await_ready(unwanted)
        assert taken_in_bpf(loader) - before < 10
        profile = finish(loader, interrupt=True)
    assert_worked(profile, "alpha", least=20)
    assert "gamma" not in seen_names(profile) and profile.warnings_of_code == []
    assert profile.facts("samples") == {"taken": profile.total(), "lost": 0}


def test_a_process_that_moves_from_a_service_left_out_to_a_chosen_one_is_profiled(top, node):
    (top / "web.service").mkdir()
    steps = "work", 50, "children", 1, "ready", "wait", "own", 100
    with recording_on(node, "--cgroup", top, "--only", "web") as loader, \
            running(*inside(top / "engine.service", actor("alpha"), *steps)) as target:
        [child] = set((top / "engine.service/cgroup.procs").read_text().split()) - {str(target.pid)}
        (top / "web.service/cgroup.procs").write_text(child)
        release(target)
        target.wait()
        profile = finish(loader, interrupt=True)
    assert_worked(profile, "alpha", op=f"pid-{child}")


def test_patterns_that_leave_nothing_are_warned_of(top, node):
    with recording_on(node, "--cgroup", top, "--only", "wbe") as loader:
        harness.run(*inside(top / "web.service", actor("alpha"), "work", 30))
        profile = finish(loader, interrupt=True)
    assert profile.total() == 0 and "have left out all" in profile.stderr
    assert "nothing that was to be profiled ran" in profile.stderr


def test_an_exclude_that_matches_nothing_is_warned_of_once(top, tmp_path):
    with running(*inside(top / "web.service", actor("alpha"), "ready", "work", 1e6)):
        log = harness.opscope("record", "--cgroup", top, "--exclude", "alpha", "--exclude", "pod=*",
                              "--interval", "1s", "-d", "2s", "-o", tmp_path / "%s.pb.gz").stderr
    assert log.count("Wrote ") >= 2
    assert log.count("no sample has matched --exclude alpha or --exclude 'pod=*' so far") == 1


def test_top_lists_services_and_opens_one(top, tmp_path):
    with running(*inside(top / "web.service", actor("alpha"), "ready", "work", 1e6)), \
            running(*inside(top / "xdb.service", actor("beta"), "ready", "work", 1e6)):
        rows = names(harness.opscope("top", "--cgroup", top, "-n", 1).stdout)
        assert set(rows[:2]) == {"web", "xdb"} and set(rows[2:4]) == {"alpha", "beta"}
        with terminal_of(tmp_path, "--cgroup", top) as terminal:
            terminal.shows(r"^Services(.*\n)+.* web$")
            terminal.press("s")
            terminal.shows(r"\*service\n.* web\n.* xdb$")
            terminal.press("p", "Down", "Enter", "p")
            assert "alpha" not in terminal.shows(r"^Ops of xdb(.*\n)+.* beta$")
            terminal.press("Enter")
            terminal.shows(r"^Functions in beta of xdb(.*\n)+.* main$")
            terminal.press("Left", "Left")
            terminal.shows("^Services")


def test_doctor_says_what_a_process_will_be_called(top, node):
    with running(*inside(top / POD / f"crio-{WEB}.scope", actor("alpha"), "ready", "wait")) as it:
        text = harness.run(*on(node, OPSCOPE, "doctor", "-p", it.pid)).stdout
    assert re.search(r"service=shop\s+container=web", text)
    assert re.search(r"services .*pod,\s+Docker", text)


@pytest.mark.parametrize("arguments, words", [
    (["--only", "web", "--", shutil.which("true")], "services of -a or --cgroup"),
    (["--cgroup", "{}", "--only", "colour=red"], "use one of service, program"),
    (["--cgroup", "{}", "--exclude", "pod="], "needs a pattern"),
    (["--cgroup", "{}", "--only", "web", "--wall"], "do not go with --wall"),
])
def test_a_mistake_gets_one_line(top, tmp_path, arguments, words):
    result = harness.opscope("record", *(word.format(top) for word in arguments), check=False,
                             cwd=tmp_path)
    [message] = result.stderr.splitlines()
    assert result.returncode == 2 and words in message
