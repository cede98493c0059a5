"""Ops from Python: python3 ops.py, with libopscope.so.1 installed or in LD_LIBRARY_PATH."""
import contextlib
import ctypes

library = ctypes.PyDLL("libopscope.so.1")  # PyDLL: the calls are too short to give up the GIL for
library.opscope_register.argtypes = [ctypes.c_char_p]
library.opscope_register.restype = ctypes.c_uint32
library.opscope_enter.argtypes = [ctypes.c_uint32]
library.opscope_enter.restype = ctypes.c_uint64
library.opscope_leave.argtypes = [ctypes.c_uint64]
library.opscope_leave.restype = None


@contextlib.contextmanager
def op(name):
    token = library.opscope_enter(library.opscope_register(name.encode()))
    try:
        yield
    finally:
        library.opscope_leave(token)


for _ in range(1000):
    with op("parse"):
        sum(range(10_000))
    with op("plan"):
        for _ in range(3):
            sum(range(10_000))
