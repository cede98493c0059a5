"""Small files with each kind of unwind table, and with none."""
import struct
import sys
from pathlib import Path

from harness import WORKLOADS, run

folder = Path(sys.argv[1])
debug = ["-g1", "-fno-asynchronous-unwind-tables"]
for name, flags in {"indexed": [], "unindexed": ["-Wl,--no-eh-frame-hdr"], "debug_frame": debug,
                    "compressed": [*debug, "-gz"], "bare": debug[1:]}.items():
    run("gcc", "-O2", "-shared", "-fPIC", "-nostartfiles", "-Wl,-z,noseparate-code,-z,norelro",
        "-Wl,-z,max-page-size=16", "-include", WORKLOADS / "stack_assembly.h",
        WORKLOADS / "stack_pin.c", *flags, "-o", folder / name)

# Go's table, for one function.
text = 0x10000
table = struct.pack("<IHBBQQQ5Q", 0xfffffff1, 0, 1, 8, 1, 0, text, 72, 0, 0, 88, 96)
table += b"runtime.mcall\0\0\0" + bytes([0, 2, 1, 16, 3, 32, 40, 0])
table += struct.pack("<4I", 0, 16, 64, 0) + struct.pack("<9I8B", 0, 0, 0, 0, 1, *[0] * 12)
source = f""".text; .fill 64, 1, 0x90; .section .gopclntab, "a"
    .byte {",".join(map(str, table))}; .fill 4096
"""
run("gcc", "-nostdlib", "-static", f"-Wl,-N,-Ttext={text:#x},-e0,--build-id=none", "-xassembler",
    "-", "-o", folder / "go", input=source)
