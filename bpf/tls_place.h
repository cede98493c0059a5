/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* The way from a thread pointer to a thread-local variable. User space runs the same code. */
#pragma once

#include "psabi.h"
#include "step.h"

/* See user/process/tls.h, which works these out. */
struct tls_place {
    __s64 offset;      /* from the thread pointer, or into the library's block */
    __u32 dtv_entry;   /* where in each thread's vector the block's address is; 0 for static TLS */
    __s16 dtv_pointer; /* from the thread pointer, to the vector's address */
    /* The vector has that entry only if its word here is at least `least`. */
    __s16 dtv_check;
    __u64 least;
};
_Static_assert(sizeof(struct tls_place) == 24, "no padding");

#define TLS_UNALLOCATED (~0ULL) /* glibc's mark in a vector */

/*
 * Sets `address`, to 0 if the thread has not used the library's thread-locals and so has none.
 * Returns nonzero if its memory cannot be read. Unlike other stack_readers, `read` must also return
 * nonzero on failure.
 */
STEP_INLINE int tls_address(const struct tls_place *place, __u64 thread_pointer, stack_reader read,
                            void *target, __u64 *address)
{
    __u64 vector, word;

    *address = 0;
    if (!thread_pointer)
        return 0;
    if (!place->dtv_entry) {
        *address = thread_pointer + place->offset;
        return 0;
    }
    if (read(target, thread_pointer + (__s64)place->dtv_pointer, &vector) ||
        read(target, vector + (__s64)place->dtv_check, &word))
        return 1;
    if (word < place->least)
        return 0;
    if (read(target, vector + place->dtv_entry, &word))
        return 1;
    if (word && word != TLS_UNALLOCATED)
        *address = word + place->offset;
    return 0;
}
