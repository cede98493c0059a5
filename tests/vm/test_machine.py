"""What takes a whole machine: -a, and settings that no test may change on its host."""
import re

from targets import assert_worked

CPU = "/sys/devices/system/cpu/cpu1/online"


def test_the_whole_machine_is_profiled_but_not_its_idle_time(guest):
    profile = guest.run("""
        start_target alpha ready wait work 100 ready wait
        start_recording out -a
        release_target
        beta children 10 own 15
        await_target
        for _ in 1 2 3 4 5 6 7 8; do unshare -n true; done # a kernel thread clears these away
        sleep 0.3
        stop_recording
    """).profile("out")
    assert_worked(profile, "alpha")
    children = profile.by(lambda s: s.op == f"pid-{s.labels['pid']}", lambda s: "beta" in s.user)
    assert set(children) == {True} and children[True] > 30
    assert {"sh", "opscope"} & set(profile.by("thread_name"))
    assert not any(name.startswith("swapper") for name in profile.by("thread_name"))
    assert set(profile.by(lambda s: (*s.user, s.op, s.incomplete),
                          lambda s: "kthread" in s.kernel)) == {(None, None)}


def test_a_cpu_is_sampled_each_time_that_it_comes_online_and_the_gap_is_reported(guest):
    """The second time, it goes and returns between two looks of the loader's."""
    profile = guest.run(f"""
        trap 'echo 1 >{CPU}' EXIT
        echo 0 >{CPU}
        start_recording out -p $$
        alpha work 60
        echo 1 >{CPU}
        await_timers_on "0 1"
        taskset 2 beta work 60
        kill -STOP $loader
        echo 0 >{CPU}
        echo 1 >{CPU}
        sleep 0.5
        kill -CONT $loader
        await_timers_on "0 1"
        taskset 2 alpha load /bin/one.so call 100
        stop_recording
    """).profile("out")
    assert_worked(profile, "alpha")
    assert_worked(profile, "beta")
    assert_worked(profile, "one", op="one.so")
    [warning] = [warning for warning in profile.warnings if "came online" in warning]
    assert warning.startswith("2 ")


def test_the_timers_follow_a_cpuset_and_a_cpu_that_was_offline_meanwhile(guest):
    profile = guest.run(f"""
        group=/sys/fs/cgroup/confined
        trap 'echo 1 >{CPU}' EXIT
        echo +cpuset >/sys/fs/cgroup/cgroup.subtree_control
        mkdir $group
        echo 0 >$group/cpuset.cpus
        start_target alpha ready wait work 60 ready wait exec /bin/beta ready wait work 60 \\
            ready wait
        echo $target >$group/cgroup.procs
        start_recording out --cgroup confined
        await_timers_on 0
        release_target
        await_target
        echo 0 >{CPU}
        echo 1 >{CPU}
        echo 1 >$group/cpuset.cpus
        release_target
        await_target
        await_timers_on 1
        release_target
        await_target
        echo 0-1 >$group/cpuset.cpus
        taskset -p 3 $target
        await_timers_on "0 1"
        stop_recording
    """).profile("out")
    assert_worked(profile, "alpha")
    assert_worked(profile, "beta")
    assert any("came online" in warning for warning in profile.warnings)


def test_a_module_and_a_bpf_program_have_their_names(guest):
    profile = guest.run("""
        rmmod overlay || true
        start_recording out -p $$
        insmod /overlay.ko
        mkdir -p /tmp/empty /tmp/merged
        mount -t overlay -o lowerdir=/bin:/tmp/empty overlay /tmp/merged
        in-kernel stat 50000 /tmp/merged/alpha
        start_target in-kernel bpf 300
        stop_recording
        umount /tmp/merged
    """).profile("out")
    assert profile.total(lambda s: s.has("main", "call_kernel", "ovl_getattr")
                         and "[kernel:overlay]" in s.files) > 10
    assert profile.total(lambda s: s.has("main", "call_kernel")
                         and any(frame.endswith("_countdown") for frame in s.kernel)) > 10


