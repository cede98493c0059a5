"""Published labels on every kernel."""


def test_a_thread_context_gives_ops(guest):
    profile = guest.run("""
        start_target spans shares 0.5 wait
        start_recording out --op-label route -p $target
        release_target
        wait $loader
    """).profile("out")
    for function in "cart", "search":
        ops = profile.by("op", lambda s: s.has(function))
        assert ops[f"/{function}"] and set(ops) <= {f"/{function}", "[op unknown]"}, ops
