/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* What the x86-64 ABI and the kernel say of ELF files, addresses and thread-local storage. */
#pragma once

#include <linux/types.h>

#define MACHINE_NAME "x86-64"
#define MACHINE_ELF EM_X86_64
#define MACHINE_AUDIT AUDIT_ARCH_X86_64

#define RELOCATION_CALL R_X86_64_JUMP_SLOT
#define RELOCATION_ADDRESS R_X86_64_GLOB_DAT
#define RELOCATION_IFUNC R_X86_64_IRELATIVE
#define RELOCATION_RELATIVE R_X86_64_RELATIVE
#define RELOCATION_COPY R_X86_64_COPY
#define RELOCATION_TLS_MODULE R_X86_64_DTPMOD64
#define RELOCATION_TLS_OFFSET R_X86_64_TPOFF64
#define RELOCATION_TLS_DESCRIPTOR R_X86_64_TLSDESC

#define PREEMPT_COUNT_IS_IN_TASK 0
#define GO_ALWAYS_HAS_TLS 1
#define THREAD_POINTER_LAGS 0 /* the kernel's copy of it is right from the start */

/* An address as the kernel wants it. */
#define UNTAGGED(address) (address)

/* From the thread pointer: */
#define DTV_POINTER 8 /* to the vector of each library's thread-locals */
#define MUSL_DTV_POINTER 8
#define GO_TLS_GOROUTINE (-8)            /* where Go mostly keeps its goroutine for other code */
#define STATIC_TLS_START(size) (-(size)) /* the nearest `size` bytes of static thread-locals */

/* Whether an offset from the thread pointer lies in the nearest `size` bytes of those. */
static inline int is_static_tls_offset(__u64 offset, __u64 size)
{
    return offset >= -size;
}

/* Where the main program's thread-locals start, given its PT_TLS. `align` is at least 1. */
static inline __u64 program_tls_start(__u64 vaddr, __u64 size, __u64 align)
{
    return -(size + (-(vaddr + size) & (align - 1)));
}
