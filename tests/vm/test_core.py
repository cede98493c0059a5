"""What must work on every kernel."""
import pytest

from targets import assert_shares, assert_within_verifier_budget, assert_worked


def test_the_programs_load_within_a_quarter_of_the_verifiers_budget(guest):
    result = guest.run("""
        start_recording idle --wall --cgroup none
        cat /proc/$loader/fdinfo/* || true
        stop_recording
    """)
    assert_within_verifier_budget(result.stdout)


@pytest.mark.parametrize("unwind", ["tables", "copy"])
def test_ops_have_their_shares_and_stacks_are_whole(guest, unwind):
    profile = guest.run(f"record out --unwind {unwind} -- shares 500 40").profile("out")
    assert_shares(profile)
    assert profile.facts("samples") == {"taken": profile.total(), "lost": 0}
    for sample in profile.samples:
        if sample.op in ("small", "medium", "large"):
            assert sample.incomplete is None and sample.has("_start", "main", sample.op)
        if sample.op == "medium":
            assert sample.has("main", "raise", "medium") or sample.has("main", "gsignal", "medium")
        if sample.op == "large":
            assert sample.frames.count("descend") == 40


def test_frame_pointers_are_followed(guest):
    profile = guest.run("record out --unwind fp -- shares-fp 200 40").profile("out")
    depths = profile.by(lambda s: s.frames.count("descend"), lambda s: s.op == "large")
    # gcc gives a leaf no frame, which hides its caller.
    assert depths[39] + depths[40] == sum(depths.values()) > 30


def test_kernel_frames_lie_on_top_of_the_user_stack(guest):
    profile = guest.run("record out -- in-kernel read 1000 /dev/zero").profile("out")
    reading = [sample for sample in profile.samples if "vfs_read" in sample.kernel
               and "call_kernel" in sample.user]
    assert sum(sample.count for sample in reading) > 30
    for sample in reading:
        assert sample.op == "kernel"
        assert sample.has("_start", "main", "call_kernel", "do_syscall_64", "vfs_read")


def test_workers_are_followed_through_fork_and_exec_after_their_main_thread_exits(guest):
    profile = guest.run("""
        start_target alpha workers 2 ready wait own 100 exec /bin/beta thread work 100
        await_target
        start_recording out -p $target
        release_target; release_target
        wait $loader
    """).profile("out")
    workers = profile.by("pid", lambda sample: "alpha" in sample.user)
    assert len(workers) == 2
    for pid in workers:
        assert_worked(profile, "alpha", op=f"pid-{pid}", pid=pid)
        assert_worked(profile, "beta", pid=pid)


def test_libraries_that_take_turns_at_one_address_keep_their_names(guest):
    result = guest.run(
        "record out -- alpha repeat 3 load /bin/one.so call 40 load /bin/two.so call 40")
    assert len({line for line in result.stderr.splitlines() if "loaded at" in line}) == 1
    profile = result.profile("out")
    for name in ("one", "two"):
        ops = profile.by("op", lambda sample: name in sample.user)
        assert set(ops) == {f"{name}.so"} and ops[f"{name}.so"] > 30


def test_a_container_on_overlayfs_is_profiled_from_outside_and_inside(guest):
    """Kernels differ in which device and inode they report for a file of an overlay."""
    result = guest.run("""
        insmod /overlay.ko
        mkdir -p /tmp/box/upper /tmp/box/work /tmp/box/root
        mount -t overlay -o lowerdir=/bin,upperdir=/tmp/box/upper,workdir=/tmp/box/work,xino=on \\
            overlay /tmp/box/root
        record outside -- unshare -mpf /tmp/box/root/alpha work 100 exec /tmp/box/root/beta work 100
        unshare -mpf sh -c 'mount -t proc proc /proc
            opscope record -o inside.pb.gz -- /tmp/box/root/alpha work 100'
        umount /tmp/box/root
    """)
    assert_worked(result.profile("outside"), "alpha")
    assert_worked(result.profile("outside"), "beta")
    assert_worked(result.profile("inside"), "alpha")
    assert max(result.profile("inside").by("pid")) < 10


def test_a_cgroup_is_followed_across_restarts(guest):
    profile = guest.run("""
        start_recording out --cgroup slice/service
        for program in alpha beta; do
            mkdir -p /sys/fs/cgroup/slice/service
            sh -c "echo 0 >/sys/fs/cgroup/slice/service/cgroup.procs; exec $program work 60"
            rmdir /sys/fs/cgroup/slice/service /sys/fs/cgroup/slice
        done
        shares 10
        stop_recording
    """).profile("out")
    assert_worked(profile, "alpha")
    assert_worked(profile, "beta")
    assert "shares" not in profile.by("thread_name")


def test_wall_time_has_threads_that_run_wake_and_sleep_throughout(guest):
    profile = guest.run("""
        start_target alpha ready wait
        sleeper=$target
        exec 6>&4
        start_target beta ready wait work 100 ready wait
        start_recording out --wall -p $sleeper,$target
        release_target
        await_target
        stop_recording
    """).profile("out")
    assert profile.facts("samples")["lost"] == 0
    assert_worked(profile, "beta")
    states = profile.by(lambda s: (s.labels["thread_name"], s.labels["state"]), value="wall")
    assert {state for name, state in states if name == "alpha"} == {"sleeping"}
    assert states["beta", "running"] > 0 and states["beta", "sleeping"] > 0
    for name in ("alpha", "beta"):
        assert profile.by("thread_name", value="wall")[name] == \
            pytest.approx(profile.raw.duration_nanos, rel=0.02)
    for sample in profile.samples:
        if sample.labels["thread_name"] == "alpha":
            assert sample.has("_start", "main", "pipe_read") and not sample.incomplete


def test_the_vdso_is_named_also_where_its_exports_only_jump(guest):
    profile = guest.run("record out -- calls clock").profile("out")
    inside = profile.by(lambda s: s.user[-1], lambda s: "[vdso]" in s.files and s.has("main"))
    assert inside.most_common(1)[0][0] == "__vdso_clock_gettime", inside
