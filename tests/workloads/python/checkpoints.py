"""
Lets a workload say which ops it expects to be in. The thread takes a name of its own while it works
there, so each sample tells which expectation it must meet.
"""
import json
import os
import sys
import time


def name_thread(name):
    with open("/proc/thread-self/comm", "w") as comm:
        comm.write(name)


def spin(seconds):
    """Leaves out the gaps in which a hypervisor had the CPU, which a CPU clock would count."""
    now = time.perf_counter()
    while seconds > 0:
        before, now = now, time.perf_counter()
        if now - before < 20e-6:
            seconds -= now - before


def expect(*ops, **labels):
    caller = sys._getframe(1)
    name = "at " + os.urandom(5).hex()
    line = {"thread_name": name, "where": f"{caller.f_code.co_name}:{caller.f_lineno}",
            "ops": ops, "labels": labels}
    os.write(1, json.dumps(line).encode() + b"\n")
    name_thread(name)
    spin(0.012)
    name_thread("between")


def await_recording():
    """A launched program as brief as these can end before a busy opscope has read its op names."""
    os.write(1, b"ready\n")
    os.read(0, 1)


def run_cases(namespace):
    await_recording()
    for name, case in list(namespace.items()):
        if name.startswith("case_"):
            case()
            expect()
