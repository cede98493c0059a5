"""Recipes of the user's own: where they are found, whom they fit, and their mistakes."""
import re
import subprocess

import pytest

from harness import ENV, ROOT, opscope, record, run, running, workload
from probed import NO_BUDGET

COMMON = "[recipe]\nabout = dishes\nexports = cook; kitchen\n"
PLAIN = COMMON + "op-call = cook\n"
BY_OFFSET = "op-from = table=kitchen+16:str\nop-call = cook=arg1->8:str\n"


def cook(padding=8):
    return workload("cook.c", f"-DPADDING={padding}", "-rdynamic", library=[])


def build_id(program):
    return re.search(r"Build ID: (\w+)", run("readelf", "-n", program).stdout)[1]


@pytest.fixture
def write(tmp_path):
    def write_recipe(text, name="mine"):
        path = tmp_path / f"{name}.recipe"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path
    return write_recipe


def cooked(recipe, *command, **options):
    return record("--recipe", recipe, *NO_BUDGET, "--", *command, stdin=subprocess.DEVNULL,
                  **options)


def dishes_and_tables(profile):
    """In cook(). A new process's table is unknown only in as many samples as a warning says."""
    found = profile.by(lambda s: (s.op, s.labels.get("table")), lambda s: s.has("cook"))
    unknown = sum(found.pop(key) for key in list(found) if key[1] == "[op unknown]")
    assert unknown <= profile.samples_warned_of("not been located yet"), profile.warnings
    return found


def refusal(recipe, *target):
    result = opscope("record", "-o", "/dev/null", "--recipe", recipe, *(target or ["--", cook()]),
                     check=False, stdin=subprocess.DEVNULL)
    assert result.returncode != 0 and result.stdout == ""
    return result.stderr


def test_the_shipped_recipes_are_listed_and_printed_as_they_were_written():
    shipped = sorted((ROOT / "user/context/recipe/shipped").iterdir(), key=lambda path: path.stem)
    assert [line.split()[0] for line in opscope("recipes").stdout.splitlines()] == \
        [path.stem for path in shipped]
    for path in shipped:
        assert opscope("recipes", path.stem).stdout == path.read_text()


def test_the_folder_adds_to_them_and_a_broken_one_spoils_no_other(write, tmp_path):
    env = {**ENV, "OPSCOPE_RECIPES": str(tmp_path)}
    write(PLAIN, "redis")
    write("[recipe\n", "broken")
    listing = opscope("recipes", env=env, check=False)
    assert re.search(r"^nginx .*^redis +dishes$", listing.stdout, re.M | re.S)
    assert listing.returncode == 1 and "broken.recipe" in listing.stderr
    assert cooked("redis", cook(), env=env).by("op").most_common(1)[0][0] == "cook"
    hint = record("--", "env", cook(), env=env, stdin=subprocess.DEVNULL).stderr
    assert "--recipe redis adds" in " ".join(hint.split())
    with running(cook()) as server:
        text = opscope("doctor", "-p", server.pid, env=env).stdout
    assert "--recipe redis fits: dishes" in text and re.search("warn .*broken.recipe", text)


def test_top_takes_a_recipe(write):
    recipe = write(COMMON + "op-normalize = true\n[ours]\nsizes = kitchen:24\n"
                   "op-from = kitchen+8:str\n")
    with running(cook()) as server:
        assert "soup ?" in opscope("top", "-p", server.pid, "--wall", "--recipe", recipe,
                                   "-n", 1).stdout


@pytest.mark.parametrize("check", ["build-id = 00ff; {id}", "sizes = kitchen:0x18"])
def test_the_section_of_the_right_build_is_used_and_any_other_build_refused(write, check):
    recipe = write(f"{COMMON}[old]\nstrings = by the wind\nop-call = main\n"
                   f"[older]\ncode = cook: de ad be ef\nop-call = main\n"
                   f"[ours]\n{check.format(id=build_id(cook()).upper())}\n"
                   f"strings = by the window\n{BY_OFFSET}")
    assert dishes_and_tables(cooked(recipe, cook())).most_common(1)[0][0] == \
        ("soup 7", "by the window")
    assert "only for certain builds (old, older, ours)" in refusal(recipe, "--", cook(16))
    assert "name the program itself" in refusal(recipe, "--", "sh", "-c", f"{cook()}; true")


def test_offsets_are_not_applied_to_another_build_that_starts_later(write):
    recipe = write(f"{COMMON}[ours]\nsizes = kitchen:24\n{BY_OFFSET}")
    in_cook = dishes_and_tables(cooked(recipe, cook(), cook(16)))
    assert {("soup 7", "by the window"), (None, None)} == \
        {key for key, count in in_cook.items() if count > 20}


def test_another_build_among_the_targets_is_warned_of(write):
    recipe = write(f"{COMMON}[ours]\nsizes = kitchen:24\n{BY_OFFSET}")
    with running(cook(16)) as other, running(cook()) as ours:
        profile = record("-p", f"{other.pid},{ours.pid}", "--recipe", recipe, "--wall", "-d", "0.2")
    assert set(profile.by(lambda s: (int(s.labels["pid"]), s.labels.get("table")), value="wall")) \
        == {(other.pid, None), (ours.pid, "by the window")}
    assert f"process {other.pid} got no ops from the recipe" in " ".join(profile.warnings)


def test_a_recipe_may_be_for_a_library(write):
    recipe = write("[recipe]\nexports = clock\nop-call = clock\n")
    assert "Probes on clock: " in cooked(recipe, cook()).stderr


def test_a_target_that_the_recipe_is_not_for_is_refused():
    assert "exports PostmasterMain and debug_query_string" in refusal("postgresql")
    assert "one of mariadb, nginx, postgresql" in refusal("postgres")
    assert "No such file" in refusal("./absent")


def test_a_file_from_windows_means_the_same(write):
    text = "\ufeff" + (PLAIN + "op-normalize = True \n").replace("\n", "\r\n")
    assert "cook" in cooked(write(text), cook()).by("op")


@pytest.mark.parametrize("text, cause", [
    ("", "no section [recipe]"),
    (COMMON, "needs op-from"),
    ("[recipe]\nop-call = cook\n", "needs exports"),
    (PLAIN + "op-normalise = true\n", "cannot have the key op-normalise"),
    (PLAIN + "op-normalize = yes\n", "true or false"),
    (PLAIN + "op-call = main\n", "op-call twice"),
    (PLAIN + "op-usdt = cook\n", "PROVIDER:BEGIN,END"),
    (PLAIN + "op-from = kitchen+8:str\n", "depends on offsets"),
    (COMMON + "op-call = cook=arg1:str[arg2->8]\n", "depends on offsets"),
    (PLAIN + "[any]\nop-call = main\n", "[any]: it must say which build"),
    (PLAIN + "[one]\ncode = cook: 4\n", "FUNCTION:HEX"),
    (PLAIN + "nonsense\n", "nonsense"),
    (PLAIN.encode("utf-16"), "UTF-8"),
    (PLAIN + "#" * 70000, "64 KiB"),
], ids=lambda value: value[-24:])
def test_a_mistake_is_refused_with_its_cause(write, text, cause):
    message = refusal(write(text))
    assert cause in message and "mine.recipe" in message
