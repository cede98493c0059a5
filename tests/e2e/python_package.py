"""Builds the Python package for each Python, and finds the packages that it is tested with."""
import functools
import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile

from harness import BUILD, ENV, ROOT, STATIC_LIBRARY, WORKLOADS, run, running
from targets import attached, finish

PACKAGE = ROOT / "user" / "bindings" / "python"
CASES = WORKLOADS / "python"
# The system's Python, with Flask, uvloop and the rest.
WEB_PYTHON = ROOT / ".cache" / "python-packages" / "bin" / "python"
VERSIONS = ["3.9", "3.10", "3.11", "3.12", "3.13", "3.14", "3.13t", "3.14t"]
# With no copies of stacks, which could fill the ring.
FOR_CHECKPOINTS = ["--unwind=fp"]


def find_python(version):
    """None if it is not installed."""
    if version == "{}.{}".format(*sys.version_info):
        return sys.executable
    folder = ROOT / ".cache" / "pythons" / version
    return folder / "bin" / "python3" if (folder / "installed").exists() else None


@functools.cache
def built_for(python):
    """A folder with the package in it. This is quicker than pip, and fails on any warning."""
    sources = sorted(PACKAGE.glob("native/*.c"))
    inputs = [*PACKAGE.glob("native/*"), *PACKAGE.glob("opscope/*.*"), *STATIC_LIBRARY]
    key = repr([str(python), [(path.name, path.stat().st_mtime_ns) for path in sorted(inputs)]])
    folder = BUILD / "workloads" / hashlib.sha1(key.encode()).hexdigest()[:12]
    if folder.exists():
        return folder
    folder.parent.mkdir(exist_ok=True)
    include = run(python, "-c", "import sysconfig; print(sysconfig.get_path('include'))").stdout
    with tempfile.TemporaryDirectory(dir=folder.parent) as aside:
        shutil.copytree(PACKAGE / "opscope", f"{aside}/site/opscope")
        run("gcc", "-O2", "-Wall", "-Werror", "-shared", "-fPIC", "-fvisibility=hidden",
            f"-I{ROOT}/include", "-isystem", include.strip(), *sources, *STATIC_LIBRARY,
            f"-Wl,--version-script={PACKAGE}/native/exports.map",
            "-o", f"{aside}/site/opscope/_native.so")
        try:
            os.rename(f"{aside}/site", folder)
        except OSError:
            assert folder.exists()  # another test process was quicker
    return folder


def environment(python=sys.executable):
    return {**ENV, "PYTHONPATH": str(built_for(python))}


def assert_no_complaint(stderr):
    assert not re.search(r"Traceback|Exception ignored|\wWarning:", stderr), stderr


def assert_checkpoints(profile, printed):
    """Every sample at a checkpoint must have just the ops and labels that it expects."""
    found = {}
    for sample in profile.samples:
        found.setdefault(sample.labels.get("thread_name"), set()).add(
            (sample.labels.get("op_path"), sample.labels.get("tenant")))
    checkpoints = [json.loads(line) for line in printed.splitlines()]
    sampled = [each for each in checkpoints if each["thread_name"] in found]
    assert len(sampled) >= 0.8 * len(checkpoints) > 0, \
        (len(sampled), len(checkpoints), profile.comments)
    wrong = [(each, found[each["thread_name"]]) for each in sampled if found[each["thread_name"]]
             != {(";".join(each["ops"]) or None, each["labels"].get("tenant"))}]
    assert not wrong, wrong


def check_program(*command, **options):
    """Records a program from its await_recording() on, and holds it to its checkpoints."""
    with running(*command, stderr=subprocess.PIPE, **options) as target, \
            attached(*FOR_CHECKPOINTS, "--no-dwarf", "-p", target.pid) as loader:
        printed, stderr = target.communicate("\n", timeout=120)
        profile = finish(loader)
    assert target.returncode == 0, stderr
    assert_no_complaint(stderr)
    assert_checkpoints(profile, printed)


def route_shares(profile):
    """For a recording of examples/python/shop.py: each route's percentage, sampled and measured."""
    measured = {route: float(share) for share, route
                in re.findall(r"([\d.]+)% +\d+ ms  (.*)", profile.stdout)}
    samples = profile.by(lambda sample: sample.labels.get("op_path", "").split(";")[0])
    total = sum(samples[route] for route in measured)
    return {route: (100 * samples[route] / total, share) for route, share in measured.items()}
