"""Small libraries that between them have every table that gives names."""
import lzma
import shutil
import struct
import sys
from pathlib import Path

from binaries import add_section, drop_section_headers
from harness import run

SOURCE = """
    int puts(const char *);
    static __attribute__((noinline)) int local(void) { return puts("a") + 1; }
    int jumps(void) { return local(); }
    static void *choose(void) { return local; }
    static int chosen(void) __attribute__((ifunc("choose")));
    int calls(void) { return chosen() + 1; }"""
GO_TABLE = struct.pack("<I4B8Q8s4I2I", 0xfffffff1, 0, 0, 1, 8, 1, 0, 0x100, 72, 80, 0, 0, 80,
                       b"main.f", 0, 16, 0x1000, 0, 0, 0)


def library(name, *flags):
    path = Path(sys.argv[1], name)
    run("gcc", "-O2", "-shared", "-fPIC", "-nostdlib", "-Wl,-z,noseparate-code,-z,norelro",
        "-Wl,-z,max-page-size=16", *flags, "-o", path, "-xc", "-", input=SOURCE)
    return path


plain = library("plain")
for style in "gnu", "sysv":
    drop_section_headers(library(style, "-s", f"-Wl,--hash-style={style}"))
packed = library("packed", "-s")
go = shutil.copy(packed, packed.with_name("go"))
add_section(packed, ".gnu_debugdata", lzma.compress(plain.read_bytes(), preset=0))
add_section(packed, ".gnu_debugaltlink", b"../shared\0\x12\x34\x56")
add_section(go, ".gopclntab", GO_TABLE)
