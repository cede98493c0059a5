"""Reads the systemd unit, so that tests run what it says."""
import shlex
import string

from harness import ROOT

UNIT = ROOT / "user" / "install" / "opscope@.service.in"
PARANOID = ROOT / "user" / "install" / "paranoid.conf"


def words(path, key):
    lines = path.read_text().replace("\\\n", " ").splitlines()
    return [word for line in lines if line.startswith(f"{key}=")
            for word in shlex.split(line.partition("=")[2])]


def capabilities(path=UNIT):
    assert words(path, "AmbientCapabilities") == words(path, "CapabilityBoundingSet")
    return words(path, "AmbientCapabilities")


def confinement(granted):
    """The options that make setpriv do as DynamicUser= does, with these capabilities."""
    names = ",".join(["-all", *(f"+{name[len('CAP_'):].lower()}" for name in granted)])
    return ["--reuid=61234", "--regid=61234", "--clear-groups", "--no-new-privs",
            f"--bounding-set={names}", f"--inh-caps={names}", f"--ambient-caps={names}"]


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
    """Which of the things in private_service.c the profile has got right."""
    def seen(op, *frames):
        return profile.total(lambda s: s.op == op and s.has(*frames) and not s.incomplete) > 0

    return {"ops": {"native", "jit", "kernel"} <= set(profile.by("op")),
            "deleted binary": seen("native", "_start", "main", "native"),
            "perf map": profile.total(lambda s: "jitted" in s.frames) > 0,
            "kernel symbols": profile.total(lambda s: "vfs_read" in s.kernel) > 0}
