/* SPDX-License-Identifier: MIT OR GPL-2.0-only */
/* Sends user space the memory that it needs to finish a sample, a page at a time. */
#pragma once

#include "goroutine.h"
#include "psabi.h"
#include "ring.h"

/* Pages that large frames have never touched do not count as copied, but take time to pass. */
#define MAX_STACK_SPAN (4 * MAX_STACK_COPY)
/* On a stack whose top is unknown, such as a coroutine's. */
#define BLIND_STACK_COPY (128 * 1024)
/* A thread's stack is taken to end at its thread pointer if that is no further away. */
#define MAX_STACK_SIZE (64 * 1024 * 1024)
#define MAX_STACKS 3 /* that one sample goes through */
#define THREAD_LOCAL_COPY (2 * MEMORY_PAGE)

/*
 * A signal frame names the alternate stack, also where SS_AUTODISARM has made the kernel forget it.
 * If that is the stack being copied, the interrupted one comes next.
 */
VERIFIED_ALONE int note_signal_frame(struct copier *copier, __u64 context)
{
    __u64 stack[3], sp;

    if (!copier || context < copier->sp ||
        bpf_probe_read_user(stack, sizeof stack, (void *)(context + UCONTEXT_STACK)) ||
        bpf_probe_read_user(&sp, sizeof sp, (void *)(context + UCONTEXT_SP)))
        return 0;
    if (copier->sp - stack[0] < stack[2] && context - stack[0] < stack[2] &&
        sp - stack[0] >= stack[2])
        copier->next_sp = sp;
    return 0;
}

struct stretch {
    __u64 word[64];
};

/* This takes 64 words at a time, since the verifier checks every iteration of a loop. */
VERIFIED_ALONE int find_signal_frames(struct copier *copier, const struct stretch *bytes,
                                      __u64 address)
{
    for (__u64 i = 0; bytes && i < sizeof *bytes / 8; i += 2)
        if (marks_ucontext(&bytes->word[i]))
            note_signal_frame(copier, address + i * 8 - UCONTEXT_MARK);
    return 0;
}

/* 1 when the copy is to end. */
VERIFIED_ALONE int send_next_page(struct scratch *scratch)
{
    char byte;

    if (!scratch)
        return 1;
    struct copier *copier = &scratch->copier;
    __u64 address = copier->address;
    copier->address += MEMORY_PAGE;
    /* A page that a large frame has never touched is a hole, not the end. */
    if (bpf_probe_read_user(&byte, 1, (void *)address))
        return 0;
    if (copier->pages_left == 0) {
        scratch->sample.flags |= SAMPLE_COPY_CUT;
        return 1;
    }
    struct memory_record *record =
        ring_is_crowded() ? NULL : bpf_ringbuf_reserve(&ring, sizeof *record, 0);
    if (!record) {
        scratch->sample.flags |= SAMPLE_COPY_SHORT;
        return 1;
    }
    record->header = scratch->sample.header;
    record->header.kind = RECORD_MEMORY;
    record->address = address;
    if (bpf_probe_read_user(record->bytes, MEMORY_PAGE, (void *)address)) {
        bpf_ringbuf_discard(record, BPF_RB_NO_WAKEUP);
        return 0;
    }
    copier->pages_left--;
    for (__u64 at = 0; copier->sp && at < MEMORY_PAGE; at += sizeof(struct stretch))
        find_signal_frames(copier, (void *)record->bytes + at, address + at);
    bpf_ringbuf_submit(record, BPF_RB_NO_WAKEUP);
    return 0;
}

static long send_page_callback(__u32 index, struct scratch **scratch)
{
    return stop_if(send_next_page(*scratch));
}

/* `sp` is 0 unless the memory is a stack. */
VERIFIED_ALONE int send_memory(struct scratch *scratch, __u64 from, __u64 to, __u64 sp)
{
    if (!scratch || to <= from)
        return 0;
    struct copier *copier = &scratch->copier;
    copier->address = from & ~(__u64)(MEMORY_PAGE - 1);
    copier->pages_left = MAX_STACK_COPY / MEMORY_PAGE;
    copier->sp = sp;
    bpf_loop((__u32)((to - copier->address + MEMORY_PAGE - 1) / MEMORY_PAGE), send_page_callback,
             &scratch, 0);
    return 0;
}