def test_the_old_programs_pc_is_not_looked_up_in_the_new_one_at_the_end_of_an_exec(guest):
    """The kernel has cleared the other registers by then. Tracing makes that moment last."""
    profile = guest.run("""
        mount -t tracefs tracefs /sys/kernel/tracing
        for n in $(seq 10); do
            echo "p:late$n finalize_exec" >>/sys/kernel/tracing/kprobe_events
            echo stacktrace >/sys/kernel/tracing/events/kprobes/late$n/trigger
        done
        trap 'for each in /sys/kernel/tracing/events/kprobes/*/trigger; do
                  echo !stacktrace >$each
              done
              echo >/sys/kernel/tracing/kprobe_events
              umount /sys/kernel/tracing' EXIT
        record out --no-dwarf -- sh -c 'for _ in $(seq 100); do /bin/true; done'
    """).profile("out")
    late = profile.by(lambda s: (s.incomplete, *s.user), lambda s: "finalize_exec" in s.kernel)
    assert set(late) == {("exec",)}


def test_hidden_kernel_addresses_give_one_frame_and_one_warning(guest):
    result = guest.run("""
        trap 'sysctl -w kernel.kptr_restrict=0' EXIT
        sysctl -w kernel.kptr_restrict=2
        record out -- in-kernel read 1000 /dev/zero
        opscope doctor >doctor
    """)
    assert re.search(r"^  warn.*kernel symbols", result.text("doctor"), re.M)
    assert "FAIL" not in result.text("doctor")
    profile = result.profile("out")
    reading = [s for s in profile.samples if s.kernel and "call_kernel" in s.user]
    assert sum(sample.count for sample in reading) > 30
    for sample in reading:
        assert sample.kernel == ["[kernel]"] and sample.has("_start", "main", "call_kernel")
    assert len([warning for warning in profile.warnings if "kptr_restrict" in warning]) == 1
    assert result.stderr.count("kptr_restrict") == 1


def test_a_throttled_timer_reports_the_rate_that_it_achieved(guest):
    result = guest.run("""
        trap 'sysctl -w kernel.perf_event_max_sample_rate=100000' EXIT
        sysctl -w kernel.perf_event_max_sample_rate=250
        record out -F 2000 -- alpha work 700
    """)
    rate = result.profile("out").facts("rate")
    achieved = rate["ticks"] * 1e9 / rate["ns"]
    assert achieved < 800
    assert f"achieved {achieved:.0f} of 2000 Hz" in result.stderr
    assert "perf_event_max_sample_rate" in result.stderr


def test_a_paranoia_that_overrides_capabilities_is_explained(guest):
    result = guest.run("""
        caps=+bpf,+perfmon,+checkpoint_restore
        sysctl -w kernel.perf_event_paranoid=3
        util-setpriv --reuid=65534 --inh-caps=$caps --ambient-caps=$caps \\
            opscope record -o /dev/null -- true
    """, check=False)
    [message] = result.stderr.splitlines()
    assert result.status == 1 and "perf_event_paranoid is 3" in message and "to 2" in message


def test_lockdown_for_integrity_is_no_obstacle_and_for_confidentiality_is_explained(guest):
    result = guest.run("""
        mount -t securityfs securityfs /sys/kernel/security
        echo integrity >/sys/kernel/security/lockdown
        record out -- alpha work 100
        echo confidentiality >/sys/kernel/security/lockdown
        record refused -- true 2>seen || echo $? >>statuses
        opscope doctor >doctor || echo $? >>statuses
        umount /sys/kernel/security
        record refused -- true 2>unseen || echo $? >>statuses
    """)
    assert_worked(result.profile("out"), "alpha")
    assert result.text("statuses").split() == ["1", "1", "1"]
    assert re.search(r"^  FAIL.*lockdown", result.text("doctor"), re.M | re.I)
    for name in ("seen", "unseen"):
        [message] = result.text(name).splitlines()
        assert "lockdown" in message and "lockdown=integrity" in message
