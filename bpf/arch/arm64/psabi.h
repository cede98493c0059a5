/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What the arm64 ABI and the kernel say of ELF files, addresses and thread-local storage. */
#pragma once

#include <linux/types.h>

#define MACHINE_NAME "arm64"
#define MACHINE_ELF EM_AARCH64
#define MACHINE_AUDIT AUDIT_ARCH_AARCH64

#define RELOCATION_CALL R_AARCH64_JUMP_SLOT
#define RELOCATION_ADDRESS R_AARCH64_GLOB_DAT
#define RELOCATION_IFUNC R_AARCH64_IRELATIVE
#define RELOCATION_RELATIVE R_AARCH64_RELATIVE
#define RELOCATION_COPY R_AARCH64_COPY
#define RELOCATION_TLS_MODULE R_AARCH64_TLS_DTPMOD
#define RELOCATION_TLS_OFFSET R_AARCH64_TLS_TPREL
#define RELOCATION_TLS_DESCRIPTOR R_AARCH64_TLSDESC

#define PREEMPT_COUNT_IS_IN_TASK 1
#define GO_ALWAYS_HAS_TLS 0 /* without cgo, the thread's `g` is only in a register */
/* A program sets its thread pointer by itself, and the kernel copies that only at a switch. */
#define THREAD_POINTER_LAGS 1

/* The CPU ignores the top byte of an address, where allocators keep tags. The kernel does not. */
#define UNTAGGED(address) ((address) & (~0ULL >> 8))

/* From the thread pointer: */
#define DTV_POINTER 0 /* to glibc's vector of each library's thread-locals */
#define MUSL_DTV_POINTER (-8)
#define GO_TLS_GOROUTINE 16      /* where Go mostly keeps its goroutine while C code runs */
#define STATIC_TLS_START(size) 0 /* the nearest `size` bytes of static thread-locals */

#define THREAD_CONTROL_BLOCK 16 /* bytes before the first of those */
#define LOWEST_PROGRAM 0x200000 /* address at which the linkers put one */

/* Whether a word is an offset into the nearest `size` bytes of those, and cannot be an address. */
static inline int is_static_tls_offset(__u64 offset, __u64 size)
{
    return offset >= THREAD_CONTROL_BLOCK && offset < size && offset < LOWEST_PROGRAM;
}

/* Where the main program's thread-locals start, given its PT_TLS. `align` is at least 1. */
static inline __u64 program_tls_start(__u64 vaddr, __u64 size, __u64 align)
{
    return THREAD_CONTROL_BLOCK + ((vaddr - THREAD_CONTROL_BLOCK) & (align - 1));
}
