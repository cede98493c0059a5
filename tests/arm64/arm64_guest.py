"""Debian's arm64 kernel and programs under emulation, with a cross-built opscope."""
import functools
import importlib.util
import os
import re
import shutil
from pathlib import Path

import pytest

from crate import UNAVAILABLE, build_project
from guest import Guest
from harness import BUILD, ENV, LIBRARY_SOURCES, ROOT, WORKLOADS, run, workload

HERE = Path(__file__).parent
CACHE = ROOT / ".cache" / "arm64"
SYSROOT = CACHE / "root"
JAVA = CACHE / "java"
RUST = CACHE / "rust" / "usr"
MUSL = CACHE / "musl"
MUSL_LINKER = "lib/ld-musl-aarch64.so.1"
CROSS_BUILD = BUILD / "arm64-test"
CC = "aarch64-linux-gnu-gcc"
LIBRARY = [CROSS_BUILD / "libopscope.a"]
RUST_TARGET = "aarch64-unknown-linux-gnu"
PROTECTED = "-mbranch-protection=standard"
SERIES = os.environ.get("OPSCOPE_KERNEL", "6.1")

large_pages = pytest.mark.large_pages


def saved(result, folder):
    """The profile that a script has left as `out`, in a file."""
    path = folder / "out.pb.gz"
    path.write_bytes(result.files[path.name])
    return path


def program(source, *flags, library=LIBRARY, cc=CC, **options):
    # The flag makes it depend on that library.
    stamp = f"-DLIBRARY_TIME={LIBRARY[0].stat().st_mtime_ns if library else 0}"
    return workload(source, stamp, *flags, cc=cc, library=library, **options)


def go_program(name, *arguments, cgo=False):
    path = CROSS_BUILD / "go" / name
    run("go", "build", "-ldflags=-s -w", "-o", path, *arguments, timeout=900,
        env={**ENV, "GOTOOLCHAIN": "local", "GOARCH": "arm64", "CC": CC,
             "CGO_ENABLED": str(int(cgo))})
    return path


@functools.cache
def package():
    """The .deb, unpacked, of the programs as they have been built, whatever the flags were."""
    made = run("make", "-s", "-C", ROOT, "ARCH=arm64", f"BUILD={CROSS_BUILD}",
               f"HOST_BUILD={BUILD}", "--assume-old=all", "--assume-old=host-build",
               f"--assume-old={CROSS_BUILD}/opscope.jar", "deb", env={"PATH": ENV["PATH"]})
    unpacked = CROSS_BUILD / f"unpacked-{SERIES}"
    shutil.rmtree(unpacked, ignore_errors=True)
    run("dpkg-deb", "--raw-extract", made.stdout.splitlines()[-1], unpacked)
    return unpacked


@functools.cache
def programs():
    return {
        **python_package(),
        "python_ops.py": HERE / "python_ops.py",
        "opscope-packaged": package() / "usr/bin/opscope",
        "opscope": CROSS_BUILD / "opscope-static",
        "single_step": CROSS_BUILD / "single_step",
        "frame_distance": CROSS_BUILD / "frame_distance",
        "test_unwind_libraries": CROSS_BUILD / "unit" / "test_unwind_libraries",
        **{name: SYSROOT / "bin" / name for name in ("busybox", "sqlite3", "python3")},
        "python_once.py": HERE / "python_once.py",
        "shares": program("target_shares.c", "-g"),
        "cases": program("stack_cases.c", "-fno-builtin", PROTECTED),
        "stepped": program(HERE / "stepped.c", "-fno-inline", PROTECTED, library=[]),
        "stepped-bare": program(HERE / "stepped.c", "-fno-inline", "-Wl,-z,now", PROTECTED,
                                "-fno-asynchronous-unwind-tables", "-fno-unwind-tables",
                                "-fomit-frame-pointer", library=[]),
        # Debian 12's clang describes neither prologues nor epilogues, and 19 is late with those.
        **{f"stepped-{cc}": program(HERE / "stepped.c", "--target=aarch64-linux-gnu", "-Wl,-z,now",
                                    PROTECTED, cc=cc, library=[])
           for cc in ("clang", "clang-19")},
        "generated": program(HERE / "generated.c", library=[]),
        "tagged": program(HERE / "tagged.c", "-g", library=[]),
        "events": program("events.c"),
        "wakers": program("wakers.c"),
        "timed": program("timed.c"),
        # This machine's sdt.h serves every architecture.
        "probed": program("probed_calls.c", "-g", PROTECTED, "-idirafter", "/usr/include",
                          "-idirafter", "/usr/include/x86_64-linux-gnu", library=[]),
        "spans": program("spans.c", "-DOPENED", library=[]),
        **{f"writer-{dialect}.so": program("span_writer.c", "-shared", "-fPIC",
                                           f"-mtls-dialect={dialect}", library=[])
           for dialect in ("desc", "trad")},
        "go-labelled": go_program("labelled", WORKLOADS / "go_labelled.go"),
    }


def python_library():
    """As this machine has compiled it, for the same release: the guest would take long to."""
    found = {}
    for source in SYSROOT.glob("usr/lib/python3.*/**/*.py"):
        name = source.relative_to(SYSROOT / "usr")
        compiled = Path(importlib.util.cache_from_source(f"/usr/{name}"))
        found |= {f"{name}c": compiled} if compiled.exists() else {str(name): source}
    return {name: path for name, path in found.items() if path.exists()}


