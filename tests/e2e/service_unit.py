"""Reads the systemd unit, so that tests run what it says."""
import shlex
import string

from harness import ROOT

UNIT = ROOT / "user" / "install" / "opscope@.service.in"
PARANOID = ROOT / "user" / "install" / "paranoid.conf"
EVERYTHING = {"ops", "deleted binary", "perf map", "kernel symbols"}


def words(path, key):
    lines = path.read_text().replace("\\\n", " ").splitlines()
    return [word for line in lines if line.startswith(f"{key}=")
            for word in shlex.split(line.partition("=")[2])]


def capabilities(path=UNIT):
    return words(path, "CapabilityBoundingSet")


def confinement(granted):
    """The options that make setpriv leave root just these capabilities, as systemd would."""
    names = ",".join(["-all", *(f"+{name[len('CAP_'):].lower()}" for name in granted)])
    return ["--no-new-privs", "--inh-caps=-all", f"--bounding-set={names}"]


def command(bindir, **settings):
    """ExecStart=, expanded as systemd would."""
    variables = {**dict(word.split("=", 1) for word in words(UNIT, "Environment")), **settings}
    result = []
    for word in words(UNIT, "ExecStart"):
        text = string.Template(word.replace("%%", "%")).substitute(variables)
        is_split = word.startswith("$") and not word.startswith("${")
        result += text.split() if is_split else [text.replace("@BINDIR@", str(bindir))]
    return result


def findings(profile):
    """Which of EVERYTHING a profile of private_service.c has got right."""
    checks = {
        "ops": {"native", "jit", "kernel"} <= set(profile.by("op")),
        "deleted binary": profile.total(lambda s: s.has("_start", "main", "native")),
        "perf map": profile.total(lambda s: "jitted" in s.frames),
        "kernel symbols": profile.total(lambda s: "vfs_read" in s.kernel),
    }
    return {name for name, holds in checks.items() if holds}
