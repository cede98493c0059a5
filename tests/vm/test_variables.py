"""--op-from on every kernel. Without it, the verifier never sees the code that reads variables."""
from targets import assert_within_verifier_budget

PROBES = "--op-from name=program_invocation_short_name:str --op-from depth=opscope_slot_v1:u8 " \
    "--op-from a=environ:ptr --op-from b=environ:x8"


def test_variables_are_read_within_the_verifiers_budget(guest):
    result = guest.run(f"""
        start_target shares 500 40 wait
        start_recording out --wall {PROBES} -p $target
        cat /proc/$loader/fdinfo/* || true
        release_target
        wait $loader
    """)
    assert_within_verifier_budget(result.stdout)
    seen = result.profile("out").by(lambda s: (s.labels.get("name"), s.labels.get("depth")),
                                    lambda s: s.op == "large")
    assert seen.most_common(1)[0][0] == ("shares", "1")
    assert {name for name, _ in seen} <= {"shares", "[op unknown]"}