def python_package():
    [headers] = SYSROOT.glob("usr/include/python3.*")
    source = ROOT / "user" / "bindings" / "python"
    first, *others = sorted([*source.glob("native/*.c"), *source.glob("libopscope/*.c")])
    native = program(first, *others, "-shared", "-fPIC", f"-I{headers}", "-idirafter",
                     SYSROOT / "usr" / "include", library=[])
    return {"site/opscope/_native.so": native,
            **{f"site/opscope/{path.name}": path for path in source.glob("opscope/*.py")}}


def musl_program(source, *flags, **options):
    folder = "aarch64-linux-musl"
    return program(source, "-nostdinc", "-isystem", MUSL / "usr/include" / folder,
                   "-iwithprefix", "include", f"-B{MUSL}/usr/lib/{folder}",
                   f"-L{MUSL}/lib/{folder}", "-static-libgcc", "-mno-outline-atomics",
                   f"-Wl,--dynamic-linker=/{MUSL_LINKER}", *flags, **options)


def rust_program():
    compiler = CROSS_BUILD / "rustc"
    compiler.write_text(f'#!/bin/sh\nLD_LIBRARY_PATH="{RUST}/lib/x86_64-linux-gnu" '
                        f'exec "{RUST}/bin/rustc" --sysroot "{RUST}" "$@"\n')
    compiler.chmod(0o755)
    build_project(CROSS_BUILD, WORKLOADS / "rust_ops.rs", "--target", RUST_TARGET,
                  "--config", f"target.{RUST_TARGET}.linker='{CC}'",
                  "--config", f"build.rustc='{compiler}'")
    return CROSS_BUILD / "user" / "target" / RUST_TARGET / "release" / "user"


def java_classes():
    jar, folder = CROSS_BUILD / "opscope.jar", CROSS_BUILD / "classes"
    run("javac", "--release", 17, "-encoding", "UTF-8", "-cp", jar, "-d", folder,
        WORKLOADS / "JavaCases.java")
    return {path.name: path for path in [jar, *folder.iterdir()]}


def extra_programs():
    """Those of the tests that are marked large_pages."""
    return {
        **java_classes(),
        **({} if UNAVAILABLE else {"rust_ops": rust_program()}),
        "heirs": program("target_heirs.c"),
        "musl-cases": musl_program("stack_cases.c", "-fno-builtin", f"-I{ROOT}/user",
                                   library=LIBRARY_SOURCES),
        "musl-spans": musl_program("spans.c", "-DOPENED", library=[]),
        **{f"musl-writer-{dialect}.so": musl_program("span_writer.c", "-shared", "-fPIC",
                                                     f"-mtls-dialect={dialect}", library=[])
           for dialect in ("desc", "trad")},
        "go-linked": go_program("linked", "-buildmode=pie", WORKLOADS / "go_linked.go", cgo=True),
        "go-labelled-c": go_program("labelled-c", WORKLOADS / "go_labelled.go",
                                    WORKLOADS / "go_labelled_c.go", cgo=True),
        "throws": program("stack_throws.cc", "--target=aarch64-linux-gnu", "-nostdinc++",
                          SYSROOT / "usr/lib/aarch64-linux-gnu/libstdc++.so.6", "-lgcc_s",
                          cc="clang", library=[]),
    }


@functools.cache
def libraries_of(path):
    """By their places in the guest."""
    found = {}
    for name in re.findall(r"NEEDED.*\[(.*)\]", run("readelf", "-d", path, check=False).stdout):
        library = SYSROOT / "usr" / "lib" / "aarch64-linux-gnu" / name
        if name == "libc.so":
            found[MUSL_LINKER] = MUSL / MUSL_LINKER
        else:
            found |= {f"lib/{name}": library, **libraries_of(library)}
    return found


class Arm64Guest(Guest):
    QEMU = "qemu-system-aarch64"
    MEMORY = "1536"
    SETTINGS = "console=ttyAMA0 scripts_port=/dev/ttyS0 ppoll_number=73 transparent_hugepage=never"
    SCRIPTS_PORT = ("-device", "pci-serial,chardev=scripts")

    def __init__(self, kernel, folder, has_extras):
        self.has_extras = has_extras
        # QEMU's own algorithm for signatures is much quicker to emulate than the standard one.
        # The clock counts 2 ns for an instruction, so a busy host changes nothing in the guest.
        super().__init__(kernel, folder, ("-M", "virt", "-cpu", "max,pauth-impdef=on,sve=off",
                                          "-smp", "1", "-icount", "shift=1,sleep=off"))

    def files(self, kernel):
        wanted = programs() | (extra_programs() if self.has_extras else {})
        files = {f"bin/{name}": path for name, path in wanted.items()}
        for path in wanted.values():
            files |= libraries_of(path)
        if self.has_extras:
            files |= {str(path.relative_to(JAVA)): path
                      for path in JAVA.glob("usr/lib/jvm/java-17-*/**/*") if path.is_file()}
        return files | python_library() | {"x86_64/shares": workload("target_shares.c", "-g")}
