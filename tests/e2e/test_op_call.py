"""--op-call and --op-usdt: what they time, and how they name it."""
import re

import pytest

from harness import ENV, WORKLOADS, opscope, recording, run, running, started, workload
from probed import NO_BUDGET, assert_shares_agree, calls_program, probed
from profiles import Profile
from targets import read_fdinfo

RULES = {f"planner::Numbered<{n}>" for n in range(20)}


def rules_program(*flags):
    return workload("probed_rules.cc", *flags, cc="g++", library=[])


def options(flag, *values):
    return [word for value in values for word in (flag, value)]


def refusal(*arguments):
    result = opscope("record", "-o", "/dev/null", *arguments, check=False)
    assert result.returncode == 2, result.stderr
    return result.stderr


@pytest.mark.parametrize("flags", [["-g"], ["-g", "-DUNWINDS"]], ids=["return probe", "exits"])
def test_shares_and_latencies_agree_with_the_programs_own_account(flags):
    profile = probed("--op-call", "handle=request->name", "--", calls_program(*flags), "plain", 100)
    assert profile.counts == {"get": 100, "put": 100}
    assert_shares_agree(profile)
    for name in profile.counts:
        own = profile.accounts[name].elapsed / 100 * 1e9
        assert own * 0.99 <= profile.latency[name]["mean_ns"] <= own * 1.5
    assert profile.total(lambda s: s.op and s.has("main", "handle")) > \
        0.95 * profile.total(lambda s: s.op)
    assert profile.warnings_of_code == []
    assert profile.facts("probe_hits") == {"handle": 400}
    assert re.search(r"Probes on handle: 400 hits cost about [\d.]+ [µm]s, [\d.]+% of the CPU time",
                     profile.stderr)


@pytest.mark.parametrize("cc, flags", [("gcc", ["-g"]), ("gcc", ["-g", "-O0"]), ("clang", ["-g"])])
def test_parameters_are_read_by_name_and_type(cc, flags):
    profile = probed(*options("--op-call", "handle=code", "handle=request->method", "handle=arg3",
                              "handle=text:str[size]", "handle=arg2->id", "handle=current",
                              "handle=request->path.data:str[request->path.len]", "handle=own"),
                     "--", calls_program(*flags, cc=cc), "plain", 2)
    assert profile.counts == {
        **dict.fromkeys(["-3", "4", "GET", "PUT", "SELECT 1 FROM a", "SELECT 2 FROM a", "SELECT 1",
                         "SELECT", "7", "8", "/item", "/cart"], 2),
        "from a global": 4, "from a thread-local": 4}


def test_offsets_read_the_same_with_no_dwarf():
    profile = probed(*options("--op-call", "handle", "handle=arg1:i32", "handle=arg3:str",
                              "handle=arg2->24:str[arg2->16]", "handle=arg2->40-8:str",
                              "handle=arg3:str[3]", "handle=arg1->0:str", "handle=tls-8:str"),
                     "--op-normalize", "--", calls_program(), "plain", 2)
    assert profile.counts == {**dict.fromkeys(["-3", "4", "/item", "/cart", "get", "put"], 2),
                              **dict.fromkeys(["handle", "SELECT ? FROM a", "SEL", "[op unknown]",
                                               "from a thread-local"], 4)}
    assert any("4 executions are [op unknown]" in warning for warning in profile.warnings)


def test_op_from_reads_a_place_by_the_thread_pointer():
    profile = probed("--op-from", "tls-0x8:str", "--op-from", "same=tls+8-16:str", "--",
                     calls_program(), "plain", 40)
    seen = profile.by(lambda s: (s.op, s.labels.get("same")))
    assert seen.most_common(1)[0][0] == ("from a thread-local", "from a thread-local")


@pytest.mark.parametrize("flags, expression", [
    (["-g"], "this:class"), (["-fno-rtti"], "arg1:class"),
    (["-s", "-Wl,--export-dynamic-symbol=_ZN7planner4Rule5applyEv"], "arg1:class")],
    ids=["dwarf", "no rtti", "stripped"])
def test_twenty_rules_behind_one_method_are_twenty_ops(flags, expression):
    profile = probed("--op-call", f"Rule::apply={expression}", "--",
                     rules_program(*flags), "rules", 15)
    assert profile.counts == dict.fromkeys(RULES, 15)
    assert_shares_agree(profile)


