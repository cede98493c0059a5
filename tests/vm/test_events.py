"""record -e on every kernel, with a CPU that comes online meanwhile."""
import pytest

CPU = "/sys/devices/system/cpu/cpu1/online"
WRITE = "syscalls:sys_enter_write"


def test_events_are_counted_by_op_also_on_a_cpu_that_came_later(guest):
    """The flood comes last, since it can overload a slow guest, and that costs stacks."""
    result = guest.run(f"""
        trap 'echo 1 >{CPU}' EXIT
        links() {{ cat /proc/$loader/fdinfo/* 2>/dev/null | grep -c 'link_type:.perf'; }}
        echo 0 >{CPU}
        start_target sh -c 'events 20 0 wait; exec events 20 400'
        pidof events
        start_recording out -e page-faults -e {WRITE} -p $target
        before=$(links)
        echo 1 >{CPU}
        until [ $(links) -gt $before ]; do usleep 100000; done
        for each in $target $(pidof events); do taskset -p 2 $each >/dev/null; done
        release_target
        await_target
        release_target
        wait $loader
    """)
    profile, first = result.profile("out"), int(result.stdout)
    assert profile.facts("event")[WRITE] == 20 * 500 + 1
    assert profile.total(value=WRITE) == pytest.approx(20 * 500, rel=0.02)
    faults = profile.by("pid", lambda s: s.op == "touch" and s.has("_start", "main", "touch_pages"),
                        "page-faults")
    assert faults[first] == pytest.approx(20 * 8, abs=2)
    assert any("did not count page-faults" in warning for warning in profile.warnings)
