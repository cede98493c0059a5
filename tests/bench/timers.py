"""The timers that drive a sampler: bare ones, and a running tool's, to be switched on and off."""
import contextlib
import ctypes
import fcntl
import os
import struct
from pathlib import Path

from meters import PROG_TYPE_PERF_EVENT, SYS_BPF, syscall

RATE = 997
CPUS = sorted(os.sched_getaffinity(0))
SYS_PERF_EVENT_OPEN, SYS_PIDFD_GETFD, BPF_PROG_LOAD = 298, 438, 5
ENABLE, DISABLE, SET_BPF = 0x2400, 0x2401, 0x40042408
RETURN_ZERO = bytes([0xb7, *[0] * 7, 0x95, *[0] * 7])


def closed_with(stack, fd):
    stack.callback(os.close, fd)
    return fd


@contextlib.contextmanager
def bare_timers():
    """What no sampler can do without: a timer on each CPU, with an empty program. They are off."""
    code, licence = ctypes.create_string_buffer(RETURN_ZERO), ctypes.create_string_buffer(b"GPL")
    load = struct.pack("IIQQ", PROG_TYPE_PERF_EVENT, 2, *map(ctypes.addressof, (code, licence)))
    cpu_clock = struct.pack("IIQQ16xQ16x", 1, 64, 0, round(1e9 / RATE), 1)
    with contextlib.ExitStack() as stack:
        program = closed_with(stack, syscall(SYS_BPF, BPF_PROG_LOAD, load, len(load)))
        timers = [closed_with(stack, syscall(SYS_PERF_EVENT_OPEN, cpu_clock, -1, cpu, -1, 0))
                  for cpu in CPUS]
        for timer in timers:
            fcntl.ioctl(timer, SET_BPF, program)
        yield timers


def event_numbers(pid):
    numbers = []
    for path in Path(f"/proc/{pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):
            if "[perf_event]" in os.readlink(path):
                numbers.append(int(path.name))
    return numbers


@contextlib.contextmanager
def timers_of(pid):
    """Copies of the descriptors of a tool's perf events, which it turns off."""
    with contextlib.ExitStack() as stack:
        tool = closed_with(stack, os.pidfd_open(pid))
        timers = [closed_with(stack, syscall(SYS_PIDFD_GETFD, tool, number, 0))
                  for number in event_numbers(pid)]
        assert timers
        switch(timers, DISABLE)
        yield timers


def switch(timers, request):
    for timer in timers:
        fcntl.ioctl(timer, request)


@contextlib.contextmanager
def ticking(timers):
    switch(timers, ENABLE)
    try:
        yield
    finally:
        switch(timers, DISABLE)