def test_op_from_names_a_class_too():
    profile = probed("--op-from", "planner::current:class", "--", rules_program("-g"), "rules", 15)
    assert {name for name, _ in profile.by("op").most_common(2)} == \
        {"planner::Numbered<0>", "planner::Numbered<1>"}


def test_cxx_names_are_taken_as_people_write_them():
    counts = {"planner::cost": 6, "planner::cost(int)": 3, "cost(planner::Rule const&)": 3,
              "twice": 6, "planner::twice<double>": 3, "_ZN8executor4costEi": 3}
    assert probed("--op-call", "Scan::transform=this:class", "--", rules_program("-g"), "names",
                  3).counts == {"executor::Scan": 3}
    profile = probed(*options("--op-call", *counts, "cost(planner::Rule const&)=rule:class",
                              "cost(planner::Rule const&)=rule.name._M_dataplus._M_p"),
                     "--", rules_program("-g"), "names", 3)
    assert profile.counts == {**counts, "planner::Numbered<0>": 3, "a rule with a long name": 3}


@pytest.mark.parametrize("mangling", [[], ["-Csymbol-mangling-version=v0"]], ids=["default", "v0"])
def test_rust_names_are_taken_as_people_write_them(tmp_path, mangling):
    run("rustc", "-O", "-g", *mangling, "-o", tmp_path / "shop", WORKLOADS / "probed.rs")
    counts = {"Cart::price": 10, "Priced::price": 10, "probed::shop::total": 20}
    profile = probed(*options("--op-call", *counts,
                              "shop::Cart::add=item.data_ptr:str[item.length]"),
                     "--", tmp_path / "shop")
    assert profile.counts == {**counts, "apple": 10}
    assert profile.never_ended == {"bomb": 10}


def test_usdt_probes_time_what_lies_between_them():
    profile = probed("--op-usdt", "shop:order__start,order__done=arg1:str", "--",
                     calls_program(), "orders", 80)
    assert profile.counts == {"small": 80, "large": 80}
    assert profile.never_ended == {"fails": 80}
    assert_shares_agree(profile)


def test_a_pair_that_fires_inside_itself_with_the_same_name_is_one_execution():
    profile = probed("--op-usdt", "shop:job__start,job__done=arg1:str", "--",
                     calls_program("-O0"), "layers", 30)
    assert profile.counts == {"write": 30, "outer": 30, "inner": 30} and not profile.never_ended
    assert set(profile.by("op_path")) - {None, "outer"} == {"write", "outer;inner"}


@pytest.mark.parametrize("flags", [[], ["-g", "-O0"]], ids=["in registers", "in the frame"])
def test_usdt_arguments_have_their_own_types(flags):
    pair = "shop:order-start,order-done"
    profile = probed(*options("--op-usdt", pair, f"{pair}=arg2", f"{pair}=arg3",
                              f"{pair}=arg1:str[arg2]"),
                     "--", calls_program(*flags), "orders", 2)
    assert profile.counts == {pair: 4, "1": 2, "2": 2, "42": 4, "s": 2, "la": 2}


def test_names_past_the_limit_are_one_op():
    profile = probed("--op-call", "tiny=arg1:i64", "--", calls_program(), "numbered", 5000)
    assert len(profile.counts) == 4097 and profile.counts["[too many ops]"] == 5000 - 4096
    assert any("904 executions are [too many ops]" in warning for warning in profile.warnings)


def test_calls_that_were_inlined_are_warned_of():
    profile = probed("--op-call", "whole", "--op-call", "apart", "--",
                     workload("probed_inlined.c", "-g", library=[]))
    assert profile.counts == {"whole": 1, "apart": 1}
    assert re.findall(r"misses some calls of (\w+), which the compiler has inlined into (\w+)",
                      profile.stderr) == [("whole", "main")]


def test_a_function_that_was_split_is_warned_of_with_no_dwarf():
    program = workload("probed_inlined.c", library=[])
    assert "halved.part." in run("nm", program).stdout
    profile = probed("--op-call", "halved", "--op-call", "apart", "--", program)
    assert profile.counts == {"halved": 1, "apart": 1}
    assert re.findall(r"'(\w+)': calls may be missing", profile.stderr) == ["halved"]