/* A Go thread goes back and forth between its goroutine's stack and its system stack. */
VERIFIED_ALONE int note_go_stacks(struct scratch *scratch)
{
    struct go_g system;

    if (!scratch)
        return 0;
    struct copier *copier = &scratch->copier;
    const struct goroutine *own = &scratch->goroutine;

    copier->go_own_sp = copier->go_system_sp = copier->go_system_size = 0;
    if (!scratch->go_system ||
        bpf_probe_read_user(&system, sizeof system, (void *)scratch->go_system))
        return 0;
    /* It calls the vDSO on the system stack without saving its place. */
    if (scratch->go_has_switched && is_on_goroutine(own, own->sp))
        copier->go_own_sp = own->sp;
    else if (own->address)
        copier->go_own_sp =
            (own->top - own->low > BLIND_STACK_COPY ? own->top - BLIND_STACK_COPY : own->low) +
            RED_ZONE;
    /* The bounds of a stack that Go has not made itself are only its guess. */
    __u64 size = system.top - system.low;
    copier->go_system_low = system.low;
    copier->go_system_size = size & (size - 1) ? 0 : size;
    /* A callback from C has pushed the system stack's earlier pointer on that stack. */
    if (user_word(system.sp + GO_CALLBACK_SAVED_SP) - system.sp + MAX_STACK_SPAN <
        2 * MAX_STACK_SPAN)
        copier->go_system_sp = system.sp;
    return 0;
}

static __always_inline __u64 find_top(struct scratch *scratch, struct copier *copier, __u64 sp)
{
    struct task_struct *task = bpf_get_current_task_btf();

    if (is_on_goroutine(&scratch->goroutine, sp)) {
        copier->go_own_sp = 0;
        return scratch->goroutine.top;
    }
    if (sp - task->sas_ss_sp < task->sas_ss_size)
        return task->sas_ss_sp + task->sas_ss_size;
    copier->go_system_sp = 0;
    if (sp - copier->go_system_low < copier->go_system_size)
        return copier->go_system_low + copier->go_system_size;
    __u64 size = stack_size_above(sp, task->mm->start_stack, scratch->sample.thread_pointer);
    return size <= MAX_STACK_SIZE ? sp + size : 0;
}

/* Sends the copier's next stack, and looks for another. */
VERIFIED_ALONE int send_next_stack(struct scratch *scratch)
{
    if (!scratch)
        return 0;
    struct copier *copier = &scratch->copier;
    __u64 sp = copier->next_sp     ? copier->next_sp
               : copier->go_own_sp ? copier->go_own_sp
                                   : copier->go_system_sp;

    if (!sp)
        return 0;
    copier->next_sp = 0;
    __u64 top = find_top(scratch, copier, sp);
    if (!top || top - sp > MAX_STACK_SPAN) {
        top = sp + (top ? MAX_STACK_SPAN : BLIND_STACK_COPY);
        scratch->sample.flags |= SAMPLE_COPY_CUT;
    }
    return send_memory(scratch, sp - RED_ZONE, top, sp);
}

/*
 * Sends the stack from `sp` up, and those that the thread has switched from. Call find_goroutine()
 * first.
 */
VERIFIED_ALONE int send_stack(struct scratch *scratch, __u64 sp)
{
    if (!scratch)
        return 0;
    scratch->copier.next_sp = sp;
    note_go_stacks(scratch);
    for (int i = 0; i < MAX_STACKS; i++)
        send_next_stack(scratch);
    return 0;
}

/* Static thread-local storage lies next to the thread pointer, and any slot within it. */
static __always_inline void send_thread_locals(struct scratch *scratch)
{
    __u64 from = scratch->sample.thread_pointer + STATIC_TLS_START(THREAD_LOCAL_COPY);

    send_memory(scratch, from, from + THREAD_LOCAL_COPY, 0);
}
