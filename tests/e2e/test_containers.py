"""Targets, and loaders, in namespaces of their own."""
import shutil
import sys
from pathlib import Path

import pytest

import harness
from harness import running
from profiles import Profile
from targets import (actor, assert_worked, attached, await_ready, finish, plugin, release,
                     seen_names, stopped)

CONTAINER = ["unshare", "--pid", "--mount-proc", "--time", "--monotonic", "86400", "--kill-child"]


@pytest.fixture
def image(public):
    """A root in which /bin/true is alpha and /bin/false is beta: the host's paths mislead."""
    root = public / "image"
    (root / "bin").mkdir(parents=True)
    shutil.copy(actor("alpha", "-static", "-w"), root / "bin" / "true")
    shutil.copy(actor("beta", "-static", "-w"), root / "bin" / "false")
    return root


def mount_overlay(lower):
    """A shell command that mounts an overlay of a folder at LOWER.root."""
    return f"""mkdir {lower}.root {lower}.top; mount -t tmpfs top {lower}.top
               mkdir {lower}.top/upper {lower}.top/work
               mount -t overlay overlay {lower}.root \\
                   -o lowerdir={lower},upperdir={lower}.top/upper,workdir={lower}.top/work"""


def container(image, kind, *command):
    if kind == "chroot":
        return ["chroot", image, *command]
    user = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "unshare", "-r"]
    return [*(user if kind == "rootless" else []), *CONTAINER, "sh", "-ec",
            f'{mount_overlay(image)}; exec unshare --root {image}.root "$@"', "sh", *command]


def only_child(pid):
    return int(Path(f"/proc/{pid}/task/{pid}/children").read_text())


@pytest.mark.parametrize("kind", ["chroot", "overlay", "rootless"])
def test_a_container_is_profiled_from_outside_with_its_own_files(image, kind):
    steps = ["ready", "wait", "work", 100, "children", 1, "exec", "/bin/false", "work", 100]
    with running(*container(image, kind, "/bin/true", *steps)) as box:
        pid = box.pid if kind == "chroot" else only_child(box.pid)
        with attached("-p", pid) as loader:
            release(box)
            profile = finish(loader)
    assert_worked(profile, "alpha", pid=pid)
    assert_worked(profile, "beta")


@pytest.mark.parametrize("kind", ["chroot", "overlay"])
def test_programs_that_came_and_went_in_a_container_are_named_from_its_root(image, kind):
    steps = ["ready", "wait", "children", 2, "ready", "wait", "exec", "/bin/false", "work", 100]
    with running(*container(image, kind, "/bin/true", *steps)) as box:
        pid = box.pid if kind == "chroot" else only_child(box.pid)
        with attached("-p", pid) as loader:
            with stopped(loader):
                release(box, 2)
                await_ready(box, 2)
                second = only_child(pid)
            profile = finish(loader, interrupt=True)
    assert_worked(profile, "beta", op="[op unknown]")
    assert second not in profile.by("pid", lambda sample: "beta" in sample.user)


@pytest.mark.parametrize("copy", ["cp --remove-destination", "cp"])
def test_a_library_replaced_on_an_overlay_never_takes_the_new_names(tmp_path, copy):
    """Written in place, it is covered by a copy, and the original cannot be opened any more."""
    lower = tmp_path / "lower"
    lower.mkdir()
    shutil.copy(plugin("one"), lower)
    script = f"""{mount_overlay(lower)}
                 exec {actor("alpha")} load {lower}.root/one.so ready wait call 100"""
    with running("unshare", "--mount", "sh", "-ec", script) as target:
        harness.run("nsenter", "-m", "-t", target.pid, *copy.split(), plugin("two"),
                    f"{lower}.root/one.so")
        with attached("-p", target.pid) as loader:
            release(target)
            profile = finish(loader)
    assert "two" not in seen_names(profile) and profile.by("op")["one.so"] > 30
    if copy == "cp":
        assert any("one.so" in warning for warning in profile.warnings)
    else:
        assert_worked(profile, "one", op="one.so")


def test_a_loader_in_a_container_sees_its_own_processes_by_their_own_pids(image, tmp_path):
    """Beside another container with the same PIDs, and around a third."""
    out = tmp_path / "out.pb.gz"
    inner = ["unshare", "--pid", "--fork", "--root", image, "/bin/false", "work", 100]
    script = f"""{actor("alpha")} work 100; {" ".join(map(str, inner))}"""
    neighbour = [*CONTAINER, actor("gamma"), "ready", "workers", 3, "work", 99999]
    with running(*neighbour):
        harness.run(*CONTAINER, harness.OPSCOPE, "record", "-o", out, "--", "sh", "-ec", script)
    profile = Profile(out)
    assert_worked(profile, "alpha")
    assert_worked(profile, "beta")
    assert "gamma" not in seen_names(profile)
    assert max(profile.by("pid")) < 20 and max(profile.by("tid")) < 20
    assert 0 < profile.raw.duration_nanos < 120e9


JAILED_JIT = """
import ctypes, mmap, os, sys, time
code = mmap.mmap(-1, 4096, mmap.MAP_PRIVATE, mmap.PROT_READ | mmap.PROT_WRITE | mmap.PROT_EXEC)
code.write(bytes.fromhex("b9 00000010 ffc9 75fc c3"))  # counts ecx down from 2 ** 28
address = ctypes.addressof(ctypes.c_char.from_buffer(code))
os.chroot(sys.argv[1])
os.setuid(65534)
with open(f"/tmp/perf-{os.getpid()}.map", "w") as names:
    print(f"{address:x} 10 countdown", file=names)
time.sleep(0.6)
for _ in range(3):
    ctypes.CFUNCTYPE(None)(address)()
"""


def test_a_daemon_that_jails_itself_after_its_start_has_its_perf_map_read_there(public):
    (public / "tmp").mkdir()
    (public / "tmp").chmod(0o1777)
    profile = harness.record("--", sys.executable, "-c", JAILED_JIT, public)
    assert profile.total(lambda sample: "countdown" in sample.frames) > 30, profile.warnings