def test_a_function_of_a_library_is_probed():
    profile = probed("--op-call", "sqlite3_prepare_v2=arg2:str", "--", "sqlite3", ":memory:",
                     "SELECT 42")
    assert profile.stdout == "42\n" and profile.counts["SELECT 42"] == 1


def test_slow_executions_are_joined_to_their_samples(tmp_path):
    opscope("record", "-o", tmp_path / "out.pb.gz", *NO_BUDGET, "--op-call", "handle", "--op-call",
            "handle=arg2->32:str", "--", calls_program(), "plain", 60)
    slowest = opscope("convert", "--slower-than", "2.9ms", "-o", tmp_path / "slow.pb.gz",
                      tmp_path / "out.pb.gz")
    whole, slow = (Profile(tmp_path / name).by("op") for name in ("out.pb.gz", "slow.pb.gz"))
    assert slow["put"] == whole["put"] > 100 and slow[None] == 0, slowest.stderr


def test_top_shows_the_percentiles():
    with started(calls_program(), "plain", 100000) as target:
        shown = opscope("top", "--plain", "-n", 1, "-p", target.pid, "--op-call",
                        "handle=arg2->32:str", env={**ENV, "COLUMNS": "140"}).stdout
    assert "p99" in shown and re.search(r" ms .* put\n", shown)


@pytest.mark.parametrize("arguments, message", [
    (["--op-call", "handel"], "have no function handel; did you mean handle"),
    (["--op-call", "handle=reqest"], "no parameter reqest; did you mean request?"),
    (["--op-call", "handle=request->nme"], "did you mean name?"),
    (["--op-call", "handle=weight"], "weight is a double"),
    (["--op-call", "handle=arg7:str"], "only arg1 to arg6"),
    (["--op-call", "handle=arg0:str"], "the first argument is arg1"),
    (["--op-call", "handle=arg2+32:str"], "write arg2->OFFSET"),
    (["--op-call", "handle=text:str[text]"], "the length must be a whole integer"),
    (["--op-call", "strlen"], "versions for each CPU"),
    (["--op-call", "=arg1"], "must start with what to probe"),
    (["--op-call", "tiny", "--op-call", "tiny"], "given twice"),
    (options("--op-call", *"abcdefghi"), "at most 8 times"),
    (["--op-call", "tiny", "--probe-budget", "0"], "give a percentage above 0"),
    (["--op-usdt", "shop:order__start"], "write PROVIDER:BEGIN,END"),
    (["--op-usdt", "shpo:a,b"], "no USDT provider shpo; did you mean shop?"),
    (["--op-usdt", "shop:order__start,order__don"], "did you mean order__done"),
    (["--op-usdt", "shop:order__start,order__done=arg4"], "it has 3 arguments"),
    (["--op-from", "current:str[own]"], "only --op-call and --op-usdt can read a length")])
def test_a_mistake_is_refused_with_its_cause(arguments, message):
    with running(calls_program("-g"), "plain", 1, "wait") as target:
        assert message in refusal(*arguments, "-p", target.pid)


def test_the_check_for_multi_uprobe_links_leaves_no_program_loaded():
    with running(calls_program(), "plain", 1, "wait") as target, \
            recording("-o", "/dev/null", "-p", target.pid, "--op-call", "handle") as profiler:
        infos = read_fdinfo(profiler.pid)
    kprobe_programs = re.findall(r"^prog_type:\s+2$", infos, re.M)
    assert len(kprobe_programs) == 1


def test_a_name_that_fits_several_scopes_is_refused():
    message = refusal("--op-call", "cost", "--", rules_program("-g"), "names")
    assert "planner::cost" in message and "executor::cost" in message
    assert "did you mean Rule::apply" in refusal("--op-call", "Rule::aply", "--",
                                                 rules_program("-g"), "names")


@pytest.mark.parametrize("option", ["--op-call", "--op-from"])
def test_a_name_that_is_nowhere_yet_is_refused_with_the_way_to_wait_for_it(option):
    assert "-- sh -c 'COMMAND'" in refusal(option, "only_in_a_plugin", "--", calls_program("-g"))


def test_what_a_shell_never_runs_is_a_warning():
    profile = probed("--op-call", "no_such_function", "--", "sh", "-c", "true")
    assert any("no process had it" in warning for warning in profile.warnings)
