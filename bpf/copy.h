/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Sends the loader the memory that it needs to finish a sample, a page at a time. */
#pragma once

#include "maps.h"

/* On a stack whose top is unknown, such as a coroutine's. */
#define BLIND_STACK_COPY (128 * 1024)
/* A thread's stack is taken to end at its thread pointer if that is no further away. */
#define MAX_STACK_SIZE (1024 * 1024 * 1024)
/* How far below an alternate stack's top a signal frame can start: vector state comes first. */
#define MAX_SIGNAL_FRAME (16 * 1024)
#define THREAD_LOCAL_COPY (2 * MEMORY_PAGE)

static long send_page(__u32 index, void *unused)
{
    struct scratch *scratch = this_cpu(&scratches);

    if (!scratch)
        return 1;
    struct memory_record *record =
        ring_is_crowded() ? NULL : bpf_ringbuf_reserve(&ring, sizeof *record, 0);
    if (!record) {
        scratch->sample.flags |= SAMPLE_COPY_SHORT;
        return 1;
    }
    record->header = scratch->sample.header;
    record->header.kind = RECORD_MEMORY;
    record->address = scratch->copy_from + (__u64)index * MEMORY_PAGE;
    /* A page that a large frame has never touched is a hole, not the end. */
    if (bpf_probe_read_user(record->bytes, MEMORY_PAGE, (void *)record->address))
        bpf_ringbuf_discard(record, BPF_RB_NO_WAKEUP);
    else
        bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
    return 0;
}

__noinline int send_memory(__u64 from, __u64 to)
{
    struct scratch *scratch = this_cpu(&scratches);

    if (!scratch || to <= from)
        return 0;
    scratch->copy_from = from & ~(__u64)(MEMORY_PAGE - 1);
    bpf_loop((__u32)((to - scratch->copy_from + MEMORY_PAGE - 1) / MEMORY_PAGE), send_page, NULL,
             0);
    return 0;
}

/* Looks for the ucontext that names the alternate stack, from that stack's top down. */
static long find_interrupted_stack(__u32 index, void *unused)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct scratch *scratch = this_cpu(&scratches);
    __u64 context = ((task->sas_ss_sp + task->sas_ss_size) & ~15ULL) - 16 * ((__u64)index + 16);
    __u64 stack[3];

    if (!scratch || bpf_probe_read_user(stack, sizeof stack, (void *)(context + UCONTEXT_STACK)))
        return 1;
    if (stack[0] != task->sas_ss_sp || stack[2] != task->sas_ss_size)
        return 0;
    bpf_probe_read_user(&scratch->copy_from, 8, (void *)(context + UCONTEXT_SP));
    return 1;
}

__noinline int send_stack(__u64 sp)
{
    struct task_struct *task = bpf_get_current_task_btf();
    struct scratch *scratch = this_cpu(&scratches);

    if (!scratch)
        return 0;
    if (sp - task->sas_ss_sp < task->sas_ss_size) {
        __u64 size = task->sas_ss_sp + task->sas_ss_size - sp;
        send_memory(sp - RED_ZONE, sp + (size < MAX_STACK_COPY ? size : MAX_STACK_COPY));
        scratch->copy_from = 0;
        bpf_loop(MAX_SIGNAL_FRAME / 16, find_interrupted_stack, NULL, 0);
        sp = scratch->copy_from;
        if (!sp)
            return 0;
    }

    __u64 size = task->mm->start_stack + 8 - sp;
    __u64 to_thread_pointer = scratch->sample.thread_pointer - sp;
    __u64 limit = MAX_STACK_COPY;
    if (to_thread_pointer < size)
        size = to_thread_pointer;
    if (size > MAX_STACK_SIZE)
        limit = BLIND_STACK_COPY;
    if (size > limit) {
        size = limit;
        scratch->sample.flags |= SAMPLE_COPY_CUT;
    }
    return send_memory(sp - RED_ZONE, sp + size);
}

/* Static thread-local storage lies just below the thread pointer, and any slot within it. */
static __always_inline void send_thread_locals(__u64 thread_pointer)
{
    send_memory(thread_pointer - THREAD_LOCAL_COPY, thread_pointer);
}
